"""Measures one set of settings, with the requests of `smoke`."""

import statistics
from collections.abc import Callable
from dataclasses import replace

from omni_launch.contracts.errors import LaunchError
from omni_launch.smoke.report import Report
from omni_launch.smoke.waves import Load
from omni_launch.tune.search import TrialFigures

ROUNDS = 2
# The supervisor's own probes come through the same door.
_TOLERATED_OTHERS = 2


class FailedRequests(LaunchError):
    """The deployment does not stand this load."""


def measure(send: Callable[[Load], Report], load: Load, *, despite_traffic: bool) -> TrialFigures:
    # A new replica's first requests are slow.
    _sound(send(replace(load, duration=None)), despite_traffic)
    reports = [_sound(send(load), despite_traffic) for _ in range(ROUNDS)]
    results = [result for report in reports for result in report.results]
    contents = [(result.content, result.latency_s) for result in results if result.content]
    blaming = next((report for report in reversed(reports) if report.bottleneck), reports[-1])
    found = blaming.bottleneck
    return TrialFigures(
        rates=[len(report.results) / report.duration_s for report in reports],
        first_output_s=statistics.median(content.first_output_s or latency for content, latency in contents),
        gap_s=statistics.median(content.gap_s or 0 for content, _ in contents),
        bottleneck=found,
        replicas=next((it.replicas for it in blaming.stages if found and it.stage_id == found.stage_id), 1),
    )


def _sound(report: Report, despite_traffic: bool) -> Report:
    if failed := [result for result in report.results if not result.ok]:
        raise FailedRequests(f"{len(failed)} of {len(report.results)} requests failed: {failed[0].message}")
    if not report.stages:
        raise LaunchError("The engine's /metrics has no figures of its stages: serve without --disable-log-stats.")
    if report.other_requests > _TOLERATED_OTHERS and not despite_traffic:
        raise LaunchError("Other callers have begun to use the server; --despite-traffic goes on all the same.")
    return report
