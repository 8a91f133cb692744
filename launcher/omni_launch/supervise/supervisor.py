"""The supervisor's policy: when a run is ready, what a failure restarts, and how it stops."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.host import Host
from omni_launch.contracts.policy import StartPolicy
from omni_launch.contracts.spec import Lineup
from omni_launch.state.record import Status
from omni_launch.state.runs import Run
from omni_launch.supervise.dispatcher import Dispatcher
from omni_launch.supervise.drain import Drain
from omni_launch.supervise.failures import Failure
from omni_launch.supervise.fleet import Fleet, Listener
from omni_launch.supervise.reporter import StatusReporter
from omni_launch.supervise.role import Role
from omni_launch.supervise.rollout import Waiting
from omni_launch.supervise.timing import Timing
from omni_launch.supervise.watch.head import HeadWatch
from omni_launch.supervise.watch.link import FrontendLink
from omni_launch.supervise.watch.routing import Routing


@dataclass(frozen=True)
class RunResult:
    status: Status
    failures: list[Failure]
    """Those since it last ran stably. The last one ended it."""


class Supervisor:
    """One loop that never waits for a process, so that it sees every role within a tick."""

    def __init__(
        self,
        lineup: Lineup,
        hosts: Mapping[str, Host],
        run: Run,
        timing: Timing,
        listener: Listener,
        *,
        policy: StartPolicy | None = None,
        secrets: Iterable[str] = (),
    ) -> None:
        self.lineup = lineup
        self.timing = timing
        self.reporter = StatusReporter(run, listener, timing, secrets)
        self.fleet = Fleet(lineup.processes, hosts, run, timing, policy or StartPolicy(), listener, self.reporter.scrub)
        self.dispatcher = Dispatcher(self, run, listener.say, wake=lambda: self._alarm.put(None))
        self.unsteered: str | None = None
        """Why replicas cannot be retired cleanly, if the last head to serve showed that."""
        self.last_tick: float | None = None
        self._run = run
        self._listener = listener
        self._head: HeadWatch | None = None
        self._link: FrontendLink | None = None
        self._alarm: SimpleQueue[None] = SimpleQueue()
        self._stop_requests = 0
        self._stop_requests_handled = 0
        self._last_drain: Waiting | None = None
        self._draining = False
        self._resetting = False
        self._ending = False
        self._ready_since: float | None = None
        self._probe_refusal: int | None = None
        self._failures: list[Failure] = []
        self._streak = 0
        self._cause: str | None = None
        self.status = self._current_status()

    def request_stop(self) -> None:
        """Safe in a signal handler or another thread. A second request skips the drain and the grace."""
        self._stop_requests += 1
        self._alarm.put(None)

    # The loop

    def open(self) -> None:
        """Replace the last run of this name with this one."""
        self.reporter.recall_failures()
        self._run.clear()
        self.status = self._current_status()
        self._run.handlers["restart"] = self.dispatcher.answer_restart
        self.reporter.publish(self.status, self.lineup)

    def give_up(self, error: LaunchError) -> None:
        self._failures = []
        self._end(str(error).rstrip("."))

    def run(self) -> RunResult:
        try:
            while True:
                self._tick()
                if self._ending and self.fleet.empty:
                    break
                with suppress(Empty):
                    self._alarm.get(timeout=self.timing.steady_tick if self._steady else self.timing.busy_tick)
        except BaseException as error:
            self._cause = self._cause or f"the launcher failed: {error!r}"
            raise
        finally:
            self._stop_watching()
            self.dispatcher.close()
            survivors = self.fleet.close()
            cause = self._cause or ("some processes outlived SIGKILL" if survivors else None)
            self.status = self.reporter.final_status(self.fleet, self.lineup, cause, survivors)
            self.reporter.publish(self.status, self.lineup)
        return RunResult(self.status, self._failures if self._cause else [])

    @property
    def _steady(self) -> bool:
        return self.status.state == "ready" and self.dispatcher.rollout is None

    def _tick(self) -> None:
        now = self.last_tick = time.monotonic()
        failures = self.fleet.poll(now, steady=self._steady)
        if not (self._ending or self._resetting):
            self._note_readiness(now)
            self._recover(failures or self._quiet_failures(now), now)
        self._obey_signals()
        finished = self.dispatcher.advance(may_begin=not self._resetting)
        if self.fleet.stuck and not self._ending:
            self._end(f"{min(self.fleet.stuck)} could not be stopped")
        if self._resetting and self.fleet.empty:
            self._resetting = False
        if not (self._ending or self._resetting or self._draining):
            self._start_due(now)
        self._update_status(now)
        if finished:
            finished.finished.set()  # Only now, so that whoever waits for it finds the status up to date.
        self._listener.tick()

    # Starting

    def _start_due(self, now: float) -> None:
        if self.fleet.head is None and self.lineup.master:
            self._link = self._link or FrontendLink(self.lineup.master)
            self.fleet.has_frontend = self._link.peer is not None
        self._recover(self.fleet.start_due(now), now)
        head, lineup = self.fleet.head, self.lineup
        if head and head.watched and lineup.endpoint:
            self._head = self._head or HeadWatch(lineup, lineup.endpoint, self.timing, self._stage_cpu)

    def _stage_cpu(self) -> float:
        if self.lineup.external_stages:
            return time.monotonic()  # Stages that we cannot see may be busy.
        return sum(role.stage_cpu_seconds() for role in self.fleet.roles)

    def _note_readiness(self, now: float) -> None:
        fleet = self.fleet
        if self._link:
            for role in (role for role in fleet.roles if role.state == "starting"):
                role.detail = "" if self._link.peer else "(no frontend yet)"
                if self._link.peer and self._link.is_attached(member.pid for member in role.members):
                    fleet.mark_ready(role)
        if self._head and (head := fleet.head):
            self._head.listen(fleet.hosts[head.spec.host], head, fleet.head_lines, now)
            for role in self._head.newly_ready(fleet.roles, now):
                fleet.mark_ready(role)
            if self._head.has_served and self._head.unsteered != self.unsteered:
                self.unsteered = self._head.unsteered
                if self.unsteered:
                    self._listener.say(f"Restarting a replica may fail requests, because {self.unsteered}.")

    # Recovering

    def _quiet_failures(self, now: float) -> dict[Role, Failure]:
        """The failures in which no process exits."""
        fleet = self.fleet
        starting = [role for role in fleet.roles if role.state == "starting"]
        limit = self.lineup.init_timeout + self.timing.margin
        if starting and all(role.idle_seconds(now) > limit for role in starting):
            stalled = min(starting, key=lambda role: role.spec.is_head)
            return {stalled: fleet.fail(stalled, f"made no progress for {limit:g} s while starting")}
        if self._link and self._link.broken:
            if self.timing.max_restarts == 0:
                return {fleet.roles[0]: fleet.fail(fleet.roles[0], "lost its frontend")}
            self._listener.say("The frontend has gone; restarting the stage so that it joins the next one.")
            self._restart_all(now)
            fleet.count_as_recovering(fleet.roles)
        if self._head and (head := fleet.head) and not self._draining:
            if fault := self._head.fault(now, roles_ready=fleet.all_ready):
                return {head: fleet.fail(head, fault)}
            if (stage := self._head.membership.overdue_stage(now)) is not None:
                self._listener.say(f"The frontend still routes to a dead replica of stage {stage}; restarting it all.")
                self._restart_all(now)
                fleet.count_as_recovering(fleet.roles)
            elif self._head.probe and self._head.probe.refusal not in (None, self._probe_refusal):
                self._probe_refusal = self._head.probe.refusal
                self._listener.say(
                    f"The server turns the probe down (HTTP {self._probe_refusal}), so it proves little."
                )
        return {}

    def _recover(self, failures: dict[Role, Failure], now: float) -> None:
        if rollout := self.dispatcher.rollout:
            failures = rollout.take_own(failures)
        if not failures:
            return
        if self._stop_requests:  # A service manager may signal every process at once.
            self._end(None)
            return
        first, timing = next(iter(failures.values())), self.timing
        for failure in failures.values():
            self.reporter.note_failure(failure)
        if first.fatal:
            self.give_up(first.fatal)
            return
        self._failures.append(first)
        self._streak += 1
        if self._streak > timing.max_restarts or first.will_recur:
            self._end(str(first))
            return
        delay = min(timing.first_backoff * 2 ** min(self._streak - 1, 16), timing.longest_backoff)
        alone = self.restart(list(failures), now + delay)
        self.fleet.count_as_recovering(list(failures) if alone else self.fleet.roles)
        self._listener.say(
            f"{first}; restarting {'it' if alone else 'the deployment'} in {delay:g} s "
            f"(attempt {self._streak} of {timing.max_restarts}). "
            f"See `omni-launch logs {self._run.name} {first.role}`."
        )

    def restart(self, roles: list[Role], not_before: float) -> bool:
        """Restart these roles alone if the head can take that, else all. Return whether it was they alone."""
        # A frontend that is someone else's sees to itself.
        if self.fleet.head and not (self._head and self._head.let_go(roles)):
            self._restart_all(not_before)
            return len(self.fleet.roles) == 1
        self.fleet.stop(roles, self.timing.grace, not_before)
        return True

    def _restart_all(self, not_before: float) -> None:
        self._stop_watching()
        self._resetting = True
        self.fleet.stop(self.fleet.roles, self.timing.grace, not_before)
        if (rollout := self.dispatcher.rollout) and rollout.steers_replicas:
            rollout.abandon("Everything had to restart meanwhile, and did so with the old settings.")
            self.fleet.adopt(self.lineup.processes)

    # For roll-outs

    @property
    def routing(self) -> Routing | None:
        return self._head.routing if self._head else None

    @property
    def is_ready(self) -> bool:
        return self._complaint() is None

    def drain(self) -> Waiting:
        head, role = self._head, self.fleet.head
        if not (head and role and head.has_served):
            return
        drain, announced = Drain(head, self.fleet.hosts[role.spec.host], self.timing.drain), False
        try:
            self._draining = True
            self._update_status(time.monotonic())  # Not-ready comes first.
            while self._head is head and not drain.is_over():
                if drain.found_requests and not announced:
                    announced = True
                    self._listener.say(f"Waiting up to {self.timing.drain:g} s for the requests in flight.")
                yield
        finally:
            self._draining = False

    def adopt(self, lineup: Lineup, *, restart: bool) -> None:
        """Later starts run this."""
        if restart:
            self._restart_all(time.monotonic())
        self.lineup = lineup
        self.fleet.adopt(lineup.processes)

    # Stopping

    def _obey_signals(self) -> None:
        if (requests := self._stop_requests) > self._stop_requests_handled:
            self._stop_requests_handled = requests
            self.dispatcher.close()
            if requests > 1:
                self._end(None, grace=0)
            elif not self._ending:
                self._last_drain = self.drain()
                if self._head:
                    self._head.cancel()  # Its polls and probes would count as requests.
        if self._last_drain and not self._ending and next(self._last_drain, "over") == "over":
            self._end(None)

    def _end(self, cause: str | None, grace: float | None = None) -> None:
        self._ending = True
        self.dispatcher.close()
        self._cause = self._cause or cause
        self._stop_watching()
        self.fleet.stop(self.fleet.roles, self.timing.grace if grace is None else grace)

    def _stop_watching(self) -> None:
        for watcher in (self._head, self._link):
            if watcher:
                watcher.cancel()
        self._head = self._link = None

    # Reporting

    def _update_status(self, now: float) -> None:
        self.status = self._current_status()
        self._ready_since = (self._ready_since or now) if self.status.state == "ready" else None
        if self._ready_since is not None and now - self._ready_since >= self.timing.stable_after:
            self._failures, self._streak = [], 0
        self.reporter.publish(self.status, self.lineup)

    def _current_status(self) -> Status:
        if self._ending or self._stop_requests:
            return self.reporter.stopping_status(self.fleet, self.lineup, self._cause)
        head_serves = self._head.takes_requests if self._head else self.fleet.head is None
        serving = head_serves and self.fleet.every_stage_is_ready and not self._draining
        return self.reporter.running_status(self.fleet, self.lineup, self._complaint(), serving=serving)

    def _complaint(self) -> str | None:
        """Why the run is not ready."""
        if self._draining:
            return "a restart was requested"
        return self.fleet.complaint() or (self._head.complaint() if self._head else None)
