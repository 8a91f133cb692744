"""What `fit` reports, as plain data. docs/fit.md describes the fields."""

from collections.abc import Sequence
from dataclasses import dataclass

from omni_config.memory.budget import demands, occupancies
from omni_config.model.occupancy import GIB, Demand, Footprint, Occupancy
from omni_config.resolve.resolution import Resolution, ResolvedStage


@dataclass(frozen=True)
class StageFit:
    """Sizes are those of one rank, and the cache is the smallest that a replica gets. None stands for unknown."""

    stage_id: int
    model_stage: str
    execution_type: str
    weights_gib: float | None
    least_weights_gib: float | None
    kv_bytes_per_token: int | None
    max_model_len: int | None
    cache_gib: float | None
    cache_is_fixed: bool
    cache_tokens: int | None
    most_cache_tokens: int | None
    full_requests: float | None
    unknown: str | None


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


def fit_report(resolution: Resolution, sizes: Sequence[float]) -> tuple[list[StageFit], list[GpuFit]]:
    by_stage = demands(resolution)
    gpus = occupancies(resolution, by_stage, sizes)
    stages = [_stage(stage, by_stage[stage.stage_id], list(gpus.values())) for stage in resolution.stages]
    used = {int(device.id): gpu for device, gpu in gpus.items()}
    return stages, [_gpu(index, used.get(index) or Occupancy(size * GIB, ())) for index, size in enumerate(sizes)]


def unknown_fit(stage: ResolvedStage, reason: str) -> StageFit:
    return _stage(stage, Demand(stage.stage_id, footprint=Footprint(unknown=reason)), [])


def _stage(stage: ResolvedStage, demand: Demand, gpus: list[Occupancy]) -> StageFit:
    needs = demand.footprint
    ranks = [(gpu, size) for gpu in gpus for it, size in zip(gpu.demands, gpu.caches(), strict=True) if it is demand]
    cache: float | None = needs.fixed_cache
    most = cache
    if ranks and cache is None and needs.weights:
        cache = min(size or 0 for _, size in ranks)
        most = min(demand.share * gpu.size - needs.least_weights for gpu, _ in ranks)
    tokens = None if cache is None else needs.tokens_in(cache)
    return StageFit(
        stage.stage_id,
        stage.topology.model_stage,
        stage.topology.execution_type,
        weights_gib=_in_gib(needs.weights.likely) if needs.weights else None,
        least_weights_gib=_in_gib(needs.weights.least) if needs.weights and needs.weights.least else None,
        kv_bytes_per_token=needs.kv_bytes_per_token,
        max_model_len=needs.length,
        cache_gib=None if cache is None else _in_gib(cache),
        cache_is_fixed=needs.fixed_cache is not None,
        cache_tokens=tokens,
        most_cache_tokens=needs.tokens_in(most) if most is not None and needs.is_certain else None,
        full_requests=None if tokens is None or not needs.length else round(tokens / needs.length, 2),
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
