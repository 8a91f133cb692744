"""The test requests for a run of ours: `smoke NAME`, `serve --smoke` and `--probe-interval`."""

import os
from collections.abc import Sequence
from http import HTTPStatus
from typing import TYPE_CHECKING

from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import Lineup
from omni_launch.smoke import waves
from omni_launch.smoke.client import SmokeTarget
from omni_launch.smoke.endpoints import Request, request_for
from omni_launch.smoke.report import Report
from omni_launch.state.runs import find_run

if TYPE_CHECKING:
    from omni_config import ServeFlags


def target_of_run(name: str | None, api_key: str | None, endpoint: str | None) -> tuple[SmokeTarget, Request | None]:
    run = find_run(name)
    run.require_here()
    status, notes = run.status(), run.notes()
    if status.state not in ("ready", "degraded"):
        raise LaunchError(f"{status.name} is {status.state}, so there is nothing to test")
    if status.url is None:
        raise LaunchError(f"{status.name} is a headless stage; test its frontend with --url")
    request = Request(endpoint) if endpoint else _request(notes["pipeline"], notes["outputs"])
    return _target(status.url, api_key), request


def api_key_in(flags: "ServeFlags") -> str | None:
    keys = flags.get("api_key") or os.environ.get("VLLM_API_KEY")
    return keys[0] if isinstance(keys, list) else keys


def probe(lineup: Lineup, api_key: str | None) -> int | None:
    """Send one request with no time-out. Returns the HTTP status, or None if the connection failed.

    A pipeline that no endpoint covers, or for which none can be found, gives 404.
    """
    assert lineup.endpoint is not None
    try:
        request = _request(lineup.pipeline, lineup.outputs)
        result = waves.probe(_target(lineup.endpoint.url, api_key), request, timeout=None)
    except LaunchError:
        return HTTPStatus.NOT_FOUND
    return None if result.failure in ("unreachable", "dropped") else result.status


def send_wave(lineup: Lineup, api_key: str | None) -> Report:
    assert lineup.endpoint is not None
    return waves.run_smoke(_target(lineup.endpoint.url, api_key), _request(lineup.pipeline, lineup.outputs))


def _target(url: str, api_key: str | None) -> SmokeTarget:
    # The certificate names the public host, not the address that the launcher listens on.
    return SmokeTarget(url, api_key, verify_tls=False)


def _request(pipeline: str, outputs: Sequence[str | None]) -> Request | None:
    """None if the pipeline is unknown, so that the server has to be asked what it makes."""
    if not pipeline:
        return None
    request = request_for(pipeline, outputs)
    if request is None:
        gives = ", ".join(filter(None, outputs)) or "nothing"
        raise LaunchError(f"{pipeline} gives {gives}, and smoke requests cover only text, audio, image and video")
    return request
