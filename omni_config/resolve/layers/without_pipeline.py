"""What can still be checked when the pipeline is unknown: keys and values that no kind of stage takes."""

from typing import Any

from omni_config.model.keys import CONNECTOR_MAPS, RUNTIME_KEYS
from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import unless_unknown
from omni_config.releases.value_types import convert
from omni_config.resolve.layers.overrides import read_stage_overrides, stage_flags
from omni_config.resolve.layers.shapes import typed_value
from omni_config.resolve.layers.stage_keys import reject_key
from omni_config.resolve.layers.top_level import apply_pipeline_wide_flags
from omni_config.resolve.working import StageEntry, Working


def check_without_pipeline(working: Working, entries: dict[Any, StageEntry], strategy: Node | None) -> None:
    """Whatever is not refused is taken to be in force."""
    ledger, names = working.ledger, working.release.names
    apply_pipeline_wide_flags(working)
    for stage_id, entry in entries.items():
        settings = {}
        for key, node in entry.fields.items():
            if key in names("stage_declared") or key in RUNTIME_KEYS:
                settings[key] = node
            elif key not in CONNECTOR_MAPS:
                ledger.use(node)
        for key, node in entry.extras.items():
            ledger.put(settings, key, node, Reason.SPELLING)
        _check_settings(working, f"stage {stage_id}", settings)
    for stage_id, overrides in read_stage_overrides(working).items():
        _check_settings(working, f"stage {stage_id}", overrides)
    shared = [node for key, node in working.top_level.items() if key != "duplex_session"]
    for node in [*shared, *stage_flags(working).values(), *([strategy] if strategy else [])]:
        ledger.use(node)


def _check_settings(working: Working, label: str, settings: dict[Any, Node]) -> None:
    for key, node in settings.items():
        specs = list(working.release.keys.get(key, {}).values())
        is_tolerated = working.release.names("not_overridable" if node.source.kind == "flag" else "stage_metadata")
        if not specs and key not in is_tolerated:
            reject_key(working, key, node, label, None)
            continue
        if specs and not node.is_null and not any(_accepts(spec, node) for spec in specs):
            typed_value(working.ledger, node, specs[0])
        working.ledger.use(node)


def _accepts(spec: Any, node: Node) -> bool:
    if node.name == "num_replicas" and isinstance(node.as_written(), float) and node.value >= 1:
        # The engine may cut the fraction off.
        return True
    try:
        with unless_unknown():
            convert(node.plain(), spec["schema"])
    except ValueError:
        return False
    return True
