"""Everything that decides what a deployment resolves to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from omni_config.checkpoint.hub import Hub
from omni_config.model.command_line import Call, GpuCount
from omni_config.model.launcher_options import LauncherOptions
from omni_config.model.nodes import Unknown
from omni_config.model.occupancy import Measurement
from omni_config.sources.files import Reader, read_disk

PLATFORMS = ("cuda", "rocm", "npu", "xpu", "musa", "cpu")
ALL_PLATFORMS = "all"


@dataclass(frozen=True, eq=False, repr=False)
class Inputs:
    """What the user gave, completed from the command and the project."""

    file: str | Path | None = None
    model: str | None = None
    pipeline: str | None = None
    platform: str = "cuda"
    target: str | None = None
    gpus: str | None = None
    pipelines: Sequence[str | Path] = ()
    serve_flags: Sequence[str] = ()
    place: Sequence[str] = ()
    read: Reader = read_disk
    """Where deploy, strategy and flag files come from: the disk, a git revision, an edit not yet written."""
    hub: Hub = field(default_factory=Hub, compare=False, repr=False)
    """Where a model's files come from. The deployments of one command share it."""
    launched: bool = False
    """`omni-launch` runs the deployment, and does some things that `vllm serve` leaves undone."""
    guess: bool = True
    """Whether the name of a model that cannot be read, or of a file, may choose the pipeline."""
    environment: Mapping[str, str | None] | None = None
    """None where this process has the deployment's variables. Else these are added; one unset or None is unknown."""
    gpu_count: GpuCount | None = None
    """How many GPUs the command is given, where a script or a manifest says so."""
    launcher_options: LauncherOptions | None = None
    """Those of the `omni-launch serve` command, if there is one."""
    target_stands_in: bool = False
    """There is no data for the release that really runs, and `target` is only near it."""
    unknown: tuple[Unknown, ...] = ()
    """The options of `omni-launch` whose values are known only at run time, each with its name as its one key."""
    measured: Mapping[int, Measurement] | None = None
    """What a real start showed of each stage's memory, by stage id."""
    call: Call | None = None
    """In the place of `serve_flags`, where a program starts the engine itself."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "platform", self.platform.lower())
