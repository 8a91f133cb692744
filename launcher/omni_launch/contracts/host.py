"""What the supervisor needs from a machine. Arguments and results are plain data, so the machine may be remote."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from omni_launch.contracts.spec import Needs, ProcessSpec

Kind = Literal["leader", "engine", "fork", "tracker", "other"]
"""`engine` is a stage or worker process, `fork` a copy of the leader, `tracker` Python's resource tracker."""

Phase = Literal["running", "stopping", "gone", "stuck"]
"""`stuck` means that some process outlived SIGKILL."""


@dataclass(frozen=True)
class Member:
    """A live process of a role."""

    pid: int
    kind: Kind
    title: str
    """A short name that holds none of the process's arguments."""
    frozen: bool
    cpu_seconds: float


@dataclass(frozen=True)
class RoleReport:
    phase: Phase
    exit_code: int | None
    """The leader's, negative for a signal; None while it runs."""
    members: tuple[Member, ...]
    output: tuple[str, ...]
    """The lines written since the last report."""
    address: str = ""
    """The machine, for a host whose name does not tell."""
    notes: tuple[str, ...] = ()
    """Sentences for the user, each reported once."""


@dataclass(frozen=True)
class Connections:
    """The clients of a listening port."""

    open: int
    in_transit: int
    """Those with a request that the server has not read yet, or an answer that has not left."""


class Host(Protocol):
    """Runs roles on one machine. No call waits for a process, except `close`. Any call may raise `HostLost`."""

    def preflight(self, needs: Needs) -> list[str]:
        """Hold the ports, and give a sentence for each doubt. Raises `LaunchError` for what cannot start."""

    def choose_port(self, flag: str, candidates: Sequence[int] = ()) -> int:
        """Hold the first free one of these ports, or without any a free port of the kernel's choice."""

    def keep_ports(self, needs: Needs) -> None:
        """Let go of every other port that is held."""

    def prepare(self, spec: ProcessSpec) -> str | None:
        """Get ready to start a role, and say what it still waits for, if anything. Asked again until that is None."""

    def gpu_sizes(self) -> list[int | None]:
        """The bytes of each visible GPU, where the driver tells. Safe to ask from any thread."""

    def begin_loading(self, spec: ProcessSpec) -> str | None:
        """Keep other launchers from loading on a role's devices, or name a device that one of them loads on."""

    def end_loading(self, name: str) -> None:
        """Let them again."""

    def start(self, spec: ProcessSpec) -> int:
        """Start a role and return its pid, or raise `LaunchError`."""

    def stop(self, names: Sequence[str], grace: float) -> None:
        """Send SIGTERM now; later polls escalate after `grace` seconds. A second call can only shorten the wait."""

    def poll(self, steady: bool) -> dict[str, RoleReport]:
        """Report each started role, for the last time when it is gone. `steady` allows a cheaper look."""

    def exchange(self, name: str, message: str) -> str | None:
        """Send a message to the `omni_live` plugin in a role, and return its newest answer since the last call."""

    def listens(self, name: str, port: int | str) -> bool:
        """Whether it is a process of this role that listens on the port or Unix socket."""

    def connections(self, port: int | str) -> Connections | None:
        """Count the clients of a local port or Unix socket; None where the kernel does not tell."""

    def close(self) -> list[int]:
        """Stop whatever still runs and return the pids that survived."""
