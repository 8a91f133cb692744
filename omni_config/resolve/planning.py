"""Turns a resolution into the plan."""

from functools import cache
from typing import Any, TypeVar

from omni_config.model.keys import CONNECTOR_MAPS, POOLING, RUNTIME_KEYS, SAMPLING
from omni_config.model.nodes import UNKNOWN, Unknown
from omni_config.model.plan import Edge, Plan, StagePlan
from omni_config.model.settings import nested
from omni_config.model.unknowns import or_unknown, with_unknown_as_text
from omni_config.releases.release import Release
from omni_config.resolve.fold import Fold
from omni_config.resolve.resolution import Resolution, ResolvedStage

Model = TypeVar("Model", Plan, StagePlan)
_FIELDS_OF_THEIR_OWN = (*RUNTIME_KEYS, *CONNECTOR_MAPS, SAMPLING, "async_chunk", "model_runner")


def build_plan(resolution: Resolution) -> Plan:
    assert resolution.pipeline is not None
    fold, placement = Fold(resolution), or_unknown(lambda: resolution.placement)
    if isinstance(placement, Unknown):
        hosts: Any = placement
        frontend: Any = placement
    else:
        hosts, frontend = (dict(placement.hosts), placement.frontend) if placement else ({}, None)
    fields = {
        "target": resolution.release.version,
        "pipeline": resolution.pipeline.model_type,
        "platform": resolution.inputs.platform,
        "model": resolution.model,
        "connectors": or_unknown(lambda: _connectors(resolution)),
        "edges": _edges(resolution),
        "stages": [_stage_plan(resolution, stage) for stage in resolution.stages],
        "deploy": or_unknown(fold.deploy),
        "serve_args": fold.serve_args(),
        "pipeline_entry": resolution.added_entry.as_written() if resolution.added_entry else None,
        "placement": hosts,
        "frontend_host": frontend,
        "unknown": list(dict.fromkeys(it.shown for it in resolution.unknown)),
    }
    return _built(Plan, fields, resolution)


def _built(model: type[Model], fields: dict[str, Any], resolution: Resolution) -> Model:
    """The text `unknown` is no number and no mapping, so a plan that holds it is not validated."""
    return model.model_construct(**with_unknown_as_text(fields)) if resolution.unknown else model(**fields)


def _connectors(resolution: Resolution) -> dict[str, Any]:
    return {
        link.connector: {"name": link.transport, "extra": link.definition.as_written().get("extra", {})}
        for link in resolution.links
        if link.connector is not None and link.definition is not None
    }


def _edges(resolution: Resolution) -> list[Edge]:
    routes = or_unknown(lambda: resolution.routes)
    if not isinstance(routes, Unknown):
        return [Edge(**route._asdict()) for route in routes]
    return [
        Edge(from_stage=source, to_stage=stage.stage_id, connector=UNKNOWN, transport=UNKNOWN)
        for stage in resolution.stages
        for source in stage.topology.input_sources
    ]


def _stage_plan(resolution: Resolution, stage: ResolvedStage) -> StagePlan:
    settings = resolution.settings(stage)
    given = nested(it._replace(value=UNKNOWN) if it.fate.status == "unknown" else it for it in settings)
    topology, engine_args = stage.topology, _engine_args(resolution, stage, given)
    fields = {
        "stage_id": stage.stage_id,
        "model_stage": topology.model_stage,
        "execution_type": topology.execution_type,
        "input_sources": topology.input_sources,
        "final_output_type": topology.final_output_type if topology.final_output else None,
        "scheduler_cls": or_unknown(lambda: _scheduler(resolution, stage)),
        "model_runner": or_unknown(lambda: _model_runner(stage)),
        "async_chunk": given["async_chunk"],
        "devices": or_unknown(lambda: stage.values.get("devices")),
        "num_replicas": given["num_replicas"],
        "replica_devices": or_unknown(lambda: [replica.listed for replica in resolution.replicas_of(stage)]),
        "world_size": or_unknown(lambda: stage.world_size),
        "memory_share": or_unknown(lambda: resolution.replicas_of(stage)[0].share),
        "env": given.get("env", {}),
        "input_connectors": given.get("input_connectors", {}),
        "output_connectors": given.get("output_connectors", {}),
        "default_sampling_params": given.get(SAMPLING, {}),
        "engine_args": engine_args,
    }
    return _built(StagePlan, fields, resolution)


def _scheduler(resolution: Resolution, stage: ResolvedStage) -> Any:
    kind = stage.topology.execution_type
    if "scheduler_cls" in stage.nodes or stage.topology.scheduler_cls:
        return stage.values["scheduler_cls"] if "scheduler_cls" in stage.nodes else stage.topology.scheduler_cls
    is_async, node = stage.values.get("async_scheduling", True), stage.nodes.get("async_scheduling")
    if not resolution.release.switches.typed_stages and node and node.source.kind == "flag":
        # Such a release chooses the class before it applies flags.
        is_async = stage.fields["async_scheduling"].value if "async_scheduling" in stage.fields else True
    is_synchronous = kind == "llm_ar" and not is_async
    return resolution.release.info["schedulers"].get("llm_ar_sync" if is_synchronous else kind)


def _model_runner(stage: ResolvedStage) -> str:
    return "v2" if stage.values.get("use_v2_model_runner", stage.model_runner == "v2") else "v1"


def _engine_args(resolution: Resolution, stage: ResolvedStage, given: dict[str, Any]) -> dict[str, Any]:
    args: dict[str, Any] = {}
    degrees = dict(_default_degrees(resolution.release)) if stage.topology.kind == "diffusion" else {}
    if resolution.ledger.hidden_settings:
        degrees = dict.fromkeys(degrees, UNKNOWN)
    for key, value in sorted(given.items(), key=lambda item: (item[0] == POOLING, item[0])):
        if key in degrees:
            degrees[key] = value
        elif key not in _FIELDS_OF_THEIR_OWN:
            args[key] = value
    return args | ({"parallel_config": degrees} if degrees else {})


@cache
def _default_degrees(release: Release) -> dict[str, Any]:
    specs = {key: kinds.get("diffusion", {}) for key, kinds in release.keys.items()}
    return {key: spec["default"] for key, spec in specs.items() if "parallel" in spec}
