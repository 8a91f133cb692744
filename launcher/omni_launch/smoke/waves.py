"""Send waves of concurrent requests, a steady load, or a single probe."""

import asyncio
import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from omni_launch.contracts.metrics import Scrape, parse_scrape
from omni_launch.smoke.bottleneck import StageLimits
from omni_launch.smoke.client import RequestResult, SmokeTarget, send
from omni_launch.smoke.discover import choose_request, with_voices
from omni_launch.smoke.endpoints import ENDPOINTS, Request
from omni_launch.smoke.report import Report
from omni_launch.smoke.stage_figures import Window

if TYPE_CHECKING:
    import httpx

DEFAULT_CONCURRENCY = 4
DEFAULT_TIMEOUT_S = 300.0

_METRICS_TIMEOUT_S = 10
# The engine renews its gauges once a second, and a look costs its frontend tens of milliseconds.
_LOOK_INTERVAL_S = 1.2


@dataclass(frozen=True)
class Load:
    concurrency: int = DEFAULT_CONCURRENCY
    waves: int = 1
    duration: float | None = None
    """In place of waves: for this many seconds, each caller sends a request as soon as its last one ends."""
    stream: bool = False
    extra: Mapping[str, Any] = field(default_factory=dict)
    bodies: Sequence[Mapping[str, Any]] = ()
    """The user's own, sent in turn."""
    timeout: float = DEFAULT_TIMEOUT_S


def probe(server: SmokeTarget, request: Request | None, timeout: float | None) -> RequestResult:
    """Send one request. Without one, ask the server what it makes; only that can raise `SmokeError`."""

    async def run() -> RequestResult:
        async with server.connect() as client:
            chosen = request or await choose_request(client, {}, timeout)
            (voiced,) = await with_voices(client, [chosen], timeout)
            return await send(client, voiced, timeout)

    return asyncio.run(run())


def run_smoke(
    server: SmokeTarget,
    request: Request | None,
    load: Load,
    limits: Sequence[StageLimits] = (),
    is_called_off: Callable[[], bool] = lambda: False,
) -> Report:
    """Without a request, ask the server what it makes."""

    async def run() -> Report:
        async with server.connect() as client:
            requests = await _requests(client, request, load)
            before, during = await _scrape(client), list[Scrape]()
            watch = asyncio.create_task(_watch(client, during)) if before else None
            started = time.perf_counter()
            if load.duration is None:
                sent = await _in_waves(client, itertools.cycle(requests), load)
            else:
                sent = [await _steadily(client, itertools.cycle(requests), load, is_called_off)]
            duration = time.perf_counter() - started
            if watch:
                watch.cancel()
            after = await _scrape(client) if before else None
            window = Window(before, during, after) if before and after else None
            waves = load.waves if load.duration is None else None
            return Report(server.shown_url, requests[0], load.concurrency, sent, waves, duration, window, limits)

    return asyncio.run(run())


async def _requests(client: "httpx.AsyncClient", request: Request | None, load: Load) -> list[Request]:
    chosen = request or await choose_request(client, {**next(iter(load.bodies), {}), **load.extra}, load.timeout)
    streams = (load.stream or chosen.stream) and ENDPOINTS[chosen.endpoint].streams
    chosen = replace(chosen, extra={**chosen.extra, **load.extra}, stream=streams)
    return await with_voices(client, [replace(chosen, own_body=it) for it in load.bodies] or [chosen], load.timeout)


async def _in_waves(client: "httpx.AsyncClient", requests: Iterator[Request], load: Load) -> list[list[RequestResult]]:
    sent: list[list[RequestResult]] = []
    for _ in range(load.waves):
        wave = itertools.islice(requests, load.concurrency)
        sent.append(await asyncio.gather(*(send(client, request, load.timeout) for request in wave)))
        # More waves at a server that answers nothing would only multiply the wait.
        if all(result.failure in ("hang", "unreachable") for result in sent[-1]):
            break
    return sent


async def _steadily(
    client: "httpx.AsyncClient", requests: Iterator[Request], load: Load, is_called_off: Callable[[], bool]
) -> list[RequestResult]:
    end = time.perf_counter() + (load.duration or 0)
    results = []

    async def caller() -> None:
        # One whose request has failed stops, since it would fail again thousands of times a second.
        while True:
            results.append(result := await send(client, next(requests), load.timeout))
            if not result.ok or time.perf_counter() >= end or is_called_off():
                return

    await asyncio.gather(*(caller() for _ in range(load.concurrency)))
    return results


async def _watch(client: "httpx.AsyncClient", scrapes: list[Scrape]) -> None:
    while True:
        await asyncio.sleep(_LOOK_INTERVAL_S)
        if scrape := await _scrape(client):
            scrapes.append(scrape)


async def _scrape(client: "httpx.AsyncClient") -> Scrape | None:
    """None if the server does not tell, as behind a gateway."""
    import httpx

    with suppress(httpx.HTTPError, ValueError):
        response = (await client.get("/metrics", timeout=_METRICS_TIMEOUT_S)).raise_for_status()
        return await asyncio.to_thread(parse_scrape, response.text)
    return None
