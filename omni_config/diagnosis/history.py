"""Weighs the starts of one container against each other: the last says how things stand."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from omni_config.diagnosis.causes import Cause, causes_in
from omni_config.logs.start import Start

_MOST_FAILURES = 8


@dataclass
class PastFailure:
    """A cause, where it first came up in a row of starts."""

    start: Start
    cause: Cause
    starts: int = 1
    mended_at: int | None = None
    """The line on which a later start became ready."""


class Standing(NamedTuple):
    failures: list[PastFailure]
    """The latest first."""
    is_ready: bool
    is_engine: bool
    cut_short: list[int]
    """The last lines of the latest starts in a row that ended before they were ready, without a word."""


@dataclass
class History:
    _rows: deque[list[PastFailure]] = field(default_factory=lambda: deque(maxlen=_MOST_FAILURES))
    _last: Start | None = None
    _is_engine: bool = False
    _cut_short: deque[int] = field(default_factory=lambda: deque(maxlen=_MOST_FAILURES))

    def add(self, start: Start) -> None:
        self._is_engine |= start.is_engine
        if start.is_engine or self._last is None:
            self._last = start
        if start.ready_line is not None:
            for failure in (failure for row in self._rows for failure in row if failure.cause.outcome == "start"):
                failure.mended_at = failure.mended_at or start.ready_line
        causes = causes_in(start)
        if start.stage_count is not None:
            if causes or start.ready_line or start.stop_line:
                self._cut_short.clear()
            else:
                self._cut_short.append(start.last_line)
        latest = self._rows[-1][0] if self._rows else None
        if causes and latest and not latest.mended_at and _is_same(latest.cause, causes[0]):
            latest.starts += 1
        elif causes:
            self._rows.append([PastFailure(start, cause) for cause in causes])

    def standing(self) -> Standing:
        assert self._last is not None
        failures = [failure for row in reversed(self._rows) for failure in row]
        return Standing(failures, self._last.ready_line is not None, self._is_engine, list(self._cut_short))


def _is_same(one: Cause, other: Cause) -> bool:
    """With other figures, the advice differs too."""
    first, second = ((it.suspect.kind, it.suspect.fields, it.stage, it.outcome) for it in (one, other))
    return first == second
