"""What the resolver's steps fill in. It never leaves this folder; `Resolution` describes the fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from omni_config.model.fates import Ledger
from omni_config.model.nodes import Node, Source
from omni_config.model.placement import Placement, Route
from omni_config.model.replicas import Replica
from omni_config.model.unknowns import OrUnknown, StageValues
from omni_config.releases.flag_parser import ServeFlags
from omni_config.releases.pipeline_entries import PipelineEntry, StageTopology
from omni_config.releases.release import Release
from omni_config.resolve.inputs import Inputs
from omni_config.resolve.resolution import Link, Merged
from omni_config.sources.files import Document


@dataclass(eq=False, repr=False)
class StageEntry:
    """A stage as the deploy file gives it, split as the engine splits it."""

    listed_at: Node | None = None
    fields: dict[Any, Node] = field(default_factory=dict)
    """The keys that the engine declares on a stage."""
    extras: dict[Any, Node] = field(default_factory=dict)
    """Every other key."""


@dataclass(eq=False, repr=False)
class WorkingStage:
    """What becomes a `ResolvedStage`."""

    topology: StageTopology
    listed_at: Node | None = None
    nodes: dict[str, Node] = field(default_factory=dict)
    values: StageValues = field(default_factory=StageValues)
    sampling: dict[str, Node] = field(default_factory=dict)
    fields: dict[str, Node] = field(default_factory=dict)
    async_chunk: OrUnknown[bool] = OrUnknown(False)
    model_runner: OrUnknown[str] = OrUnknown("v1")
    world_size: OrUnknown[int] = OrUnknown(1)
    devices_fit: OrUnknown[bool] = OrUnknown(True)
    replica_devices: OrUnknown[Sequence[str | None]] = OrUnknown((None,))
    counted_at: Node | None = None
    """What says how many replicas there are."""
    gpu_count: Node | None = None
    """`num_gpus`, where the release derives the data-parallel size from it."""

    @property
    def stage_id(self) -> int:
        return self.topology.stage_id

    @property
    def label(self) -> str:
        return self.topology.label


@dataclass(eq=False, repr=False)
class Working(Merged):
    """What becomes a `Resolution`."""

    inputs: Inputs
    release: Release
    flags: ServeFlags
    ledger: Ledger
    model: str | None = None
    documents: list[Document] = field(default_factory=list)
    other_documents: list[Document] = field(default_factory=list)
    merged: dict[str, Node] = field(default_factory=dict)
    top_level: dict[str, Node] = field(default_factory=dict)
    pipeline: PipelineEntry | None = None
    pipeline_origin: str = ""
    pipeline_is_guessed: bool = False
    added_entry: PipelineEntry | None = None
    async_chunk: OrUnknown[bool] = OrUnknown(False)
    load_balancing: str | None = None
    stages: list[WorkingStage] = field(default_factory=list)
    links: OrUnknown[Sequence[Link]] = OrUnknown(())
    resolves: bool = False
    by_names: bool = False
    placement: OrUnknown[Placement | None] = OrUnknown(None)
    routes: OrUnknown[tuple[Route, ...]] = OrUnknown(())
    replicas: OrUnknown[tuple[Replica, ...]] = OrUnknown(())
    loaded: dict[tuple[Path, Source], Document] = field(default_factory=dict)
    """Shared with `Resolution.without_further_flags`, so that both speak of the same nodes."""
