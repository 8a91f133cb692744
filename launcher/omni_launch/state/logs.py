"""A role's log: bounded in size, with credentials masked."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from omni_launch.contracts.errors import LaunchError
from omni_launch.machine.private_files import owner_only

MAX_LOG_BYTES = 8 * 2**20
OWN_REQUEST_TAG = "from=omni-launch"
"""In the query of the launcher's own polls, which would otherwise fill the access log."""

_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_FIRST_LINES, _LAST_LINES, _LONGEST_KEPT_LINE = 3000, 1500, 4000


def scrubber(secrets: Iterable[str]) -> Callable[[str], str]:
    # The engine prints its arguments with repr, which escapes some characters.
    forms = {form for secret in secrets for form in (secret, repr(secret)[1:-1], *secret.splitlines()) if form.strip()}
    # A short value is masked only as a whole word, or it would tear up the log.
    choices = [
        re.escape(form) if len(form) >= 8 else rf"(?<![\w.]){re.escape(form)}(?!\w)"
        for form in sorted(forms, key=len, reverse=True)
    ]
    pattern = re.compile("|".join(choices) or "(?!)")
    return lambda text: pattern.sub("***", _TERMINAL_CODES.sub("", text))


def older_half(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")


class LogWriter:
    """Keeps two files of at most `max_bytes` each."""

    def __init__(self, path: Path, max_bytes: int = MAX_LOG_BYTES) -> None:
        self.path = path
        self._first_lines: list[str] = []
        self._last_lines: deque[str] = deque(maxlen=_LAST_LINES)
        self._max_bytes = max_bytes
        self._size = 0

    def begin_start(self) -> None:
        self._first_lines.clear()
        self._last_lines.clear()

    def this_start(self) -> list[str]:
        """Its beginning, which has the stages' figures, and its end."""
        return [*self._first_lines, *self._last_lines]

    def move(self, path: Path) -> None:
        if path != self.path:
            for old, new in ((self.path, path), (older_half(self.path), older_half(path))):
                with suppress(OSError):
                    old.replace(new)
            self.path = path

    def write(self, lines: Iterable[str]) -> None:
        batch = bytearray()
        with suppress(OSError):  # A role and its replacement write to one file.
            self._size = self.path.stat().st_size
        for line in lines:
            kept = self._first_lines if len(self._first_lines) < _FIRST_LINES else self._last_lines
            kept.append(line[:_LONGEST_KEPT_LINE])
            data = line.encode(errors="replace")[: self._max_bytes - 1] + b"\n"
            if self._size + len(data) > self._max_bytes:
                self._append(batch)
                batch.clear()
                with suppress(OSError):
                    self.path.replace(older_half(self.path))
                self._size = 0
            batch += data
            self._size += len(data)
        self._append(batch)

    def _append(self, data: bytearray) -> None:
        if data:
            # A full disk loses lines, never the deployment.
            with suppress(OSError), open(self.path, "ab", opener=owner_only) as file:
                file.write(data)


class LogReader:
    """Reads a log from its start, and on across rotations."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._inode: int | None = None
        self._offset = 0

    def new_lines(self) -> Iterator[str]:
        files = []
        for path in (self._path, older_half(self._path)):
            try:
                files.append(path.open("rb"))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                raise LaunchError(f"Cannot read {path}: {error.strerror}.") from error
        try:
            halves = {os.fstat(file.fileno()).st_ino: file for file in reversed(files)}
            inodes = list(halves)
            for inode in inodes[inodes.index(self._inode) if self._inode in halves else 0 :]:
                if inode != self._inode:
                    self._inode, self._offset = inode, 0
                halves[inode].seek(self._offset)
                whole, end, _ = halves[inode].read().rpartition(b"\n")
                if end:
                    self._offset += len(whole) + 1
                    yield from whole.decode(errors="replace").split("\n")
        finally:
            for file in files:
                file.close()


def stamped(text: str, when: float | None = None) -> str:
    """A line of the launcher's own in a role's log."""
    return f"[omni-launch {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(when))}] {text}"
