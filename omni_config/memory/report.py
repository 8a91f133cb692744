"""What `fit` reports, as plain data. docs/fit.md describes the fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from omni_config.memory.batching import batch_limit, requests_at_once
from omni_config.memory.budget import demands, occupancies
from omni_config.model.occupancy import GIB, VERDICTS, Demand, Device, FigureSource, Occupancy, Verdict
from omni_config.model.replicas import device_index
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.text.wording import counted, listing


@dataclass(frozen=True)
class StageFit:
    """Sizes are those of one rank, and the cache is the smallest that a replica gets. None stands for unknown."""

    stage_id: int
    model_stage: str
    execution_type: str
    weights_gib: float | None = None
    least_weights_gib: float | None = None
    source: FigureSource | None = None
    kv_bytes_per_token: int | None = None
    max_model_len: int | None = None
    cache_gib: float | None = None
    cache_is_fixed: bool = False
    cache_tokens: int | None = None
    most_cache_tokens: int | None = None
    full_requests: float | None = None
    """As many as the cache could hold, whatever `max_num_seqs` says."""
    replicas: int | None = None
    max_num_seqs: int | None = None
    requests_at_once: int | None = None
    """Of full length, on all replicas together."""
    host_gib: float | None = None
    """The weights that offload keeps in host memory, for all ranks and replicas."""
    unknown: str | None = None


@dataclass(frozen=True)
class GpuFit:
    """Estimates. The headroom is what weights and caches leave, and is negative where they do not fit."""

    index: int
    size_gib: float
    stage_ids: list[int]
    weights_gib: float
    cache_gib: float
    headroom_gib: float
    is_complete: bool
    """False if the weights of a stage on it are unknown, and so not counted."""


@dataclass(frozen=True)
class Fit:
    stages: Sequence[StageFit]
    gpus: Sequence[GpuFit]
    verdict: Verdict | None
    """None if no GPUs were given."""
    reason: str = ""


def fit_report(resolution: Resolution, sizes: Sequence[float]) -> Fit:
    by_stage = demands(resolution)
    gpus = occupancies(resolution, by_stage, sizes)
    stages = [_stage(resolution, stage, by_stage[stage.stage_id], list(gpus.values())) for stage in resolution.stages]
    used = {int(device.id): gpu for device, gpu in gpus.items()}
    rows = [_gpu(index, used.get(index) or Occupancy(size * GIB, ())) for index, size in enumerate(sizes)]
    return Fit(stages, rows, *_verdict(resolution, gpus, len(sizes))) if sizes else Fit(stages, rows, None)


def unknown_fit(resolution: Resolution, reason: str) -> Fit:
    return Fit([StageFit(*_identity(stage), unknown=reason) for stage in resolution.stages], [], "unknown", reason)


def _verdict(resolution: Resolution, gpus: Mapping[Device, Occupancy], count: int) -> tuple[Verdict, str]:
    local = [replica for replica in resolution.replicas if replica.started_here]
    indexes = {device_index(device) for it in local if not it.placed_by_others for device in it.devices}
    if absent := sorted(index for index in indexes if index is not None and index >= count):
        return "does-not-fit", f"it uses GPU {absent[-1]}, counting from 0, and the machine has {counted(count, 'GPU')}"
    verdicts = {device: gpu.verdict() for device, gpu in gpus.items()}
    worst = VERDICTS[max(map(VERDICTS.index, verdicts.values()), default=0)]
    culprits = {device: gpus[device] for device in gpus if verdicts[device] == worst}
    names = f"{'GPUs' if len(culprits) > 1 else 'GPU'} {listing(_name(device) for device in culprits)}"
    ranks = [demand for gpu in culprits.values() for demand in gpu.demands]
    if worst == "does-not-fit":
        is_certain = any(it.severity == "error" for gpu in culprits.values() for it in gpu.shortages())
        return worst, f"memory is lacking on {names}{'' if is_certain else ', by our estimate'}"
    if None in indexes or any(replica.placed_by_others for replica in local):
        return "unknown", "it is not known which GPUs some stages get"
    if worst == "unknown":
        return worst, _what_is_unknown(resolution, ranks, names)
    is_rough = any(demand.footprint.source == "estimate" for gpu in gpus.values() for demand in gpu.demands)
    reasons = [f"a large request may run out of memory on {names}"] if worst == "tight" else []
    if is_rough:
        reasons.append("this rests on a rough estimate from the whole checkpoint, which `--probe` can replace")
    return worst, "; ".join(reasons)


def _what_is_unknown(resolution: Resolution, ranks: Sequence[Demand], names: str) -> str:
    footprints = {demand.stage_id: demand.footprint for demand in ranks}
    stages = [(stage.label, footprints[stage.stage_id]) for stage in resolution.stages if stage.stage_id in footprints]
    if labels := [label for label, footprint in stages if footprint.weights is None]:
        return f"the weights of {listing(labels)} are not known"
    if labels := [label for label, footprint in stages if not footprint.is_complete]:
        return f"the size of the KV cache of {listing(labels)} is not known"
    return f"it fits {names} only if the engine divides the weights or leaves some out, which `--probe` can tell"


def _name(device: Device) -> str:
    return f"{device.id} of {device.host}" if device.host else device.id


def _identity(stage: ResolvedStage) -> tuple[int, str, str]:
    return stage.stage_id, stage.topology.model_stage, stage.topology.execution_type


def _stage(resolution: Resolution, stage: ResolvedStage, demand: Demand, gpus: list[Occupancy]) -> StageFit:
    needs, replicas, limit = demand.footprint, len(resolution.replicas_of(stage)), batch_limit(stage)
    ranks = [(gpu, size) for gpu in gpus for it, size in zip(gpu.demands, gpu.caches(), strict=True) if it is demand]
    cache: float | None = needs.fixed_cache
    most = cache
    if ranks and cache is None and needs.weights:
        cache = min(size or 0 for _, size in ranks)
        most = min(demand.share * gpu.size - needs.least_weights for gpu, _ in ranks)
    tokens = None if cache is None else needs.tokens_in(cache)
    at_once = requests_at_once(needs, cache, limit)
    return StageFit(
        *_identity(stage),
        weights_gib=_in_gib(needs.weights.likely) if needs.weights else None,
        least_weights_gib=_in_gib(needs.least_weights) or None,
        source=needs.source,
        kv_bytes_per_token=needs.kv_bytes_per_token,
        max_model_len=needs.length,
        cache_gib=None if cache is None else _in_gib(cache),
        cache_is_fixed=needs.fixed_cache is not None,
        cache_tokens=tokens,
        most_cache_tokens=needs.tokens_in(most) if most is not None and needs.is_certain else None,
        full_requests=None if tokens is None or not needs.length else round(tokens / needs.length, 2),
        replicas=replicas,
        max_num_seqs=limit,
        requests_at_once=None if at_once is None else at_once * replicas,
        host_gib=_in_gib(needs.host_bytes * stage.world_size * replicas) if needs.weights else None,
        unknown=needs.unknown,
    )


def _gpu(index: int, gpu: Occupancy) -> GpuFit:
    weights = sum(demand.footprint.likely_weights for demand in gpu.demands)
    cache = sum(size or 0 for size in gpu.caches())
    return GpuFit(
        index,
        _in_gib(gpu.size),
        [demand.stage_id for demand in gpu.demands],
        _in_gib(weights),
        _in_gib(cache),
        _in_gib(gpu.size - weights - cache),
        is_complete=all(demand.footprint.weights for demand in gpu.demands),
    )


def _in_gib(size: float) -> float:
    return round(size / GIB, 4)
