"""Sum up the outcomes, as JSON or as a table."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

from omni_launch.smoke.client import RequestResult
from omni_launch.smoke.endpoints import ENDPOINTS, Request

_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}


def percentiles(values: list[float]) -> dict[str, float] | None:
    """By nearest rank, so that every figure is one that was measured."""
    ordered = sorted(values)
    if not ordered:
        return None
    return {name: round(ordered[math.ceil(len(ordered) * rank / 100) - 1], 4) for name, rank in _PERCENTILES.items()}


@dataclass(frozen=True)
class Report:
    url: str
    request: Request
    waves: list[list[RequestResult]]
    waves_asked: int
    duration_s: float

    @property
    def outcomes(self) -> list[RequestResult]:
        return [outcome for wave in self.waves for outcome in wave]

    @property
    def ok(self) -> bool:
        return all(outcome.ok for outcome in self.outcomes)

    def to_dict(self) -> dict[str, Any]:
        good = [outcome for outcome in self.outcomes if outcome.ok]
        return {
            "smoke_version": 1,
            "ok": self.ok,
            "url": self.url,
            "endpoint": self.request.endpoint,
            "stream": self.request.stream,
            "concurrency": len(self.waves[0]),
            "waves": len(self.waves),
            "requests": len(self.outcomes),
            "succeeded": len(good),
            "failed": len(self.outcomes) - len(good),
            "duration_s": round(self.duration_s, 4),
            "first_byte_s": percentiles([each.first_byte_s for each in good if each.first_byte_s is not None]),
            "latency_s": percentiles([each.latency_s for each in good]),
            "failures": [
                {"wave": number, "kind": each.failure, "status": each.status, "message": each.message}
                for number, wave in enumerate(self.waves, 1)
                for each in wave
                if not each.ok
            ],
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def to_text(self) -> str:
        summary = self.to_dict()
        path = ENDPOINTS[self.request.endpoint].path + (", streamed" if self.request.stream else "")
        lines = [
            f"{self.request.endpoint} ({path}) at {self.url}",
            f"{summary['succeeded']} of {summary['requests']} requests succeeded in {self.duration_s:.2f} s "
            f"({summary['waves']} x {summary['concurrency']} at once)",
        ]
        if example := next((outcome for outcome in self.outcomes if outcome.ok), None):
            lines += [
                f"first answer: {example.message}",
                "",
                f"{'seconds':<10}" + "".join(map("{:>9}".format, _PERCENTILES)),
            ]
            for title, key in (("first byte", "first_byte_s"), ("latency", "latency_s")):
                lines.append(f"{title:<10}" + "".join(map("{:>9.3f}".format, summary[key].values())))
        failures = Counter((failure["kind"], failure["message"]) for failure in summary["failures"])
        if failures:
            lines += ["", *(f"{count} x {kind}: {message}" for (kind, message), count in failures.most_common())]
        if unsent := self.waves_asked - len(self.waves):
            lines.append(f"{unsent} of {self.waves_asked} waves were not sent, because a whole wave got no answer")
        return "\n".join(lines)
