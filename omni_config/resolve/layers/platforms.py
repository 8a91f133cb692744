"""Lays the chosen platform's section over the stages."""

from typing import Any

from omni_config.model.keys import CONNECTOR_MAPS
from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.resolve.layers.shapes import INVALID, mapping_items, stage_entries, strict_mapping_items, typed_value
from omni_config.resolve.layers.stage_entries import (
    ignore_other_runtime_keys,
    ignore_unknown_stage,
    is_stage_of_pipeline,
    prefer_declared_backends,
)
from omni_config.resolve.layers.top_level import MODEL_RUNNER, STRICT_BOOLEAN
from omni_config.resolve.working import StageEntry, Working
from omni_config.text.wording import listing

_NOT_FIELDS = ("engine_args", "runtime", "stage_id")


def apply_platform(working: Working, entries: dict[Any, StageEntry]) -> None:
    ledger, platform = working.ledger, working.inputs.platform
    read = mapping_items if working.release.switches.typed_stages else strict_mapping_items
    sections = read(ledger, working.merged.get("platforms"), may_be_null=True)
    for name, section in sections.items():
        if name != platform:
            ledger.ignore(section, Reason.OTHER_PLATFORM, f"the platform is {platform}")

    readable = working.release.names("platform_section")
    settings = _entries(working, sections.get(platform), may_be_null=True)
    for key, node in settings.items():
        if key not in readable:
            detail = f"only {listing(f'`{name}`' for name in sorted(readable))} are read in a platform section"
            ledger.ignore(node, Reason.PLATFORM_KEY, detail)
        elif key != "stages":
            _set_top_level(working, entries, key, node)

    for overlay in stage_entries(ledger, settings.get("stages"), may_be_null=False):
        id_node = overlay.value["stage_id"]
        if id_node.value in entries:
            ledger.use(id_node)
            _apply_entry(working, entries[id_node.value], overlay)
        elif ledger.hidden_file:
            ledger.leave_unknown(overlay, ledger.hidden_file)
        elif is_stage_of_pipeline(working, id_node.value):
            detail = f"stage {id_node.value} is not listed in `stages`, and a platform section only changes listed ones"
            ledger.ignore(overlay, Reason.UNLISTED_STAGE, detail, by=id_node)
        else:
            ignore_unknown_stage(working, overlay, id_node)


def _entries(working: Working, node: Node | None, *, may_be_null: bool) -> dict[Any, Node]:
    read = mapping_items if working.release.switches.platform_takes_empty_lists else strict_mapping_items
    return read(working.ledger, node, may_be_null=may_be_null)


def _set_top_level(working: Working, entries: dict[Any, StageEntry], key: str, node: Node) -> None:
    if typed_value(working.ledger, node, MODEL_RUNNER if key == "model_runner" else STRICT_BOOLEAN) is INVALID:
        return
    working.ledger.put(working.top_level, key, node, Reason.PLATFORM)
    if key == "model_runner" and node.as_written() == "v1":
        for entry in entries.values():
            if key in entry.fields and entry.fields[key].as_written() == "v2":
                working.ledger.override(entry.fields.pop(key), node, Reason.PLATFORM)


def _apply_entry(working: Working, entry: StageEntry, overlay: Node) -> None:
    ledger = working.ledger
    placement, changes = _split(working, overlay)
    for key, node in placement.items():
        if node.is_null:
            ledger.unset(node)
        else:
            _set_field(working, entry, key, node, one_level=key == "env")
    for key in working.release.names("beats_engine_extras") & changes.keys() & entry.extras.keys():
        ledger.override(entry.extras.pop(key), changes[key], Reason.PLATFORM)

    fields = working.release.names("stage_declared") | working.release.names("stage_reserved")
    for key, node in changes.items():
        if key in CONNECTOR_MAPS:
            ledger.ignore(
                node, Reason.PLATFORM_WIRING, "connectors are wired from the file without its platform sections"
            )
        elif key == "engine_extras":
            for name, child in _entries(working, node, may_be_null=False).items():
                ledger.put(entry.extras, name, child, Reason.PLATFORM)
        elif key in fields and key not in _NOT_FIELDS:
            _set_field(working, entry, key, node, one_level=key in working.release.names("merged_in_stage"))
        else:
            ledger.put(entry.extras, key, node, Reason.PLATFORM)
    prefer_declared_backends(working, entry)


def _split(working: Working, overlay: Node) -> tuple[dict[str, Node], dict[Any, Node]]:
    """`devices` and `env`, which null does not clear, and all other changes."""
    written = {key: node for key, node in overlay.value.items() if key != "stage_id"}
    if "engine_args" not in written:
        return {key: written.pop(key) for key in ("devices", "env") if key in written}, written

    engine_args = written.pop("engine_args")
    if not engine_args.as_written() and written:
        working.ledger.use(engine_args)
    changes = dict(mapping_items(working.ledger, engine_args, may_be_null=False))
    runtime = strict_mapping_items(working.ledger, written.pop("runtime", None))
    ignore_other_runtime_keys(working, runtime)
    if "num_replicas" in runtime:
        working.ledger.put(changes, "num_replicas", runtime["num_replicas"], Reason.SPELLING)
    for node in written.values():
        detail = "a platform entry that has `engine_args` is read only under `engine_args` and `runtime`"
        working.ledger.ignore(node, Reason.BESIDE_ENGINE_ARGS, detail, by=engine_args)
    return {key: runtime[key] for key in ("devices", "env") if key in runtime}, changes


def _set_field(working: Working, entry: StageEntry, key: str, node: Node, *, one_level: bool) -> None:
    old = entry.fields.get(key)
    if one_level and old is not None and old.unknown and node.is_known_mapping:
        working.ledger.leave_unknown(node, old.unknown)
    elif one_level and old is not None and old.is_known_mapping and node.is_known_mapping:
        entry.fields[key] = working.ledger.merge(old, node, Reason.PLATFORM, deep=())
    elif one_level and old and old.is_null and node.is_known_mapping and working.ledger.displaced_something(old):
        # Without the null, the section would merge with the mapping that it erased.
        working.ledger.use(old)
        entry.fields[key] = node
    else:
        working.ledger.put(entry.fields, key, node, Reason.PLATFORM)
