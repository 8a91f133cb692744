"""The test requests for a run of ours: `smoke NAME`, `serve --smoke`, `--probe-interval` and `tune`."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import TYPE_CHECKING

from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import Lineup
from omni_launch.smoke import waves
from omni_launch.smoke.bottleneck import LIMITS, StageLimits
from omni_launch.smoke.client import SmokeTarget
from omni_launch.smoke.endpoints import Request, request_for
from omni_launch.smoke.report import Report
from omni_launch.state.operations import ask_launcher
from omni_launch.state.runs import find_run

if TYPE_CHECKING:
    from omni_config import CheckResult, ServeFlags


def target_of_run(
    name: str | None, api_key: str | None, endpoint: str | None
) -> tuple[SmokeTarget, Request | None, list[StageLimits]]:
    """Where to send what, and the limits of the stages."""
    run = find_run(name)
    run.require_here()
    status, notes = run.status(), run.notes()
    if status.state not in ("ready", "degraded"):
        raise LaunchError(f"{status.name} is {status.state}, so there is nothing to test")
    if status.url is None:
        raise LaunchError(f"{status.name} is a headless stage; test its frontend with --url")
    request = Request(endpoint) if endpoint else _request(notes["pipeline"], notes["outputs"])
    limits = []
    with suppress(LaunchError):  # Only the launcher's own user may ask.
        limits = [StageLimits(**fields) for fields in ask_launcher(run, {"command": "limits"}, lambda _: None)]
    return _target(status.url, api_key), request, limits


def limits_in(checked: "CheckResult") -> list[StageLimits]:
    limits = []
    for stage in checked.plan.stages if checked.plan else ():
        in_force = [it for it in checked.settings[stage.stage_id] if it.fate.status == "in-force"]
        settings = {it.address[0]: it for it in in_force if it.address[0] in LIMITS}
        values = {key: setting.value for key, setting in settings.items()}
        places = {key: str(setting.node.location) for key, setting in settings.items() if setting.node}
        limits.append(StageLimits(stage.stage_id, stage.model_stage, values, places))
    return limits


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


def send(
    lineup: Lineup, checked: "CheckResult", load: waves.Load, is_called_off: Callable[[], bool] = lambda: False
) -> Report:
    assert lineup.endpoint is not None
    target = _target(lineup.endpoint.url, api_key_in(checked.flags))
    return waves.run_smoke(target, _request(lineup.pipeline, lineup.outputs), load, limits_in(checked), is_called_off)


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
