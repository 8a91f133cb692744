"""One role as the supervisor sees it, and the signs that it has failed."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from omni_launch.contracts.errors import HostLost
from omni_launch.contracts.host import Host, Member, RoleReport
from omni_launch.contracts.spec import ProcessSpec
from omni_launch.state.logs import LogWriter
from omni_launch.state.record import RoleState, RoleStatus
from omni_launch.supervise.steps import ReplicaSeat
from omni_live.deaths import signal_name
from omni_live.messages import News, Orders

Standing = Literal["seated", "joining", "leaving"]
"""The run's readiness depends on its seated roles alone. The others exist only during a roll-out."""


@dataclass(eq=False)
class Role:
    spec: ProcessSpec
    log: LogWriter
    seat: ReplicaSeat
    key: str
    """What its host calls it. Unlike the name, it is never shared with a replacement and never changes."""
    standing: Standing = "seated"
    held: bool = False
    """Whether a roll-out keeps it from starting again."""
    addresses: frozenset[str] = frozenset()
    """By which the head knows its replicas."""
    coordinator: str = ""
    state: RoleState = "waiting"
    detail: str = ""
    pid: int | None = None
    """Set for as long as any of its processes is left."""
    address: str = ""
    starts: int = 0
    recoveries: int = 0
    """How many of its starts followed a failure, its own or another role's."""
    recovers: bool = False
    """Whether its next start will be one of those."""
    has_been_ready: bool = False
    not_before: float = 0
    admitted: bool = False
    loading: bool = False
    """Whether it keeps other launchers off its devices."""
    attached: bool = False
    """Whether it became ready since its last start."""
    stopping: bool = False
    members: tuple[Member, ...] = ()
    _vital: dict[int, str] = field(default_factory=dict)
    _frozen_since: float | None = None
    _active_at: float = 0
    _cpu_when_active: float = 0

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def watched(self) -> bool:
        return self.pid is not None and not self.stopping

    @property
    def shown_state(self) -> RoleState:
        return "frozen" if self.watched and self._frozen_since is not None else self.state

    def status(self) -> RoleStatus:
        restarts = max(0, self.starts - 1)
        host = self.address or self.spec.host
        return RoleStatus(
            self.name, self.spec.stage_id, self.shown_state, self.pid, restarts, host, self.detail, self.recoveries
        )

    def started(self, pid: int, now: float) -> None:
        self.state, self.detail, self.pid, self.stopping = "starting", "", pid, False
        self.starts += 1
        if self.recovers:
            self.recoveries += 1
        self.recovers = False
        self.attached, self.addresses = False, frozenset()
        self._vital, self._frozen_since = {}, None
        self._active_at, self._cpu_when_active = now, 0

    def became_ready(self) -> None:
        self.state, self.detail, self.attached = "ready", "", True
        self.has_been_ready = True
        # Forks that come and go during start-up are helpers. The one that is left is the head's coordinator.
        if self.spec.is_head:
            self._vital |= {member.pid: member.title for member in self.members if member.kind == "fork"}

    def ask_plugin(self, host: Host, orders: Orders) -> News:
        """Send orders to `omni_live` inside it, and return the answer to earlier ones if one has come."""
        with suppress(HostLost):  # The next poll finds it out.
            if answer := host.exchange(self.key, json.dumps(orders)):
                news: News = json.loads(answer)
                return news
        return News()

    def stage_cpu_seconds(self) -> float:
        """The work of its stages. A lone diffusion stage runs inside the server's own process."""
        members = self.members
        workers = [member for member in members if member.kind == "engine"] or members
        return sum(member.cpu_seconds for member in workers) if self.spec.stages else 0

    def idle_seconds(self, now: float) -> float:
        """For how long it has neither written nor computed."""
        return now - self._active_at

    def examine(self, report: RoleReport, now: float, frozen_limit: float) -> str | None:
        """Say what is wrong, if anything is. Exit codes excuse nothing: a stage whose engine died exits with 0."""
        self.members = report.members
        if report.exit_code is not None:
            return _describe_exit(report.exit_code)
        alive = {member.pid for member in report.members}
        for pid, title in self._vital.items():
            if pid not in alive:
                return f"lost its {title} (pid {pid})"
        self._vital |= {member.pid: member.title for member in report.members if member.kind == "engine"}

        cpu = sum(member.cpu_seconds for member in report.members)
        # An idle process wakes now and then, so only a real share of a core counts as work.
        if report.output or abs(cpu - self._cpu_when_active) > max(0.05, 0.02 * self.idle_seconds(now)):
            self._active_at, self._cpu_when_active = now, cpu

        frozen = [each for each in report.members if each.frozen and (each.kind == "leader" or each.pid in self._vital)]
        self._frozen_since = (self._frozen_since or now) if frozen else None
        if self._frozen_since is not None and now - self._frozen_since >= frozen_limit:
            return f"had its {frozen[0].title} (pid {frozen[0].pid}) stopped by a signal for {frozen_limit:g} s"
        return None


def _describe_exit(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was killed by {signal_name(-code)}"
