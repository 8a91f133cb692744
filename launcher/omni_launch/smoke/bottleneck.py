"""Names the setting that makes requests wait, if the figures show one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from omni_launch.smoke.stage_figures import StageFigures

LIMITS = (
    "max_num_seqs",
    "max_num_batched_tokens",
    "gpu_memory_utilization",
    "kv_cache_memory_bytes",
    "num_replicas",
)

# Any request waits a step or two for its turn.
_LEAST_SHARE_OF_LATENCY = 0.1
_FULL_CACHE = 0.95


@dataclass(frozen=True)
class StageLimits:
    """What the launcher of a run knows of a stage. A server that is given by its URL has none of this."""

    stage_id: int
    name: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)
    """Those of `LIMITS` that are set."""
    places: Mapping[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"stage {self.stage_id}" + (f" ({self.name})" if self.name else "")


@dataclass(frozen=True)
class Bottleneck:
    stage_id: int
    setting: str
    value: Any
    """None if it is not set, or not known."""
    place: str | None
    message: str


def limits_of(stage_id: int, limits: Sequence[StageLimits]) -> StageLimits:
    return next((it for it in limits if it.stage_id == stage_id), StageLimits(stage_id))


def find_bottleneck(
    stages: Sequence[StageFigures], limits: Sequence[StageLimits], *, callers: int, latency_s: float
) -> Bottleneck | None:
    """Of several, the one with the longest queue for each request that it runs: it would hold up the others next."""
    queueing = [it for it in stages if it.queue_s >= _LEAST_SHARE_OF_LATENCY * latency_s > 0]
    for stage in sorted(queueing, key=lambda it: it.queue_s / (it.running or 1), reverse=True):
        known = limits_of(stage.stage_id, limits)
        if cause := _cause(stage, known.values, callers):
            setting, evidence = cause
            message = f"{known.label} queues for {stage.queue_s:.2g} of {latency_s:.2g} s, and {evidence}"
            return Bottleneck(stage.stage_id, setting, known.values.get(setting), known.places.get(setting), message)
    return None


def _cause(stage: StageFigures, values: Mapping[str, Any], callers: int) -> tuple[str, str] | None:
    """The setting, and what speaks for it."""
    callers_each = callers / stage.replicas
    if callers_each <= 1:
        return None
    if stage.is_diffusion:
        return "num_replicas", f"its `num_replicas` is {stage.replicas}"
    if stage.preemptions or (stage.cache_use or 0) >= _FULL_CACHE:
        setting = "kv_cache_memory_bytes" if values.get("kv_cache_memory_bytes") else "gpu_memory_utilization"
        return setting, f"its cache, which `{setting}` sizes, is full"
    limit, budget = values.get("max_num_seqs"), values.get("max_num_batched_tokens")
    # The engine's gauges are a second apart, and may catch a stage between two batches.
    if limit and limit < callers_each and (stage.running is None or stage.running > limit / 2):
        return "max_num_seqs", f"its `max_num_seqs` is {limit}"
    usual = stage.running_while_others_wait
    if not limit and usual and (stage.running or 0) <= min(usual + 1, callers_each - 2):
        return "max_num_seqs", f"it runs only {usual} at once while others wait, which points to `max_num_seqs`"
    if budget and budget < stage.prompt_tokens * callers_each / 2:
        evidence = f"its `max_num_batched_tokens` is {budget}, for prompts of {stage.prompt_tokens:.0f} tokens"
        return "max_num_batched_tokens", evidence
    return None
