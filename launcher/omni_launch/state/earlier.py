"""The logs of a name's earlier starts, and why each ended."""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from omni_launch.machine.private_files import owner_only, write_json
from omni_launch.state.logs import older_half

KEPT_STARTS = 5
BYTES_PER_START = 8 * 2**20

_ENDING_FILE = "ending.json"


@dataclass(frozen=True)
class Ending:
    state: str
    reason: str | None
    last_heard: float
    was_ready: bool


@dataclass(frozen=True)
class EarlierStart:
    folder: Path

    @property
    def logs(self) -> dict[str, Path]:
        """By role."""
        return {path.stem: path for path in sorted(self.folder.glob("*.log"))}

    @property
    def ending(self) -> Ending | None:
        try:
            return Ending(**json.loads((self.folder / _ENDING_FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None


def earlier_starts(folder: Path) -> list[EarlierStart]:
    """The latest first."""
    numbered = [path for path in folder.glob("*") if path.name.isdecimal()]
    return [EarlierStart(path) for path in sorted(numbered, key=lambda path: -int(path.name))]


def keep_start(logs: Path, ending: Ending | None, folder: Path) -> None:
    """Moves the folder `logs` among the earlier starts in `folder`."""
    starts = earlier_starts(folder)
    latest = EarlierStart(folder / str(int(starts[0].folder.name) + 1 if starts else 1))
    folder.mkdir(mode=0o700, exist_ok=True)
    logs.rename(latest.folder)
    # The old ones go first, which makes room on a full disk.
    _drop_oldest(starts, spare_last_ready=not (ending and ending.was_ready))
    if ending:
        with suppress(OSError):
            write_json(latest.folder / _ENDING_FILE, asdict(ending))
    _shorten(list(latest.logs.values()))


def _drop_oldest(starts: list[EarlierStart], *, spare_last_ready: bool) -> None:
    """A loop of failed starts must not push out the crash that began it."""
    ready = [start for start in starts if (ending := start.ending) and ending.was_ready]
    spared = ready[:1] if spare_last_ready else []
    for start in [*spared, *(start for start in starts if start not in spared)][KEPT_STARTS - 1 :]:
        shutil.rmtree(start.folder, ignore_errors=True)


def _shorten(logs: list[Path]) -> None:
    """Keeps the end of each log. What a short one leaves of its share goes to the longer ones."""
    room = BYTES_PER_START
    for done, log in enumerate(sorted(logs, key=_size)):
        share = room // (len(logs) - done)
        if _size(log) > share:
            text = b"".join(half.read_bytes() for half in _halves(log))
            older_half(log).unlink(missing_ok=True)
            with open(log, "wb", opener=owner_only) as file:
                file.write(text[-share:].partition(b"\n")[2])
        room -= _size(log)


def _halves(log: Path) -> list[Path]:
    return [half for half in (older_half(log), log) if half.exists()]


def _size(log: Path) -> int:
    return sum(map(os.path.getsize, _halves(log)))
