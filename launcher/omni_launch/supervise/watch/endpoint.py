"""What the head says about itself over HTTP."""

import socket
import threading
from typing import TYPE_CHECKING, Literal

from omni_launch.contracts.metrics import Scrape, parse_scrape, total
from omni_launch.contracts.spec import HeadEndpoint
from omni_launch.state.logs import OWN_REQUEST_TAG

if TYPE_CHECKING:
    import httpx

Health = Literal["unknown", "healthy", "unhealthy", "closed", "silent"]

_HEALTH_TIMEOUT = 5.0
_METRICS_TIMEOUT = 5.0


def _client(endpoint: HeadEndpoint) -> "httpx.Client":
    import httpx

    return httpx.Client(
        base_url=f"{'https' if endpoint.tls else 'http'}://localhost" if endpoint.uds else endpoint.url,
        headers={"Connection": "close"},
        # The certificate is for the public name, and we send nothing secret.
        transport=httpx.HTTPTransport(uds=endpoint.uds, verify=False),
        trust_env=False,
    )


def _health(client: "httpx.Client", endpoint: HeadEndpoint) -> Health:
    import httpx

    try:
        if endpoint.needs_client_certificate:
            _connect(endpoint)  # We have none, but the head listens only once it is ready.
            return "healthy"
        response = client.get(f"/health?{OWN_REQUEST_TAG}", timeout=_HEALTH_TIMEOUT)
    except (TimeoutError, httpx.TimeoutException):
        return "silent"
    except (OSError, httpx.HTTPError):
        return "closed"
    # Any other refusal comes from the user's own middleware, which shows that the server is up.
    return "unhealthy" if response.is_server_error else "healthy"


def _connect(endpoint: HeadEndpoint) -> None:
    if endpoint.uds:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_HEALTH_TIMEOUT)
            connection.connect(endpoint.uds)
    else:
        socket.create_connection((endpoint.host, endpoint.port), _HEALTH_TIMEOUT).close()


def _read_metrics(endpoint: HeadEndpoint) -> Scrape | None:
    """None if the head does not tell."""
    import httpx

    try:
        with _client(endpoint) as client:
            response = client.get(f"/metrics?{OWN_REQUEST_TAG}", timeout=_METRICS_TIMEOUT).raise_for_status()
        return parse_scrape(response.text)
    except (ValueError, httpx.HTTPError):
        return None


def requests_in_engine(endpoint: HeadEndpoint) -> int | None:
    if (metrics := _read_metrics(endpoint)) is None:
        return None
    return int(sum(total(metrics, f"vllm_omni:num_requests_{state}") for state in ("running", "waiting")))


def work_done(endpoint: HeadEndpoint) -> float:
    """A number that grows when the engine finishes a request or makes a token."""
    names = ("vllm_omni:requests_success_total", "vllm_omni:generation_tokens_total", "vllm:generation_tokens_total")
    metrics = _read_metrics(endpoint) or {}
    return sum(total(metrics, name) for name in names)


class HealthWatch:
    """Polls `/health` from a thread, because a hung head must not hold up the supervisor."""

    def __init__(self, endpoint: HeadEndpoint, interval: float) -> None:
        self.health: Health = "unknown"
        self._cancelled = threading.Event()
        threading.Thread(target=self._watch, args=(endpoint, interval), daemon=True).start()

    def cancel(self) -> None:
        self._cancelled.set()

    def _watch(self, endpoint: HeadEndpoint, interval: float) -> None:
        with _client(endpoint) as client:
            while not self._cancelled.is_set():
                self.health = _health(client, endpoint)
                self._cancelled.wait(0.1 if self.health == "closed" else interval)
