"""The ways in which one stage could be set up, and what each gives up."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from omni_config.memory.footprint import footprint
from omni_config.memory.offload import offload_of
from omni_config.memory.quantization import quantization_of
from omni_config.memory.stage_model import StageModel
from omni_config.model.occupancy import Footprint
from omni_config.resolve.resolution import ResolvedStage

TENSOR, LENGTH, FIXED_CACHE = "tensor_parallel_size", "max_model_len", "kv_cache_memory_bytes"
SHARE, ENCODER = "gpu_memory_utilization", "text_encoder_tp_size"
QUANTIZED = {"quantization": "fp8"}
OFFLOADS = {"enable_cpu_offload": "model_offload", "enable_layerwise_offload": "layerwise_offload"}
"""The faster first."""
_SIZES = (1, 2, 4, 8)
_SHORTEST_CONTEXT = 2048
_MOST_HALVINGS = 7

Changes = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Option:
    stage: ResolvedStage
    changes: Changes
    footprint: Footprint
    world_size: int
    offloading: int
    """0 for none that the user did not ask for; higher for a slower kind."""
    shortening: float
    """How often the context was halved. A smaller fixed cache counts for a little."""
    spreading: float
    """Its tensor-parallel size; 0 if that stays as it is. A group for its encoder counts for a little."""


def is_pinned(stage: ResolvedStage, key: str) -> bool:
    """Whether a flag or the strategy sets it, which no file can undo."""
    node = stage.nodes.get(key)
    return node is not None and node.source.kind in ("flag", "strategy")


def can_be_quantized(model: StageModel) -> bool:
    """Whether it is not yet, and has matrices that quantization is likely to reach."""
    stage = model.stage
    is_plain = not quantization_of(stage.values).methods and "quantization_config" not in model.config
    return is_plain and stage.topology.execution_type != "llm_generation" and model.loads is not None


def options_for(model: StageModel, given: Changes) -> list[Option]:
    """Each makes the `given` changes too."""
    options = []
    for tensor, (offloading, offload) in product(_tensor_sizes(model), enumerate(_offloads(model))):
        spread = {TENSOR: tensor} if tensor != model.stage.values.get(TENSOR, 1) else {}
        for encoder in _encoder_sizes(model, model.world_size(spread)):
            for shortening, changes in _shortenings(model, {**given, **spread, **encoder, **offload}):
                costs = offloading, shortening, (tensor if spread else 0) + len(encoder) / 2
                world_size = model.world_size(changes)
                options.append(Option(model.stage, changes, footprint(model, changes), world_size, *costs))
    return options


def _encoder_sizes(model: StageModel, world_size: int) -> Iterator[Changes]:
    """As it is, and over all ranks."""
    now = model.stage.values.get(ENCODER) or 1
    if now <= world_size:
        yield {}
    has_group = model.loads and any(part.has_own_group for part in model.loads.parts)
    if has_group and world_size in _SIZES and world_size != now and not is_pinned(model.stage, ENCODER):
        yield {ENCODER: world_size}


def _tensor_sizes(model: StageModel) -> list[int]:
    stage, shape = model.stage, model.attention
    now = stage.values.get(TENSOR, 1)
    if is_pinned(stage, TENSOR) or stage.values.get("use_hsdp") or stage.topology.execution_type == "llm_generation":
        return [now]
    divides = stage.topology.kind == "llm" or "tensor_parallel" in (model.features or ())
    sizes = {1, now, *(_SIZES if shape.heads and divides else ())}
    ulysses = stage.values.get("ulysses_degree", 1) if stage.values.get("ulysses_mode", "strict") == "strict" else 1
    return [size for size in sorted(sizes) if shape.splits_over(size, ulysses)] or [now]


def _offloads(model: StageModel) -> Iterator[dict[str, Any]]:
    yield {}
    stage = model.stage
    if stage.topology.kind == "diffusion" and not offload_of(stage.values):
        usable = (key for key, feature in OFFLOADS.items() if feature in (model.features or ()))
        yield from ({key: True} for key in usable if not is_pinned(stage, key))


def _shortenings(model: StageModel, changes: Changes) -> Iterator[tuple[float, Changes]]:
    stage = model.stage
    length = footprint(model, changes).length or 0
    for halvings in range(1 if is_pinned(stage, LENGTH) else _MOST_HALVINGS):
        if halvings and length >> halvings < _SHORTEST_CONTEXT:
            return
        shortened = {**changes, LENGTH: length >> halvings} if halvings else changes
        yield halvings, shortened
        if (fixed := stage.values.get(FIXED_CACHE)) and not is_pinned(stage, FIXED_CACHE):
            request = footprint(model, shortened).request_bytes
            sizes = {size for step in range(1, _MOST_HALVINGS) if request < (size := fixed >> step)} | {request}
            for step, size in enumerate(sorted(sizes - {0, fixed}, reverse=True), 1):
                yield halvings + step / (2 * _MOST_HALVINGS), {**shortened, FIXED_CACHE: size}
