"""Carries out a restart or a change, one step after another, and undoes a change that fails."""

import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Protocol

from omni_config.text.wording import counted
from omni_launch.contracts.spec import Lineup
from omni_launch.supervise.failures import Failure
from omni_launch.supervise.fleet import Fleet
from omni_launch.supervise.role import Role
from omni_launch.supervise.steps import Step, replacement
from omni_launch.supervise.timing import Timing
from omni_launch.supervise.watch.routing import Routing

Waiting = Generator[None, None, None]
"""Work that the supervisor's loop resumes once a tick."""


@dataclass
class Job:
    """What another command asks of the supervisor. Made in a thread that waits for `finished`."""

    say: Callable[[str], None]
    """Must not block."""
    cancelled: threading.Event = field(default_factory=threading.Event, kw_only=True)
    finished: threading.Event = field(default_factory=threading.Event, kw_only=True)
    error: str | None = field(default=None, kw_only=True)


@dataclass
class RestartJob(Job):
    role: str


@dataclass
class ChangeJob(Job):
    target: Lineup
    steps: Sequence[Step] | None
    """None to restart everything."""


class Controls(Protocol):
    """What a roll-out needs of the supervisor."""

    fleet: Fleet
    timing: Timing
    lineup: Lineup

    @property
    def routing(self) -> Routing | None: ...

    @property
    def is_ready(self) -> bool: ...

    def drain(self) -> Waiting: ...

    def restart(self, roles: list[Role], not_before: float) -> bool: ...

    def adopt(self, lineup: Lineup, *, restart: bool) -> None: ...


class _Abandoned(Exception):
    """The job cannot go on, for this reason."""


class Rollout:
    def __init__(self, job: Job, controls: Controls) -> None:
        self.job = job
        self.steers_replicas = False
        """Whether a restart of the frontend would pull the ground from under it."""
        self._on_trial: list[Role] = []
        self._failure: Failure | None = None
        self._undoing = False
        self._controls = controls
        self._fleet = controls.fleet
        self._work = self._carry_out()

    def advance(self) -> bool:
        """Return whether there is more to do."""
        for _ in self._work:
            return True
        return False

    def abandon(self, reason: str) -> None:
        """Stop where it stands. The caller sees to the roles."""
        self._work.close()
        self.job.error = self.job.error or reason

    def take_own(self, failures: dict[Role, Failure]) -> dict[Role, Failure]:
        """Return the other failures. That of a role on trial, or on its way out, costs the run nothing."""
        own = [role for role in failures if role in self._on_trial or role.held]
        self._failure = self._failure or next((failures[role] for role in own if role in self._on_trial), None)
        self._fleet.stop(own, self._controls.timing.grace)
        return {role: failure for role, failure in failures.items() if role not in own}

    def _carry_out(self) -> Waiting:
        job = self.job
        try:
            if isinstance(job, RestartJob):
                yield from self._restart(job.role)
            elif isinstance(job, ChangeJob) and job.steps is None:
                yield from self._change_everything(job.target)
            elif isinstance(job, ChangeJob) and job.steps is not None:
                yield from self._change_replicas(job.target, job.steps)
        except _Abandoned as reason:
            job.error = str(reason)

    def _restart(self, name: str) -> Waiting:
        controls = self._controls
        role = next((role for role in self._fleet.seated if role.name == name and role.watched), None)
        if role is None:
            return
        self.steers_replicas = bool(controls.routing) and not role.spec.is_head and role.shown_state == "ready"
        if self.steers_replicas:
            running = {each.seat: each.spec for each in self._fleet.seated}
            step = replacement(role.seat, role.spec, running)
            self.job.say(f"{step}.")
            try:
                yield from self._take(step, on_trial=step.new_first)
            except _Abandoned as reason:
                raise _Abandoned(f"{reason}\nThe old one keeps serving.") from None
            return
        if role.spec.is_head or not controls.routing:
            yield from controls.drain()
        if role.watched:
            controls.restart([role], time.monotonic())

    def _change_everything(self, target: Lineup) -> Waiting:
        controls = self._controls
        before = controls.lineup
        self._stop_if_cancelled()
        self.job.say("Restarting everything.")
        with closing(controls.drain()) as drain:
            for _ in drain:
                self._stop_if_cancelled()
                yield
        controls.adopt(target, restart=True)
        try:
            yield from self._try(self._fleet.seated, lambda: controls.is_ready)
        except _Abandoned as reason:
            self.job.say("Starting the old settings again.")
            controls.adopt(before, restart=True)
            while not controls.is_ready:
                yield
            raise _Abandoned(f"{reason}\nThe change was undone.") from None

    def _change_replicas(self, target: Lineup, steps: Sequence[Step]) -> Waiting:
        done: list[Step] = []
        if steps:
            yield from self._await_recovery()
        try:
            for number, step in enumerate(steps, 1):
                yield from self._await_recovery()
                self.steers_replicas = True
                self.job.say(f"[{number}/{len(steps)}] {step}.")
                yield from self._take(step, on_trial=True)
                done.append(step)
        except _Abandoned as reason:
            outcome = yield from self._undo(done)
            raise _Abandoned(f"{reason}\n{outcome}") from None
        self._controls.adopt(target, restart=False)

    def _undo(self, done: Sequence[Step]) -> Generator[None, None, str]:
        self._undoing = True
        kept = []
        for step in (each.inverse() for each in reversed(done)):
            yield from self._await_recovery()
            self.job.say(f"Undoing: {step}.")
            try:
                yield from self._take(step, on_trial=step.new_first and step.old is not None)
            except _Abandoned:
                kept += [step.old.name] if step.old else []
        self._controls.adopt(self._controls.lineup, restart=False)
        yield from self._await_recovery()
        if kept:
            return f"The old settings no longer start, so the new ones stay until a restart in: {', '.join(kept)}."
        return "The change was undone, and the old settings keep serving."

    def _await_recovery(self) -> Waiting:
        announced = False
        while not self._controls.is_ready:
            if not announced and not self.steers_replicas:
                self.job.say("Waiting until the run is ready.")
            announced = True
            self._stop_if_cancelled()
            yield
        self._stop_if_cancelled()

    def _take(self, step: Step, *, on_trial: bool) -> Waiting:
        """A new replica that is not on trial is the run's own from the start, and is recovered like any other."""
        fleet = self._fleet
        if self._controls.routing is None:
            raise _Abandoned("Replicas cannot be retired here, because the omni_live plugin does not answer.")
        old = fleet.role_in(step.seat)
        if old and step.new and not step.new_first:
            yield from self._retire(old)
            while old.pid is not None:
                yield
            fleet.describe(old, step.new)
            old.held = False
            try:
                yield from self._try([old] if on_trial else [], lambda: old.state == "ready")
            except _Abandoned:
                fleet.describe(old, step.old or step.new)
                self._dismiss(old)
                raise
            return
        if step.new:
            new = fleet.add(step.seat, step.new, "joining" if on_trial else "seated")
            try:
                yield from self._try([new] if on_trial else [], lambda: new.state == "ready")
            except _Abandoned:
                yield from self._remove(new)
                raise
            new.standing, new.starts = "seated", new.starts + (old.starts if old else 0)
            new.recoveries += old.recoveries if old else 0
        if old:
            old.standing = "leaving"
            yield from self._remove(old)

    def _try(self, roles: list[Role], succeeded: Callable[[], bool]) -> Waiting:
        self._on_trial, self._failure = roles, None
        try:
            yield
            while self._failure is None and not succeeded():
                self._stop_if_cancelled()
                yield
        finally:
            self._on_trial = []
        if failure := self._failure:
            raise _Abandoned("\n".join([f"The new {failure.role} {failure.what}.", *failure.evidence()]))

    def _stop_if_cancelled(self) -> None:
        if self.job.cancelled.is_set() and not self._undoing:
            raise _Abandoned("Interrupted.")

    def _remove(self, role: Role) -> Waiting:
        yield from self._retire(role)
        while role.pid is not None:
            yield
        self._fleet.roles.remove(role)

    def _retire(self, role: Role) -> Waiting:
        """Stop new requests to it, wait for its own, have the frontend let go of it, and only then stop it."""
        routing, timing = self._controls.routing, self._controls.timing
        assert routing is not None
        role.held = True
        if role.watched and role.state != "failed":
            routing.cordon(role)
            role.state, role.detail = "stopping", "finishing its requests"
            deadline = time.monotonic() + timing.drain
            while role.watched and not routing.is_drained(role) and time.monotonic() < deadline:
                yield
            if role.watched and (left := routing.requests_on(role)):
                self.job.say(f"{role.name} still has {counted(left, 'request')} after --drain, which will fail.")
            role.stopping = True  # A diffusion replica exits when the frontend lets go of it.
            routing.release(role, time.monotonic() + timing.release_limit)
            while not routing.is_released(role):
                yield
        self._dismiss(role)

    def _dismiss(self, role: Role) -> None:
        if routing := self._controls.routing:
            routing.cordon(role)
            routing.release(role, time.monotonic() + self._controls.timing.release_limit)
        self._fleet.stop([role], self._controls.timing.grace)
