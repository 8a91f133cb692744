"""Words the state of a run, and tells the run's record and its listener."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import Lineup
from omni_launch.machine.group import KILL_WAIT
from omni_launch.state.logs import scrubber
from omni_launch.state.record import PastFailure, RunState, Status
from omni_launch.state.runs import HEARTBEAT_SECONDS, Run
from omni_launch.supervise.failures import Failure
from omni_launch.supervise.fleet import Fleet, Listener
from omni_launch.supervise.timing import Timing

_KEPT_FAILURES = 20


class StatusReporter:
    def __init__(self, run: Run, listener: Listener, timing: Timing, secrets: Iterable[str]) -> None:
        self._run = run
        self._listener = listener
        self._timing = timing
        self._secrets: set[str] = set()
        self._was_ready = False
        self._failures: list[PastFailure] = []
        self._shown: tuple[Status, Lineup] | None = None
        self._recorded_at = 0.0
        self._disk_trouble: str | None = None
        self.mask(secrets)

    def mask(self, secrets: Iterable[str]) -> None:
        self._secrets.update(secrets)
        self._scrub = scrubber(self._secrets)

    def scrub(self, text: str) -> str:
        return self._scrub(text)

    def recall_failures(self) -> None:
        """Those of the last launcher of this name, whose record is about to be replaced."""
        with suppress(LaunchError):
            self._failures = self._run.record().status.failures

    def note_failure(self, failure: Failure) -> None:
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        noted = PastFailure(now, failure.role, self.scrub(failure.account), failure.help and self.scrub(failure.help))
        self._failures = [*self._failures, noted][-_KEPT_FAILURES:]

    def running_status(self, fleet: Fleet, lineup: Lineup, complaint: str | None, *, serving: bool) -> Status:
        self._was_ready |= complaint is None
        if not self._was_ready:
            return self._status(fleet, lineup, "starting", None)
        return replace(self._status(fleet, lineup, "degraded" if complaint else "ready", complaint), serving=serving)

    def stopping_status(self, fleet: Fleet, lineup: Lineup, cause: str | None) -> Status:
        return self._status(fleet, lineup, "stopping", cause)

    def final_status(self, fleet: Fleet, lineup: Lineup, cause: str | None, survivors: list[int]) -> Status:
        return replace(self._status(fleet, lineup, "failed" if cause else "stopped", cause), survivors=survivors)

    def publish(self, status: Status, lineup: Lineup) -> None:
        """An unchanged status is recorded again now and then, for other hosts and in case the folder was lost."""
        is_news = self._shown != (status, lineup)
        if is_news or time.monotonic() - self._recorded_at >= HEARTBEAT_SECONDS:
            self._record(status, lineup)
        if is_news:
            self._shown = (status, lineup)
            self._listener.show(status)

    def _record(self, status: Status, lineup: Lineup) -> None:
        self._recorded_at = time.monotonic()
        notes = {
            "pipeline": lineup.pipeline,
            "outputs": lineup.outputs,
            "stop_seconds": self._timing.drain + self._timing.grace + KILL_WAIT + 10,
            "was_ready": self._was_ready,
        }
        try:
            self._run.publish(status, notes)
            self._disk_trouble = None
        except OSError as error:
            if self._disk_trouble != error.strerror:
                self._listener.say(f"Cannot record the run's state in {self._run.folder}: {error.strerror}.")
            self._disk_trouble = error.strerror

    def _status(self, fleet: Fleet, lineup: Lineup, state: RunState, reason: str | None) -> Status:
        url = lineup.endpoint.url if lineup.endpoint else None
        return Status(
            self._run.name, state, url, fleet.statuses(), reason and self.scrub(reason), failures=self._failures
        )
