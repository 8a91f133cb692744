"""`--forced-aligner`: a stage that the engine appends to the pipeline."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from omni_config.model.nodes import FLAG_RANK, Node, Source
from omni_config.model.reasons import Reason
from omni_config.releases.pipeline_entries import StageTopology
from omni_config.resolve.layers.inheritance import load_file
from omni_config.resolve.layers.sampling import pipeline_node
from omni_config.resolve.layers.shapes import mapping_items
from omni_config.resolve.resolution import Merged
from omni_config.resolve.working import StageEntry, Working

ALIGNER_FLAGS = ("forced_aligner", "forced_aligner_config", "forced_aligner_device")
_DEFAULTS_FILE = "qwen3_tts_forced_aligner.yaml"
_DECODER = "vllm_omni.model_executor.stage_input_processors.forced_aligner.decode_pooling_output"


def has_aligner(working: Merged) -> bool:
    is_asked_for = _is_given(working, "forced_aligner") or _is_given(working, "forced_aligner_config")
    return is_asked_for and not working.is_generic and working.release.switches.aligner_is_a_stage


def _is_given(working: Merged, name: str) -> bool:
    return name in working.flags.nodes and bool(working.flags.nodes[name].as_written())


def add_aligner(working: Working, entries: dict[Any, StageEntry]) -> None:
    """Append the stage and its entry. Raises ConfigError if the aligner's file cannot be read."""
    assert working.pipeline is not None
    stage_id = len(working.pipeline.stages)

    def given(value: Any, key: str) -> Node:
        return pipeline_node(working, value, "stages", stage_id, key)

    defaults = working.release.bundled[_DEFAULTS_FILE]["forced_aligner"]
    settings = {key: given(value, key) for key, value in defaults.items()}
    for key, node in _written_settings(working).items():
        if key in defaults:
            working.ledger.put(settings, key, node, Reason.FLAG)
        else:
            working.ledger.ignore(node, Reason.UNKNOWN_TOP_LEVEL, "the aligner has no such setting")
    if _is_given(working, "forced_aligner"):
        working.ledger.put(settings, "model", working.flags.nodes["forced_aligner"], Reason.FLAG)
    architecture, task = settings.pop("architecture"), settings.pop("pooling_task")
    working.ledger.use(architecture)
    working.ledger.use(task)

    fields = {key: settings.pop(key) for key in ("gpu_memory_utilization", "max_model_len")}
    fields["async_scheduling"] = given(False, "async_scheduling")
    if "async_chunk" in working.release.names("stage_reserved"):
        fields["async_chunk"] = given(False, "async_chunk")
    fields["default_pooling_params"] = given({"task": task.plain()}, "default_pooling_params")
    if "forced_aligner_device" in working.flags.nodes:
        fields["devices"] = working.flags.nodes["forced_aligner_device"]
    settings["hf_overrides"] = given({"architectures": [architecture.plain()]}, "hf_overrides")
    settings["pooling_output_decoder"] = given(_DECODER, "pooling_output_decoder")
    entries[stage_id] = StageEntry(None, fields, settings)

    stage = StageTopology(
        stage_id=stage_id,
        model_stage="forced_aligner",
        input_sources=[stage_id - 1],
        final_output=True,
        final_output_type="timestamps",
        owns_tokenizer=True,
        requires_multimodal_data=True,
        model_arch=str(architecture.value),
    )
    working.pipeline = replace(working.pipeline, stages=[*working.pipeline.stages, stage])


def _written_settings(working: Working) -> dict[Any, Node]:
    flag = working.flags.nodes.get("forced_aligner_config")
    if flag is None or flag.unknown or not flag.value:
        return {}
    document = load_file(working, Path(flag.value), Source("aligner", FLAG_RANK - 1), flag)
    working.other_documents.append(document)
    root = document.root
    for key, node in root.value.items() if "forced_aligner" in root.value else ():
        if key != "forced_aligner":
            working.ledger.ignore(node, Reason.UNKNOWN_TOP_LEVEL, "only `forced_aligner` is read in this file")
    return mapping_items(working.ledger, root.value.get("forced_aligner", root), may_be_null=False)
