"""What a host must have for its replicas."""

from collections.abc import Iterable, Sequence

from omni_config import Plan, StagePlan
from omni_config.model.occupancy import Demand
from omni_config.model.placement import SHARED_MEMORY
from omni_config.model.replicas import Replica, device_ids
from omni_launch.contracts.spec import Needs

_MIB = 2**20
# The message queues between a stage and its worker processes, and a margin for a connector's payloads.
_DIFFUSION_QUEUES = 480 * _MIB
_LLM_QUEUES = 160 * _MIB
_CONNECTOR_PAYLOADS = 16 * _MIB


def indexes(devices: Sequence[str], mask: str | None) -> tuple[str, ...]:
    """Device ids as indexes into the caller's CUDA_VISIBLE_DEVICES."""
    names = device_ids(mask)
    # The engine takes ids that are all out of range as physical ones, which is sound while they are visible.
    if all(device.isdecimal() and int(device) >= len(names) and device in names for device in devices):
        return tuple(str(names.index(device)) for device in devices)
    return tuple(devices)


def longest_queue(roles: Iterable[tuple[str, Sequence[str]]]) -> int:
    """How many roles, each given as its host and devices, start one after another because they share devices."""
    turns: dict[tuple[str, str], int] = {}
    for host, devices in roles:
        seats = [(host, device) for device in devices]
        turn = 1 + max((turns.get(seat, 0) for seat in seats), default=0)
        turns |= dict.fromkeys(seats, turn)
    return max(turns.values(), default=1)


def needs_of(plan: Plan, replicas: Sequence[Replica], mask: str | None) -> Needs:
    stages = {stage.stage_id: stage for stage in plan.stages}
    demands: dict[str, tuple[Demand, ...]] = {}
    for replica in replicas:
        for device in () if replica.placed_by_others else indexes(replica.devices, mask):
            demands[device] = (*demands.get(device, ()), Demand(replica.stage_id))
    shm_bytes = sum(_queue_bytes(stages[replica.stage_id]) for replica in replicas)
    stage_ids = {replica.stage_id for replica in replicas}
    if any(edge.transport == SHARED_MEMORY and edge.from_stage in stage_ids for edge in plan.edges):
        shm_bytes += _CONNECTOR_PAYLOADS
    return Needs(plan.platform, demands=demands, shm_bytes=shm_bytes)


def _queue_bytes(stage: StagePlan) -> int:
    if stage.world_size == 1 and stage.engine_args.get("distributed_executor_backend") != "mp":
        return 0
    return _DIFFUSION_QUEUES if stage.execution_type == "diffusion" else _LLM_QUEUES
