"""A first deploy file for a model: the release's own values, less those that do nothing."""

import shlex
from typing import Any

from omni_config.analysis import analyse
from omni_config.model.findings import ConfigError
from omni_config.model.plan import Plan
from omni_config.model.reasons import Reason
from omni_config.project.deployment import Deployment
from omni_config.releases.release import Release
from omni_config.resolve.resolution import Resolution
from omni_config.text.wording import printable
from omni_config.text.yaml_output import deploy_yaml


def starting_file(deployment: Deployment) -> str | None:
    """None if the engine reads no deploy file for this model. Raises ConfigError if the model does not resolve."""
    resolution, plan = _resolved(deployment)
    if resolution.is_generic and not resolution.release.switches.generic_diffusion_reads_file:
        return None
    return _header(plan, resolution.release) + deploy_yaml(_values(resolution, plan))


def starting_values(deployment: Deployment) -> dict[str, Any]:
    """What `starting_file` writes out."""
    return _values(*_resolved(deployment))


def _resolved(deployment: Deployment) -> tuple[Resolution, Plan]:
    analysis = analyse(deployment)
    resolution = analysis.resolution
    if resolution.plan is None and resolution.pipeline is not None and not resolution.documents:
        # Without a bundled file, nothing turns off the streaming that this pipeline lacks.
        analysis = analysis.again(serve_flags=["--no-async-chunk"])
        resolution = analysis.resolution
    if resolution.plan is None:
        raise ConfigError(analysis.findings)
    return resolution, resolution.plan


def _values(resolution: Resolution, plan: Plan) -> dict[str, Any]:
    connectors: dict[str, object] = {}
    deploy: dict[str, Any] = {key: connectors if key == "connectors" else value for key, value in plan.deploy.items()}
    if resolution.lacks_session_mode:
        deploy = {"pipeline": deploy["pipeline"], "session_mode": "turn"} | deploy
    if not resolution.documents:
        deploy["stages"] = _one_device_each(plan)
    unread = {fate.stage_id for fate in resolution.ledger.unread if fate.reason == Reason.NO_PAGED_CACHE}
    deploy["stages"] = [
        {
            key: value
            for key, value in stage.items()
            if key != "gpu_memory_utilization" or stage["stage_id"] not in unread
        }
        for stage in deploy["stages"]
    ]
    read = resolution.release.table("facts")["connector_extras"]
    for name, connector in plan.connectors.items():
        extra = {key: value for key, value in connector["extra"].items() if key in read}
        connectors[name] = {"name": connector["name"]} | ({"extra": extra} if extra else {})
    return {key: value for key, value in deploy.items() if key != "connectors" or connectors}


def _one_device_each(plan: Plan) -> list[dict[str, object]]:
    return [{"stage_id": stage.stage_id, "devices": str(stage.stage_id)} for stage in plan.stages]


def _header(plan: Plan, release: Release) -> str:
    model = shlex.quote(printable(plan.model or "MODEL"))
    command = f"vllm serve {model} --omni"
    if plan.pipeline_entry or plan.platform == "cpu":
        command = f"omni-launch serve {model} --platform {plan.platform}"
    lines = [
        f"For vLLM-Omni {release.version} on {plan.platform}. This file replaces the bundled one; it needs no base.",
        f"Stages: {', '.join(f'{stage.stage_id} {printable(stage.model_stage)}' for stage in plan.stages)}",
        f"Serve: {command} --deploy-config FILE",
    ]
    return "".join(f"# {line}\n" for line in lines)
