"""What may be written at a place, each with a few words about it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from omni_config.model.keys import CONNECTOR_MAPS, POOLING, RUNTIME_KEYS, SAMPLING
from omni_config.model.nodes import KeyPath, Node
from omni_config.releases.pipeline_entries import StageTopology
from omni_config.releases.release import Registry
from omni_config.releases.value_types import choices
from omni_config.resolve.resolution import Resolution
from omni_config.schemas.descriptions import describe_key
from omni_config.text.meanings import meanings

Offers = dict[str, str]

_SWITCH = ("true", "false")
_FIXED_CHOICES = {
    "async_chunk": _SWITCH,
    "cuda_mps": _SWITCH,
    "model_runner": ("v1", "v2"),
    "session_mode": ("turn", "duplex"),
}
_OLDER_PLACES = ("engine_args", "engine_extras", "runtime")
# An editor may read these as true and false, and the engine does.
_NEEDS_QUOTES = ("on", "off", "yes", "no")


def keys(resolution: Resolution, holder: Node) -> Offers:
    """Those that the mapping takes and does not have yet."""
    stage_id, path = holder.address
    if stage_id is None:
        offered = _keys_outside_stages(resolution, holder, path)
    elif not path and "stage_id" not in holder.value:
        offered = _explained(["stage_id"])
    else:
        offered = _keys_in_stage(resolution, holder, _topology(resolution, stage_id), path)
    return {key: about for key, about in offered.items() if key not in holder.value}


def values(resolution: Resolution, node: Node) -> Offers:
    stage_id, path = node.address
    key = path[-1] if path else None
    if path == ("pipeline",):
        return _pipelines(resolution)
    if path == ("base_config",):
        own = Path(node.location.file or "")
        return {it.name: "" for it in sorted(own.parent.glob("*.y*ml")) if it.name != own.name}
    if path == ("stage_id",) or (path[:1] == ("edges",) and key in ("from", "to")):
        return _stage_ids(resolution)
    if len(path) == 2 and path[0] in CONNECTOR_MAPS:
        section = resolution.wiring_section("connectors")
        return dict.fromkeys(map(str, section.value), "") if section and section.is_known_mapping else {}
    if len(path) == 3 and path[0] in ("connectors", *CONNECTOR_MAPS) and key == "name":
        return dict.fromkeys(sorted(resolution.release.names("connector_classes")), "")
    kinds = _kinds(_topology(resolution, stage_id))
    if path[:-1] == (SAMPLING,):
        fields = [resolution.release.table("sections")[f"{kind}_sampling"].get(key) for kind in kinds]
        return _choices(field["schema"] for field in fields if field)
    if path[:-1] not in ((), ("parallel_config",)):
        return {}
    if key in _FIXED_CHOICES:
        return dict.fromkeys(_FIXED_CHOICES[str(key)], "")
    specs, known = resolution.release.keys.get(str(key), {}), resolution.release.table("facts")["choices"]
    named = [{"enum": known[kind].get(key, [])} for kind in kinds]
    return _choices([*(specs[kind]["schema"] for kind in kinds if kind in specs), *named])


def flags(resolution: Resolution) -> Offers:
    return {
        name: describe_key(resolution.release, key) if flag.get("for_stages") else meanings().get(key, "")
        for key, flag in resolution.release.flags.items()
        for name in flag["names"]
        if name.startswith("--")
    }


def flag_values(resolution: Resolution, name: str) -> Offers:
    key = next((key for key, flag in resolution.release.flags.items() if name.replace("_", "-") in flag["names"]), "")
    if key == "stage_id":
        return _stage_ids(resolution) | {"none": "The frontend alone."}
    if key == "omni_lb_policy":
        return dict.fromkeys(sorted(resolution.release.names("load_balancing_policies")), "")
    named = [
        choice for by_key in resolution.release.table("facts")["choices"].values() for choice in by_key.get(key, ())
    ]
    return dict.fromkeys(map(str, resolution.release.flags.get(key, {}).get("choices") or named), "")


def launcher_values(resolution: Resolution, name: str) -> Offers:
    if name == "--pipeline":
        return _pipelines(resolution)
    return _platforms(resolution) if name == "--platform" else {}


def _pipelines(resolution: Resolution) -> Offers:
    return dict.fromkeys(Registry(resolution.release, resolution.inputs.platform, resolution.inputs.pipelines).keys, "")


def _platforms(resolution: Resolution) -> Offers:
    return dict.fromkeys([*resolution.release.table("facts")["platforms"], "cpu"], "")


def _keys_outside_stages(resolution: Resolution, holder: Node, path: KeyPath) -> Offers:
    names = resolution.release.names
    if holder.platform is not None:
        return {} if path else _explained(sorted(names("platform_section")))
    if not path:
        return {key: describe_key(resolution.release, key) for key in sorted({*names("top_level"), "base_config"})}
    if path == ("platforms",):
        return _platforms(resolution)
    if path[0] == "connectors" and len(path) > 1:
        return _connector_keys(resolution, path[2:])
    if path[0] == "edges" and len(path) == 2:
        return dict.fromkeys(("from", "to"), "")
    return _section(resolution, str(path[0])) if path in (("duplex_session",), ("speech_cache",)) else {}


def _keys_in_stage(resolution: Resolution, holder: Node, stage: StageTopology | None, path: KeyPath) -> Offers:
    specs = _engine_keys(resolution, stage)
    if path == ("runtime",):
        return _explained(RUNTIME_KEYS)
    if not path or (len(path) == 1 and path[0] in _OLDER_PLACES):
        own = set() if path else resolution.release.names("stage_reserved") - {*_OLDER_PLACES}
        own -= {*CONNECTOR_MAPS} if holder.platform else set()
        return {key: describe_key(resolution.release, key) for key in sorted({*own, *specs})}
    if path == ("parallel_config",):
        return {
            spec["parallel"]: describe_key(resolution.release, key) for key, spec in specs.items() if "parallel" in spec
        }
    if path == (SAMPLING,):
        fixed = stage.sampling_constraints.keys() - {"stop_token_ids"} if stage else set()
        offered = {key: it for kind in _kinds(stage) for key, it in _section(resolution, f"{kind}_sampling").items()}
        return {key: about for key, about in offered.items() if key not in fixed}
    if path == (POOLING,):
        return _section(resolution, "pooling")
    if path == ("cache_config",):
        return dict.fromkeys(resolution.release.table("facts")["cache_config_keys"], "")
    if path[0] in CONNECTOR_MAPS:
        return _connector_keys(resolution, path[2:]) if path[1:] else _edges(resolution, stage, path[0])
    schema = specs.get(path[0], {}).get("schema", {}) if len(path) == 1 else {}
    return dict.fromkeys(schema.get("propertyNames", {}).get("enum", ()), "")


def _engine_keys(resolution: Resolution, stage: StageTopology | None) -> dict[str, Mapping[str, Any]]:
    """Without those that it accepts and never uses, and without second spellings."""
    unused = {*resolution.release.names("stage_metadata"), "sequence_parallel_size", "num_gpus"}
    return {
        key: kinds[kind]
        for key, kinds in resolution.release.keys.items()
        for kind in _kinds(stage)
        if kind in kinds and key not in unused and not (kinds[kind].get("dropped") or kinds[kind].get("alias_of"))
    }


def _edges(resolution: Resolution, stage: StageTopology | None, connector_map: str) -> Offers:
    if stage is None or resolution.pipeline is None:
        return {}
    if connector_map == "input_connectors":
        return {f"from_stage_{source}": resolution.pipeline.stages[source].label for source in stage.input_sources}
    return {
        f"to_stage_{it.stage_id}": it.label for it in resolution.pipeline.stages if stage.stage_id in it.input_sources
    }


def _connector_keys(resolution: Resolution, inside: KeyPath) -> Offers:
    if inside == ("extra",):
        return dict.fromkeys(resolution.release.table("facts")["connector_extras"], "")
    return {} if inside else _explained(["name", "extra"])


def _section(resolution: Resolution, name: str) -> Offers:
    return _explained(key for key in resolution.release.table("sections").get(name, ()) if not key.startswith("_"))


def _choices(schemas: Iterable[Mapping[str, Any]]) -> Offers:
    offered: list[str] = []
    for schema in schemas:
        offered += [f'"{choice}"' if choice in _NEEDS_QUOTES else choice for choice in choices(schema)]
        offered += _SWITCH if any(it.get("type") == "boolean" for it in schema.get("anyOf", [schema])) else ()
    return dict.fromkeys(offered, "")


def _stage_ids(resolution: Resolution) -> Offers:
    return {str(stage.stage_id): stage.label for stage in (resolution.pipeline.stages if resolution.pipeline else ())}


def _topology(resolution: Resolution, stage_id: Any) -> StageTopology | None:
    return next(
        (it for it in (resolution.pipeline.stages if resolution.pipeline else ()) if it.stage_id == stage_id), None
    )


def _kinds(stage: StageTopology | None) -> tuple[str, ...]:
    return (stage.kind,) if stage else ("llm", "diffusion")


def _explained(names: Iterable[str]) -> Offers:
    return {name: meanings().get(name, "") for name in names}
