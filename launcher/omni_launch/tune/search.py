"""From the measurements so far to the next settings to try. Pure, so that it is tested on recorded figures."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from omni_launch.smoke.bottleneck import Bottleneck

# Two rounds can agree by chance.
LEAST_NOISE = 0.05
_SHARE_STEP = 0.1
_MOST_OF_A_DEVICE = 0.95


class Knob(NamedTuple):
    stage_id: int
    key: str


class Lift(NamedTuple):
    was: Any
    """On the run's original settings; None if it was not set."""
    value: Any
    reason: str


Candidate = Mapping[Knob, Lift]
"""How some settings differ from the run's original ones."""


@dataclass(frozen=True)
class TrialFigures:
    rates: Sequence[float]
    """Requests a second, in each round."""
    first_output_s: float
    """The median, or that of the latency if the answers are not streamed."""
    gap_s: float
    """The median of the audio's gaps."""
    bottleneck: Bottleneck | None
    replicas: int = 1
    """Of the stage that is the bottleneck."""

    @property
    def rate(self) -> float:
        return statistics.mean(self.rates)

    @property
    def noise(self) -> float:
        return max((max(self.rates) - min(self.rates)) / self.rate, LEAST_NOISE)


@dataclass(frozen=True)
class Trial:
    candidate: Candidate = field(default_factory=dict)
    measurement: TrialFigures | None = None
    """None if the settings were refused, did not start, or failed requests."""


@dataclass(frozen=True)
class Goal:
    concurrency: int
    max_first_output_s: float | None = None
    max_gap_s: float | None = None

    def objection(self, measured: TrialFigures, original: TrialFigures) -> str | None:
        """Why these figures are unacceptable, however many requests a second they give."""
        if self.max_first_output_s is not None and measured.first_output_s > self.max_first_output_s:
            return f"the first output takes over {self.max_first_output_s:g} s"
        if self.max_gap_s is not None and measured.gap_s > self.max_gap_s:
            return f"the audio has gaps of over {self.max_gap_s:g} s"
        # A player that waits out the gap before it starts plays without one.
        wait_s, original_wait_s = (it.first_output_s + it.gap_s for it in (measured, original))
        if self.max_first_output_s is None and wait_s > original_wait_s * (1 + _noise(measured, original)):
            return "a caller would wait longer for unbroken output than now"
        return None


def best(trials: Sequence[Trial], goal: Goal) -> Trial:
    """The first trial is of the original settings. A later one takes the lead only by more than the noise."""
    leader = trials[0]
    for trial in trials[1:]:
        if not _is_acceptable(trial, trials[0], goal):
            continue
        assert trial.measurement is not None
        assert leader.measurement is not None
        least = leader.measurement.rate * (1 + _noise(trial.measurement, leader.measurement))
        if trial.measurement.rate > least or not _is_acceptable(leader, trials[0], goal):
            leader = trial
    return leader


def next_candidate(trials: Sequence[Trial], goal: Goal) -> Candidate | None:
    tried = [_values(trial.candidate) for trial in trials]
    return next((it for it in _candidates(trials, goal) if _values(it) not in tried), None)


def _candidates(trials: Sequence[Trial], goal: Goal) -> Iterator[Candidate]:
    leader = best(trials, goal)
    since = trials[trials.index(leader) :]
    for trial in reversed(since):
        if trial is leader or (_is_acceptable(trial, trials[0], goal) and _has_moved_the_queue(trial)):
            yield from _lifted(trial, goal)
    for trial in reversed(since[1:]):
        if not _is_acceptable(trial, trials[0], goal):
            yield from _halfway(leader.candidate, trial.candidate)


def _has_moved_the_queue(trial: Trial) -> bool:
    """Where two stages have the same limit, to lift one gains nothing until the other is lifted too."""
    found = trial.measurement and trial.measurement.bottleneck
    return bool(found and Knob(found.stage_id, found.setting) not in trial.candidate)


def _lifted(trial: Trial, goal: Goal) -> Iterator[Candidate]:
    measured = trial.measurement
    if measured is None or measured.bottleneck is None:
        return
    found = measured.bottleneck
    knob = Knob(found.stage_id, found.setting)
    value: int | float | None = None
    if found.setting == "max_num_seqs":
        value = math.ceil(goal.concurrency / measured.replicas)
    elif found.setting == "num_replicas":
        value = measured.replicas + 1
    elif found.setting == "gpu_memory_utilization":
        value = found.value and min(round(found.value + _SHARE_STEP, 2), _MOST_OF_A_DEVICE)
    elif found.value:
        value = found.value * 2
    if value and value > (found.value or 0):
        was = trial.candidate[knob].was if knob in trial.candidate else found.value
        yield {**trial.candidate, knob: Lift(was, value, found.message)}


def _halfway(kept: Candidate, too_far: Candidate) -> Iterator[Candidate]:
    """The last setting that was lifted, at the middle between its two values."""
    knob = next(reversed([it for it in too_far if too_far[it] != kept.get(it)]))
    lift = too_far[knob]
    low = kept[knob].value if knob in kept else lift.was
    if not low or lift.value < 2 * low:
        return
    middle = math.sqrt(low * lift.value)
    value = round(middle) if isinstance(lift.value, int) else round(middle, 2)
    if value > low:
        yield {**too_far, knob: lift._replace(value=value)}


def _is_acceptable(trial: Trial, original: Trial, goal: Goal) -> bool:
    assert original.measurement is not None
    return trial.measurement is not None and goal.objection(trial.measurement, original.measurement) is None


def _noise(one: TrialFigures, other: TrialFigures) -> float:
    return max(one.noise, other.noise)


def _values(candidate: Candidate) -> dict[Knob, Any]:
    return {knob: lift.value for knob, lift in candidate.items()}
