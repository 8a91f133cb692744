"""What each stage did during a load, from the engine's `/metrics`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median_high

from omni_launch.contracts.metrics import Scrape, Series, total

# Stages that work one after the other add up to a request's time, give or take the hand-overs.
_MOST_IN_SEQUENCE = 1.05


@dataclass(frozen=True)
class StageFigures:
    """Times are means over its requests."""

    stage_id: int
    is_diffusion: bool
    requests: int
    replicas: int
    queue_s: float
    """Without the wait for the stage before it."""
    compute_s: float
    """From its first step to its last. A stage that is fed in chunks also waits for those in this time."""
    running: int | None = None
    """The most that one replica ran at once. This and the next are None if the load ended before a look."""
    cache_use: float | None = None
    running_while_others_wait: int | None = None
    """The median, which is about the limit of a stage that has one. None without two such looks."""
    preemptions: int = 0
    prompt_tokens: float = 0


class Window:
    """The engine's metrics before, during and after a load."""

    def __init__(self, before: Scrape, during: Sequence[Scrape], after: Scrape) -> None:
        self._during = during
        self._growth = {series: value - before.get(series, 0) for series, value in after.items()}

    @property
    def requests(self) -> int:
        """All that the engine finished, whoever sent them."""
        return round(total(self._growth, "vllm_omni:e2e_request_latency_s_count"))

    def stages(self) -> list[StageFigures]:
        ids = sorted({int(series.stage) for series in self._growth if series.stage.isdecimal()})
        measured = [it for stage in map(str, ids) if (it := self._language_stage(stage) or self._diffusion(stage))]
        busy_s = sum(it.queue_s + it.compute_s for it in measured)
        if busy_s <= _MOST_IN_SEQUENCE * self._mean("vllm_omni:e2e_request_latency_s"):
            return measured
        # With chunks, a request joins every queue at once, and can leave one only after the stage before has output.
        own = measured[:1]
        for feeder, stage in pairwise(measured):
            fed_after = self._mean("vllm:time_to_first_token_seconds", str(feeder.stage_id))
            own.append(stage if stage.is_diffusion else replace(stage, queue_s=max(stage.queue_s - fed_after, 0)))
        return own

    def _language_stage(self, stage: str) -> StageFigures | None:
        replicas = self._replicas("vllm:request_queue_time_seconds_count", stage)
        if not replicas:
            return None
        running, waiting, cache = (
            [scrape.get(Series(name, stage, replica), 0) for scrape in self._during for replica in replicas]
            for name in ("vllm:num_requests_running", "vllm:num_requests_waiting", "vllm:kv_cache_usage_perc")
        )
        while_others_wait = [count for count, others in zip(running, waiting, strict=True) if count and others]
        return StageFigures(
            stage_id=int(stage),
            is_diffusion=False,
            requests=round(total(self._growth, "vllm:request_queue_time_seconds_count", stage)),
            replicas=len(replicas),
            queue_s=self._mean("vllm:request_queue_time_seconds", stage),
            compute_s=self._mean("vllm:request_inference_time_seconds", stage),
            running=round(max(running)) if running else None,
            cache_use=max(cache, default=None),
            running_while_others_wait=round(median_high(while_others_wait)) if len(while_others_wait) > 1 else None,
            preemptions=round(total(self._growth, "vllm:num_preemptions_total", stage)),
            prompt_tokens=self._mean("vllm:request_prompt_tokens", stage),
        )

    def _diffusion(self, stage: str) -> StageFigures | None:
        replicas = self._replicas("vllm_omni:diffusion_exec_s_count", stage)
        if not replicas:
            return None
        compute_s = self._mean("vllm_omni:diffusion_exec_s", stage)
        queue_s = self._mean("vllm_omni:stage_in_queue_s", stage)
        requests = round(total(self._growth, "vllm_omni:diffusion_exec_s_count", stage))
        return StageFigures(int(stage), True, requests, len(replicas), queue_s, compute_s)

    def _replicas(self, counter: str, stage: str) -> list[str]:
        """Those that served. The gauges of any other are left over from earlier."""
        return [it.replica for it, growth in self._growth.items() if it[:2] == (counter, stage) and growth > 0]

    def _mean(self, histogram: str, stage: str | None = None) -> float:
        count = total(self._growth, f"{histogram}_count", stage)
        return total(self._growth, f"{histogram}_sum", stage) / count if count > 0 else 0
