"""Device lists that pass the resolver and then fail, or mean something else than they say."""

import re
from collections import Counter
from collections.abc import Iterator

from omni_config.model.findings import Finding, Fix
from omni_config.model.keys import DEGREES
from omni_config.model.nodes import Node
from omni_config.model.replicas import device_ids
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import clash, facts, local_stages, number, quoted, with_fix
from omni_config.text.wording import counted, listing, shorten

_DEVICE_ID = re.compile(r"[0-9]+|(GPU|MIG)-[\w/-]+", re.ASCII)
_RANGE = re.compile(r"([0-9]{1,3}) *(?:-|\.\.|:) *([0-9]{1,3})")
_MOST_REPLICAS_LISTED = 8


def degree_nodes(stage: ResolvedStage) -> list[Node]:
    return [stage.nodes[key] for key in DEGREES if key in stage.nodes and number(stage, key) > 1]


def check(resolution: Resolution) -> Iterator[Finding]:
    for stage in resolution.stages:
        for problems in (_role_replicas, _listed_devices, _idle_devices):
            with unless_unknown():
                yield from problems(resolution, stage)


def _role_replicas(resolution: Resolution, stage: ResolvedStage) -> Iterator[Finding]:
    """Under `--stage-id`, `--omni-dp-size-local` takes the place of the stage's `num_replicas`."""
    if resolution.flags.get("stage_id") != stage.stage_id or stage.devices_fit:
        return
    role, flag = resolution.flags.nodes["stage_id"], resolution.flags.nodes.get("omni_dp_size_local")
    count, wanted, devices = len(resolution.replicas_of(stage)), number(stage, "num_replicas"), stage.nodes["devices"]
    message = (
        f"under `--stage-id` this process starts {counted(count, 'replica')} of {stage.label}, "
        f"whatever `num_replicas` says, and {quoted(devices)} does not fit that"
    )
    advice = f"list {count * stage.world_size} ids in `devices`"
    if flag is None and wanted > 1:
        advice = f"pass `--omni-dp-size-local {wanted}`, or start the other replicas with `--headless`"
    yield clash([devices, stage.nodes.get("num_replicas"), flag or role], "role-replicas", message, advice)


def _listed_devices(resolution: Resolution, stage: ResolvedStage) -> Iterator[Finding]:
    if "devices" not in stage.nodes:
        if len(resolution.replicas_of(stage)) > 1 and stage in local_stages(resolution):
            yield _replicas_without_devices(resolution, stage)
        return
    # Each of these explains those after it.
    for problem in (_invalid_ids, _too_few, _repeated_ids, _template):
        if finding := problem(resolution, stage, str(stage.nodes["devices"].value)):
            yield finding
            return


def _idle_devices(resolution: Resolution, stage: ResolvedStage) -> Iterator[Finding]:
    if stage.topology.kind == "llm" and resolution.release.switches.llm_devices_are_counted:
        return
    listed = device_ids(stage.values.get("devices"))
    if len(resolution.replicas_of(stage)) == 1 == number(stage, "num_replicas") and len(listed) > stage.world_size:
        message = (
            f"{stage.label} uses {stage.world_size} of the {len(listed)} `devices` that it is given: "
            "its parallel degrees decide"
        )
        advice = "to use them all, raise a parallel degree or `num_replicas`"
        yield Finding.at(stage.nodes["devices"], "idle-devices", message, severity="note", help=advice)


def _invalid_ids(resolution: Resolution, stage: ResolvedStage, devices: str) -> Finding | None:
    node = stage.nodes["devices"]
    if devices.strip().lower() == "cpu":
        if resolution.inputs.platform == "cpu":
            return None
        message = f"{quoted(node)} does not move {stage.label} to the CPU: it lets the stage see every device"
        return Finding.at(node, "reinterpreted-value", message, severity="warning", help="list the devices to use")
    invalid = [token for token in device_ids(devices) if not _DEVICE_ID.fullmatch(token)]
    if not invalid:
        return None
    message = f"`{shorten(invalid[0])}` in `devices` is not a device id, so {stage.label} cannot start"
    span = _RANGE.fullmatch(devices.strip())
    ids = range(int(span[1]), int(span[2]) + 1) if span else re.findall("[0-9]+", devices)
    meant = ",".join(map(str, ids))
    advice = f'write ids with commas between them: `"{shorten(meant or "0,1")}"`'
    finding = Finding.at(node, "invalid-device-id", message, help=advice)
    return with_fix(finding, Fix("replace", (node,), meant), resolution) if span and meant else finding


def _too_few(resolution: Resolution, stage: ResolvedStage, devices: str) -> Finding | None:
    """The resolver counts for LLM stages and for replicas; a diffusion stage finds out when it is launched."""
    count = len(device_ids(devices))
    if stage.topology.kind == "llm" or not 0 < count < stage.world_size or devices.strip().lower() == "cpu":
        return None
    if stage.values.get("distributed_executor_backend") == "ray" and facts(resolution)["ray_diffusion_workers"]:
        return None
    degrees = degree_nodes(stage)
    message = (
        f"{stage.label} needs {stage.world_size} devices for {listing(map(quoted, degrees))}, "
        f"but `devices` lists {count}"
    )
    advice = f"list {stage.world_size} devices, or lower the parallel degrees"
    return clash([stage.nodes["devices"], *degrees], "device-count", message, advice)


def _repeated_ids(resolution: Resolution, stage: ResolvedStage, devices: str) -> Finding | None:
    if resolution.inputs.platform == "cpu":
        return None
    for replica in resolution.replicas_of(stage) if stage.devices_fit else ():
        ranks = Counter(replica.devices)
        if repeated := [device for device, count in ranks.items() if count > 1]:
            message = f"`devices` gives device {repeated[0]} to several ranks of one replica of {stage.label}"
            advice = "ranks that work together need a device each"
            return clash([stage.nodes["devices"], *degree_nodes(stage)], "repeated-device", message, advice)
    return None


def _template(resolution: Resolution, stage: ResolvedStage, devices: str) -> Finding | None:
    replicas = [replica.listed for replica in resolution.replicas_of(stage) if replica.listed]
    if not stage.devices_fit or len(replicas) < 2 or len(device_ids(devices)) != stage.world_size:
        return None
    shown = [f'"{replica}"' for replica in replicas[:_MOST_REPLICAS_LISTED]]
    if len(replicas) > len(shown):
        shown.append(f"{len(replicas) - len(shown)} more")
    message = f"{quoted(stage.nodes['devices'])} is a template: the replicas of {stage.label} get {listing(shown)}"
    advice = f"list all {len(replicas) * stage.world_size} ids to choose; repeat an id to share a device"
    nodes = [stage.nodes["devices"], stage.nodes.get("num_replicas")]
    return clash(nodes, "device-template", message, advice, severity="note")


def _replicas_without_devices(resolution: Resolution, stage: ResolvedStage) -> Finding:
    count = len(resolution.replicas_of(stage))
    node = resolution.flags.nodes.get("omni_dp_size_local") or stage.nodes.get("num_replicas")
    assert node is not None
    message = f"{quoted(node)} without `devices` puts all {counted(count, 'replica')} of {stage.label} on one device"
    if stage.world_size > 1:
        message = message.replace("one device", f"the same {stage.world_size} devices")
    # Where there are shares to add up, the memory rule says whether they fit.
    unbounded = stage.topology.kind == "diffusion" and "gpu_memory_utilization" not in stage.values
    return Finding.at(
        node,
        "replicas-share-devices",
        message,
        severity="warning" if unbounded and resolution.inputs.platform != "cpu" else "note",
        help=f"list {count * stage.world_size} ids in `devices` to spread them",
    )
