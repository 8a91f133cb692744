"""`async_chunk` and `model_runner`: set for the pipeline, with a say for each stage."""

from typing import Any

from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import UnknownError, known, unless_unknown
from omni_config.resolve.layers.shapes import INVALID, typed_value
from omni_config.resolve.layers.top_level import MODEL_RUNNER, STRICT_BOOLEAN
from omni_config.resolve.working import StageEntry, Working, WorkingStage

_PLATFORMS_WITHOUT_V2 = ("npu", "xpu")


def resolve_async_chunk(working: Working, entries: dict[Any, StageEntry]) -> None:
    try:
        _resolve_async_chunk(working, entries)
    except UnknownError as error:
        working.async_chunk = error.unknown
        for stage in working.stages:
            stage.async_chunk = error.unknown


def _resolve_async_chunk(working: Working, entries: dict[Any, StageEntry]) -> None:
    known(working.ledger.hidden_file or working.flags.further)
    node = working.top_level.get("async_chunk")
    kv_transfers = (entry.extras.get("kv_transfer_config") for entry in entries.values())
    kv_transfer = next((setting for setting in kv_transfers if setting and setting.value), None)
    if not working.release.switches.typed_stages:
        kv_transfer = None
    decide = _automatic if working.release.switches.async_chunk_is_automatic else _on_by_default
    working.async_chunk = decide(working, node, kv_transfer)
    for stage in working.stages:
        own = entries[stage.stage_id].fields.get("async_chunk")
        stage.async_chunk = working.async_chunk and not (own and own.value is False)
        if own is not None:
            _settle_stage_value(working, stage, own)
    _check_edges(working)


def _obstacle(working: Working, kv_transfer: Node | None) -> str | None:
    assert working.pipeline is not None
    stages = working.pipeline.stages
    if len(stages) == 1:
        return f"the {working.pipeline.model_type} pipeline has one stage"
    if not any(stage.async_chunk_process_next_stage_input_func for stage in stages):
        return f"no stage of the {working.pipeline.model_type} pipeline produces chunks"
    return "`kv_transfer_config` cannot be combined with it" if kv_transfer else None


def _on_by_default(working: Working, node: Node | None, kv_transfer: Node | None) -> bool:
    wanted, obstacle = node is None or bool(node.value), _obstacle(working, kv_transfer)
    if len(working.stages) == 1:
        if node is not None:
            working.ledger.ignore(node, Reason.NO_CHUNKING, f"{obstacle}, so it is always off")
        return False
    if wanted and obstacle and (kv_transfer or any(stage.topology.input_sources for stage in working.stages)):
        message = f"`async_chunk` is on{'' if node else ' by default'}, but {obstacle}"
        place = node or kv_transfer or working.merged.get("pipeline") or _first_line(working)
        related = [(kv_transfer, "KV transfer is set here")]
        working.ledger.refuse(place, "unsupported-async-chunk", message, "set `async_chunk: false`", related=related)
        return False
    if node is not None:
        working.ledger.use(node)
    return wanted


def _automatic(working: Working, node: Node | None, kv_transfer: Node | None) -> bool:
    assert working.pipeline is not None
    obstacle = _obstacle(working, kv_transfer)
    required = len(working.stages) == 1 and working.pipeline.single_stage_async_chunk
    if node is None or node.is_null:
        if node is not None:
            working.ledger.unset(node)
        return required or not obstacle
    if required and node.value is False:
        message = f"the {working.pipeline.model_type} pipeline needs `async_chunk` on"
        working.ledger.refuse(node, "unsupported-async-chunk", message, "remove the setting")
    elif required:
        working.ledger.ignore(
            node, Reason.FIXED_BY_PIPELINE, f"the {working.pipeline.model_type} pipeline always has it on"
        )
    elif len(working.stages) == 1 or (obstacle and node.value):
        working.ledger.ignore(node, Reason.NO_CHUNKING, f"{obstacle}, so it is always off")
    elif typed_value(working.ledger, node, STRICT_BOOLEAN) is not INVALID:
        working.ledger.use(node)
        return bool(node.value)
    return required


def _first_line(working: Working) -> Node | None:
    first = next(iter(working.documents[0].root.value.values()), None) if working.documents else None
    return Node(None, first.location, first.source, ("async_chunk",)) if first else None


def _settle_stage_value(working: Working, stage: WorkingStage, own: Node) -> None:
    is_strict = working.release.switches.async_chunk_is_automatic
    if own.is_null:
        working.ledger.unset(own)
    elif is_strict and typed_value(working.ledger, own, STRICT_BOOLEAN) is INVALID:
        return
    elif not working.async_chunk:
        detail = "it is off for the whole pipeline, and a stage can only opt out"
        working.ledger.ignore(own, Reason.NO_CHUNKING, detail, by=working.top_level.get("async_chunk"))
    elif isinstance(own.value, bool) or working.ledger.displaced_something(own):
        working.ledger.use(own)
        stage.fields["async_chunk"] = own
    else:
        working.ledger.ignore(own, Reason.UNPARSED, "only an unquoted `false` opts a stage out")


def _check_edges(working: Working) -> None:
    for consumer in working.stages:
        for producer in (working.stages[source] for source in consumer.topology.input_sources):
            if producer.topology.async_chunk_process_next_stage_input_func and (
                producer.async_chunk != consumer.async_chunk
            ):
                on, off = (producer, consumer) if producer.async_chunk else (consumer, producer)
                message = f"`async_chunk` is off on {off.label} but on for {on.label}, at the other end of its edge"
                advice = "set it alike on both stages, or turn it off at the top level"
                working.ledger.refuse(off.fields.get("async_chunk"), "async-chunk-mismatch", message, advice)


def resolve_model_runners(working: Working, entries: dict[Any, StageEntry]) -> None:
    for stage in working.stages:
        with unless_unknown(stage, "model_runner"):
            _resolve_model_runner(working, stage, entries[stage.stage_id].fields.get("model_runner"))


def _resolve_model_runner(working: Working, stage: WorkingStage, own: Node | None) -> None:
    ledger, shared = working.ledger, working.top_level.get("model_runner")
    if own is not None and own.is_null:
        ledger.unset(own)
    elif own is not None and typed_value(ledger, own, MODEL_RUNNER) is not INVALID:
        stage.fields["model_runner"] = own
    known(ledger.hidden_file)
    chosen = stage.fields.get("model_runner", shared)
    if shared is not None and chosen is not None and chosen is not shared:
        ledger.override(shared, chosen, Reason.STAGE_VALUE, stage.stage_id)
    if chosen is not None:
        ledger.use(chosen, stage.stage_id)
        stage.model_runner = chosen.value
    for node in (shared, chosen):
        with unless_unknown():
            if node is not None and node.value == "v2":
                _check_v2(working, stage, node, in_force=node is chosen)


def _check_v2(working: Working, stage: WorkingStage, node: Node, *, in_force: bool) -> None:
    topology, mode, platform = stage.topology, working.session_mode, working.inputs.platform
    if platform in _PLATFORMS_WITHOUT_V2:
        advice = f"set `model_runner: v1` under `platforms.{platform}`"
        working.ledger.refuse(
            node, "unsupported-model-runner", f"`model_runner: v2` does not run on {platform}", advice
        )
    elif (
        in_force
        and working.release.switches.v2_runner_checks_session
        and topology.supports_native_mrv2_data_plane
        and topology.input_sources
        and mode != "turn"
        and not (mode == "duplex" and topology.supports_duplex_mrv2)
    ):
        message = f"`model_runner: v2` on {stage.label} supports only `session_mode: turn`"
        related = [(working.top_level.get("session_mode"), "the session mode")]
        working.ledger.refuse(node, "unsupported-model-runner", message, "use `v1` for this stage", related=related)
