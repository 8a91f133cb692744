"""Request defaults: sampling after the pipeline's constraints, and pooling."""

from omni_config.model.keys import SAMPLING
from omni_config.model.nodes import PIPELINE, Location, Node
from omni_config.model.reasons import Reason
from omni_config.resolve.layers.shapes import INVALID, has_only_keys, mapping_items, typed_value
from omni_config.resolve.working import Working, WorkingStage
from omni_config.text.wording import show

STOP_IDS = "stop_token_ids"


def pipeline_node(working: Working, value: object, *path: object) -> Node:
    """A value that the registry entry supplies."""
    assert working.pipeline is not None
    return Node.of(value, Location(flag=f"the {working.pipeline.model_type} pipeline"), PIPELINE, path)


def resolve_sampling(working: Working, stage: WorkingStage, written: Node | None) -> None:
    if written is not None and written.unknown:
        stage.fields[SAMPLING] = written
        return
    stage.sampling = dict(mapping_items(working.ledger, written))
    if stage.sampling and written and typed_value(working.ledger, written, {"schema": {"type": "object"}}) is INVALID:
        stage.sampling = {}
    constraints = stage.topology.sampling_constraints
    for key, node in stage.sampling.items():
        if key not in constraints:
            working.ledger.use(node)
    for key, value in constraints.items():
        fixed = pipeline_node(working, value, "stages", stage.stage_id, "default_sampling_params", key)
        # Last, whether or not the file names it, so that removing the line leaves the plan's bytes alone.
        own = stage.sampling.pop(key, None)
        stage.sampling[key] = fixed
        if own is not None and key == STOP_IDS and working.release.switches.stop_ids_are_added:
            stage.sampling[key] = _with_required_ids(working, own, fixed)
        elif own is not None:
            detail = f"{fixed.location} always sets this to {show(value)}"
            working.ledger.ignore(own, Reason.FIXED_BY_PIPELINE, detail, by=fixed)


def _with_required_ids(working: Working, own: Node, fixed: Node) -> Node:
    """The one constraint that adds to the user's value: their ids, then the required ones."""
    if own.unknown:
        return own
    if own.value and (not isinstance(own.value, list) or any(item.children() for item in own.value)):
        message = f"`{STOP_IDS}` must be a list of token ids, not {show(own.plain())}"
        working.ledger.refuse(own, "invalid-value", message)
        return fixed
    ids: list[object] = []
    for token_id in [*(own.plain() or []), *(fixed.plain() or [])]:
        if token_id not in ids:
            ids.append(token_id)
    if ids == fixed.plain() and not working.ledger.displaced_something(own):
        detail = f"{fixed.location} always adds {show(ids)}"
        working.ledger.ignore(own, Reason.FIXED_BY_PIPELINE, detail, by=fixed)
        return fixed
    working.ledger.use(own)
    return Node.of(ids, own.location, own.source, own.path)


def resolve_pooling(working: Working, stage: WorkingStage, written: Node | None) -> None:
    if written is None or not mapping_items(working.ledger, written):
        return
    if working.release.switches.typed_stages or _is_pooling(stage):
        has_only_keys(working.ledger, written, working.release.table("sections")["pooling"])
    if _is_pooling(stage):
        working.ledger.use(written)
        stage.fields["default_pooling_params"] = written
    else:
        working.ledger.ignore(written, Reason.INACTIVE, "it is read only on an LLM stage with `runner: pooling`")


def _is_pooling(stage: WorkingStage) -> bool:
    return stage.topology.kind == "llm" and str(stage.values.get("runner")).lower() == "pooling"
