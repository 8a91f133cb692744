"""How many devices a stage needs, and which each replica gets."""

import math
from typing import Any

from omni_config.model import limits
from omni_config.model.keys import DEGREES, LLM_DEGREES, SEQUENCE_DEGREES
from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.model.replicas import Replica, device_ids, device_index, restricting_ids
from omni_config.model.unknowns import UnknownError, or_unknown, unless_unknown
from omni_config.resolve.working import Working, WorkingStage
from omni_config.text.wording import counted, listing

VISIBILITY = {
    "cuda": "CUDA_VISIBLE_DEVICES",
    "rocm": "CUDA_VISIBLE_DEVICES",
    "npu": "ASCEND_RT_VISIBLE_DEVICES",
    "xpu": "ZE_AFFINITY_MASK",
    "musa": "MUSA_VISIBLE_DEVICES",
}


def resolve_world_size(working: Working, stage: WorkingStage) -> None:
    """Set how many devices one replica needs."""
    is_diffusion = stage.topology.kind == "diffusion"
    try:
        stage.world_size = _diffusion_world_size(working, stage) if is_diffusion else _llm_world_size(working, stage)
    except UnknownError as error:
        stage.world_size = error.unknown
        if is_diffusion:
            stage.values.written.setdefault("sequence_parallel_size", error.unknown)
        return
    if stage.world_size > limits.DEVICES:
        message = f"{stage.label} exceeds the limit of {limits.DEVICES:,} devices"
        working.ledger.refuse(_degrees_above_one(stage)[0], "limit-exceeded", message)
        stage.world_size = 1


def _llm_world_size(working: Working, stage: WorkingStage) -> int:
    tensor, pipeline, data = (stage.values.get(name, 1) for name in LLM_DEGREES)
    local = stage.values.get("data_parallel_size_local", data)
    if local > data:
        _refuse(working, stage, ["data_parallel_size_local"], f"cannot exceed `data_parallel_size`, which is {data}")
    if stage.values.get("data_parallel_rank", 0) >= data:
        _refuse(working, stage, ["data_parallel_rank"], f"must be below `data_parallel_size`, which is {data}")
    return int(tensor * pipeline * max(1, local))


def _diffusion_world_size(working: Working, stage: WorkingStage) -> int:
    values = stage.values
    ulysses, ring, allgather = (values.get(name, 1) for name in SEQUENCE_DEGREES)
    excluded = ["ring_degree"] if working.release.switches.sequence_degrees_multiply else SEQUENCE_DEGREES[:2]
    if allgather > 1 and (clashing := [name for name in excluded if values.get(name, 1) > 1]):
        _refuse(working, stage, ["allgather_degree", *clashing], f"cannot be above 1 together with `{clashing[0]}`")
    for name, allowed in [
        ("ulysses_mode", ("advanced_uaa", "strict")),
        ("vae_parallel_mode", sorted(working.release.names("vae_parallel_modes"))),
    ]:
        if name in values and values[name] not in allowed:
            _refuse(working, stage, [name], f"must be {listing(allowed, 'or')}")
    unbatched = [name for name in (*LLM_DEGREES[1:], "cfg_parallel_size") if values.get(name, 1) > 1]
    if values.get("vae_parallel_mode") == "batch" and unbatched:
        _refuse(working, stage, ["vae_parallel_mode", *unbatched], f"cannot be `batch` with `{unbatched[0]}` above 1")

    values.written["sequence_parallel_size"] = ulysses * ring * allgather
    size = math.prod(values.get(name, 1) for name in (*LLM_DEGREES, "sequence_parallel_size", "cfg_parallel_size"))
    return _sharded_world_size(working, stage, size) if values.get("use_hsdp") else int(size)


def _sharded_world_size(working: Working, stage: WorkingStage, others: int) -> int:
    values = stage.values
    replicate, shard = values.get("hsdp_replicate_size", 1), values.get("hsdp_shard_size", -1)
    clashing = [name for name in LLM_DEGREES if values.get(name, 1) > 1]
    clashing += ["enable_expert_parallel"] if values.get("enable_expert_parallel") else []
    if not working.release.switches.hsdp_excludes_pipeline:
        clashing = [name for name in clashing if name not in ("pipeline_parallel_size", "enable_expert_parallel")]
    if clashing:
        _refuse(working, stage, ["use_hsdp", *clashing], f"cannot be combined with `{clashing[0]}`")
    elif shard == -1 and others == 1:
        _refuse(working, stage, ["use_hsdp"], "needs `hsdp_shard_size` when no other degree is above 1")
    elif shard == -1 and others % replicate:
        _refuse(working, stage, ["hsdp_replicate_size"], f"must divide the {others} devices of the other degrees")
    elif shard == -1:
        values.written["hsdp_shard_size"] = others // replicate
    elif shard <= 0:
        _refuse(working, stage, ["hsdp_shard_size"], "must be above 0, or -1")
    elif others not in (1, replicate * shard):
        _refuse(
            working, stage, ["hsdp_shard_size"], f"times `hsdp_replicate_size` must be {others}, as the other degrees"
        )
    else:
        return int(replicate * shard)
    return others


def _refuse(working: Working, stage: WorkingStage, names: list[str], problem: str) -> None:
    related = [(stage.nodes.get(name), f"`{name}` is set here") for name in names[1:]]
    working.ledger.refuse(
        stage.nodes.get(names[0]), "invalid-parallelism", f"on {stage.label}, `{names[0]}` {problem}", related=related
    )


def lay_out_replicas(working: Working, stage: WorkingStage) -> None:
    """Give each replica its devices, with the checks that the engine makes before it starts a stage."""
    stage.counted_at = stage.nodes.get("num_replicas")
    with unless_unknown(stage, "replica_devices", "devices_fit"):
        _lay_out(working, stage)


def _lay_out(working: Working, stage: WorkingStage) -> None:
    wanted, is_llm = stage.values.get("num_replicas", 1), stage.topology.kind == "llm"
    if wanted > limits.REPLICAS:
        message = f"`num_replicas` exceeds the limit of {limits.REPLICAS:,} replicas"
        working.ledger.refuse(stage.nodes["num_replicas"], "limit-exceeded", message)
        return
    is_counted = is_llm and stage.values.get("data_parallel_size_local") != 0
    if is_counted and not working.release.switches.llm_devices_are_counted:
        is_counted = _has_too_few(working, stage)
    count, is_headless = wanted, working.flags.get("headless")
    layout = as_written = _split(stage, wanted, is_counted)
    if working.flags.get("stage_id") == stage.stage_id:
        # The flag takes the place of `num_replicas`: before the engine counts devices, or under `--headless` after.
        count = min(max(1, working.flags.get("omni_dp_size_local", 1)), limits.REPLICAS)
        layout = _split(stage, count, is_counted and not is_headless)
        _replace_count(working, stage, wanted)
    if as_written is None and (layout is None or is_headless):
        _refuse_devices(working, stage, wanted)
        layout = None
    stage.replica_devices = layout or [stage.values.get("devices")] * count
    stage.devices_fit = layout is not None
    if layout is not None and count > 1:
        _check_replicas(working, stage)


def _has_too_few(working: Working, stage: WorkingStage) -> bool:
    """Where the engine does not count, vLLM still needs a device for each rank of one host."""
    values = stage.values
    spans_hosts = values.get("distributed_executor_backend") == "ray" or values.get("nnodes", 1) > 1
    is_on_gpus = working.inputs.platform != "cpu" and not spans_hosts
    return is_on_gpus and 0 < len(restricting_ids(values.get("devices"))) < stage.world_size


def _check_replicas(working: Working, stage: WorkingStage) -> None:
    switches, version = working.release.switches, working.release.version
    if "devices" not in stage.values:
        if switches.replicas_need_devices and not working.flags.get("headless"):
            message = f"vLLM-Omni {version} cannot start several replicas of {stage.label} without `devices`"
            advice = f"list {len(stage.replica_devices) * stage.world_size} ids in `devices`; they may repeat"
            working.ledger.refuse(stage.counted_at, "replica-devices", message, advice, late=True)
    elif stage.topology.kind == "llm" and not switches.llm_devices_are_counted:
        tensor = stage.values.get("tensor_parallel_size", 1)
        if stage.world_size > tensor:
            message = (
                f"vLLM-Omni {version} gives each replica of {stage.label} {counted(tensor, 'device')}, "
                f"one for each tensor-parallel rank, but it needs {stage.world_size}"
            )
            advice = "use several replicas or pipeline and data parallelism, not both"
            working.ledger.refuse(stage.counted_at, "replica-devices", message, advice, late=True)


def _replace_count(working: Working, stage: WorkingStage, wanted: int) -> None:
    written, flag = stage.counted_at, working.flags.nodes.get("omni_dp_size_local")
    if flag is None and wanted == 1:
        return
    stage.counted_at = flag
    if written is not None and flag is not None:
        working.ledger.retract(written, stage.stage_id)
        working.ledger.override(written, flag, Reason.FLAG, stage.stage_id)
    elif written is not None:
        detail = "under `--stage-id` this process starts 1 replica"
        working.ledger.drop(written, Reason.ROLE_REPLICAS, detail, stage.stage_id, working.flags.nodes["stage_id"])


def list_replicas(working: Working, stage: WorkingStage) -> list[Replica]:
    host = working.placement.hosts[stage.stage_id] if working.placement else None
    first = [] if working.inputs.platform == "cpu" else [str(index) for index in range(stage.world_size)]
    default_share = working.release.info["default_memory_share"] if stage.topology.kind == "llm" else None
    share = or_unknown(lambda: stage.values.get("gpu_memory_utilization", default_share))
    is_local = working.flags.get("stage_id") in (None, stage.stage_id)
    by_others = _is_placed_by_others(working, stage)
    return [
        Replica(
            stage.stage_id,
            number,
            host,
            tuple(restricting_ids(listed)[: stage.world_size] or first),
            share,
            listed,
            is_local,
            by_others,
            or_unknown(lambda: _reserves_its_share(stage)),
        )
        for number, listed in enumerate(stage.replica_devices)
    ]


def _reserves_its_share(stage: WorkingStage) -> bool:
    has_cache = stage.topology.execution_type == "llm_ar" or stage.values.get("diffusion_kv_mode") == "paged_scheduler"
    return has_cache and not (stage.values.get("kv_cache_memory_bytes") or stage.values.get("num_gpu_blocks_override"))


def _is_placed_by_others(working: Working, stage: WorkingStage) -> bool:
    values = stage.values
    spans_hosts = values.get("distributed_executor_backend") == "ray" or values.get("nnodes", 1) > 1
    if "devices" in values:
        return False
    env = stage.nodes.get("env")
    return spans_hosts or (env is not None and VISIBILITY.get(working.inputs.platform) in env.value)


def _split(stage: WorkingStage, count: int, is_counted: bool) -> list[str | None] | None:
    """The `devices` of each of `count` replicas; None if they do not fit."""
    devices, size = stage.values.get("devices"), stage.world_size
    ids = device_ids(devices)
    if devices is None or (count == 1 and (len(ids) in (0, size) or not is_counted)):
        return [devices] * count
    if len(ids) == size * count:
        return [",".join(ids[start : start + size]) for start in range(0, len(ids), size)]
    if len(ids) == size and all(device_index(part) in range(size) for part in ids):
        return [",".join(str(number * size + int(part)) for part in ids) for number in range(count)]
    return None


def _refuse_devices(working: Working, stage: WorkingStage, replicas: int) -> None:
    ids, size = device_ids(stage.values["devices"]), stage.world_size
    if len(ids) != size:
        return _refuse_count(working, stage, len(ids), replicas)
    message = (
        f"{stage.label} has {replicas} replicas but `devices` for one, "
        f"so the engine reads the ids as offsets, which must be below {size}"
    )
    advice = f'list every replica\'s devices: "{",".join(ids * min(replicas, 8))}" makes them share'
    related = [(stage.nodes["num_replicas"], "the replicas")]
    return working.ledger.refuse(stage.nodes["devices"], "replica-devices", message, advice, related=related, late=True)


def _refuse_count(working: Working, stage: WorkingStage, listed: int, replicas: int) -> None:
    devices, degrees, size = stage.nodes["devices"], _degrees_above_one(stage), stage.world_size
    product = " x ".join(f"`{name}` {stage.values[name]}" for name in DEGREES if stage.nodes.get(name) in degrees)
    needed = f"{size}{f' ({product})' if product else ''}"
    needed += f", or {size * replicas} for its {replicas} replicas" if replicas > 1 else ""
    message = f"{stage.label} lists {counted(listed, 'device')} in `devices`, but needs {needed}"
    related: list[tuple[Any, str]] = [(node, "this sets how many") for node in degrees]
    related += [(stage.nodes.get("num_replicas") if replicas > 1 else None, "the replicas")]
    everywhere = next((node for node in degrees if node.source.kind == "flag" and len(node.path) == 1), None)
    if everywhere is not None and len(working.stages) > 1:
        advice = f"`{everywhere.name}` reaches every stage; use `--stage-overrides` to set it on one"
        working.ledger.refuse(
            everywhere, "device-count", message, advice, related=[(devices, "the devices")], late=True
        )
    else:
        advice = "a range is one id to the engine; list each" if "-" in str(devices.value) else "make the two agree"
        working.ledger.refuse(devices, "device-count", message, advice, related=related, late=True)


def _degrees_above_one(stage: WorkingStage) -> list[Node]:
    return [stage.nodes[name] for name in DEGREES if name in stage.nodes and stage.values[name] > 1]
