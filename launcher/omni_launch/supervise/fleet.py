"""The roles of a run on their hosts: starting them in turn, reading their reports and stopping them."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Protocol

from omni_config import CheckResult
from omni_launch.contracts.errors import HostLost, LaunchError
from omni_launch.contracts.host import Host, RoleReport
from omni_launch.contracts.policy import StartPolicy
from omni_launch.contracts.spec import ProcessSpec
from omni_launch.state.logs import OWN_REQUEST_TAG, LogWriter, stamped
from omni_launch.state.record import RoleStatus, Status
from omni_launch.state.runs import Run
from omni_launch.supervise.failures import Failure, diagnosis_of
from omni_launch.supervise.role import Role, Standing
from omni_launch.supervise.steps import ReplicaSeat, seats
from omni_launch.supervise.timing import Timing
from omni_launch.supervise.watch.link import report_down

_TAIL_LINES = 25


class Listener(Protocol):
    """Whoever watches a run."""

    def say(self, text: str) -> None: ...

    def show(self, status: Status) -> None: ...

    def tick(self) -> None: ...

    def output(self, role: str, lines: list[str]) -> None: ...


class Fleet:
    def __init__(
        self,
        processes: Iterable[ProcessSpec],
        hosts: Mapping[str, Host],
        run: Run,
        timing: Timing,
        policy: StartPolicy,
        listener: Listener,
        scrub: Callable[[str], str],
    ) -> None:
        self.roles: list[Role] = []
        self.hosts = hosts
        self.stuck: set[str] = set()
        self.head_lines: list[str] = []
        """What the head wrote since the last poll."""
        self.has_frontend = True
        """False while a frontend that someone else runs does not answer."""
        self.checked: Callable[[], CheckResult | None] = lambda: None
        """What the roles run, which makes the diagnosis of a failure more exact."""
        self._timing = timing
        self._policy = policy
        self._listener = listener
        self._scrub = scrub
        self._run = run
        self.adopt(processes)

    @property
    def head(self) -> Role | None:
        return next((role for role in self.seated if role.spec.is_head), None)

    @property
    def replicas(self) -> list[Role]:
        return [role for role in self.roles if not role.spec.is_head]

    @property
    def seated(self) -> list[Role]:
        return [role for role in self.roles if role.standing == "seated"]

    @property
    def all_ready(self) -> bool:
        return all(role.shown_state == "ready" for role in self.seated)

    @property
    def every_stage_is_ready(self) -> bool:
        """Whether the head and at least one replica of each stage are."""
        ready = {role.spec.stages for role in self.roles if role.shown_state == "ready"}
        return all(role.spec.stages in ready for role in self.seated)

    @property
    def empty(self) -> bool:
        return all(role.pid is None or role.key in self.stuck for role in self.roles)

    def complaint(self) -> str | None:
        """What the role that best explains it says, unless all are ready."""
        if not (unready := [role for role in self.seated if role.shown_state != "ready"]):
            return None
        role = min(unready, key=lambda each: (each.state != "failed", each.spec.is_head))
        return f"{role.name} {role.detail}" if role.state == "failed" else f"{role.name} is {role.shown_state}"

    def role_in(self, seat: ReplicaSeat) -> Role | None:
        return next((role for role in self.seated if role.seat == seat), None)

    def add(self, seat: ReplicaSeat, spec: ProcessSpec, standing: Standing) -> Role:
        keys = (f"{spec.name}+{number}" if number else spec.name for number in count())
        key = next(key for key in keys if all(role.key != key for role in self.roles))
        role = Role(spec, LogWriter(self._run.log_path(spec.name)), seat, key, standing)
        self.roles = sorted([*self.roles, role], key=lambda each: each.seat)
        return role

    def describe(self, role: Role, spec: ProcessSpec) -> None:
        """Say what the role is called from now on, and what it runs from its next start."""
        role.spec = spec
        role.log.move(self._run.log_path(spec.name))

    def adopt(self, processes: Iterable[ProcessSpec]) -> None:
        """Make these the seated roles, with nothing started or stopped."""
        wanted = seats(processes)
        for role in self.roles:
            role.held = False
            if role.standing == "seated" and role.seat in wanted and role.spec.host == wanted[role.seat].host:
                self.describe(role, wanted.pop(role.seat))
            else:
                role.standing = "leaving"
        for seat, spec in wanted.items():
            self.add(seat, spec, "seated")

    def statuses(self) -> list[RoleStatus]:
        """One for each seat. A role that shares its seat shows in the other's detail."""
        rows: dict[ReplicaSeat, RoleStatus] = {}
        for role in sorted(self.roles, key=lambda each: (each.seat, each.standing != "seated")):
            row = role.status()
            if first := rows.get(role.seat):
                who = "its replacement" if role.standing == "joining" else "its predecessor"
                pid = f" (pid {row.pid})" if row.pid else ""
                row = replace(first, detail=first.detail or f"{who}{pid} is {row.state}")
            rows[role.seat] = row
        return list(rows.values())

    def start_due(self, now: float) -> dict[Role, Failure]:
        # The head comes last and only beside a replica: its time-outs run from its start.
        for role in [*self.replicas, *filter(None, [self.head])]:
            if role.pid is not None or now < role.not_before or role.held or role.standing == "leaving":
                continue
            try:
                self._start_if_free(role, now)
            except LaunchError as error:
                self._release(role)
                if isinstance(error, HostLost):
                    return {role: self.fail(role, f"lost its host, {role.spec.host}: {error}")}
                return {role: replace(self.fail(role, f"could not start: {str(error).rstrip('.')}"), fatal=error)}
        return {}

    def poll(self, now: float, *, steady: bool) -> dict[Role, Failure]:
        self.head_lines = []
        self.roles = [role for role in self.roles if role.standing != "leaving" or role.held or role.pid]
        failures: dict[Role, Failure] = {}
        for name, host in self.hosts.items():
            present = [role for role in self.roles if role.spec.host == name and role.pid is not None]
            try:
                reports = host.poll(steady) if present else {}
                loss = "it has no record of the role"
            except HostLost as error:
                reports, loss = {}, str(error)
            for role in present:
                if role.key in reports:
                    problem = self._take_report(role, reports[role.key], now)
                else:
                    problem = f"lost its host, {name}: {loss}" if role.watched else None
                    self._gone(role)
                if problem:
                    failures[role] = self.fail(role, problem)
        # A head fails because its stages do, not the other way round.
        return {role: failures[role] for role in sorted(failures, key=lambda role: role.spec.is_head)}

    def mark_ready(self, role: Role) -> None:
        role.became_ready()
        role.log.write([stamped("ready")])
        self._release(role)

    def fail(self, role: Role, what: str) -> Failure:
        failure = Failure(role.name, what, tuple(role.log.this_start()[-_TAIL_LINES:]))
        role.log.write([stamped(what)])
        if role.pid is not None and (diagnosis := diagnosis_of(role.log.this_start(), self.checked())):
            # What has served before may be failing on something that passes, such as a lost mount.
            will_recur = diagnosis.will_recur and not role.has_been_ready
            finding = diagnosis.finding
            failure = replace(failure, cause=finding.message, help=finding.help, will_recur=will_recur)
        role.state, role.detail = "failed", what
        return failure

    def count_as_recovering(self, roles: Iterable[Role]) -> None:
        """People alert on these restarts, and not on those that they asked for."""
        for role in roles:
            role.recovers = role.starts > 0

    def stop(self, roles: Iterable[Role], grace: float, restart_at: float = 0) -> None:
        by_host: dict[str, list[str]] = {}
        for role in roles:
            role.not_before, role.attached = max(role.not_before, restart_at), False
            if role.state != "failed":
                role.state, role.detail = "stopped" if role.pid is None else "stopping", ""
            if self.head is None and role.watched and role.coordinator:
                report_down(role.coordinator, role.spec.stages[0], role.addresses)
            if role.watched and role.state != "failed":
                role.log.write([stamped("stopping")])
            if role.pid is not None:
                role.stopping = True
                by_host.setdefault(role.spec.host, []).append(role.key)
        for host, names in by_host.items():
            with suppress(HostLost):  # The next poll finds it out.
                self.hosts[host].stop(names, grace)

    def close(self) -> list[int]:
        survivors = []
        for host in self.hosts.values():
            with suppress(HostLost):
                survivors += host.close()
        for role in self.roles:
            if role.key not in self.stuck:
                self._gone(role)
            self._release(role)
        return survivors

    def _start_if_free(self, role: Role, now: float) -> None:
        spec, host = replace(role.spec, name=role.key), self.hosts[role.spec.host]
        role.state = "waiting"
        obstacle = host.prepare(spec) or self._obstacle(role) or self._enter(role, spec)
        role.detail = f"for {obstacle}" if obstacle else ""
        if obstacle is None:
            role.started(host.start(spec), now)
            role.log.begin_start()
            role.log.write([stamped(f"started as pid {role.pid}")])

    def _enter(self, role: Role, spec: ProcessSpec) -> str | None:
        """Take both the devices and the policy's admission, or neither."""
        if spec.demand and spec.devices:
            # A stage does not load without its frontend, and would hold the devices meanwhile.
            if not self.has_frontend:
                return "its frontend"
            if busy := self.hosts[spec.host].begin_loading(spec):
                return f"another launcher's stage on device {busy}"
            role.loading = True
        obstacle = self._policy.try_enter(spec)
        role.admitted = obstacle is None
        if obstacle:
            self._end_loading(role)
        return obstacle

    def _obstacle(self, role: Role) -> str | None:
        if role.spec.is_head:
            return "a stage to start" if self.replicas and not any(each.watched for each in self.replicas) else None
        earlier = self.replicas[: self.replicas.index(role)]
        for other in self.replicas:
            shared = [device for device in role.spec.devices if device in other.spec.devices]
            # The engine sizes its cache by the memory that it finds free, so loading must not overlap.
            busy = other.state != "ready" and (other.pid is not None or (other in earlier and not other.held))
            if busy and shared and other is not role and other.spec.host == role.spec.host:
                return f"{other.name} on device {shared[0]}"
        return None

    def _take_report(self, role: Role, report: RoleReport, now: float) -> str | None:
        role.address = report.address
        for note in report.notes:
            self._listener.say(note)
        if role.spec.is_head:
            self.head_lines += report.output
        if lines := [self._scrub(line) for line in report.output if OWN_REQUEST_TAG not in line]:
            role.log.write(lines)
            self._listener.output(role.name, lines)
        if role.watched and not role.spec.is_head and (role.state == "starting" or not role.addresses):
            news = role.ask_plugin(self.hosts[role.spec.host], {})
            role.addresses |= frozenset(news.get("addresses", ()))
            role.coordinator = news.get("coordinator", role.coordinator)
        if role.watched:
            # It may be waiting for a frontend whose own stage waits for these devices.
            if role.idle_seconds(now) > self._timing.idle_loading:
                self._end_loading(role)
            return role.examine(report, now, self._timing.frozen_limit)
        if report.phase == "gone":
            self._gone(role)
        elif report.phase == "stuck":
            self.stuck.add(role.key)
        return None

    def _gone(self, role: Role) -> None:
        role.pid, role.members = None, ()
        if role.state != "failed":
            role.state, role.detail = "stopped", ""
        self.stuck.discard(role.key)
        self._release(role)

    def _end_loading(self, role: Role) -> None:
        if role.loading:
            role.loading = False
            with suppress(HostLost):
                self.hosts[role.spec.host].end_loading(role.key)

    def _release(self, role: Role) -> None:
        self._end_loading(role)
        if role.admitted:
            role.admitted = False
            self._policy.leave(replace(role.spec, name=role.key))
