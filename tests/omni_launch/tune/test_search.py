"""The search, on figures of the tiny speech model with 16 callers."""

import pytest

from omni_launch.smoke.bottleneck import Bottleneck
from omni_launch.tune.search import Goal, Knob, Trial, TrialFigures, best, next_candidate


def measured(sizes, figures):
    if figures is None:
        return None
    rate, first_audio, gap, stage = figures
    found = None if stage is None else Bottleneck(stage, "max_num_seqs", sizes[stage], None, "it queues")
    return TrialFigures([rate, rate], first_audio, gap, found)


def search(start, table, goal):
    """The sizes of each trial, and of the best."""

    def sizes_of(candidate):
        lifts = [candidate.get(Knob(stage, "max_num_seqs")) for stage in (0, 1)]
        return tuple(lift.value if lift else size for lift, size in zip(lifts, start, strict=True))

    trials, candidate = [], {}
    while candidate is not None:
        trials.append(Trial(candidate, measured(sizes_of(candidate), table[sizes_of(candidate)])))
        candidate = next_candidate(trials, goal)
    return [sizes_of(trial.candidate) for trial in trials], sizes_of(best(trials, goal).candidate)


def test_a_gain_within_the_noise_is_not_kept():
    table = {(1, 8): (2.0, 6, 0.1, 0), (16, 8): (2.08, 5, 0.1, None)}
    assert search((1, 8), table, Goal(16)) == ([(1, 8), (16, 8)], (1, 8))


def test_rounds_that_disagree_raise_the_bar():
    original = Trial({}, TrialFigures([2.0, 2.0], 6, 0, Bottleneck(0, "max_num_seqs", 1, None, "")))
    erratic = Trial(next_candidate([original], Goal(16)), TrialFigures([1.8, 3.0], 5, 0, None))
    assert best([original, erratic], Goal(16)) is original


def test_two_equal_limits_are_lifted_together():
    table = {(1, 1): (2.0, 6, 0.1, 0), (16, 1): (2.0, 6, 0.1, 1), (16, 16): (5.0, 1, 0.5, None)}
    assert search((1, 1), table, Goal(16))[1] == (16, 16)


@pytest.mark.parametrize("too_far", [None, (6.0, 1, 0.9, None)], ids=["it fails", "its gaps are too long"])
def test_after_a_step_too_far_it_tries_halfway(too_far):
    table = {(1, 16): (2.0, 6, 0.1, 0), (16, 16): too_far, (4, 16): (4.0, 2, 0.3, 0), (8, 16): (5.0, 1.5, 0.6, 0)}
    tried, chosen = search((1, 16), table, Goal(16, max_gap_s=0.5))
    assert (tried[:3], chosen) == ([(1, 16), (16, 16), (4, 16)], (4, 16))


def test_by_default_no_caller_waits_longer_for_unbroken_audio():
    original = TrialFigures([2.0], 1.0, 0, None)
    assert Goal(16).objection(TrialFigures([9.0], 0.5, 0.4, None), original) is None
    assert "wait longer" in Goal(16).objection(TrialFigures([9.0], 0.5, 0.8, None), original)


@pytest.mark.parametrize(
    ("setting", "value", "lifted"),
    [
        ("max_num_seqs", None, 8),
        ("max_num_batched_tokens", 512, 1024),
        ("gpu_memory_utilization", 0.3, 0.4),
        ("gpu_memory_utilization", 0.95, None),
        ("num_replicas", 2, 3),
    ],
)
def test_each_limit_is_lifted_in_its_own_way(setting, value, lifted):
    original = Trial({}, TrialFigures([1.0], 1, 0, Bottleneck(0, setting, value, None, ""), replicas=2))
    candidate = next_candidate([original], Goal(16))
    assert (candidate and candidate[0, setting].value) == lifted
