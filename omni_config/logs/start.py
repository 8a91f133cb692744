"""What a log says about one start of the engine."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

FigureName = Literal[
    "weights_gib",
    "load_seconds",
    "process_gib",
    "activation_gib",
    "graphs_gib",
    "peak_gib",
    "cache_gib",
    "cache_tokens",
    "request_tokens",
    "free_gib",
    "total_gib",
    "share",
    "shards_read",
    "shards",
    "shard_seconds",
]


class Figure(NamedTuple):
    value: float
    line: int
    text: str


@dataclass
class StageLog:
    """Memory figures are those of one rank."""

    figures: dict[FigureName, Figure] = field(default_factory=dict)
    devices: tuple[str, ...] = ()
    is_llm: bool = False
    is_ready: bool = False
    launched_at: float | None = None

    def value(self, name: FigureName) -> float | None:
        return self.figures[name].value if name in self.figures else None


@dataclass
class Event:
    """An exception, or another line that is not routine."""

    line: int
    text: str
    level: str = ""
    process: str = ""
    pid: str = ""
    stage: int | None = None
    time: float | None = None
    is_exception: bool = False
    is_request: bool = False
    """It is the access log's line about a request that failed."""
    detail: list[str] = field(default_factory=list)
    """The further lines of an exception's message."""
    frames: list[str] = field(default_factory=list)
    """The last lines of its traceback."""
    heading: str = ""
    """The line that announced the traceback."""
    raised_from: "Event | None" = None
    while_serving: bool = False
    after_stop: bool = False
    status: int | None = None
    """The HTTP status of the request that ended next."""
    count: int = 1
    last_line: int = 0
    last_time: float | None = None


@dataclass
class Start:
    origin: str = ""
    """The container or pod, in a log that mixes several."""
    first_line: int = 1
    last_line: int = 1
    is_engine: bool = False
    """Whether anything shows that the engine wrote it."""
    omni_version: str | None = None
    """Logged only where it does not match vLLM's."""
    vllm_version: str | None = None
    model: str | None = None
    arguments: dict[str, Any] | None = None
    """Those that differ from their defaults, by the names that they are stored under. Credentials are left out."""
    secrets: set[str] = field(default_factory=set, repr=False)
    stage_count: int | None = None
    stages: dict[int | None, StageLog] = field(default_factory=dict)
    """Under None are the figures of processes whose stage the log does not tell."""
    events: list[Event] = field(default_factory=list)
    progress: dict[str, int] = field(default_factory=dict)
    """By pid, the last line on which that process came further with its start."""
    began_at: float | None = None
    ready_line: int | None = None
    stop_line: int | None = None
    """Where it was told to stop, or began to shut down."""
    has_exited: bool = False

    @property
    def release(self) -> str | None:
        """vLLM-Omni's releases are numbered after the vLLM that they need."""
        if self.omni_version or not self.vllm_version:
            return self.omni_version
        return ".".join([*self.vllm_version.split(".")[:2], "0"])
