"""Streams a log into its starts, in bounded memory."""

import calendar
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from typing import TextIO

from omni_config.logs import figures
from omni_config.logs.arguments import logged_arguments
from omni_config.logs.lines import Line, lines_of
from omni_config.logs.stages import StageFinder
from omni_config.logs.start import Event, Start
from omni_config.logs.tracebacks import Tracebacks
from omni_config.text.credentials import holds_credential, secrets_in

_FIRST_EVENTS = _LAST_EVENTS = 500
_LONGEST_EVENT = 4000
_MOST_PROCESSES = _MOST_ORIGINS = 200

# What a start prints once, in this order. To meet one of them again, or too late, is to meet a new start.
_OPENINGS = ("started as pid", "Delegating entrypoint", "server version", "non-default args")
_OPENING = re.compile(
    r"\[omni-launch [^\]]*\] (started as pid)|(Delegating entrypoint)|vLLM (?:API )?(server version)|(non-default args)"
)
_MILESTONES = {
    "server version": r"server version (?P<vllm>\d[\w.+]*)(?:, serving model (?P<model>.+))?",
    "LLM engine (v": r"LLM engine \(v(?P<vllm>\d[\w.+]*)\)",
    "--> vLLM version": r"version (?P<vllm>\d[\w.+]*)",
    "--> vLLM-Omni version": r"version (?P<omni>\d[\w.+]*)",
    "non-default args": r"non-default args: (?P<arguments>.+)",
    "Initializing with model": r"Initializing with model (?P<model>.+)",
    "Orchestrator thread with": r"with (?P<stage_count>\d{1,3}) stages",
    "Resolved architecture": r"(?P<resolved>Resolved)",
    "set runtime devices": r"Stage-(?P<launched>\d{1,4}) set runtime devices: (?P<devices>[\w,-]*)",
    "engine launch started": r"Stage (?P<launched>\d{1,4}) engine",
    "engine startup completed": r"Stage (?P<ready>\d{1,4}) engine",
    "EngineCore running": r"[Ss]tage-(?P<ready>\d{1,4})",
    "reported ready": r"Stage-(?P<ready>\d{1,4})",
    "replica attached": r"stage=(?P<ready>\d{1,4})",
    "[Headless] Launching": r"for stage (?P<headless>\d{1,4})",
    "Application startup complete": r"(?P<serving>complete)",
    "init engine": r"(?P<loaded>init engine) \(profile",
    "ready to receive requests": r"(?P<loaded>ready)",
    "[omni-launch ": r"\] (?:(?P<serving>ready)|(?P<stopping>stopping))$",
    "API server: shutdown triggered": r"(?P<stopping>shutdown)",
    "Shutting down": r"^(?P<stopping>Shutting down)$",
}
_REQUEST = re.compile(r'"(?P<method>[A-Z]+) \S+ HTTP/[\d.]+" (?P<status>\d{3})')
_STOPPING = re.compile(r"Stopping \S+\.service|Stopping [A-Z].*\.\.\.$|Gracefully [Ss]topping|KeyboardInterrupt$|\^C")
_EXIT = re.compile(r"[\w.-]+ exited with code \d|\S+: Main process exited")
_DIGITS = re.compile(r"\d[\da-f]*")
_CUES = (*_MILESTONES, *figures.CUES, "Delegating entrypoint", "^C", 'HTTP/1.1" 5')


def read_starts(log: TextIO) -> Iterator[Start]:
    """Each start, as soon as the log has no more to say about it."""
    readers: dict[str, _StartReader] = {}
    for line in lines_of(log, _CUES):
        reader = readers.get(line.origin)
        if reader is None or reader.is_over_at(line):
            if reader is None and len(readers) >= _MOST_ORIGINS:
                reader = readers.pop(next(iter(readers)))
            if reader:
                yield reader.finish()
            reader = readers[line.origin] = _StartReader(line)
        reader.take(line)
    for reader in readers.values():
        yield reader.finish()


class _StartReader:
    def __init__(self, first: Line) -> None:
        self._start = Start(first.origin, first.number)
        self._stages = StageFinder(self._start)
        self._tracebacks: dict[str, Tracebacks] = {}
        self._seen: dict[tuple[object, ...], Event] = {}
        self._late_events: deque[Event] = deque(maxlen=_LAST_EVENTS)
        self._unanswered: deque[Event] = deque(maxlen=_LAST_EVENTS)
        self._opening = -1
        self._clock = ""
        self._is_stop_hearsay = False
        self._has_raised = self._has_raised_for_a_request = False

    def is_over_at(self, line: Line) -> bool:
        start = self._start
        if opening := _OPENING.match(line.text):
            is_under_way = start.has_exited or start.ready_line is not None or start.stage_count is not None
            return is_under_way or self._has_raised or _OPENINGS.index(opening[opening.lastindex or 0]) <= self._opening
        # A process that fails in its imports prints none of the openings.
        return start.has_exited and (bool(line.level) or "Traceback" in line.text or "Warning: " in line.text)

    def finish(self) -> Start:
        self._start.events += self._late_events
        return self._start

    def take(self, line: Line) -> None:
        start, text = self._start, line.text
        start.last_line = line.number
        if line.clock:
            self._clock, start.is_engine = line.clock, True
            start.began_at = start.began_at or _seconds(line.clock)
        if not text.startswith("  "):
            self._take_news(line)
        if line.pid not in self._tracebacks:
            if len(self._tracebacks) >= _MOST_PROCESSES:
                self._tracebacks.clear()
            self._tracebacks[line.pid] = Tracebacks()
            self._stages.stage_of(line)  # Later, other stages may be starting too.
        is_routine = line.level in ("INFO", "DEBUG")
        if is_routine or start.has_exited:
            self._tracebacks[line.pid].interrupt()
        if not is_routine and (event := self._tracebacks[line.pid].take(line)):
            self._keep(event, line)

    def _take_news(self, line: Line) -> None:
        start, text = self._start, line.text
        if opening := _OPENING.match(text):
            self._opening = _OPENINGS.index(opening[opening.lastindex or 0])
        if "HTTP/" in text and (request := _REQUEST.search(text)):
            self._take_request(line, request["method"], int(request["status"]))
        elif _EXIT.match(text):
            start.has_exited = True
        elif start.stop_line is None and _STOPPING.match(text):
            start.stop_line, self._is_stop_hearsay = line.number, True
        else:
            for cue, pattern in _MILESTONES.items():
                if cue in text and (match := re.search(pattern, text)):
                    self._take_milestone(line, {name: value for name, value in match.groupdict().items() if value})
            if found := figures.figures_in(line):
                figures.record(self._stages.log_of(self._stages.stage_of(line)), found)
                if line.level == "INFO":
                    start.progress[line.pid] = line.number

    def _take_request(self, line: Line, method: str, status: int) -> None:
        if status < 300:
            self._start.ready_line = self._start.ready_line or line.number
            if self._is_stop_hearsay:  # In a whole machine's journal, it was another service that stopped.
                self._start.stop_line, self._is_stop_hearsay = None, False
        is_explained = method != "GET" and self._has_raised_for_a_request
        if method != "GET":
            self._has_raised_for_a_request = False
            while self._unanswered:
                self._unanswered.pop().status = status
        if status >= 500 and (not is_explained or status == HTTPStatus.GATEWAY_TIMEOUT):
            self._keep(
                Event(line.number, line.text, "ERROR", line.process, line.pid, is_request=True, status=status), line
            )

    def _take_milestone(self, line: Line, found: dict[str, str]) -> None:
        start = self._start
        start.vllm_version = found.get("vllm", start.vllm_version)
        start.omni_version = found.get("omni", start.omni_version)
        start.model = start.model or found.get("model")
        if "arguments" in found and (arguments := logged_arguments(found["arguments"])) is not None:
            start.secrets |= secrets_in("", arguments)
            start.arguments = {name: value for name, value in arguments.items() if not holds_credential(name, value)}
        if "stage_count" in found:
            start.stage_count = int(found["stage_count"])
        if "resolved" in found:
            self._stages.models_resolved += 1
        if "headless" in found:
            self._stages.only_stage = int(found["headless"])
        if "launched" in found:
            stage = self._stages.log_of(int(found["launched"]))
            stage.devices = tuple(found["devices"].split(",")) if "devices" in found else stage.devices
            stage.launched_at = stage.launched_at or _seconds(self._clock)
        if "ready" in found:
            self._stages.log_of(int(found["ready"])).is_ready = True
        if "serving" in found or ("loaded" in found and self._stages.only_stage is not None):
            start.ready_line = start.ready_line or line.number
        if "stopping" in found:
            start.stop_line, self._is_stop_hearsay = start.stop_line or line.number, False
        elif line.level == "INFO":
            start.progress[line.pid] = line.number

    def _keep(self, event: Event, line: Line) -> None:
        """A repeat only counts up the first of its kind."""
        start = self._start
        event.text = event.text[:_LONGEST_EVENT]
        event.while_serving, event.after_stop = start.ready_line is not None, start.stop_line is not None
        event.last_line, event.time = line.number, _seconds(self._clock)
        event.last_time = event.time
        self._has_raised |= event.is_exception
        self._has_raised_for_a_request |= event.is_exception and event.while_serving
        start.is_engine |= event.is_exception and any("vllm" in frame for frame in event.frames)
        # A minus sign is kept, and with it the difference between an exit code and a signal.
        place = event.frames[-2:] if event.is_exception else ()
        key = (event.pid, event.level, event.while_serving, event.after_stop, _DIGITS.sub("", event.text[:200]), *place)
        if first := self._seen.get(key):
            first.count += 1
            first.last_line, first.last_time = event.line, event.time
            return
        stage = self._stages.stage_of(line)
        is_own_process = stage is not None and "_stage" in line.process
        named = None if is_own_process else self._stages.stage_named_in(event.text)
        event.stage = stage if named is None else named
        if event.status is None:
            self._unanswered.append(event)
        if len(self._seen) >= _FIRST_EVENTS + _LAST_EVENTS:
            self._seen.clear()
        self._seen[key] = event
        (start.events if len(start.events) < _FIRST_EVENTS else self._late_events).append(event)


@lru_cache(maxsize=64)
def _seconds(clock: str) -> float | None:
    """The engine logs no year, so only differences mean anything."""
    with suppress(ValueError):
        month, day, hour, minute, second = map(int, re.split("[- :]", clock))
        return calendar.timegm((2000, month, day, hour, minute, second))
    return None
