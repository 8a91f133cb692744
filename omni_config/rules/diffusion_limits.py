"""Counts that a diffusion class refuses as it starts: of requests in a batch, and of ranks for the text encoder."""

from collections.abc import Iterator

from omni_config.memory.stage_model import StageModel
from omni_config.model.findings import Finding
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Resolution
from omni_config.rules.building import clash, facts, number, quoted
from omni_config.rules.devices import degree_nodes
from omni_config.rules.diffusion_settings import gathers_weights
from omni_config.text.wording import counted, listing

_SEQUENCES, _ENCODER_RANKS = "max_num_seqs", "text_encoder_tp_size"
_STEP_MODES = ("step_execution", "streaming_output", "diffusion_streaming_output")
# MiniMax-H3 has the 8 key-value heads of its encoder in its code.
_ENCODER_SIZES = (1, 2, 4, 8)


def check(resolution: Resolution, model: StageModel) -> Iterator[Finding]:
    for key, limit in [(_SEQUENCES, _batch), (_ENCODER_RANKS, _text_encoder)]:
        with unless_unknown():
            if number(model.stage, key) > 1:
                yield from limit(resolution, model)


def _batch(resolution: Resolution, model: StageModel) -> Iterator[Finding]:
    stage, name, features = model.stage, model.class_name, model.features
    if stage.values.get("diffusion_load_format") == "diffusers" and not stage.values.get("custom_pipeline_args"):
        name = "DiffusersAdapterPipeline"
        features = _support(resolution).get(name)
    if not facts(resolution).get("refuses_unbatched_sequences") or features is None or "request_batch" in features:
        return
    # With these, the engine gives each data-parallel rank a request of its own.
    serves_by_rank = number(stage, "data_parallel_size") > 1 and gathers_weights(stage)
    if any(map(stage.values.get, _STEP_MODES)) or (serves_by_rank and facts(resolution).get("unbatched_dlo_exception")):
        return
    node = stage.nodes[_SEQUENCES]
    message = f"{name} takes one request at a time, so {stage.label} cannot start with {quoted(node)}"
    batches_steps = "step_execution" in features and model.class_name and "cache_backend" not in stage.values
    advice = "set it to 1, or batch with `step_execution`" if batches_steps else "set it to 1"
    yield clash([node], "unsupported-by-model", message, advice)


def _text_encoder(resolution: Resolution, model: StageModel) -> Iterator[Finding]:
    stage, features, node = model.stage, model.features, model.stage.nodes[_ENCODER_RANKS]
    # A folder that was synced earlier lacks these features on every class.
    if features is None or not any("splits_text_encoder" in it for it in _support(resolution).values()):
        return
    lack = f"{model.class_name} does not divide its text encoder"
    if "reads_text_encoder_size" not in features:
        message = f"{quoted(node)} has no effect on {stage.label}: {lack}"
        yield clash([node], "ignored-by-model", message, "remove it", severity="warning")
    elif "splits_text_encoder" not in features:
        message = f"{lack}, so {stage.label} cannot start with {quoted(node)}"
        yield clash([node], "unsupported-by-model", message, "remove it")
    elif (stage.values.get("model_loaded") or {}).get("text_encoder", True):
        size, sizes = number(stage, _ENCODER_RANKS), [it for it in _ENCODER_SIZES if it <= stage.world_size]
        if size > stage.world_size:
            problem = f"is more than the {counted(stage.world_size, 'GPU')} of {stage.label}"
        else:
            problem = f"does not divide the {_ENCODER_SIZES[-1]} key-value heads of the text encoder of {stage.label}"
        if size not in sizes:
            message = f"{quoted(node)} {problem}, so it cannot start"
            yield clash([node, *degree_nodes(stage)], "text-encoder-group", message, f"use {listing(sizes, 'or')}")


def _support(resolution: Resolution) -> dict[str, list[str]]:
    classes: dict[str, list[str]] = (resolution.release.optional_table("support") or {}).get("diffusion", {})
    return classes
