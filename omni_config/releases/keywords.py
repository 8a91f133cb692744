"""Turns the keywords of `Omni(...)` into flags: `vllm serve` itself passes its flags on as such keywords."""

import dataclasses
import json
import os
import re
from collections.abc import Mapping
from typing import Any

from omni_config.model import limits
from omni_config.model.command_line import Call
from omni_config.model.findings import Finding
from omni_config.model.nodes import FLAGS, KeyPath, Location, Node, Unknown
from omni_config.model.rule_names import RuleName
from omni_config.model.unknowns import UnknownNode, with_unknown_as_text
from omni_config.releases.flag_parser import ServeFlags, WrittenFlag
from omni_config.releases.flag_values import parse_json
from omni_config.releases.release import Release

_FOR_ONE_STAGE = re.compile(r"stage_([0-9]+)_(.+)")
_REPLACED = {
    "stage_configs_path": "deploy_config",
    "stage_configs": "deploy_config",
    "diffusion_batch_size": "max_num_seqs",
    "log_requests": "log_stats",
}
_TYPES: dict[str, type | tuple[type, ...]] = {"int": int, "float": (int, float), "text": (str, list)}
_ONE_TEXT = {
    *("model", "model_class_name", "revision", "forced_aligner"),
    *("deploy_config", "stage_configs_path", "strategy_config", "forced_aligner_config"),
}


def call_with(keywords: Mapping[str, object]) -> Call:
    """Of the real objects that a program passes."""
    return Call({name: _node(value, Location(flag=name), (name,)) for name, value in keywords.items()})


def _node(value: object, place: Location, path: KeyPath) -> Node:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {it.name: getattr(value, it.name) for it in dataclasses.fields(value) if it.init}
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    if isinstance(value, Mapping) and len(path) < limits.NESTING:
        return Node({key: _node(item, place, (*path, key)) for key, item in value.items()}, place, FLAGS, path)
    if isinstance(value, list | tuple) and len(path) < limits.NESTING:
        items = [_node(item, place, (*path, index)) for index, item in enumerate(value)]
        if not any(setting.unknown for item in items for setting in item.settings()):
            return Node(items, place, FLAGS, path)
    if isinstance(value, str | int | float | None):
        return Node(value, place, FLAGS, path)
    return _unknown(Node(None, place, FLAGS, path))


def _unknown(node: Node) -> Node:
    return UnknownNode(Unknown(tuple(map(str, node.path)), node.name, node.location), node.location, FLAGS, node.path)


def parse_keywords(call: Call, release: Release) -> ServeFlags:
    flags = ServeFlags(further=call.further, is_a_call=True)
    table = release.optional_table("keywords")
    for_one_stage = []
    for name, node in call.keywords.items():
        if table and name in table["removed"]:
            advice = f"write `{_REPLACED[name]}`" if name in _REPLACED else "remove it"
            _refuse(flags, node, "unknown-keyword", f"vLLM-Omni {release.version} refuses the keyword `{name}`", advice)
        elif table and (match := _FOR_ONE_STAGE.fullmatch(name)):
            flags.nodes[name], flags.descriptions[name] = node, {"names": {}, "needs_a_registered_pipeline": True}
            # Here the engine lets the later of the two win, on some stages.
            is_followed = match[2] in list(call.keywords)[list(call.keywords).index(name) :]
            for_one_stage.append((match[1], match[2], _unknown(node) if is_followed else node))
        elif table is None and name not in release.flags:
            # There is no telling what this release does with it.
            flags.unknown.append(Unknown((), name, node.location))
            flags.further = flags.further or flags.unknown[-1]
        else:
            _take(flags, name, node, _description(name, release, table))
    for stage_id, key, node in for_one_stage:
        _take_for_one_stage(flags, stage_id, key, node, release)
    if call.further is not None:
        flags.unknown.append(call.further)
    return flags


def _description(name: str, release: Release, table: Mapping[str, list[str]] | None) -> Mapping[str, Any]:
    """In the form of a flag's. No parser converts a keyword, or fills in its defaults."""
    if name in release.flags:
        description = {key: value for key, value in release.flags[name].items() if key not in ("fills", "keys")}
        description.pop("for_server", None)
        return description | {"only_for_the_server": bool(table and name in table["only_for_the_server"])}
    assert table is not None
    if name in table["for_the_constructor"]:
        return {"names": {}}
    of_diffusion = release.keys.get(name, {}).get("diffusion", {})
    is_refused = name not in release.names("generic_diffusion_accepts") and not of_diffusion
    if name in table["for_stages"]:
        return {"names": {}, "for_stages": True, "refused_by_diffusion": is_refused}
    if "alias_of" in of_diffusion:
        return {"names": {}, "for_stages": True, "alias_of": of_diffusion["alias_of"]}
    stops_diffusion = is_refused and name not in table["tolerated"]
    return {
        "names": {},
        "is_a_stray": True,
        "stops_diffusion": stops_diffusion,
        "for_generic_diffusion": not is_refused,
    }


def _take(flags: ServeFlags, name: str, node: Node, description: Mapping[str, Any]) -> None:
    if node.is_null and not (description.get("stops_diffusion") or description.get("refused_by_diffusion")):
        return None
    if name == "stage_overrides" and isinstance(node.as_written(), str):
        try:
            node = Node.of(parse_json(node.value), node.location, FLAGS, node.path)
        except ValueError as error:
            return _refuse(flags, node, "invalid-flag-value", f"`{name}` {error}")
    if name == "stage_overrides" and not (node.unknown or node.is_mapping):
        return _refuse(flags, node, "invalid-flag-value", f"`{name}` takes a dict, or a JSON object as text")
    if not _has_its_type(name, node, description):
        node = _unknown(node)
    flags.unknown += [setting.unknown for setting in node.settings() if setting.unknown]
    if name == "model":
        flags.model, flags.model_node = (None, None) if node.unknown else (node.value, node)
        return None
    flags.written.append(WrittenFlag(name, node, _as_a_flag(name, node, description)))
    flags.nodes[name], flags.descriptions[name] = node, description
    return None


def _has_its_type(name: str, node: Node, description: Mapping[str, Any]) -> bool:
    """A stage judges its own values. What the constructor makes of an odd one is not known."""
    if node.unknown or node.is_null:
        return True
    if name in _ONE_TEXT:
        return isinstance(node.value, str)
    return bool(description.get("for_stages")) or isinstance(
        node.value, _TYPES.get(description.get("type", ""), object)
    )


def _take_for_one_stage(flags: ServeFlags, stage_id: str, key: str, node: Node, release: Release) -> None:
    """`stage_1_devices` is what the engine makes of `stage_overrides`, which wins."""
    name = "stage_overrides"
    overrides = flags.nodes.get(name) or Node({}, node.location, FLAGS, (name,))
    entry = (
        None if overrides.unknown else overrides.value.get(stage_id, Node({}, node.location, FLAGS, (name, stage_id)))
    )
    if entry is None or not entry.is_known_mapping or node.is_null:
        return
    if hole := next((it.unknown for it in node.settings() if it.unknown), None):
        flags.unknown.append(hole)
        setting: Node = UnknownNode(hole, node.location, FLAGS, (name, stage_id, key))
    else:
        setting = Node.of(node.plain(), node.location, FLAGS, (name, stage_id, key))
    merged = overrides.holding(overrides.value | {stage_id: entry.holding({key: setting} | entry.value)})
    flags.written = [flag for flag in flags.written if flag.dest != name] + [WrittenFlag(name, merged, ())]
    flags.nodes[name], flags.descriptions[name] = merged, release.flags[name]


def _as_a_flag(name: str, node: Node, description: Mapping[str, Any]) -> tuple[str, ...]:
    """For the plan's `serve_args`. Empty where no flag says the same."""
    spellings: dict[str, str] = {flag: action for flag, action in description["names"].items() if flag.startswith("--")}
    value = with_unknown_as_text(node.as_written())
    if not spellings or value is None or name == "stage_overrides" or description.get("only_for_the_server"):
        return ()
    if description.get("type") in ("json", "json-object") and isinstance(value, str):
        return ()
    if {"true", "false", "toggle"}.isdisjoint(spellings.values()):
        values = value if isinstance(value, list) and description.get("nargs") == "+" else [value]
        return next(iter(spellings)), *(it if isinstance(it, str) else json.dumps(it) for it in values)
    negations = [
        flag for flag, action in spellings.items() if action == "false" or (action == "toggle" and "--no-" in flag)
    ]
    return tuple([flag for flag in spellings if (flag in negations) != bool(value)][:1])


def _refuse(flags: ServeFlags, node: Node, rule: RuleName, message: str, advice: str | None = None) -> None:
    flags.written.append(WrittenFlag(None, node, ()))
    flags.findings.append(Finding.at(node, rule, message, help=advice))
