"""Finds the settings in which two resolved deployments differ."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from omni_config.analysis import Analysis, analyse
from omni_config.diff.settings import Table, table_of
from omni_config.diff.sides import SideError, errors_of
from omni_config.edit.editor import same_data
from omni_config.model.findings import Finding
from omni_config.model.nodes import KeyPath, Location, Unknown
from omni_config.model.plan import Plan, StagePlan
from omni_config.model.settings import Setting, leaves
from omni_config.model.unknowns import or_unknown
from omni_config.project.deployment import Deployment
from omni_config.resolve.resolution import Resolution, ResolvedStage

_TOPOLOGY = ("model_stage", "execution_type", "input_sources", "final_output_type", "scheduler_cls")
# They follow from other settings, so they are news only where those are the same.
_DERIVED = ("replica_devices", "world_size")


class Scope(NamedTuple):
    """The deployment as a whole, a stage or an edge."""

    stage_id: int | None = None
    edge: tuple[str, str] | None = None


@dataclass(frozen=True)
class Side:
    name: str
    analysis: Analysis

    @property
    def resolution(self) -> Resolution:
        return self.analysis.resolution

    @property
    def plan(self) -> Plan:
        assert self.resolution.plan is not None
        return self.resolution.plan

    @classmethod
    def pair(cls, *named: tuple[str, Deployment]) -> list["Side"]:
        """A side that names no pipeline is taken to be for the other's."""
        sides = [cls(name, analyse(deployment)) for name, deployment in named]
        known = next((it.resolution.pipeline.model_type for it in sides if it.resolution.pipeline), None)
        return [
            cls.of(it.name, it.analysis.again(pipeline=known) if known and not it.resolution.pipeline else it.analysis)
            for it in sides
        ]

    @classmethod
    def of(cls, name: str, analysis: Analysis) -> "Side":
        resolution = analysis.resolution
        if resolution.plan is None:
            title = (
                f"{name} does not resolve for vllm-omni {resolution.release.version}, so there is no plan to compare"
            )
            raise SideError(title, errors_of(resolution), resolution.inputs.read)
        return cls(name, analysis)

    def file_of(self, place: Location | Finding) -> str | None:
        """As git names it, if it is a revision's."""
        revision = self.analysis.deployment.revision
        return revision.label(place.file) if place.file and revision and place.line else place.file


@dataclass(frozen=True)
class Difference:
    scope: Scope
    path: KeyPath
    a: Setting | None
    b: Setting | None
    """None where that side does not set it."""


def differences_of_plans(a: Side, b: Side) -> list[Difference]:
    tables_a, tables_b = _tables(a), _tables(b)
    differences = []
    for scope in sorted(tables_a | tables_b, key=lambda scope: (scope != Scope(), scope.edge or (), scope.stage_id)):
        one, other = tables_a.get(scope, {}), tables_b.get(scope, {})
        if one and other and scope.stage_id is not None:
            _fill_defaults(one, other, _defaults(a, scope.stage_id), _defaults(b, scope.stage_id))
        found = differences_of_tables(scope, one, other)
        differences += [difference for difference in found if difference.path[0] not in _DERIVED] or found
    return differences


def differences_of_tables(scope: Scope, one: Table, other: Table) -> list[Difference]:
    return [
        Difference(scope, path, one.get(path), other.get(path))
        for path in one | other
        if path not in one or path not in other or not same_data(one[path].value, other[path].value)
    ]


def _tables(side: Side) -> dict[Scope, Table]:
    # With further flags every value is unknown, on both sides alike, so what is written is compared.
    resolution = side.resolution.without_further_flags
    plan = resolution.plan or side.plan
    tables = {Scope(): table_of(resolution.settings())}
    for stage, planned in zip(resolution.stages, plan.stages, strict=True):
        tables[Scope(stage.stage_id)] = _stage_table(resolution, stage, planned)
    for edge in plan.edges:
        if edge.transport is not None:
            tables[Scope(edge=(str(edge.from_stage), str(edge.to_stage)))] = {("transport",): Setting(edge.transport)}
    # An edge is compared by what its connector is, not by what the file calls it.
    links = or_unknown(lambda: resolution.links)
    for link in () if isinstance(links, Unknown) else links:
        parts = link.definition.value if link.definition else {}
        table = {("transport",): Setting(link.transport, parts.get("name", link.wired_at))}
        if (extra := parts.get("extra")) and extra.value:
            table |= table_of(leaves(("extra",), extra.as_written(), extra))
        tables[Scope(edge=(link.from_stage, link.to_stage))] = table
    return tables


def _stage_table(resolution: Resolution, stage: ResolvedStage, planned: StagePlan) -> Table:
    table: Table = {(name,): Setting(getattr(planned, name)) for name in (*_TOPOLOGY, *_DERIVED)}
    return table | table_of(setting for setting in resolution.settings(stage) if setting.fate.status != "ignored")


def _defaults(side: Side, stage_id: int) -> dict[str, Any]:
    release, kind = side.resolution.release, side.resolution.stages[stage_id].topology.kind
    specs = {key: kinds[kind] for key, kinds in release.keys.items() if kind in kinds}
    defaults = {key: spec["default"] for key, spec in specs.items() if "default" in spec and not spec.get("dropped")}
    return defaults | ({"gpu_memory_utilization": release.info["default_memory_share"]} if kind == "llm" else {})


def _fill_defaults(one: Table, other: Table, own: dict[str, Any], others: dict[str, Any]) -> None:
    """Writing a default out is no difference, and a default that changed between releases is one."""
    written = {path[0] for path in one | other}
    for table, defaults in ((one, own), (other, others)):
        present = {path[0] for path in table}
        for key, value in defaults.items():
            if key not in present and (key in written or (key in own and key in others)) and value not in (None, {}):
                table |= table_of(leaves((key,), value, None))
