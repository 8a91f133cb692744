"""Let one stage at a time start against a store."""

import os
import time
from collections.abc import Collection
from pathlib import Path

from omni_launch.weights import folders
from omni_launch.weights.folders import WeightsError

# A role that was not asked about for this long had stopped waiting, as it does during a restart's back-off.
_WAIT_LAPSES_S = 5.0


class Admission:
    """A gate that never blocks: the supervisor asks again until a role is admitted.

    The lock is an `flock` on the root folder itself, so it adds nothing to the store and dies with the launcher.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._held: dict[str, dict[Path, int]] = {}
        self._waits: dict[str, tuple[float, float]] = {}

    def try_enter(self, role: str, roots: Collection[Path]) -> str | None:
        """Lock every root for a role and return None, or lock none and say what it waits for."""
        now = time.monotonic()
        since, last_asked = self._waits.pop(role, (now, now))
        if role in self._held:
            return None
        for other, locks in self._held.items():
            if shared := locks.keys() & roots:
                # That role has a start-up time-out of its own.
                return f"{other} to finish loading from {min(shared)}"
        busy = self._lock_all(role, roots)
        if busy is None:
            return None
        since = since if now - last_asked < _WAIT_LAPSES_S else now
        if now - since >= self._timeout:
            raise WeightsError(f"{role} was not admitted: {folders.lock_timed_out(busy, self._timeout)}")
        self._waits[role] = (since, now)
        return f"the admission lock on {folders.describe_lock(busy)}"

    def leave(self, role: str) -> None:
        import fcntl  # Windows lacks it, and a dry run imports this module.

        for descriptor in self._held.pop(role, {}).values():
            # Closing alone would leave the lock with any child that was forked meanwhile.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)

    def _lock_all(self, role: str, roots: Collection[Path]) -> Path | None:
        """Lock every root or none, so that two launchers cannot each hold half. Returns a root that is busy."""
        import fcntl

        locks = self._held[role] = {}
        for root in sorted(set(roots)):
            try:
                root.mkdir(mode=0o700, parents=True, exist_ok=True)
                locks[root] = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
                fcntl.flock(locks[root], fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                self.leave(role)
                if isinstance(error, BlockingIOError):
                    return root
                raise WeightsError(f"cannot take the admission lock on {root}: {error.strerror}") from None
        return None
