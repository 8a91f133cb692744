"""What the engine's environment lacks, as far as the pin tells."""

import re
from collections.abc import Iterator

from omni_config.model.findings import Finding, Related, Severity
from omni_config.model.unknowns import unless_unknown
from omni_config.project.deployment import Deployment
from omni_config.resolve.resolution import Resolution
from omni_config.rules.defects import met_by


def check_installation(deployment: Deployment, resolution: Resolution) -> Iterator[Finding]:
    yield from _other_vllm(deployment)
    with unless_unknown():
        yield from _missing_packages(deployment, resolution)


def _missing_packages(deployment: Deployment, resolution: Resolution) -> Iterator[Finding]:
    pin = deployment.pin
    for defect, _ in met_by(resolution):
        if defect.package is None or (pin and defect.package in pin.packages):
            continue
        version, place = resolution.release.version, pin.stated_at if pin else None
        if pin and pin.is_official_image:
            message = f"{defect.symptom}; the image of {version} lacks it"
            severity: Severity = "warning" if defect.is_certain else "note"
            yield Finding.at(place, defect.rule, message, severity=severity, help=defect.help)
        else:
            message = f"{defect.symptom}; vllm-omni {version} does not install it"
            yield Finding.at(place, defect.rule, message, severity="note", help=defect.help)


def _other_vllm(deployment: Deployment) -> Iterator[Finding]:
    """The engine warns of it, and then fails wherever vLLM has changed."""
    pin = deployment.pin
    vllm = (deployment.command and deployment.command.surroundings.vllm) or (pin and pin.vllm)
    if pin is None or vllm is None or _minor(pin.version) in (None, _minor(vllm.version)):
        return
    message = (
        f"vllm {vllm.version} is pinned beside vllm-omni {pin.version}, which is written for vllm {_minor(pin.version)}"
    )
    help = f"pin `vllm=={_minor(pin.version)}.*`, or the vllm-omni that matches"
    place, other = vllm.stated_at, pin.stated_at
    related = (Related(other.file, other.line, other.column, "the pin of vllm-omni"),)
    yield Finding("mismatched-vllm", "warning", message, None, place.file, place.line, place.column, related, help)


def _minor(version: str) -> str | None:
    """None for a commit or a branch."""
    match = re.match(r"\d+\.\d+", version)
    return match[0] if match else None
