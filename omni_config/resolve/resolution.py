"""The one record of a deployment, which rules, renderers, editors and the launcher read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from omni_config.model.fates import Outcome, Record
from omni_config.model.nodes import Node, Unknown
from omni_config.model.placement import Placement, Route
from omni_config.model.replicas import Replica
from omni_config.model.settings import Setting
from omni_config.model.unknowns import OrUnknown, known
from omni_config.releases.flag_parser import ServeFlags
from omni_config.releases.pipeline_entries import GENERIC_DIFFUSION, PipelineEntry, StageTopology
from omni_config.releases.release import Release
from omni_config.resolve.inputs import Inputs
from omni_config.sources.files import Document
from omni_config.text.wording import listing

if TYPE_CHECKING:
    from omni_config.model.plan import Plan


@dataclass(frozen=True, eq=False, repr=False)
class ResolvedStage:
    """What a stage is given, by key. `Resolution.settings` lists the same with each one's fate."""

    topology: StageTopology
    listed_at: Node | None
    """Its `stage_id` in the merged `stages`; None if no file lists the stage."""
    nodes: Mapping[str, Node]
    """The winner for each engine key and for `devices`, `num_replicas` and `env`. Parallel degrees are flat here."""
    values: Mapping[str, Any]
    """The same keys, with their values converted as the engine converts them. An unknown one raises."""
    sampling: Mapping[str, Node]
    """After the pipeline's constraints, whose nodes have the source kind `pipeline`."""
    fields: Mapping[str, Node]
    """Those in force of `async_chunk`, `model_runner`, `default_pooling_params` and the two connector maps."""
    async_chunk: OrUnknown[bool] = OrUnknown(False)
    model_runner: OrUnknown[str] = OrUnknown("v1")
    world_size: OrUnknown[int] = OrUnknown(1)
    """How many devices one replica needs."""
    devices_fit: OrUnknown[bool] = OrUnknown(True)
    """False if `devices` cannot be divided among the replicas, which then each stand for the whole list."""

    @property
    def stage_id(self) -> int:
        return self.topology.stage_id

    @property
    def label(self) -> str:
        return self.topology.label


class Link(NamedTuple):
    """An edge that has a connector."""

    from_stage: str
    to_stage: str
    """Text, as in the engine, which takes whatever follows `to_stage_` and never compares it with the topology."""
    wired_at: Node
    """The entry of a connector map, or of `edges`."""
    connector: str | None
    definition: Node | None
    """The mapping with `name` and `extra`; None for the shared memory that `edges` adds."""
    transport: Any


class Merged:
    """The questions that the resolver's draft can answer too."""

    release: Release
    flags: ServeFlags
    ledger: Record
    documents: Sequence[Document]
    other_documents: Sequence[Document]
    merged: Mapping[str, Node]
    top_level: Mapping[str, Node]
    pipeline: PipelineEntry | None

    @property
    def is_generic(self) -> bool:
        return self.pipeline is not None and self.pipeline.model_type == GENERIC_DIFFUSION

    @property
    def session_mode(self) -> Any:
        if "session_mode" in self.top_level:
            return self.top_level["session_mode"].value
        known(self.ledger.hidden_file)
        return "turn"

    @property
    def lacks_session_mode(self) -> bool:
        """The API server of a pipeline that can serve duplex sessions has to be told whether to."""
        pipeline, mode = self.pipeline, self.merged.get("session_mode")
        has_mode = mode.value is not None if mode else pipeline and pipeline.default_session_mode
        return bool(
            pipeline
            and pipeline.duplex_plugin
            and not has_mode
            and not self.flags.is_a_call
            and not self.flags.get("headless")
        )

    def stage_list(self) -> str:
        """The available ids, for a message."""
        stages = self.pipeline.stages if self.pipeline else []
        return listing(f"{stage.stage_id} ({stage.model_stage})" for stage in stages)

    def written(self) -> Iterator[Node]:
        """Every written setting: the deploy file's, its bases', the strategy's and the flags'."""
        for document in [*self.documents, *self.other_documents]:
            if document.root.value and document.root.source.kind != "flag":
                yield from document.root.settings()
        for flag in self.flags.written:
            yield from flag.node.settings()
        yield from self.flags.skipped

    def written_entries(self) -> list[Node]:
        """Every entry of `stages`: the wiring is read even from one that is otherwise dropped."""
        stages = self.merged.get("stages")
        entries = stages.value if stages and isinstance(stages.value, list) else []
        return [entry for entry in entries if entry.is_mapping and "stage_id" in entry.value]

    def wiring_section(self, name: str) -> Node | None:
        """`connectors` or `edges`: the one under a top-level `runtime` if it is there."""
        runtime = self.merged.get("runtime")
        hiding: Node | None = runtime.value.get(name) if runtime and runtime.is_known_mapping else None
        return hiding or self.merged.get(name)


@dataclass(frozen=True, eq=False, repr=False)
class Resolution(Merged):
    """As much as could be worked out. Whatever the engine would refuse is in `ledger.findings`."""

    inputs: Inputs
    release: Release
    flags: ServeFlags
    ledger: Record
    model: str | None
    documents: Sequence[Document]
    """The deploy file, then its bases in order."""
    other_documents: Sequence[Document]
    """Strategy, aligner and `--config` files."""
    merged: Mapping[str, Node]
    """The top level of the deploy file after inheritance, before anything else."""
    top_level: Mapping[str, Node]
    """The top-level keys that the engine reads, after the platform section and flags."""
    pipeline: PipelineEntry | None
    pipeline_origin: str
    pipeline_is_guessed: bool
    """Only the name of a file or of the model speaks for it."""
    added_entry: PipelineEntry | None
    """The pipeline's entry if the engine lacks it: the user's, or ours for the CPU platform."""
    load_balancing: str | None
    """The policy that the strategy file asks for."""
    stages: Sequence[ResolvedStage]
    by_names: bool
    """Only names were checked, so there is no pipeline and no stage, and the ledger has all the findings."""
    resolves: bool
    """False if the engine's resolver would refuse, or the pipeline is unknown. The last three are then empty."""
    _settings: Mapping[int | None, Sequence[Setting]] = field(repr=False)
    _build_plan: Callable[["Resolution"], "Plan"] = field(repr=False)
    _resolve_without_further_flags: Callable[[], "Resolution"] = field(repr=False)
    async_chunk: OrUnknown[bool] = OrUnknown(False)
    """For the pipeline as a whole; a stage may opt out."""
    links: OrUnknown[Sequence[Link]] = OrUnknown(())
    placement: OrUnknown[Placement | None] = OrUnknown(None)
    routes: OrUnknown[tuple[Route, ...]] = OrUnknown(())
    replicas: OrUnknown[tuple[Replica, ...]] = OrUnknown(())

    @cached_property
    def plan(self) -> "Plan | None":
        """Built when first asked for, because importing pydantic takes longer than a whole check."""
        return self._build_plan(self) if self.resolves else None

    @property
    def unknown(self) -> Sequence[Unknown]:
        """All that only the running deployment knows."""
        return self.ledger.unknown

    @property
    def is_split(self) -> bool:
        """Whether `omni-launch` runs a frontend, and each replica in a process of its own."""
        options = self.inputs.launcher_options
        if options is None or "stage_id" in self.flags:
            return False
        if layout := options.get("--layout"):
            return layout == "split"
        return options.get("--backend") == "ray" or self.placement is not None

    @cached_property
    def without_further_flags(self) -> "Resolution":
        """What runs if a script's `"$@"` is empty, on no machine in particular."""
        return self._resolve_without_further_flags() if self.flags.further else self

    def settings(self, stage: ResolvedStage | None = None) -> Sequence[Setting]:
        """What the stage is given; without a stage, what holds for the pipeline as a whole."""
        return self._settings.get(None if stage is None else stage.stage_id, ())

    def replicas_of(self, stage: ResolvedStage) -> list[Replica]:
        return [replica for replica in self.replicas if replica.stage_id == stage.stage_id]

    def fates(self) -> Iterator[tuple[Node, Outcome]]:
        """Each written setting with its fate. Only an unreadable input leaves settings without one."""
        for setting in self.written():
            if (fate := self.ledger.fate(setting)) is not None:
                yield setting, fate
