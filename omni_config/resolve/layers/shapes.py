"""Checks that a node is a mapping, a list or a value of the right type, and words the error if not."""

from collections.abc import Iterable, Mapping
from typing import Any

from omni_config.model.fates import Ledger
from omni_config.model.nodes import Node, Unknown
from omni_config.model.unknowns import or_unknown
from omni_config.releases.value_types import choices, convert
from omni_config.text.wording import closest, did_you_mean, show

INVALID = object()


def mapping_items(ledger: Ledger, node: Node | None, *, may_be_null: bool = True) -> dict[Any, Node]:
    """The entries of a mapping. An empty one gets its fate here, and anything else is refused."""
    items: dict[Any, Node] = _items(ledger, node, dict, may_be_null)
    return items


def strict_mapping_items(ledger: Ledger, node: Node | None, *, may_be_null: bool = False) -> dict[Any, Node]:
    """For a mapping that the engine uses unconverted, so that even `[]` or `""` in its place stops it."""
    if node is None or node.unknown or node.is_null or node.is_mapping:
        return mapping_items(ledger, node, may_be_null=may_be_null)
    ledger.refuse(
        node,
        "invalid-structure",
        f"`{node.name}` must be a mapping, not {show(node.plain(), node.path)}",
        fault="shape",
    )
    return {}


def list_items(ledger: Ledger, node: Node | None, *, may_be_null: bool = True) -> list[Node]:
    items: list[Node] = _items(ledger, node, list, may_be_null)
    return items


def stage_entries(ledger: Ledger, node: Node | None, *, may_be_null: bool) -> list[Node]:
    """The usable entries of a `stages` list."""
    entries = []
    for entry in list_items(ledger, node, may_be_null=may_be_null):
        stage_id = entry.value.get("stage_id") if entry.is_mapping else None
        if stage_id is None:
            misspelt = [key for key in entry.value if closest(key, ["stage_id"])] if entry.is_mapping else []
            advice = f"write `stage_id` for `{misspelt[0]}`" if misspelt else "start it with `- stage_id: N`"
            message = "each entry of `stages` must be a mapping with a `stage_id`"
            ledger.refuse(entry, "invalid-structure", message, advice, fault="shape")
        elif stage_id.unknown:
            ledger.hide_file(stage_id.unknown)
        elif isinstance(stage_id.value, dict | list):
            ledger.refuse(stage_id, "invalid-stage-id", f"`stage_id` must be a number, not {show(stage_id.plain())}")
            ledger.discard(entry)
        else:
            entries.append(entry)
            continue
        if node is not None and not entry.is_mapping:
            ledger.discard(node)
    return entries


def typed_value(ledger: Ledger, node: Node, spec: Mapping[str, Any]) -> Any:
    """The value as the engine converts it, an `Unknown`, or INVALID once refused. `spec` is a release's row."""
    value, schema = or_unknown(node.plain), spec["schema"]
    if isinstance(value, Unknown):
        if node.is_known_mapping and "propertyNames" in schema:
            has_only_keys(ledger, node, schema["propertyNames"]["enum"])
        return value
    if isinstance(value, str) and (spec.get("lower_case") or spec.get("snake_case")):
        value = value.lower().replace("-", "_") if spec.get("snake_case") else value.lower()
    try:
        value = convert(value, schema)
    except ValueError as expected:
        advice, suggestion = _advice(node, schema)
        message = f"`{node.name}` must be {expected}, not {show(node.plain(), node.path)}"
        ledger.refuse(node, "invalid-value", message, advice, suggestion=suggestion, fault="value")
        return INVALID
    if "propertyNames" in schema and not has_only_keys(ledger, node, schema["propertyNames"]["enum"]):
        return INVALID
    return value


def has_only_keys(ledger: Ledger, node: Node, known: Iterable[str]) -> bool:
    """Refuse each key of the mapping that is not known."""
    names = list(known)
    strays = [key for key in node.value if key not in names]
    for key in strays:
        suggestion = closest(key, names)
        message = f"`{node.name}` has no key `{key}`"
        ledger.refuse(
            node.value[key], "unknown-key", message, did_you_mean(suggestion), suggestion=suggestion, fault="key"
        )
    return not strays


def _items(ledger: Ledger, node: Node | None, shape: type, may_be_null: bool) -> Any:
    if node is None:
        return shape()
    if node.unknown:
        ledger.hide_file(node.unknown)
        return shape()
    if isinstance(node.value, shape) and node.value:
        return node.value
    word = "a mapping" if shape is dict else "a list"
    if node.value in ({}, [], "") or (may_be_null and not node.value):
        ledger.unset(node)
    elif node.is_null:
        ledger.refuse(
            node,
            "invalid-structure",
            f"`{node.name}` is empty, and the engine needs {word}",
            "remove it",
            fault="shape",
        )
    else:
        message = f"`{node.name}` must be {word}, not {show(node.plain(), node.path)}"
        advice = "start each entry with `- `" if shape is list and node.is_mapping else None
        ledger.refuse(node, "invalid-structure", message, advice, fault="shape")
    return shape()


def _advice(node: Node, schema: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """A hint, and the YAML that would work in the value's place if that is clear."""
    value = node.plain()
    if node.name == "devices" and not node.is_mapping:
        ids = ",".join(map(str, value)) if isinstance(value, list) else node.text or str(value)
        return f'write it as one quoted string: `devices: "{ids}"`', f'"{ids}"'
    if node.text and not isinstance(value, str) and (schema.get("type") == "string" or node.text in choices(schema)):
        return f'YAML reads `{node.text}` as {show(value)}; write `"{node.text}"`', f'"{node.text}"'
    if isinstance(value, str) and value[:-1].isdecimal() and value[-1] in "kKmMgG":
        return "a suffix such as `k` works only on the command line; write the number out", None
    if value == "None":
        return "YAML spells an absent value `null`", None
    suggestion = closest(value, choices(schema))
    return did_you_mean(suggestion), suggestion
