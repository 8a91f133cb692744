"""What `tune` says of a trial, and of all of them."""

from collections.abc import Iterator

from omni_launch.tune.search import Candidate, TrialFigures


def settings_text(candidate: Candidate) -> str:
    lifts = [f"{knob.key}: {lift.value} on stage {knob.stage_id}" for knob, lift in candidate.items()]
    return ", ".join(lifts) or "the original settings"


def figures_text(measured: TrialFigures) -> str:
    text = f"{measured.rate:.2f} requests a second (noise {measured.noise:.0%})"
    text += f", first output after {measured.first_output_s:.2f} s"
    if measured.gap_s:
        text += f", audio gap {measured.gap_s:.2f} s"
    return f"{text}; {measured.bottleneck.message if measured.bottleneck else 'no stage queues behind a limit'}"


def before_and_after(before: TrialFigures, after: TrialFigures, candidate: Candidate) -> str:
    rows = [("", "before", "after"), *_rows(before, after, candidate)]
    width = max(len(title) for title, _, _ in rows)
    return "\n".join(f"{title:<{width}}{old:>12}{new:>12}" for title, old, new in rows)


def _rows(before: TrialFigures, after: TrialFigures, candidate: Candidate) -> Iterator[tuple[str, str, str]]:
    for knob, lift in candidate.items():
        yield f"{knob.key} of stage {knob.stage_id}", "unset" if lift.was is None else str(lift.was), str(lift.value)
    yield "requests a second", f"{before.rate:.2f}", f"{after.rate:.2f}"
    yield "first output, median s", f"{before.first_output_s:.2f}", f"{after.first_output_s:.2f}"
    if before.gap_s or after.gap_s:
        yield "audio gap, median s", f"{before.gap_s:.2f}", f"{after.gap_s:.2f}"
