"""What a launcher records about its run, and the stored form of that."""

import os
import socket
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from omni_launch.contracts.spec import LOCAL_HOST
from omni_launch.machine import proc

STATE_VERSION = 1

RunState = Literal["starting", "ready", "degraded", "stopping", "stopped", "failed"]
RoleState = Literal["waiting", "starting", "ready", "frozen", "failed", "stopping", "stopped"]


@dataclass(frozen=True)
class RoleStatus:
    name: str
    stage_id: int | None
    state: RoleState
    pid: int | None
    restarts: int
    host: str = LOCAL_HOST
    detail: str = ""
    recoveries: int = 0
    """The restarts that followed a failure, and not `apply` or `restart`."""


@dataclass(frozen=True)
class PastFailure:
    time: str
    """In ISO 8601, with the offset of the launcher's time zone."""
    role: str
    cause: str
    help: str | None = None


@dataclass(frozen=True)
class Status:
    name: str
    state: RunState
    url: str | None
    roles: list[RoleStatus]
    reason: str | None = None
    """Why the run is degraded or failed."""
    survivors: list[int] = field(default_factory=list)
    serving: bool = False
    """Whether every stage has a replica that takes requests."""
    elsewhere: str | None = None
    """The host of the launcher, if that is not this one."""
    failures: list[PastFailure] = field(default_factory=list)
    """The latest ones, earliest first, with those that were recovered and those of earlier launchers of this name."""

    @property
    def ended(self) -> bool:
        return self.state in ("stopped", "failed")


@dataclass(frozen=True)
class Launcher:
    pid: int
    started: int
    machine: str
    host: str | None = None
    """The first release did not record it."""
    on_own_disk: bool = False
    """Whether the run's folder is on a disk of the launcher's machine, and not on a network."""

    @classmethod
    def this_process(cls, folder: Path) -> "Launcher":
        me = proc.stat(os.getpid())
        assert me is not None
        return cls(me.pid, me.started, proc.machine_id(), socket.gethostname(), proc.is_on_own_disk(folder))

    @property
    def shares_this_kernel(self) -> bool:
        """As the containers of one machine do, whatever their host names."""
        return self.machine.partition("/")[0] == proc.machine_id().partition("/")[0]

    @property
    def other_host(self) -> str | None:
        return None if self.host == socket.gethostname() else self.host


@dataclass(frozen=True)
class RunRecord:
    launcher: Launcher
    status: Status
    notes: dict[str, Any]

    def stored(self) -> dict[str, Any]:
        return {"state_version": STATE_VERSION, **asdict(self)}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "RunRecord":
        if stored["state_version"] != STATE_VERSION:
            raise ValueError(f"its format, {stored['state_version']}, is unknown to this release")
        status = stored["status"]
        roles = [RoleStatus(**_known(RoleStatus, role)) for role in status["roles"]]
        failures = [PastFailure(**_known(PastFailure, failure)) for failure in status.get("failures", ())]
        status = {"serving": status["state"] == "ready", **status, "roles": roles, "failures": failures}
        launcher = Launcher(**_known(Launcher, stored["launcher"]))
        return cls(launcher, Status(**_known(Status, status)), stored.get("notes", {}))


def _known(kind: type, values: dict[str, Any]) -> dict[str, Any]:
    """Later releases may add fields without changing the format's version."""
    return {each.name: values[each.name] for each in fields(kind) if each.name in values}
