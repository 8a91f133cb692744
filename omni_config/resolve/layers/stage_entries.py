"""Reads the entries of `stages`: the flat keys, `engine_args`, `engine_extras` and `runtime`."""

from typing import Any

from omni_config.model.keys import RUNTIME_KEYS
from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.layers.shapes import INVALID, mapping_items, stage_entries, strict_mapping_items, typed_value
from omni_config.resolve.layers.top_level import MODEL_RUNNER, whole_number
from omni_config.resolve.working import StageEntry, Working


def read_stage_entries(working: Working) -> dict[Any, StageEntry]:
    """The entries by their id as written, less those that the pipeline has no stage for."""
    ledger = working.ledger
    written = stage_entries(ledger, working.merged.get("stages"), may_be_null=False)
    last = {node.value["stage_id"].value: node for node in written}
    entries = {}
    for node in written:
        id_node = node.value["stage_id"]
        if last[id_node.value] is not node:
            ledger.override(node, last[id_node.value], Reason.REPEATED_STAGE)
        elif not is_stage_of_pipeline(working, id_node.value):
            ignore_unknown_stage(working, node, id_node)
        else:
            ledger.use(id_node)
            entries[id_node.value] = _read_entry(working, node)
            continue
        # The engine parses an entry before it drops it, so the entry's shape can still stop it.
        _sections(working, node)
    return entries


def is_stage_of_pipeline(working: Working, stage_id: Any) -> bool:
    return working.pipeline is None or stage_id in working.pipeline.stage_ids


def ignore_unknown_stage(working: Working, node: Node, id_node: Node | None, stage_id: Any = None) -> None:
    assert working.pipeline is not None
    stage_id = id_node.value if id_node else stage_id
    if working.ledger.hidden_file:
        # It may name another pipeline.
        return
    detail = f"the {working.pipeline.model_type} pipeline has no stage {stage_id!r}; it has {working.stage_list()}"
    working.ledger.ignore(node, Reason.UNKNOWN_STAGE, detail, by=id_node)


def ignore_other_runtime_keys(working: Working, runtime: dict[Any, Node]) -> None:
    for key, node in runtime.items():
        if key not in RUNTIME_KEYS:
            working.ledger.ignore(
                node, Reason.RUNTIME_KEY, "only `devices`, `num_replicas` and `env` are read in `runtime`"
            )


def prefer_declared_backends(working: Working, entry: StageEntry) -> None:
    """The few declared keys that beat `engine_extras`."""
    for name in sorted(working.release.names("beats_engine_extras") & entry.fields.keys()):
        node = entry.fields[name]
        if node.is_null:
            continue
        if name in entry.extras:
            working.ledger.override(entry.extras.pop(name), node, Reason.SPELLING)
        if typed_value(working.ledger, node, working.release.keys[name]["llm"]) is INVALID:
            del entry.fields[name]


def _sections(working: Working, node: Node) -> tuple[dict[Any, Node], dict[Any, Node], dict[Any, Node]]:
    """`runtime`, `engine_args` and `engine_extras`, checked as far as the engine checks them while it parses."""
    ledger, written = working.ledger, node.value
    runtime = mapping_items(ledger, written.get("runtime"), may_be_null=False)
    if replicas := runtime.get("num_replicas") or written.get("num_replicas"):
        with unless_unknown():
            whole_number(working, replicas)
    runner = written.get("model_runner")
    if runner and not runner.is_null and "model_runner" in working.release.names("stage_reserved"):
        typed_value(ledger, runner, MODEL_RUNNER)
    engine_args = strict_mapping_items(ledger, written.get("engine_args"))
    return runtime, engine_args, mapping_items(ledger, written.get("engine_extras"))


def _read_entry(working: Working, node: Node) -> StageEntry:
    ledger, reserved = working.ledger, working.release.names("stage_reserved")
    runtime, engine_args, extras = _sections(working, node)
    entry = StageEntry(node.value["stage_id"], extras=dict(extras))
    flat = {}
    for key, child in node.value.items():
        if key not in reserved:
            flat[key] = child
        elif key not in ("stage_id", "runtime", "engine_args", "engine_extras"):
            entry.fields[key] = child

    ignore_other_runtime_keys(working, runtime)
    for key in RUNTIME_KEYS:
        if key in runtime:
            ledger.put(entry.fields, key, runtime[key], Reason.SPELLING)
    for key, child in engine_args.items():
        ledger.merge_into(flat, key, child, Reason.SPELLING)
    for key, child in flat.items():
        if key in working.release.names("stage_declared"):
            entry.fields[key] = child
        else:
            ledger.merge_into(entry.extras, key, child, Reason.SPELLING)
    prefer_declared_backends(working, entry)
    return entry
