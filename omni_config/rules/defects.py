"""Known defects of the release that the deployment can run into."""

from collections.abc import Iterator
from functools import partial

from omni_config.model.findings import Finding, Severity
from omni_config.model.nodes import Node
from omni_config.releases.defects import Defect, defects_of
from omni_config.resolve.conditions import served_by, value_in
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import is_authored, local_stages


def check(resolution: Resolution) -> Iterator[Finding]:
    """Whether a package is installed is not the resolution's to say, so those defects are judged with the pin."""
    for defect, setting in met_by(resolution):
        if defect.package is None:
            message = f"vLLM-Omni {resolution.release.version} has a known defect: {defect.symptom}"
            severity: Severity = "warning" if defect.is_certain else "note"
            # A setting gets one finding of a rule, and may lead to several defects.
            place = setting if defect.is_certain or setting is None else setting.location
            yield Finding.at(place, "known-defect", message, severity=severity, help=defect.help)


def met_by(resolution: Resolution) -> Iterator[tuple[Defect, Node | None]]:
    """Each with the setting of the user's that leads to it, if there is one."""
    for defect in defects_of(resolution.release.version):
        if not defect.concerns(*served_by(resolution), resolution.model):
            continue
        if defect.variable and defect.variable not in (resolution.inputs.environment or {}):
            continue
        # Of a release that is known by its names alone, only the flags tell.
        stages: list[ResolvedStage | None] = [*local_stages(resolution)]
        stages = [it for it in stages if it and (it.topology.kind == "diffusion" or not defect.classes)] or [None]
        values = [partial(value_in, resolution, stage) for stage in stages]
        if any(map(defect.is_avoided_by, values)):
            continue
        for stage, value_of in zip(stages, values, strict=True):
            if defect.is_met_by(value_of):
                nodes = {
                    **resolution.flags.nodes,
                    **(stage.nodes if stage else {}),
                    **(stage.sampling if stage else {}),
                }
                yield defect, next(filter(is_authored, map(nodes.get, defect.when)), None)
                break
