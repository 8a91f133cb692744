"""The bytes of weights on one rank of a stage."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from omni_config.checkpoint.headers import Tensors, Unknown
from omni_config.memory.loading import Part
from omni_config.model.occupancy import Size
from omni_config.text.wording import shorten

_IN_A_BLOCK = re.compile(r"(^|\.)(\w*blocks?|layers|\w+_refiner)\.N\.")
_PLAIN_DTYPES = ("BF16", "F16", "F32", "F64", "I64", "BOOL")
_ONE_BYTE_METHODS = ("fp8", "int8")
_BLOCKS_IN_FLIGHT = 2


@dataclass(frozen=True)
class Spread:
    """The settings that decide how much of a tensor one rank holds."""

    tensor: int = 1
    pipeline: int = 1
    experts: int = 1
    """By how much more than `tensor` the experts are divided."""
    shards: int = 1
    """HSDP's."""
    unexamined_ranks: int = 1
    """Further ranks, over which a class that nobody examined may divide its weights in a way of its own."""
    element_bytes: int = 2
    quantization: str | None = None
    """The method that is applied while loading."""
    offload: str | None = None
    """`model_offload` or `layerwise_offload`."""
    offloaded: frozenset[str] = frozenset()
    """The roles of the parts that it applies to."""


def is_loaded(part: Part, settings: Mapping[str, Any]) -> bool:
    if any(settings.get(key) == value for key, value in part.left_out_by.items()):
        return False
    limits = settings.get("limit_mm_per_prompt")
    counts = [limits.get(modality) for modality in part.modalities] if isinstance(limits, dict) else []
    return not counts or any((it.get("count") if isinstance(it, dict) else it) != 0 for it in counts)


def weights_on_a_rank(parts: Sequence[tuple[Part, list[Tensors]]], spread: Spread) -> Size:
    """Raises Unknown for a method of quantization whose packing is not known."""
    is_packed = any(not _is_plain(it) for _, tensors in parts for it in tensors if it.is_matrix)
    if spread.quantization not in (None, *_ONE_BYTE_METHODS) and not is_packed:
        raise Unknown(f"the size of weights quantized with {shorten(spread.quantization or '')} is not known")
    sizes = [(part, [_size(part, it, spread) for it in tensors]) for part, tensors in parts]
    totals = [(part.role, sum(size.likely for size in of_part)) for part, of_part in sizes]
    likely = sum(total for _, total in totals)
    # The two take turns on the GPU, so one that stays there saves nothing.
    if spread.offload == "model_offload" and spread.offloaded >= {"transformer", "encoder"}:
        encoders = sum(total for role, total in totals if role == "encoder")
        transformers = [total for role, total in totals if role == "transformer"]
        likely += max([encoders, *transformers]) - encoders - sum(transformers)
    if spread.offload or is_packed:
        return Size(0, likely)
    least = sum(size.least for part, of_part in sizes if part.certain and not part.pickle for size in of_part)
    return Size(least / spread.unexamined_ranks, likely)


def _is_plain(tensors: Tensors) -> bool:
    return tensors.dtype in _PLAIN_DTYPES


def _size(part: Part, tensors: Tensors, spread: Spread) -> Size:
    in_block = bool(_IN_A_BLOCK.search(tensors.name)) and tensors.layers > 0
    is_whole = bool(re.search(part.whole, tensors.name))
    # An LLM divides its embeddings too; a diffusion transformer divides only what is in its blocks.
    is_parallel = tensors.is_matrix and not is_whole and (in_block or part.role != "transformer")
    ranks = spread.tensor * (spread.experts if ".experts." in tensors.name else 1)

    least_bytes, likely_bytes = _element_bytes(part, tensors, spread, reached=is_parallel and in_block)
    least = tensors.elements * least_bytes / (1 if is_whole else ranks)
    likely = tensors.elements * likely_bytes / (ranks if is_parallel and part.divided else 1)

    if spread.pipeline > 1:
        # Which rank gets the odd layer, or what lies outside the layers, is not known.
        least *= (tensors.layers // spread.pipeline) / tensors.layers if in_block else 0
        likely /= spread.pipeline if in_block and not is_whole and part.role != "encoder" else 1
    in_flight = min(1.0, _BLOCKS_IN_FLIGHT / tensors.layers) if in_block else 0
    if spread.shards > 1 and part.role == "transformer":
        least, likely = least / spread.shards, likely * min(1, 1 / spread.shards + in_flight)
    if spread.offload == "layerwise_offload" and part.role in spread.offloaded and in_block:
        likely *= in_flight
    return Size(least, likely)


def _element_bytes(part: Part, tensors: Tensors, spread: Spread, *, reached: bool) -> Size:
    if not _is_plain(tensors):
        bits = re.search("[0-9]+", tensors.dtype)
        stored = min(int(bits[0][:3]), 64) / 8 if bits else 1
        return Size(0, stored)
    likely = part.element_bytes or (4 if part.pickle else spread.element_bytes)
    if not (spread.quantization and tensors.is_matrix):
        # A part may be built in the dtype of its own config.
        return Size(2, likely)
    if part.quantized is not None:
        reached = bool(re.search(part.quantized, tensors.name))
    return Size(1, 1 if reached and part.role != "encoder" else likely)
