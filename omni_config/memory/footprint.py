"""What one rank of a stage needs under given settings."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from omni_config.checkpoint.headers import Unknown
from omni_config.memory.stage_model import StageModel
from omni_config.memory.weights import Spread, is_loaded, weights_on_a_rank
from omni_config.model.occupancy import BLOCK_TOKENS, GIB, Footprint, Size, WorkingMemory

_QUANTIZATION = ("quantization", "quantization_config", "diffusion_quantization_config")
_CACHE_BYTES = {"float16": 2, "bfloat16": 2, "fp8": 1, "fp8_e4m3": 1, "fp8_e5m2": 1}
_ROLES = {"dit": "transformer", "text_encoder": "encoder"}
_WORKING = {
    "llm_ar": WorkingMemory(0.8 * GIB, 2 * GIB),
    "llm_generation": WorkingMemory(0.3 * GIB, 1.5 * GIB),
    "diffusion": WorkingMemory(1.6 * GIB, 6 * GIB),
}
_LARGEST = 2**62
"""Any setting beyond this fits no GPU either, and would overflow the arithmetic."""


def footprint(model: StageModel, changes: Mapping[str, Any] | None = None) -> Footprint:
    """Under the stage's settings, with `changes` made to them."""
    settings = {**model.stage.values, **(changes or {})}
    cache = replace(cache_footprint(model, settings), working=_WORKING[model.stage.topology.execution_type])
    try:
        parts = [(part, tensors) for part, tensors in model.tensors if is_loaded(part, settings)]
        weights = weights_on_a_rank(parts, _spread(model, settings))
    except Unknown as error:
        return replace(cache, unknown=str(error))
    return replace(cache, weights=weights if model.is_checked else Size(0, weights.likely))


def cache_footprint(model: StageModel, settings: Mapping[str, Any]) -> Footprint:
    """The part of the footprint that needs no header."""
    settings = {key: min(value, _LARGEST) if type(value) is int else value for key, value in settings.items()}
    has_cache = model.stage.topology.execution_type == "llm_ar"
    fixed = (has_cache and settings.get("kv_cache_memory_bytes")) or None
    try:
        _ = model.loads
    except Unknown:
        return Footprint(fixed_cache=fixed)
    if not has_cache:
        return Footprint(kv_bytes_per_token=None if settings.get("diffusion_kv_mode") == "paged_scheduler" else 0)
    per_token, block = _kv_bytes_per_token(model, settings), settings.get("block_size") or BLOCK_TOKENS
    if per_token and (blocks := settings.get("num_gpu_blocks_override")):
        fixed = blocks * block * per_token
    given = settings.get("max_model_len")
    return Footprint(
        kv_bytes_per_token=per_token,
        # With -1 the engine fits the length to the cache.
        length=model.attention.length if given is None else given if given > 0 else None,
        block_tokens=block,
        fixed_cache=fixed,
        # A quantized checkpoint may name a narrower dtype for the cache.
        is_certain=model.is_checked and "quantization_config" not in model.config,
    )


def _kv_bytes_per_token(model: StageModel, settings: Mapping[str, Any]) -> int | None:
    shape, dtype = model.attention, settings.get("kv_cache_dtype", "auto")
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
        quantization=next((_method(settings[key]) for key in _QUANTIZATION if settings.get(key)), None),
    )
    if model.stage.topology.kind == "llm":
        copies = settings.get("data_parallel_size", 1) * settings.get("prefill_context_parallel_size", 1)
        return replace(spread, experts=copies)
    offload, offloaded = offload_of(settings)
    tensor = spread.tensor if model.may_have("tensor_parallel") else 1
    return replace(
        spread,
        tensor=tensor,
        pipeline=spread.pipeline if "pipeline_parallel" in (model.features or ()) else 1,
        shards=max(1, settings.get("hsdp_shard_size", 1)) if settings.get("use_hsdp") else 1,
        unexamined_ranks=1 if model.loads.is_examined else model.world_size(settings) // tensor,
        offload=offload if offload and model.may_have(offload) else None,
        offloaded=offloaded,
    )


def offload_of(settings: Mapping[str, Any]) -> tuple[str | None, frozenset[str]]:
    """The kind of offload that a diffusion stage asks for, named as a feature, and the roles that it applies to."""
    if config := settings.get("diffusion_offload_config"):
        kind = "model_offload" if config.get("mode") == "module" else "layerwise_offload"
        return kind, frozenset(role for name, role in _ROLES.items() if name in (config.get("components") or ()))
    if settings.get("enable_layerwise_offload") or settings.get("enable_distributed_layerwise_offload"):
        return "layerwise_offload", frozenset({"transformer"})
    return ("model_offload" if settings.get("enable_cpu_offload") else None), frozenset(_ROLES.values())


def _element_bytes(settings: Mapping[str, Any]) -> int:
    """Left to itself, the engine takes 16 bits whatever the checkpoint has."""
    return 4 if str(settings.get("dtype")).lower().removeprefix("torch.") in ("float", "float32", "fp32") else 2


def _method(quantization: Any) -> str | None:
    """From a name, or a mapping (perhaps as JSON) with one `method` or with one for each component."""
    if isinstance(quantization, str) and quantization.startswith("{"):
        with suppress(ValueError, RecursionError):
            quantization = json.loads(quantization)
    if not isinstance(quantization, dict):
        return None if str(quantization).lower() == "none" else str(quantization).lower()
    named = quantization.get("method") or quantization.get("quant_method")
    methods = {_method(it) for it in ([named] if named else quantization.values())} - {None}
    return " and ".join(sorted(map(str, methods))) or None
