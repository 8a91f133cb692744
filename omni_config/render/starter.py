"""A first deploy file for a model: the release's own values, less those that do nothing."""

import shlex
from typing import Any

from omni_config.analysis import analyse
from omni_config.model.findings import ConfigError
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import with_unknown_as_text
from omni_config.project.deployment import Deployment
from omni_config.resolve.fold import Fold
from omni_config.resolve.resolution import Resolution
from omni_config.text.wording import printable
from omni_config.text.yaml_output import deploy_yaml


def starting_file(deployment: Deployment) -> str | None:
    """None if the engine reads no deploy file for this model. Raises ConfigError if the model does not resolve."""
    resolution = _resolved(deployment)
    if resolution.is_generic and not resolution.release.switches.generic_diffusion_reads_file:
        return None
    return _header(resolution) + deploy_yaml(_values(resolution))


def starting_values(deployment: Deployment) -> dict[str, Any]:
    """What `starting_file` writes out."""
    return _values(_resolved(deployment))


def _resolved(deployment: Deployment) -> Resolution:
    analysis = analyse(deployment)
    resolution = analysis.resolution
    if not resolution.resolves and resolution.pipeline is not None and not resolution.documents:
        # Without a bundled file, nothing turns off the streaming that this pipeline lacks.
        analysis = analysis.again(serve_flags=["--no-async-chunk"])
        resolution = analysis.resolution
    if not resolution.resolves:
        raise ConfigError(analysis.findings)
    return resolution


def _values(resolution: Resolution) -> dict[str, Any]:
    """Not from the plan, whose import would be a quarter of the time of `fit -o`."""
    folded = with_unknown_as_text(Fold(resolution).deploy())
    connectors: dict[str, object] = {}
    deploy: dict[str, Any] = {key: connectors if key == "connectors" else value for key, value in folded.items()}
    if resolution.lacks_session_mode:
        deploy = {"pipeline": deploy["pipeline"], "session_mode": "turn"} | deploy
    if not resolution.documents:
        deploy["stages"] = _one_device_each(resolution)
    idle_share = (Reason.NO_PAGED_CACHE, Reason.FIXED_CACHE)
    unread = {fate.stage_id for fate in resolution.ledger.unread if fate.reason in idle_share}
    deploy["stages"] = [
        {
            key: value
            for key, value in stage.items()
            if key != "gpu_memory_utilization" or stage["stage_id"] not in unread
        }
        for stage in deploy["stages"]
    ]
    read = resolution.release.table("facts")["connector_extras"]
    for link in resolution.links:
        if link.connector is not None and link.definition is not None:
            written = with_unknown_as_text(link.definition.as_written().get("extra", {}))
            extra = {key: value for key, value in written.items() if key in read}
            connectors[link.connector] = {"name": link.transport} | ({"extra": extra} if extra else {})
    return {key: value for key, value in deploy.items() if key != "connectors" or connectors}


def _one_device_each(resolution: Resolution) -> list[dict[str, object]]:
    return [{"stage_id": stage.stage_id, "devices": str(stage.stage_id)} for stage in resolution.stages]


def _header(resolution: Resolution) -> str:
    plan, release = resolution.plan, resolution.release
    assert plan is not None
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
