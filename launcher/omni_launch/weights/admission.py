"""Let one stage at a time start against a store, and say what each is waiting for."""

import fcntl
import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from omni_launch.weights import layout
from omni_launch.weights.layout import WeightsError

REPORT_EVERY_S = 10.0


@dataclass
class _Turn:
    roots: frozenset[Path]
    since: float
    reported: float
    is_admitted: bool = False


class Admission:
    """A gate that never blocks: the supervisor asks again until a role is admitted.

    The lock is an `flock` on the root folder itself, so it adds nothing to the store and dies with the launcher.
    """

    def __init__(
        self,
        roots: Mapping[int, Path],
        *,
        serialized: bool,
        timeout: float,
        say: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._roots = roots
        self._serialized = serialized
        self._timeout = timeout
        self._say = say
        self._clock = clock
        self._turns: dict[str, _Turn] = {}
        self._locks: dict[Path, int] = {}

    def try_admit(self, role: str, stage_ids: Iterable[int]) -> bool:
        """Whether a role that runs these stages may start now. Roles are admitted in the order they first asked."""
        roots = frozenset(self._roots[stage_id] for stage_id in stage_ids if stage_id in self._roots)
        if not roots:
            return True
        now = self._clock()
        is_new = role not in self._turns
        turn = self._turns.setdefault(role, _Turn(roots, now, now))
        if turn.is_admitted:
            return True
        if self._serialized:
            if ahead := self._ahead_of(role):
                # The role ahead has time limits of its own.
                turn.since = now
                self._report(turn, f"{role} waits for {ahead} to be ready", at_once=is_new)
                return False
            if busy := self._lock_all(roots):
                waited = now - turn.since
                if waited >= self._timeout:
                    self.release(role)
                    raise WeightsError(f"{role} was not admitted: {layout.lock_timed_out(busy, self._timeout)}")
                message = f"{role} waits for the admission lock on {layout.describe_lock(busy)}, {waited:.0f} s so far"
                self._report(turn, message, at_once=is_new)
                return False
            self._say(f"{role} is admitted to {_names(roots)}")
        turn.is_admitted, turn.since, turn.reported = True, now, now
        return True

    def release(self, role: str) -> None:
        """The role is ready, has exited or will not be started."""
        self._turns.pop(role, None)
        # The lock passes straight to this launcher's next role: its frontend's registration time-out is running.
        wanted = {root for turn in self._turns.values() for root in turn.roots}
        self._unlock(self._locks.keys() - wanted)

    def report_progress(self) -> None:
        """Say every few seconds which admitted roles are still loading."""
        for role, turn in self._turns.items():
            if turn.is_admitted:
                seconds = self._clock() - turn.since
                self._report(turn, f"{role} is loading (store {_names(turn.roots)}), {seconds:.0f} s so far")

    def close(self) -> None:
        self._turns.clear()
        self._unlock(set(self._locks))

    def _ahead_of(self, role: str) -> str | None:
        for other, turn in self._turns.items():
            if other == role:
                break
            if turn.roots & self._turns[role].roots:
                return other
        return None

    def _lock_all(self, roots: frozenset[Path]) -> Path | None:
        """Lock every root or none, so that two launchers cannot each hold half. Returns a root that is busy."""
        needed = roots - self._locks.keys()
        for root in sorted(needed):
            try:
                root.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._locks[root] = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
                fcntl.flock(self._locks[root], fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                self._unlock(needed & self._locks.keys())
                if isinstance(error, BlockingIOError):
                    return root
                raise WeightsError(f"cannot take the admission lock on {root}: {error.strerror}") from None
        return None

    def _unlock(self, roots: Iterable[Path]) -> None:
        for root in roots:
            descriptor = self._locks.pop(root)
            # Closing alone would leave the lock with any child that was forked meanwhile.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)

    def _report(self, turn: _Turn, message: str, *, at_once: bool = False) -> None:
        if at_once or self._clock() - turn.reported >= REPORT_EVERY_S:
            turn.reported = self._clock()
            self._say(message)


def _names(roots: Iterable[Path]) -> str:
    return ", ".join(map(str, sorted(roots)))
