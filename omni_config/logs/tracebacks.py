"""Puts one process's lines together into exceptions."""

import re
from collections import deque

from omni_config.logs.lines import Line
from omni_config.logs.start import Event

_MOST_FRAME_LINES = 120
_MOST_DETAIL = 12
_LONGEST_CHAIN = 8
_EXCEPTION = re.compile(r"(?:\w+\.)*(?:\w*(?:Error|Exception|ExceptionGroup)|KeyboardInterrupt)(?::(?: |$)|$)")
_END_OF_TRACEBACK = re.compile(r"(?:[\w<>]+\.)*[A-Z]\w*[a-z]\w*(?::(?: |$)|$)|(?:\w+\.)+\w+: ")
_GROUP_MARGIN = re.compile(r" {2,}[|+] ")
_LINKS = ("The above exception was the direct cause", "During handling of the above exception")


class Tracebacks:
    def __init__(self) -> None:
        self._frames: deque[str] = deque(maxlen=_MOST_FRAME_LINES)
        self._previous_text = ""
        self._heading = ""
        self._last: Event | None = None
        self._takes_detail = False
        self._is_linked = False
        self._chain_length = 0

    def take(self, line: Line) -> Event | None:
        """The event that this line is. A frame is none."""
        text = line.text
        if margin := _GROUP_MARGIN.match(text):
            text = text[margin.end() :]
        if not (content := text.lstrip()):
            return None
        if content.startswith('File "') or (self._frames and text.startswith("  ") and not _EXCEPTION.match(content)):
            self._frames.extend(map(str.strip, content.rsplit("\n", _MOST_FRAME_LINES)))
            return None
        if content.endswith("Traceback (most recent call last):"):
            self._frames.clear()
            self._heading = self._heading if self._is_linked else self._previous_text
            self._takes_detail = False
            return None
        if content.startswith(_LINKS):
            self._is_linked, self._takes_detail = True, False
            return None
        event = Event(line.number, content, line.level, line.process, line.pid)
        if _EXCEPTION.match(content) or (self._frames and _END_OF_TRACEBACK.match(content)):
            self._finish(event)
        else:
            self._continue_message(event)
        self._previous_text = "" if event.is_exception else content
        return event

    def interrupt(self) -> None:
        """The process has logged something else."""
        self._takes_detail, self._previous_text = False, ""

    def _finish(self, event: Event) -> None:
        event.is_exception, event.frames, event.heading = True, list(self._frames), self._heading
        self._chain_length = self._chain_length + 1 if self._is_linked else 0
        if self._is_linked and self._chain_length < _LONGEST_CHAIN:
            event.raised_from = self._last
        self._frames.clear()
        self._last, self._takes_detail, self._is_linked = event, True, False

    def _continue_message(self, event: Event) -> None:
        last = self._last
        if last and self._takes_detail and event.level == last.level and len(last.detail) < _MOST_DETAIL:
            last.detail.append(event.text)
        else:
            self._takes_detail = False
