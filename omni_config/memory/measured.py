"""What a real start logged, as figures that take the place of ours."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from omni_config.logs.start import FigureName, StageLog, Start
from omni_config.memory.budget import demands, occupancies
from omni_config.memory.footprint import settings_that_move_weights
from omni_config.memory.report import fit_report
from omni_config.model.occupancy import GIB, Demand, Measurement
from omni_config.resolve.resolution import Resolution, ResolvedStage

_SIZES: tuple[FigureName, ...] = ("weights_gib", "cache_gib", "cache_tokens")
_MOST_WORKING_MEMORY = 0.25
"""As a part of the GPU. A share that lost more than this to activations was on another machine."""


class BesideTheLog(NamedTuple):
    stage_id: int
    figure: str
    logged: float
    ours: float | None


class Logged(NamedTuple):
    measurements: Mapping[int, Measurement]
    comparisons: Sequence[BesideTheLog]
    remarks: Sequence[str]
    """What was not used, and why."""


def has_sizes(start: Start) -> bool:
    return any(name in stage.figures for stage in start.stages.values() for name in _SIZES)


def logged(start: Start, resolution: Resolution, sizes: Sequence[float]) -> Logged:
    """The start is taken to be of this deployment, wherever the log does not say otherwise."""
    by_stage = demands(resolution)
    gpus = occupancies(resolution, by_stage, sizes).values()
    measurements, comparisons, remarks = {}, [], []
    for stage, ours in zip(resolution.stages, fit_report(resolution, sizes).stages, strict=True):
        log = start.stages.get(stage.stage_id) or (start.stages.get(None) if len(resolution.stages) == 1 else None)
        if log is None or not any(name in log.figures for name in _SIZES):
            remarks.append(f"the log gives no sizes for {stage.label}")
            continue
        figures = {name: log.figures[name].value for name in _SIZES if name in log.figures}
        comparisons += [
            BesideTheLog(stage.stage_id, name, value, getattr(ours, name)) for name, value in figures.items()
        ]
        if difference := _difference(start, log, stage, resolution):
            remarks.append(f"the sizes of {stage.label} were not used, because {difference}")
        else:
            demand = by_stage[stage.stage_id]
            size = min((gpu.size for gpu in gpus if demand in gpu.demands), default=None)
            measurements[stage.stage_id] = _measurement(start, log, stage, demand, size)
            if size and demand.share and log.value("cache_gib") and measurements[stage.stage_id].working is None:
                remarks.append(f"the KV cache of {stage.label} was not used, because it is of another GPU or share")
    return Logged(measurements, comparisons, remarks)


def _difference(start: Start, log: StageLog, stage: ResolvedStage, resolution: Resolution) -> str | None:
    for key, value in settings_that_move_weights(start.arguments or {}).items():
        if stage.values.get(key) != value:
            return f"that start had another `{key}`"
    for key in settings_that_move_weights(stage.values):
        if start.arguments is not None and key in resolution.flags and key not in start.arguments:
            return f"that start had no `{key}`"
    if log.devices and len(log.devices) < stage.world_size:
        return f"it then ran on fewer GPUs than its {stage.world_size}"
    return None


def _measurement(start: Start, log: StageLog, stage: ResolvedStage, demand: Demand, size: float | None) -> Measurement:
    ours, weights, cache = demand.footprint, _bytes(log.value("weights_gib")), _bytes(log.value("cache_gib"))
    if ours.host_bytes:
        # What is on the GPU after loading is less than what takes its turn there later.
        weights = weights if weights and weights > ours.likely_weights else None
    found = Measurement(settings_that_move_weights(stage.values), weights)
    if weights and ours.likely_weights:
        found = found._replace(scale=weights / ours.likely_weights)
    tokens = log.value("cache_tokens")
    # The log rounds the cache to 0.01 GiB, so a figure of ours that agrees with it is the better one.
    if cache and tokens and abs((ours.kv_bytes_per_token or 0) * tokens - cache) > 0.01 * (GIB + cache):
        found = found._replace(kv_bytes_per_token=max(1, round(cache / tokens)))
    if length := log.value("request_tokens"):
        found = found._replace(length=int(length))
    return found._replace(working=_working(start, log, demand, weights or ours.likely_weights, size))


def _working(start: Start, log: StageLog, demand: Demand, weights: float, size: float | None) -> float | None:
    if not demand.share:
        peak = _bytes(log.value("peak_gib"))
        return peak - weights if peak and peak > weights else None
    totals = (_bytes(stage.value("total_gib")) for stage in (log, *start.stages.values()))
    size, cache = next(filter(None, totals), size), log.value("cache_gib")
    if size is None or cache is None or not weights:
        return _bytes(log.value("activation_gib"))
    flag = (start.arguments or {}).get("gpu_memory_utilization")
    share = log.value("share") or (flag if isinstance(flag, float) else demand.share)
    budget = min(share * size, _bytes(log.value("free_gib")) or size)
    working = budget - weights - cache * GIB
    return working if 0 <= working <= _MOST_WORKING_MEMORY * size else _bytes(log.value("activation_gib"))


def _bytes(gib: float | None) -> float | None:
    return gib * GIB if gib and gib > 0 else None
