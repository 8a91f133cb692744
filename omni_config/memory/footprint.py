"""What one rank of a stage needs under given settings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from omni_config.checkpoint.headers import Unreadable
from omni_config.memory.loading import Part
from omni_config.memory.offload import offload_of
from omni_config.memory.quantization import QUANTIZATION_SETTINGS, quantization_of
from omni_config.memory.stage_model import StageModel
from omni_config.memory.weights import Spread, is_loaded, weights_on_a_rank
from omni_config.model.keys import OFFLOAD_FLAGS
from omni_config.model.occupancy import BLOCK_TOKENS, GIB, Footprint, Measurement, Size, WorkingMemory

if TYPE_CHECKING:
    from omni_config.probe.answers import Answer

_CACHE_BYTES = {"float16": 2, "bfloat16": 2, "fp8": 1, "fp8_e4m3": 1, "fp8_e5m2": 1}
_WORKING = {
    "llm_ar": WorkingMemory(0.8 * GIB, 2 * GIB),
    "llm_generation": WorkingMemory(0.3 * GIB, 1.5 * GIB),
    "diffusion": WorkingMemory(1.6 * GIB, 6 * GIB),
}
_DEGREES = ("tensor_parallel_size", "pipeline_parallel_size", "text_encoder_tp_size", "hsdp_shard_size")
_UNLOADED = 0.25
"""The part of a whole checkpoint that a stage may well leave on the disk."""
_LARGEST = 2**62
"""Any setting beyond this fits no GPU either, and would overflow the arithmetic."""


def footprint(model: StageModel, changes: Mapping[str, Any] | None = None) -> Footprint:
    """Under the stage's settings, with `changes` made to them. A logged figure takes the place of ours."""
    settings = model.settings(changes or {})
    found = replace(cache_footprint(model, settings), working=_WORKING[model.stage.topology.execution_type])
    try:
        found = _with_weights(found, model, settings)
    except Unreadable as error:
        found = replace(found, unknown=str(error))
    return _as_measured(found, model.measurement, settings) if model.measurement else found


def cache_footprint(model: StageModel, settings: Mapping[str, Any]) -> Footprint:
    """The part of the footprint that needs no header."""
    if model.stage.topology.execution_type != "llm_ar":
        return Footprint(kv_bytes_per_token=None if settings.get("diffusion_kv_mode") == "paged_scheduler" else 0)
    fixed = _size(settings, "kv_cache_memory_bytes") or None
    probed, block = model.probed(settings), _size(settings, "block_size") or BLOCK_TOKENS
    per_token = probed.kv_bytes_per_token if probed else _kv_bytes_per_token(model, settings)
    if per_token and (blocks := _size(settings, "num_gpu_blocks_override")):
        fixed = blocks * block * per_token
    given, longest = _size(settings, "max_model_len"), (probed and probed.length) or model.likely_attention.length
    is_probed_whole = probed is not None and (given or probed.length) is not None
    return Footprint(
        kv_bytes_per_token=per_token,
        # With -1 the engine fits the length to the cache.
        length=longest if given is None else given if given > 0 else None,
        block_tokens=block,
        fixed_cache=fixed,
        # A quantized checkpoint may name a narrower dtype for the cache.
        is_certain=(model.is_checked or is_probed_whole) and "quantization_config" not in model.config,
    )


def settings_that_move_weights(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of them that are not at rest."""
    switches = (*OFFLOAD_FLAGS, "diffusion_offload_config", "dlo_resident_layers", *QUANTIZATION_SETTINGS)
    degrees = {key: settings[key] for key in _DEGREES if type(settings.get(key)) is int and settings[key] > 1}
    return degrees | {key: settings[key] for key in switches if settings.get(key)}


def _with_weights(found: Footprint, model: StageModel, settings: Mapping[str, Any]) -> Footprint:
    if model.loads and model.loads.ample_gib:
        found = replace(found, working=found.working._replace(ample=model.loads.ample_gib * GIB))
    spread = _spread(model, settings)
    if probed := model.probed(settings):
        return _as_probed(found, probed, spread)
    parts = [(part, tensors) for part, tensors in model.tensors if is_loaded(part, settings)]
    (least, likely), host_bytes = weights_on_a_rank(parts, spread)
    hoped = weights_on_a_rank([(replace(part, divided=True), tensors) for part, tensors in parts], spread).on_the_gpu
    return replace(
        found,
        weights=Size(least if model.is_checked else 0, likely),
        source="table" if model.loads else "estimate",
        doubt=likely - hoped.likely * (1 if model.loads else 1 - _UNLOADED),
        host_bytes=host_bytes,
    )


def _as_probed(found: Footprint, probed: "Answer", spread: Spread) -> Footprint:
    """The loader has divided and quantized the weights. What is left is what the engine does once they are loaded."""
    parts = [
        (Part(piece.component, element_bytes=1, role=piece.role, certain=piece.is_certain), piece.tensors)
        for piece in probed.pieces
    ]
    after_loading = Spread(shards=spread.shards, offload=spread.offload, offload_plan=spread.offload_plan)
    weights, host_bytes = weights_on_a_rank(parts, after_loading)
    return replace(found, weights=weights, source="probe", host_bytes=host_bytes)


def _as_measured(ours: Footprint, measured: Measurement, settings: Mapping[str, Any]) -> Footprint:
    if measured.working is not None:
        # A later request may be larger than any that was logged.
        ample = measured.working if ours.kv_bytes_per_token != 0 else max(measured.working, ours.working.ample)
        ours = replace(ours, working=WorkingMemory(measured.working, ample))
    if "max_model_len" not in settings and measured.length:
        ours = replace(ours, length=measured.length)
    if settings_that_move_weights(settings) != measured.settings:
        return replace(ours, weights=ours.weights and _resized(ours, ours.likely_weights * measured.scale))
    if measured.kv_bytes_per_token:
        ours = replace(ours, kv_bytes_per_token=measured.kv_bytes_per_token, is_certain=False)
    if measured.weights:
        ours = replace(ours, weights=_resized(ours, measured.weights), source="log", doubt=0, unknown=None)
    return ours


def _resized(ours: Footprint, likely: float) -> Size:
    return Size(min(ours.least_weights, likely), likely)


def _kv_bytes_per_token(model: StageModel, settings: Mapping[str, Any]) -> int | None:
    shape, dtype = model.likely_attention, settings.get("kv_cache_dtype", "auto")
    element = _element_bytes(settings) if dtype == "auto" else _CACHE_BYTES.get(dtype)
    if not (shape.is_full and shape.layers and shape.kv_heads and shape.head_size and element):
        return None
    layers = shape.layers // settings.get("pipeline_parallel_size", 1)
    heads = max(1, shape.kv_heads // settings.get("tensor_parallel_size", 1))
    ranks = settings.get("decode_context_parallel_size", 1) * settings.get("prefill_context_parallel_size", 1)
    return int(2 * layers * heads * shape.head_size * element // ranks)


def _spread(model: StageModel, settings: Mapping[str, Any]) -> Spread:
    spread = Spread(
        tensor=settings.get("tensor_parallel_size", 1),
        pipeline=settings.get("pipeline_parallel_size", 1),
        element_bytes=_element_bytes(settings),
        quantization=quantization_of(settings),
    )
    if model.stage.topology.kind == "llm":
        copies = settings.get("data_parallel_size", 1) * settings.get("prefill_context_parallel_size", 1)
        return replace(spread, experts=copies)
    offload = offload_of(settings)
    tensor = spread.tensor if model.may_have("tensor_parallel") else 1
    return replace(
        spread,
        tensor=tensor,
        pipeline=spread.pipeline if "pipeline_parallel" in (model.features or ()) else 1,
        shards=max(1, settings.get("hsdp_shard_size", 1)) if settings.get("use_hsdp") else 1,
        text_encoder=max(1, settings.get("text_encoder_tp_size") or 1),
        unexamined_ranks=1 if model.loads and model.loads.is_examined else model.world_size(settings) // tensor,
        offload=offload if offload and model.may_have(offload.kind) else None,
        offload_plan=model.offload_plan,
    )


def _size(settings: Mapping[str, Any], key: str) -> int | None:
    return None if settings.get(key) is None else int(min(settings[key], _LARGEST))


def _element_bytes(settings: Mapping[str, Any]) -> int:
    """Left to itself, the engine takes 16 bits whatever the checkpoint has."""
    return 4 if str(settings.get("dtype")).lower().removeprefix("torch.") in ("float", "float32", "fp32") else 2
