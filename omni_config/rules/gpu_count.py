"""Stages that sit on more GPUs than a container, a job or a variable gives the command."""

from collections.abc import Iterator
from dataclasses import replace

from omni_config.model.command_line import GpuCount
from omni_config.model.findings import Finding, Related, Severity
from omni_config.model.replicas import Replica, device_index
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import clash, is_authored, quoted
from omni_config.rules.devices import degree_nodes
from omni_config.text.wording import counted, listing, shorten


def check(resolution: Resolution) -> Iterator[Finding]:
    given, options = resolution.inputs.gpu_count, resolution.inputs.launcher_options
    if given is None or resolution.inputs.platform == "cpu":
        return
    host = options.get("--on-host") if options else None
    problems = [
        (stage, replica, severity)
        for stage in resolution.stages
        for replica in resolution.replicas_of(stage)
        if replica.started_here and not replica.placed_by_others and replica.host == (host and host.lower())
        if (severity := _severity(resolution, replica, given))
    ]
    if problems:
        yield _finding(resolution, given, *min(problems, key=lambda problem: problem[2] != "error"))


def _beyond(replica: Replica, given: GpuCount) -> list[str]:
    return [device for device in replica.devices if (device_index(device) or 0) >= given.number]


def _severity(resolution: Resolution, replica: Replica, given: GpuCount) -> Severity | None:
    beyond = _beyond(replica, given)
    # The engine takes ids that all lie beyond a visibility variable for the machine's own, and passes them on.
    if given.mask and replica.is_restricted and len(beyond) == len(replica.devices):
        if set(beyond) <= set(given.mask):
            return None
        # On one machine, the launcher's split layout keeps to the variable.
        return "error" if resolution.is_split and not resolution.placement else "warning"
    return "error" if beyond else None


def _finding(
    resolution: Resolution, given: GpuCount, stage: ResolvedStage, replica: Replica, severity: Severity
) -> Finding:
    beyond = _beyond(replica, given)
    gpus = shorten(f"GPU {beyond[0]}" if len(beyond) == 1 else f"GPUs {listing(beyond)}")
    message = (
        f"the `devices` of {stage.label} include {gpus}, but `{given.stated_as}` gives {counted(given.number, 'GPU')}"
    )
    if severity == "warning":
        message += ": the engine then passes over the variable and takes the machine's own, if it has so many"
    needed = max(device_index(device) or 0 for it in resolution.replicas for device in it.devices) + 1
    advice = f"give it {needed} GPUs, or move the stages with `--stage-overrides` or a deploy file"
    nodes = [stage.nodes.get("devices"), stage.nodes.get("num_replicas"), *degree_nodes(stage)]
    finding, place = clash(nodes, "too-few-gpus", message, advice, severity=severity), given.stated_at
    if is_authored(finding.node):
        stated = Related(place.file, place.line, place.column, "the GPUs are given here")
        return replace(finding, related=(*finding.related, stated))
    # The release's own file is not the one to change.
    related = [(node, quoted(node)) for node in nodes if node]
    if model := resolution.flags.model_node:
        related.append((model, "its bundled deploy file places the stages"))
    return replace(
        Finding.at(place, "too-few-gpus", message, severity=severity, help=advice, related=related), key="devices"
    )
