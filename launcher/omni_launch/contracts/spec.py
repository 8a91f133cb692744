"""Process descriptions: the plain data that `--dry-run` prints and every backend runs."""

from dataclasses import dataclass, field, replace
from typing import Literal

from omni_config.model.occupancy import Demand

LOCAL_HOST = "localhost"

Recovery = Literal["replica", "replica-if-detached", "deployment"]
"""What restarts when a role fails. The middle one is for replicas that can wedge a head that still routes to them."""


def temp_path(file_name: str) -> str:
    """How `argv` refers to one of the process's `files`."""
    return f"$TMPDIR/{file_name}"


@dataclass(frozen=True)
class ProcessSpec:
    """One role: a command that is started in a session of its own."""

    name: str
    argv: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    """Added to the host's own environment."""
    host: str = LOCAL_HOST
    is_head: bool = False
    """Whether it runs the API server and the orchestrator."""
    stage_id: int | None = None
    """Its numeric `--stage-id`."""
    stages: tuple[int, ...] = ()
    """The stages that it loads: all for a single server, none for a frontend."""
    devices: tuple[str, ...] = ()
    """Indexes into the host's visible devices. Roles that share one start in turn."""
    demand: Demand | None = None
    """What a headless replica takes of each of its devices; None on a CPU."""
    device_bytes: dict[str, float] = field(default_factory=dict)
    """The size of each of its devices, where that is known."""
    recovery: Recovery = "deployment"
    files: dict[str, str] = field(default_factory=dict)
    """Written to the role's temporary folder before it starts, by file name."""
    unix_socket: str | None = None
    """Where it listens, if not on a port. The engine neither removes nor replaces that file."""
    template_env: dict[str, str] | None = None
    """For a warm start, the variables with which the engine is imported: those that all roles share."""

    def with_defaults(self, variables: dict[str, str]) -> "ProcessSpec":
        """The same role, with these variables wherever it sets none of that name."""
        template_env = None if self.template_env is None else variables | self.template_env
        return replace(self, env=variables | self.env, template_env=template_env)


@dataclass(frozen=True)
class HeadEndpoint:
    """Where the head answers HTTP."""

    host: str
    port: int
    uds: str | None = None
    tls: bool = False
    needs_client_certificate: bool = False
    counts_requests: bool = True
    """Whether the engine keeps its request gauges up to date."""

    @property
    def url(self) -> str:
        if self.uds:
            return f"unix:{self.uds}"
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}"


@dataclass(frozen=True)
class Port:
    """A port that a role will listen on."""

    address: str
    number: int
    flag: str
    """The flag that chooses another."""


@dataclass(frozen=True)
class Needs:
    """What one host must have before anything starts there."""

    platform: str
    ports: tuple[Port, ...] = ()
    demands: dict[str, tuple[Demand, ...]] = field(default_factory=dict)
    """For each device index, what each rank on it takes."""
    shm_bytes: int = 0
    unix_socket: str | None = None
    thorough: bool = True
    """Whether to look at packages, GPUs and shared memory too."""
    replacing: bool = False
    """Whether a deployment that gives way to this one holds memory, so that what is free now says nothing."""


@dataclass(frozen=True)
class Lineup:
    """Everything the supervisor runs."""

    processes: tuple[ProcessSpec, ...]
    endpoint: HeadEndpoint | None = None
    """None for a headless stage whose frontend is run by someone else."""
    master: tuple[str, int] | None = None
    external_stages: dict[int, Recovery] = field(default_factory=dict)
    """The stages that the head waits for and that are run by someone else."""
    needs: dict[str, Needs] = field(default_factory=dict)
    """By host."""
    init_timeout: float = 600
    heartbeat_timeout: float = 30
    model: str = ""
    pipeline: str = ""
    outputs: tuple[str | None, ...] = ()
    """What each stage gives to clients."""
    warnings: tuple[str, ...] = ()
    """What the user should know and the check could not say."""
