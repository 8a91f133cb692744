"""Splits a log into lines, and takes off what containers, journals and terminals have added to each."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

_CHUNK = 2**20
_LONGEST_LINE = 2**15

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# The escape character is often lost or spelt out when a log is pasted or forwarded.
_PASTED_COLOUR = re.compile(r"(?:\^\[|#033|␛|\ufffd)?\[\d[0-9;]{0,12}m")
_STAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,\d]*(?:Z|[+-]\d\d:?\d\d)?"
_PREFIXES = re.compile(
    rf"""
    (?: \[pod/(?P<pod>\S+)\]\ | (?P<container>\w[\w.@-]*)\ +\|(?:\ |$) )?
    (?:
        (?: [A-Z][a-z][a-z]\ [\ \d]\d\ \d\d:\d\d:\d\d[.\d]* | {_STAMP} )\ [\w.-]+\ (?:kernel|[\w.@()-]+\[\d+\]):\ ?
      | \[?{_STAMP}\]?\ (?:std(?:out|err)\ [FP]\ )?
    )?
    (?: \ *\d+:\ (?=[(A-Z ]) )?
    (?: \((?P<process>[^()\s]+)\ pid=(?P<pid>\d+)[^()]*\)\ ? )*
    (?: \[Stage-(?P<stage>\d+)\]\ )?
    (?: \[rank\d+\]:\ ? )?
    (?:
        (?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL)
        (?: \ (?P<clock>\d\d-\d\d\ [\d:]{{8}})[.\d]*\ \[[^\]]*\]\ ? | :\ + )
    )?
    """,
    re.VERBOSE,
)
_PROGRESS_BAR = re.compile(r"\| *\S+/\S+ \[[\d:]+<[^\]]*\] *")
_COMPOSE_EXIT = re.compile(r"(\w[\w.-]*) exited with code \d")
_REQUEST = ' HTTP/1.1" '


class Line(NamedTuple):
    number: int
    text: str
    """The frames of a traceback may come as one text of several lines."""
    origin: str = ""
    """The container or pod, in a log that mixes several."""
    process: str = ""
    pid: str = ""
    stage: int | None = None
    level: str = ""
    clock: str = ""
    """As the engine writes it: `11-03 09:14:02`."""


def lines_of(log: TextIO, cues: Sequence[str]) -> Iterator[Line]:
    """All lines but routine ones, which are most of a long log.

    A routine line is kept if it holds one of the cues, or tells how the request after a kept line ended.
    """
    number, wants_request = 0, True
    for chunk in _chunks(log):
        present = [cue for cue in cues if cue in chunk]
        has_shown_a_request = False
        lines = chunk.replace("INFO\x1b[0m", "INFO").split("\n")
        position = 0
        while position < len(lines):
            written = lines[position]
            position += 1
            if not _is_routine(written) or (present and any(cue in written for cue in present)):
                wants_request = True
            elif not has_shown_a_request and _REQUEST in written:
                has_shown_a_request = True
            elif wants_request and _REQUEST in written and '"GET ' not in written:
                wants_request = False
            else:
                continue
            parts = _parts(number + position, written)
            if parts[-1].text.startswith('  File "'):
                frames = _further_frames(lines, position, written.partition(parts[-1].text)[0])
                parts[-1] = parts[-1]._replace(text="\n".join([parts[-1].text, *frames]))
                position += len(frames)
            yield from parts
        number += len(lines)


def _is_routine(written: str) -> bool:
    """Plain searches, because this is asked of every line."""
    if "INFO " not in written and "INFO: " not in written and "DEBUG " not in written:
        return False
    return "ERROR" not in written and "Error" not in written and "WARNING" not in written and "\r" not in written[:-1]


def _further_frames(lines: Sequence[str], position: int, prefix: str) -> list[str]:
    """The rest of a traceback mostly has the very same prefixes, which then need no parsing."""
    indented, end = f"{prefix}  ", position
    while end < len(lines) and lines[end].startswith(indented):
        end += 1
    return [line[len(prefix) :] for line in lines[position:end]]


def _chunks(log: TextIO) -> Iterator[str]:
    """Whole lines, without the last line break."""
    unfinished = ""
    while text := log.read(_CHUNK):
        whole, line_break, unfinished = (unfinished + text).rpartition("\n")
        if line_break:
            yield whole
        unfinished = _shortened(unfinished)
    if unfinished:
        yield unfinished


def _shortened(written: str) -> str:
    """A progress bar can redraw itself for hours on one line."""
    if len(written) <= 2 * _LONGEST_LINE:
        return written
    _, _, last_drawings = written[-_LONGEST_LINE:].partition("\r")
    return f"{written[:_LONGEST_LINE]}\r{last_drawings}"


def _parts(number: int, written: str) -> list[Line]:
    """One, unless a progress bar shares the line with other output."""
    if written.startswith("{"):
        written = _from_json(written)
    written = _shortened(written).rstrip("\r\n")
    if "\x1b" in written:
        written = _COLOUR.sub("", written)
    if "[0m" in written or ";0m" in written:
        written = _PASTED_COLOUR.sub("", written)
    if "\r" not in written and "%" not in written:
        return [_parse(number, written)]
    pieces = _PROGRESS_BAR.sub("\\g<0>\r", written).split("\r")
    first = _parse(number, pieces[0])
    return [first, *(_parse(number, piece)._replace(origin=first.origin) for piece in pieces[1:] if piece)]


def _from_json(written: str) -> str:
    """Docker's own log files, `journalctl -o json` and vLLM's JSON formatter."""
    try:
        record = json.loads(written)
    except (ValueError, RecursionError):
        return written
    text = record.get("log", record.get("MESSAGE", record.get("message")))
    return text if isinstance(text, str) else written


def _parse(number: int, written: str) -> Line:
    prefixes = _PREFIXES.match(written)
    assert prefixes is not None  # Every part is optional.
    pod, container, process, pid, stage, level, clock = prefixes.groups("")
    text = written[prefixes.end() :].rstrip()
    if not prefixes.end() and (exited := _COMPOSE_EXIT.match(text)):
        container = exited[1]
    return Line(number, text, pod or container, process, pid, int(stage[:6]) if stage else None, level, clock)
