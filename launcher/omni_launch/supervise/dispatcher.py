"""Takes the jobs that other commands ask for, and has them carried out one at a time."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

from omni_launch.contracts.errors import LaunchError
from omni_launch.state.control import Caller
from omni_launch.state.runs import Run
from omni_launch.supervise.rollout import ChangeJob, Controls, Job, RestartJob, Rollout


class Dispatcher:
    def __init__(self, controls: Controls, run: Run, say: Callable[[str], None], wake: Callable[[], None]) -> None:
        self.rollout: Rollout | None = None
        self._controls = controls
        self._run = run
        self._say = say
        self._wake = wake
        self._waiting: deque[Job] = deque()
        self._refusal: str | None = None

    def submit(self, job: Job) -> None:
        """For other threads."""
        self._waiting.append(job)
        if self._refusal:
            self._refuse_waiting()
        self._wake()

    def answer_restart(self, caller: Caller) -> None:
        self.submit(job := RestartJob(caller.say, caller.request["role"]))
        if caller.request["wait"] and job.finished.wait() and job.error:
            raise LaunchError(job.error)

    def advance(self, *, may_begin: bool) -> Job | None:
        """Return the job that has just ended."""
        if self.rollout is None and self._waiting and may_begin and not self._refusal:
            job = self._waiting.popleft()
            what = f"Restarting {job.role}" if isinstance(job, RestartJob) else "Applying a change"
            self._say(f"{what} on request.")
            self.rollout = Rollout(job, self._controls)
        if self.rollout is None or self.rollout.advance():
            return None
        job, self.rollout = self.rollout.job, None
        if job.error or isinstance(job, ChangeJob):
            self._say(job.error or "The change is applied.")
        return job

    def close(self) -> None:
        """Leave nobody waiting, now or later."""
        self._refusal = f"Run {self._run.name} is stopping."
        if rollout := self.rollout:
            self.rollout = None
            rollout.abandon(self._refusal)
            rollout.job.finished.set()
        self._refuse_waiting()

    def _refuse_waiting(self) -> None:
        with suppress(IndexError):  # Two threads may be emptying it.
            while job := self._waiting.popleft():
                job.error = self._refusal
                job.finished.set()
