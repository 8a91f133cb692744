"""Who sits on each device, and whether they fit."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from omni_config.model.findings import Finding
from omni_config.model.gpus import parse_gpus
from omni_config.model.nodes import Node
from omni_config.model.occupancy import Demand, Device, is_oversubscribed, stages_by_device, total_share
from omni_config.model.replicas import device_index
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import clash, is_authored, quoted
from omni_config.rules.devices import degree_nodes
from omni_config.text.wording import counted, listing

_SHARE = "gpu_memory_utilization"
_MOST_DEVICES_LISTED = 16


def check(resolution: Resolution) -> Iterator[Finding]:
    if resolution.inputs.platform == "cpu":
        return
    seated = stages_by_device(resolution.replicas)
    if resolution.inputs.gpus:
        from omni_config.rules import model_memory

        sizes = parse_gpus(resolution.inputs.gpus)
        yield from _absent_gpus(resolution, seated, sizes)
        with unless_unknown():
            yield from model_memory.check(resolution, sizes)
    shares = {stage.stage_id: Demand(stage.stage_id, _share(resolution, stage)) for stage in resolution.stages}
    alike: dict[tuple[str | None, tuple[int, ...]], list[str]] = defaultdict(list)
    for device, ranks in seated.items():
        alike[device.host, tuple(ranks)].append(device.id)
    for (host, stage_ids), ids in alike.items():
        demands = [shares[stage_id] for stage_id in stage_ids]
        if is_oversubscribed(demands):
            yield from _oversubscribed(resolution, host, ids, demands)
        else:
            yield from _empty_promises(resolution, ids, demands)


def _share(resolution: Resolution, stage: ResolvedStage) -> float:
    """0 where it reserves nothing, and on a stage that is reported as missing."""
    if stage.listed_at is None and resolution.documents and _SHARE not in stage.nodes:
        return 0
    return resolution.replicas_of(stage)[0].reserved_share


def _oversubscribed(
    resolution: Resolution, host: str | None, ids: list[str], demands: Sequence[Demand]
) -> Iterator[Finding]:
    copies = Counter(demand.stage_id for demand in demands if demand.share)
    stages = [stage for stage in resolution.stages if stage.stage_id in copies]
    total = total_share(demands)
    # The stage that starts last is the one that finds the memory gone.
    nodes: list[Node | None] = [stage.nodes.get(_SHARE) for stage in reversed(stages)]
    nodes += [stage.nodes.get("num_replicas") for stage in stages if copies[stage.stage_id] > 1]
    nodes += [stage.nodes.get("devices") for stage in stages]
    nodes += [stage.listed_at for stage in stages if not {_SHARE, "devices"} & set(stage.nodes)]
    parts = []
    for stage in stages:
        part = f"{_share(resolution, stage):g}{'' if _SHARE in stage.nodes else ' by default'} for {stage.label}"
        count = copies[stage.stage_id]
        parts.append(part if count == 1 else f"{part} times {count} (`num_replicas`)")
    where = f"GPU {ids[0]}" if len(ids) == 1 else f"each of GPUs {listing(ids[:_MOST_DEVICES_LISTED])}"
    message = f"`{_SHARE}` adds up to {total:.4g} on {where}{f' of {host}' if host else ''}: {listing(parts)}"
    advice = "a stage gets only what is still free when it starts; lower the shares, or spread the `devices`"
    if any(map(is_authored, nodes)):
        yield clash(nodes, "memory-oversubscribed", message, advice, severity="warning")


def _empty_promises(resolution: Resolution, ids: list[str], demands: Sequence[Demand]) -> Iterator[Finding]:
    """The bundled files give generation stages a share too, which misleads only where that much is not left."""
    stages = [stage for stage in resolution.stages if any(it.stage_id == stage.stage_id for it in demands)]
    left = round(1 - total_share(demands), 9)
    reserving = [stage.nodes.get(_SHARE) for stage in resolution.stages if _share(resolution, stage)]
    for stage in stages:
        node = stage.nodes.get(_SHARE)
        if stage.topology.execution_type != "llm_generation" or not node or node in reserving:
            continue
        if is_authored(node) and left < stage.values[_SHARE]:
            message = (
                f"{quoted(node)} reserves nothing for {stage.label}, which has no KV cache: "
                f"it takes what it needs from the {left:.4g} of GPU {ids[0]} that the other stages leave"
            )
            advice = "remove it; to leave this stage more, lower the shares of the others"
            yield Finding.at(node, "inactive-setting", message, severity="warning", help=advice)


def _absent_gpus(resolution: Resolution, seated: dict[Device, list[int]], sizes: list[float]) -> Iterator[Finding]:
    machine = f"`--gpus {resolution.inputs.gpus}` describes {counted(len(sizes), 'GPU')}"
    numbered = {device: ranks for device, ranks in seated.items() if device_index(device.id) is not None}
    for stage in resolution.stages:
        absent = [it.id for it, ranks in numbered.items() if stage.stage_id in ranks and int(it.id) >= len(sizes)]
        if absent:
            nodes = [stage.nodes.get("devices"), stage.nodes.get("num_replicas"), *degree_nodes(stage)]
            nodes.append(resolution.flags.nodes.get("omni_dp_size_local"))
            gpus = f"GPU {absent[0]}" if len(absent) == 1 else f"GPUs {listing(absent[:_MOST_DEVICES_LISTED])}"
            message = f"the `devices` of {stage.label} include {gpus}, but {machine}"
            advice = "`omni-config fit -o FILE` searches for a layout that these GPUs hold"
            if len(sizes) > 1 and any(map(is_authored, nodes)):
                advice = f"use ids from 0 to {len(sizes) - 1}; {advice}"
            yield clash(nodes, "does-not-fit", message, advice)
