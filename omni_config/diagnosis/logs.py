"""Diagnoses whole logs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from omni_config.analysis import Analysis
from omni_config.diagnosis.advice.case import Case
from omni_config.diagnosis.findings import Diagnosis, worded
from omni_config.diagnosis.history import History, PastFailure, Standing
from omni_config.logs.files import open_log
from omni_config.logs.reader import read_starts
from omni_config.logs.start import Start
from omni_config.model.findings import Finding, Related, refusal
from omni_config.model.nodes import Location
from omni_config.model.unknowns import UnknownError

_ROOT, _CONSEQUENCE, _FURTHER_ERROR, _NO_ERROR = range(4)
_MOST_RESTARTS_BY_HAND = 2


def diagnose_logs(
    logs: Iterable[str | Path | TextIO], deployment_of: Callable[[Start], Analysis | None]
) -> list[Diagnosis]:
    """The root cause first. Several logs, or the containers of one, are taken for parts of one deployment."""
    ranked: list[tuple[int, Diagnosis]] = []
    for log in logs:
        with open_log(log) as (name, text):
            standings = _standings(name, text)
        for standing in standings:
            for position, failure in enumerate(standing.failures):
                diagnosis = _diagnosis(failure, name, deployment_of)
                diagnosis = _in_its_history(diagnosis, failure, is_latest=position == 0)
                ranked.append((_rank(diagnosis, failure, position), diagnosis))
            ranked += [(_CONSEQUENCE, diagnosis) for diagnosis in _unfinished(standing, name)]
    has_root = any(rank == _ROOT for rank, _ in ranked)
    return [it for rank, it in sorted(ranked, key=lambda pair: pair[0]) if rank != _CONSEQUENCE or not has_root]


def _diagnosis(failure: PastFailure, file: str, deployment_of: Callable[[Start], Analysis | None]) -> Diagnosis:
    try:
        return worded(Case(failure.start, failure.cause, deployment_of(failure.start)), file)
    except UnknownError:  # The advice asked for a value that only the running deployment knew.
        return worded(Case(failure.start, failure.cause), file)


def _rank(diagnosis: Diagnosis, failure: PastFailure, position: int) -> int:
    """A head that misses a stage has nothing to add to that stage's own log."""
    if diagnosis.finding.severity != "error":
        return _NO_ERROR
    if position > 0:
        return _FURTHER_ERROR
    signature = failure.cause.suspect.signature
    return _CONSEQUENCE if not diagnosis.has_cause or (signature and signature.waits_for_others) else _ROOT


def _standings(name: str, text: TextIO) -> list[Standing]:
    """Of the engine's containers, where the log has others beside them."""
    histories: dict[str, History] = defaultdict(History)
    for start in read_starts(text):
        histories[start.origin].add(start)
    standings = [history.standing() for history in histories.values()]
    if not (chosen := [it for it in standings if it.is_engine] or [it for it in standings if it.failures]):
        if any(standing.is_ready for standing in standings):
            return []
        message = "this is no log of the engine: it has none of its lines, and no exception"
        help = "give all that the server printed, as UTF-8 text, and take standard error too (`2>&1`)"
        raise refusal(Location(name), "unreadable-file", message, help)
    return chosen


def _in_its_history(diagnosis: Diagnosis, failure: PastFailure, *, is_latest: bool) -> Diagnosis:
    """A start that failed is over and done with once another has come further. A crash while serving is not."""
    finding, notes = diagnosis.finding, []
    if failure.start.origin:
        notes.append(f"in {failure.start.origin}")
    if failure.starts > 1:
        notes.append(f"{failure.starts} starts in a row failed in this way")
    if failure.cause.outcome == "start" and (failure.mended_at or not is_latest):
        finding = replace(finding, severity="warning", message=f"earlier, {finding.message}")
    if failure.mended_at:
        notes.append(f"a later start became ready on line {failure.mended_at}")
    related = (*finding.related, *(Related(None, None, None, note) for note in notes))
    return replace(diagnosis, finding=replace(finding, related=related))


def _unfinished(standing: Standing, file: str) -> Iterator[Diagnosis]:
    """One such start may still be going on. Of several in a row, all but the last were ended from outside."""
    if standing.failures or not (lines := standing.cut_short):
        return
    help = (
        "a process that is killed from outside logs nothing: `dmesg -T` or the pod's last state shows whether the host "
        "memory ran out, and the pod's events whether a liveness probe ended it, which a `startupProbe` prevents"
    )
    if len(lines) > _MOST_RESTARTS_BY_HAND:
        message = "the server keeps starting anew: each start ends before it is ready, and without an error"
        yield Diagnosis(Finding("killed", "error", message, file=file, line=lines[0], column=1, help=help))
    else:
        message = f"the log shows no failure, but it ends on line {lines[-1]} before the server is ready"
        yield Diagnosis(Finding("unfinished-start", "note", message, file=file, help=help))
