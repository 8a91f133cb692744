"""The JSON Schema of one release's deploy file.

It refuses only what `check` calls an error. It knows no pipeline, so a stage may have the keys of either kind.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from omni_config.model.keys import CONNECTOR_MAPS, POOLING, RUNTIME_KEYS, SAMPLING
from omni_config.releases.release import Release
from omni_config.schemas.descriptions import describe_key
from omni_config.text.meanings import meanings

Schema = dict[str, Any]

_SWITCH = {"type": "boolean"}
_RUNNER = {"enum": ["v1", "v2"]}
_ANY: Schema = {}
# The engine takes any of these for a section that is left out.
_EMPTY = {"enum": [None, "", [], {}, 0, False], "doNotSuggest": True}
_INTERPOLATION = r"\$\{"
# What the engine converts. These also cover `off` and `1_000`, which editors read as text, by YAML 1.2.
_NUMBER_TEXT = r"^\s*[-+]?(\.?[0-9][0-9A-Fa-f_.:xo+-]*|[Ii]nf(inity)?|[Nn]a[Nn])\s*$"
_SWITCH_TEXT = "^([01TtFfYyNn]|[Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$"
_CONVERTED = {"integer": "as_number", "number": "as_number", "boolean": "as_switch"}


def closed(properties: Mapping[str, Any], **more: Any) -> Schema:
    return {"type": "object", "properties": dict(properties), "additionalProperties": False, **more}


def deploy_schema(release: Release, pipelines: Sequence[str]) -> Schema:
    sections, names = release.table("sections"), release.names
    stages = _optional({"type": "array", "items": _optional(_stage(release))})
    shared = {"stages": _reference("stages"), "model_runner": _optional(_RUNNER), "cuda_mps": _lenient(_SWITCH)}
    platforms = dict.fromkeys([*release.table("facts")["platforms"], "cpu"], _reference("platform"))
    top_level = {
        **{key: _key_of_stage(key) for key in names("pipeline_wide")},
        **{key: _section(sections[key]) for key in ("speech_cache",) if key in sections},
        "duplex_session": _section({key: _duplex_field(it) for key, it in sections.get("duplex_session", {}).items()}),
        **shared,
        "base_config": _optional({"type": "string"}),
        "pipeline": _optional({"enum": sorted(pipelines)}),
        "async_chunk": _suggested(_SWITCH),
        "session_mode": _optional({"type": "string"}) | {"examples": ["turn", "duplex"]},
        "connectors": {"additionalProperties": _reference("connector")},
        "edges": {"items": {"properties": {"from": _ANY, "to": _ANY}}},
        "platforms": _optional({"type": "object", "properties": platforms}),
    }
    connector = {"name": _suggested({"enum": sorted(names("connector_classes"))}), "extra": _ANY}
    return {
        "title": f"vLLM-Omni {release.version} deploy file",
        "type": ["object", "null"],
        "properties": {
            **_described({key: top_level.get(key, _ANY) for key in sorted({*names("top_level"), "base_config"})}),
            "stage_args": bool(names("stage_file_entry")),
        },
        "$defs": {
            "stages": stages,
            "platform": {"properties": {key: shared[key] for key in sorted(names("platform_section"))}},
            "connector": {"properties": _described(connector)},
            "engine": {"properties": _engine_keys(release)},
            "unset": {"anyOf": [{"type": "null"}, {"type": "string", "pattern": _INTERPOLATION}]},
            "as_number": {"anyOf": [{"type": "string", "pattern": _NUMBER_TEXT}, _SWITCH], "doNotSuggest": True},
            "as_switch": {
                "anyOf": [{"type": "string", "pattern": _SWITCH_TEXT}, {"enum": [0, 1]}],
                "doNotSuggest": True,
            },
        },
    }


def _stage(release: Release) -> Schema:
    sections = release.table("sections")
    nested = {SAMPLING: _ANY, "stage_id": _reference("unset") | {"doNotSuggest": True}}
    own = {
        "stage_id": _suggested({"type": "integer", "minimum": 0}),
        "async_chunk": _suggested(_SWITCH),
        **{key: {"additionalProperties": _reference("connector")} for key in CONNECTOR_MAPS},
        SAMPLING: _section(sections["diffusion_sampling"] | sections["llm_sampling"], typed=False),
        POOLING: _section(sections["pooling"], typed=False),
        "runtime": {"properties": {key: _key_of_stage(key) for key in RUNTIME_KEYS}},
        **dict.fromkeys(("engine_args", "engine_extras"), _optional(_with_engine_keys(nested))),
        "model_runner": _optional(_RUNNER),
    }
    own = {key: schema for key, schema in own.items() if key in release.names("stage_reserved")}
    return _with_engine_keys(_described(own), required=["stage_id"])


def _engine_keys(release: Release) -> Schema:
    keys = {key: _stage_key(release, key) for key in sorted(release.keys) if key not in ("stage_id", "async_chunk")}
    specs = [(key, spec) for key, kinds in release.keys.items() for spec in kinds.values() if "parallel" in spec]
    degrees = {name: _key_of_stage(key) for key, spec in sorted(specs, key=str) for name in (key, spec["parallel"])}
    keys |= _described({"parallel_config": {"properties": degrees, "additionalProperties": False}})
    # The engine cuts a fraction off these.
    for key in ("num_replicas", "active_stream_window"):
        keys[key].get("anyOf", []).append({"type": "number", "minimum": 1})
    return keys | {
        key: {"description": "The pipeline decides this."} for key in sorted(release.names("stage_metadata"))
    }


def _stage_key(release: Release, key: str) -> Schema:
    specs = release.keys[key].values()
    # Editors should point out a value of the wrong type, even where the engine takes it on trust.
    schemas = [{"type": spec["declared"]} if "declared" in spec else spec["schema"] for spec in specs]
    options = [option for schema in schemas for option in schema.get("anyOf", [schema])]
    if key == "cache_config" or any(spec.get("lower_case") or spec.get("snake_case") for spec in specs):
        options.append({"type": "string"})
    if key in ("sequence_parallel_size", "num_gpus"):
        options.append(_ANY)
    schema = _lenient({"anyOf": options}) | {"description": describe_key(release, key)}
    # As examples, because the engine also takes other spellings of them.
    choices = {name for by_key in release.table("facts")["choices"].values() for name in by_key.get(key, ())}
    return schema | ({"examples": sorted(choices)} if choices else {})


def _lenient(schema: Mapping[str, Any]) -> Schema:
    """A release's schema of a value, with the other spellings that the engine converts."""
    options: list[Schema] = []
    for option in schema.get("anyOf", [schema]):
        own = {key: value for key, value in option.items() if not key.startswith("x-")}
        if not own:
            return {}
        if "propertyNames" in own:
            own["properties"] = dict.fromkeys(own.pop("propertyNames")["enum"], _ANY)
        own |= {key: _lenient(own[key]) for key in ("items", "additionalProperties") if isinstance(own.get(key), dict)}
        options += [own, *([_reference(_CONVERTED[own["type"]])] if own.get("type") in _CONVERTED else [])]
    return _optional({"anyOf": [option for index, option in enumerate(options) if option not in options[:index]]})


def _optional(schema: Mapping[str, Any]) -> Schema:
    """Null means unset nearly everywhere, and `${...}` can stand for any value."""
    if schema.get("type") in ("object", "array"):
        # Without `anyOf`, a validator names the wrong part and not the whole.
        shape = {"type": [schema["type"], "string"], "pattern": _INTERPOLATION}
        return {key: value for key, value in schema.items() if key != "type"} | {"if": _EMPTY, "else": shape}
    return {"anyOf": [*schema.get("anyOf", [schema]), _reference("unset")]}


def _suggested(schema: Mapping[str, Any]) -> Schema:
    """For completion only: another value draws a warning at most, or an error only in some pipelines."""
    return {"anyOf": [schema, _ANY]}


def _section(fields: Mapping[str, Any], *, typed: bool = True) -> Schema:
    schemas = {name: _lenient(field["schema"]) for name, field in fields.items() if not name.startswith("_")}
    # The engine does not convert or check most request defaults.
    schemas = {name: schema if typed else _suggested(schema) for name, schema in schemas.items()}
    return _optional(closed(_described(schemas), patternProperties={"^_": _ANY}))


def _duplex_field(field: Mapping[str, Any]) -> Schema:
    """The engine converts none of these, and only compares the limits with 0."""
    schema, default = field["schema"], field.get("default")
    if schema.get("type") == "integer" and default:
        return {"schema": {**schema, "type": "number"}}
    return {"schema": _ANY if schema.get("type") in ("integer", "array") else schema}


def _described(properties: Mapping[str, Schema]) -> Schema:
    return {key: it | ({"description": meanings()[key]} if key in meanings() else {}) for key, it in properties.items()}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _key_of_stage(key: str) -> Schema:
    return _reference(f"engine/properties/{key}")


def _with_engine_keys(own: Mapping[str, Any], **more: Any) -> Schema:
    return {"type": "object", **_reference("engine"), "properties": dict(own), "unevaluatedProperties": False, **more}
