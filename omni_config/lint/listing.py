"""`check --list`: what was found, and what is known of each."""

from collections.abc import Sequence
from typing import Any

from omni_config.analysis import Analysis
from omni_config.project.deployment import Deployment
from omni_config.releases import selection
from omni_config.report.machine import dump
from omni_config.text.credentials import mask_value
from omni_config.text.wording import printable

LIST_VERSION = 1
_COLUMNS = ("place", "model", "pipeline", "release", "from", "platform", "gpus", "unknown")


def list_as_json(analyses: Sequence[Analysis]) -> str:
    return dump({"list_version": LIST_VERSION, "deployments": list(map(_described, analyses))})


def list_as_text(analyses: Sequence[Analysis]) -> str:
    rows = [[column.upper() for column in _COLUMNS]]
    for analysis in analyses:
        deployment, facts = analysis.deployment, _described(analysis)
        facts |= {"place": deployment.file and deployment.place, "unknown": ", ".join(facts["unknown"])}
        facts["from"] = facts["release_from"]
        if facts["release"] != facts["checked_as"]:
            facts["release"] += f" (as {facts['checked_as']})"
        rows.append([printable(str(facts[column] or "-")) for column in _COLUMNS])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _described(analysis: Analysis) -> dict[str, Any]:
    deployment, resolution = analysis.deployment, analysis.resolution
    gpus = deployment.inputs.gpu_count
    return {
        "file": deployment.place.file,
        "line": deployment.line,
        "model": mask_value("model", resolution.model),
        "pipeline": resolution.pipeline.model_type if resolution.pipeline and not deployment.runs_plain_vllm else None,
        "release": deployment.pin.version if deployment.pin else resolution.release.version,
        "release_from": _origin_of_the_release(deployment),
        "checked_as": resolution.release.version,
        "platform": deployment.inputs.platform,
        "gpus": gpus.number if gpus else None,
        "deploy_file": resolution.documents[0].file if resolution.documents else None,
        "unknown": list(dict.fromkeys(it.shown for it in analysis.unknown)),
    }


def _origin_of_the_release(deployment: Deployment) -> str:
    if deployment.pin and deployment.pin.stated_at.file:
        return str(deployment.pin.stated_at)
    return deployment.target_named_by or ("installed" if selection.installed_version() else "default")
