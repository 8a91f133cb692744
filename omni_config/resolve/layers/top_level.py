"""The top-level keys of the merged deploy file."""

from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.layers.shapes import INVALID, has_only_keys, mapping_items, strict_mapping_items, typed_value
from omni_config.resolve.working import Working
from omni_config.text.wording import show

MODEL_RUNNER = {"schema": {"enum": ["v1", "v2"]}}
STRICT_BOOLEAN = {"schema": {"type": "boolean", "x-strict": True}}

_READ_ELSEWHERE = ("connectors", "edges", "pipeline", "platforms", "runtime", "stages")
_DUPLEX_MAY_BE_ZERO = ("warmup_frames",)


def read_top_level(working: Working) -> None:
    """Fill `working.top_level` with the settings that apply to the whole pipeline."""
    for key, node in working.merged.items():
        if key in _READ_ELSEWHERE:
            continue
        if key == "modes" and not working.release.switches.typed_stages:
            # It can leave stages out, which the plan does not show.
            working.ledger.use(node)
        elif key not in working.release.names("top_level"):
            ignore_top_level(working, node)
        elif node.unknown or _is_valid(working, key, node):
            working.top_level[key] = node


def ignore_top_level(working: Working, node: Node) -> None:
    if any(setting.shared for setting in node.settings()):
        working.ledger.ignore(node, Reason.HOLDER, "it only holds values that other settings refer to")
    else:
        working.ledger.ignore(node, Reason.UNKNOWN_TOP_LEVEL, f"the engine does not read `{node.key}` at the top level")


def apply_pipeline_wide_flags(working: Working) -> None:
    for name in ("async_chunk", *sorted(working.release.names("pipeline_wide"))):
        if name in working.flags.nodes and not working.flags.nodes[name].is_null:
            working.ledger.put(working.top_level, name, working.flags.nodes[name], Reason.FLAG)


def settle_top_level(working: Working) -> None:
    """Give a fate to the top-level keys that no stage takes as its own."""
    ledger, top = working.ledger, working.top_level
    for name in working.release.names("pipeline_wide") & top.keys():
        if top[name].is_null:
            ledger.unset(top[name])
    for name in ("cuda_mps", "speech_cache"):
        if name in top:
            ledger.use(top[name])
    if (
        "session_mode" in top
        and typed_value(ledger, top["session_mode"], {"schema": {"type": "string"}}) is not INVALID
    ):
        ledger.use(top["session_mode"])
    for name, node in mapping_items(ledger, top.get("duplex_session")).items():
        with unless_unknown():
            if name == "max_sessions" and working.session_mode != "duplex":
                ledger.ignore(node, Reason.INACTIVE, "it is read only with `session_mode: duplex`")
            else:
                ledger.use(node)


def whole_number(working: Working, node: Node) -> int | None:
    """For the few keys that the engine passes to `int()`, which cuts a fraction off."""
    try:
        return int(node.plain())
    except (TypeError, ValueError, OverflowError):
        message = f"`{node.name}` must be a whole number, not {show(node.plain())}"
        working.ledger.refuse(node, "invalid-value", message)
        return None


def _is_valid(working: Working, key: str, node: Node) -> bool:
    if key in ("model_runner", "cuda_mps"):
        return (
            typed_value(working.ledger, node, MODEL_RUNNER if key == "model_runner" else STRICT_BOOLEAN) is not INVALID
        )
    if key == "active_stream_window":
        return not node.value or whole_number(working, node) is not None
    if key in ("duplex_session", "speech_cache"):
        _check_section(working, key, node)
    return True


def _check_section(working: Working, key: str, node: Node) -> None:
    fields = working.release.table("sections")[key]
    items = (mapping_items if key == "duplex_session" else strict_mapping_items)(working.ledger, node)
    if not items or not has_only_keys(working.ledger, node, fields):
        return
    for name, child in items.items():
        schema, default = fields[name]["schema"], fields[name].get("default")
        if key == "speech_cache":
            typed_value(working.ledger, child, {"schema": {**schema, "x-strict": True}})
        elif type(default) in (int, float) and name not in _DUPLEX_MAY_BE_ZERO:
            if not child.is_null or name != "idle_ttl_s":
                typed_value(
                    working.ledger, child, {"schema": {"type": "number", "exclusiveMinimum": 0, "x-strict": True}}
                )
        elif not child.is_null and schema.get("type") not in ("array", "integer"):
            typed_value(working.ledger, child, fields[name])
