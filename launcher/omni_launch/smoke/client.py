"""Send one request, time it and judge its answer."""

import asyncio
import ipaddress
import json
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from omni_launch.contracts.errors import LaunchError
from omni_launch.smoke.answers import HttpAnswer, error_message
from omni_launch.smoke.endpoints import ENDPOINTS, Request
from omni_launch.smoke.media import BadAnswer
from omni_launch.smoke.pace import Content

if TYPE_CHECKING:
    import httpx

MAX_ANSWER_MIB = 256
Failure = Literal["unreachable", "hang", "dropped", "http-error", "bad-answer"]


class SmokeError(LaunchError):
    """No request could be chosen or sent; the message says why."""


@dataclass(frozen=True)
class SmokeTarget:
    """Where a deployment listens: a base URL, or `unix:` and the path of a socket."""

    url: str
    api_key: str | None = field(default=None, repr=False)
    verify_tls: bool = True

    @property
    def shown_url(self) -> str:
        parts = urlsplit(self.url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

    def connect(self) -> "httpx.AsyncClient":
        import httpx

        # One deadline covers a whole request, and a pool limit would queue requests that are meant to be concurrent.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        # Loading the certificate store takes longer than a local request does.
        verify = self.verify_tls and self.url.lower().startswith("https:")
        uds = self.url.removeprefix("unix:") if self.url.startswith("unix:") else None
        is_direct = uds is not None or _is_this_host(urlsplit(self.url).hostname or "")
        return httpx.AsyncClient(
            base_url="http://localhost" if uds else self.url.rstrip("/").removesuffix("/v1"),
            headers={"Authorization": f"Bearer {self.api_key}"} if self.api_key else {},
            timeout=None,
            limits=limits,
            verify=verify,
            # Naming a transport keeps the environment's proxy out of it.
            transport=httpx.AsyncHTTPTransport(uds=uds, limits=limits, verify=verify) if is_direct else None,
        )


def _is_this_host(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


@dataclass(frozen=True)
class RequestResult:
    """What became of one request."""

    failure: Failure | None
    message: str
    """What the answer held, or what went wrong."""
    status: int | None
    first_byte_s: float | None
    latency_s: float
    content: Content | None = None

    @property
    def ok(self) -> bool:
        return self.failure is None


async def send(client: "httpx.AsyncClient", request: Request, timeout: float | None) -> RequestResult:
    import httpx

    endpoint = ENDPOINTS[request.endpoint]
    body = request.body()
    payload: dict[str, Any] = {"files": _form(body)} if endpoint.is_form else {"json": body}
    status: int | None = None
    arrivals: list[tuple[int, float]] = []
    received = bytearray()
    started = time.perf_counter()

    def failed(failure: Failure, message: str) -> RequestResult:
        if key := client.headers.get("Authorization", "").removeprefix("Bearer "):
            message = message.replace(key, "***")
        first_byte = arrivals[0][1] if arrivals else None
        return RequestResult(failure, message, status, first_byte, time.perf_counter() - started)

    try:
        async with asyncio.timeout(timeout), client.stream("POST", endpoint.path, **payload) as response:
            status = response.status_code
            async for chunk in response.aiter_bytes():
                received += chunk
                arrivals.append((len(received), time.perf_counter() - started))
                if len(received) > MAX_ANSWER_MIB << 20:
                    return failed("bad-answer", f"the answer is larger than {MAX_ANSWER_MIB} MiB")
    except TimeoutError:
        return failed("hang", f"{'the answer did not end' if received else 'no answer'} within {timeout:g} s")
    except (httpx.ConnectError, httpx.ProxyError) as error:
        return failed("unreachable", f"cannot connect: {error}")
    except httpx.HTTPError as error:
        return failed("dropped", f"the connection broke: {str(error) or type(error).__name__}")
    latency = time.perf_counter() - started
    if status != 200:
        return failed("http-error", f"HTTP {status}: {error_message(bytes(received)) or response.reason_phrase}")
    answer = HttpAnswer(response.headers.get("content-type", ""), bytes(received), arrivals)
    try:
        # Decoding in the event loop would add to the latency of the requests still in flight.
        content = await asyncio.to_thread(request.read, answer)
    except BadAnswer as error:
        return failed("bad-answer", str(error))
    return RequestResult(None, content.description, status, arrivals[0][1], latency, content)


def _form(body: dict[str, Any]) -> dict[str, tuple[None, str]]:
    return {name: (None, value if isinstance(value, str) else json.dumps(value)) for name, value in body.items()}
