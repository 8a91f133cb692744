"""Sum up the results, as JSON or as text."""

import json
import math
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from omni_config.text.wording import counted, printable
from omni_launch.smoke.bottleneck import Bottleneck, StageLimits, find_bottleneck, limits_of
from omni_launch.smoke.client import RequestResult
from omni_launch.smoke.endpoints import ENDPOINTS, Request
from omni_launch.smoke.stage_figures import StageFigures, Window

_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
_STAGE_COLUMNS = ("queue s", "compute s", "running", "cache")


def percentiles(values: Iterable[float | None]) -> dict[str, float] | None:
    """By nearest rank, so that every figure is one that was measured."""
    ordered = sorted(value for value in values if value is not None)
    if not ordered:
        return None
    return {name: round(ordered[math.ceil(len(ordered) * rank / 100) - 1], 4) for name, rank in _PERCENTILES.items()}


@dataclass(frozen=True)
class Report:
    url: str
    request: Request
    concurrency: int
    waves: list[list[RequestResult]]
    """A steady load is one."""
    waves_asked: int | None
    """None for a steady load."""
    duration_s: float
    window: Window | None = None
    limits: Sequence[StageLimits] = ()

    @property
    def results(self) -> list[RequestResult]:
        return [result for wave in self.waves for result in wave]

    @property
    def ok(self) -> bool:
        return all(result.ok for result in self.results)

    @property
    def succeeded(self) -> list[RequestResult]:
        return [result for result in self.results if result.ok]

    @property
    def other_requests(self) -> int:
        """How many the engine finished for somebody else meanwhile."""
        return max(self.window.requests - len(self.results), 0) if self.window else 0

    @cached_property
    def stages(self) -> list[StageFigures]:
        return self.window.stages() if self.window else []

    @cached_property
    def bottleneck(self) -> Bottleneck | None:
        if not self.succeeded:
            return None
        latency_s = statistics.mean(result.latency_s for result in self.succeeded)
        return find_bottleneck(self.stages, self.limits, callers=self.concurrency, latency_s=latency_s)

    def to_dict(self) -> dict[str, Any]:
        good = self.succeeded
        contents = [(result.content, result.latency_s) for result in good if result.content]
        spoken = [(content, latency) for content, latency in contents if content.clips]
        return {
            "smoke_version": 1,
            "ok": self.ok,
            "url": self.url,
            "endpoint": self.request.endpoint,
            "stream": self.request.stream,
            "concurrency": self.concurrency,
            "waves": len(self.waves),
            "requests": len(self.results),
            "succeeded": len(good),
            "failed": len(self.results) - len(good),
            "duration_s": round(self.duration_s, 4),
            "requests_per_s": round(len(good) / self.duration_s, 4),
            "first_byte_s": percentiles(result.first_byte_s for result in good),
            "first_output_s": percentiles(content.first_output_s for content, _ in contents),
            "latency_s": percentiles(result.latency_s for result in good),
            "audio_gap_s": percentiles(content.gap_s for content, _ in spoken),
            "real_time_factor": percentiles(latency / content.audio_s for content, latency in spoken),
            "stages": [self._stage_fields(stage) for stage in self.stages],
            "other_requests": self.other_requests,
            "bottleneck": self.bottleneck and asdict(self.bottleneck),
            "failures": [
                {"wave": number, "kind": each.failure, "status": each.status, "message": each.message}
                for number, wave in enumerate(self.waves, 1)
                for each in wave
                if not each.ok
            ],
        }

    def _stage_fields(self, stage: StageFigures) -> dict[str, Any]:
        return {
            "stage_id": stage.stage_id,
            "requests": stage.requests,
            "replicas": stage.replicas,
            "queue_s": round(stage.queue_s, 4),
            "compute_s": round(stage.compute_s, 4),
            "running": stage.running,
            "max_num_seqs": limits_of(stage.stage_id, self.limits).values.get("max_num_seqs"),
            "cache_use": stage.cache_use,
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def to_text(self) -> str:
        summary = self.to_dict()
        path = ENDPOINTS[self.request.endpoint].path + (", streamed" if self.request.stream else "")
        if self.waves_asked is None:
            shape = f"a steady {counted(self.concurrency, 'caller')}"
        else:
            shape = f"{summary['waves']} x {self.concurrency} at once"
        lines = [
            f"{self.request.endpoint} ({path}) at {self.url}",
            f"{summary['succeeded']} of {summary['requests']} requests succeeded in {self.duration_s:.2f} s ({shape})",
        ]
        if self.succeeded:
            lines += [f"first answer: {self.succeeded[0].message}", "", *_time_lines(summary)]
        if self.stages:
            lines += ["", *self._stage_lines()]
        failures = Counter((failure["kind"], failure["message"]) for failure in summary["failures"])
        if failures:
            lines += ["", *(f"{count} x {kind}: {message}" for (kind, message), count in failures.most_common())]
        if self.waves_asked and (unsent := self.waves_asked - len(self.waves)):
            lines.append(f"{unsent} of {self.waves_asked} waves were not sent, because a whole wave got no answer")
        if self.other_requests:
            lines += ["", f"The stages' figures include {counted(self.other_requests, 'request')} of other callers."]
        if self.succeeded:
            lines += ["", self._verdict()]
        return "\n".join(lines)

    def _stage_lines(self) -> Iterator[str]:
        labels = [printable(limits_of(stage.stage_id, self.limits).label) for stage in self.stages]
        width = max(map(len, labels))
        yield " " * width + "".join(f"{title:>11}" for title in _STAGE_COLUMNS)
        for label, stage in zip(labels, self.stages, strict=True):
            limit = limits_of(stage.stage_id, self.limits).values.get("max_num_seqs")
            running = "-" if stage.running is None else str(stage.running)
            cache = "-" if stage.cache_use is None else f"{stage.cache_use:.0%}"
            cells = (
                f"{stage.queue_s:.3f}",
                f"{stage.compute_s:.3f}",
                running + (f" of {limit}" if limit else ""),
                cache,
            )
            yield label.ljust(width) + "".join(f"{cell:>11}" for cell in cells)

    def _verdict(self) -> str:
        if found := self.bottleneck:
            return printable(f"bottleneck: {found.message}" + (f" ({found.place})" if found.place else ""))
        if not self.stages:
            return "bottleneck: unknown, because the server's /metrics has no figures of its stages"
        return "bottleneck: none shows, because no stage queues for long behind a limit"


def _time_lines(summary: dict[str, Any]) -> Iterator[str]:
    rows = {
        "first byte": "first_byte_s",
        "first audio" if summary["audio_gap_s"] else "first token": "first_output_s",
        "latency": "latency_s",
        "audio gap": "audio_gap_s",
    }
    yield f"{'seconds':<12}" + "".join(map("{:>9}".format, _PERCENTILES))
    for title, key in rows.items():
        if summary[key]:
            yield f"{title:<12}" + "".join(map("{:>9.3f}".format, summary[key].values()))
    rate = f"{summary['requests_per_s']:.2f} requests a second"
    if factor := summary["real_time_factor"]:
        rate += f"; a second of audio takes {factor['p50']:.2f} s at the median (the real-time factor)"
    yield rate
