"""Send waves of concurrent requests, or a single probe."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from omni_launch.smoke.client import RequestResult, SmokeTarget, send
from omni_launch.smoke.discover import choose_request, with_voice
from omni_launch.smoke.endpoints import ENDPOINTS, Request
from omni_launch.smoke.report import Report

DEFAULT_CONCURRENCY = 4
DEFAULT_TIMEOUT_S = 300.0


def probe(server: SmokeTarget, request: Request | None, timeout: float | None) -> RequestResult:
    """Send one request. Without one, ask the server what it makes; only that can raise `SmokeError`."""

    async def run() -> RequestResult:
        async with server.connect() as client:
            chosen = request or await choose_request(client, {}, timeout)
            return await send(client, await with_voice(client, chosen, timeout), timeout)

    return asyncio.run(run())


def run_smoke(
    server: SmokeTarget,
    request: Request | None = None,
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    waves: int = 1,
    stream: bool = False,
    extra: Mapping[str, Any] | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
) -> Report:
    """Send `waves` rounds of `concurrency` requests. Without a request, ask the server what it makes."""

    async def run() -> Report:
        async with server.connect() as client:
            chosen = request or await choose_request(client, extra or {}, timeout)
            streams = (stream or chosen.stream) and ENDPOINTS[chosen.endpoint].streams
            chosen = replace(chosen, extra={**chosen.extra, **(extra or {})}, stream=streams)
            chosen = await with_voice(client, chosen, timeout)
            started = time.perf_counter()
            sent: list[list[RequestResult]] = []
            for _ in range(waves):
                sent.append(await asyncio.gather(*(send(client, chosen, timeout) for _ in range(concurrency))))
                # More waves at a server that answers nothing would only multiply the wait.
                if all(outcome.failure in ("hang", "unreachable") for outcome in sent[-1]):
                    break
            return Report(server.shown_url, chosen, sent, waves, time.perf_counter() - started)

    return asyncio.run(run())
