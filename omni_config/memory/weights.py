"""The bytes of weights on one rank of a stage."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from omni_config.checkpoint.headers import Tensors, Unreadable
from omni_config.memory.loading import Part
from omni_config.memory.offload import BLOCKS_IN_FLIGHT, Component, Offload, Residence, Slab, residence
from omni_config.memory.quantization import Quantization
from omni_config.model.occupancy import Size
from omni_config.text.wording import shorten

_IN_A_BLOCK = re.compile(r"(^|\.)(\w*blocks?|\w*layers|\w+_refiner)\.N\.")
_PLAIN_DTYPES = ("BF16", "F16", "F32", "F64", "I64", "BOOL")
_ONE_BYTE_METHOD = re.compile(r"(mx)?fp8(_per_\w+)?|int8")


@dataclass(frozen=True)
class Spread:
    """The settings that decide how much of a tensor one rank holds. The defaults change nothing."""

    tensor: int = 1
    pipeline: int = 1
    experts: int = 1
    """By how much more than `tensor` the experts are divided."""
    shards: int = 1
    """HSDP's."""
    text_encoder: int = 1
    """The ranks of an encoder that has a group of its own."""
    unexamined_ranks: int = 1
    """Further ranks, over which a class that nobody examined may divide its weights in a way of its own."""
    element_bytes: int = 2
    quantization: Quantization = field(default_factory=Quantization)
    offload: Offload | None = None
    offload_plan: Collection[str] | None = None
    """The features of the class, if they say how it offloads."""


def is_loaded(part: Part, settings: Mapping[str, Any]) -> bool:
    if any(settings.get(key) == value for key, value in part.left_out_by.items()):
        return False
    limits = settings.get("limit_mm_per_prompt")
    counts = [limits.get(modality) for modality in part.modalities] if isinstance(limits, dict) else []
    return not counts or any((it.get("count") if isinstance(it, dict) else it) != 0 for it in counts)


def weights_on_a_rank(parts: Sequence[tuple[Part, list[Tensors]]], spread: Spread) -> Residence:
    """Raises Unreadable for a method of quantization whose packing is not known."""
    is_packed = any(not _is_plain(it) for _, tensors in parts for it in tensors if it.is_matrix)
    for method in () if is_packed else spread.quantization.methods:
        if not _ONE_BYTE_METHOD.fullmatch(method.name):
            raise Unreadable(f"the size of weights quantized with {shorten(method.name)} is not known")
    components = [Component(part, [_slab(part, it, spread) for it in tensors]) for part, tensors in parts]
    found = residence(components, spread.offload, spread.offload_plan)
    least = 0 if is_packed else found.on_the_gpu.least / spread.unexamined_ranks
    return found._replace(on_the_gpu=Size(least, found.on_the_gpu.likely))


def _is_plain(tensors: Tensors) -> bool:
    return tensors.dtype in _PLAIN_DTYPES


def _slab(part: Part, tensors: Tensors, spread: Spread) -> Slab:
    layers = tensors.layers if _IN_A_BLOCK.search(tensors.name) else 0
    elements: float = tensors.elements
    if part.most_layers and layers > part.most_layers:
        elements, layers = elements * part.most_layers / layers, part.most_layers
    is_whole = bool(re.search(part.whole, tensors.name))
    # An LLM divides its embeddings too; a diffusion transformer divides only what is in its blocks.
    is_parallel = tensors.is_matrix and not is_whole and (layers > 0 or part.role != "transformer")
    ranks = spread.text_encoder if part.has_own_group else spread.tensor
    if ".experts." in tensors.name:
        ranks *= spread.experts

    least_bytes, likely_bytes = _element_bytes(part, tensors, spread, is_reached=is_parallel and layers > 0)
    least = elements * least_bytes / (1 if is_whole else ranks) if part.certain and not part.pickle else 0
    likely = elements * likely_bytes / (ranks if is_parallel and part.divided else 1)

    if spread.pipeline > 1:
        # Which rank gets the odd layer, or what lies outside the layers, is not known.
        least *= (layers // spread.pipeline) / layers if layers else 0
        likely /= spread.pipeline if layers and not is_whole and part.role != "encoder" else 1
    if spread.shards > 1 and part.role == "transformer":
        in_flight = BLOCKS_IN_FLIGHT / layers if layers else 0
        least, likely = least / spread.shards, likely * min(1, 1 / spread.shards + in_flight)
    return Slab(Size(least, likely), layers)


def _element_bytes(part: Part, tensors: Tensors, spread: Spread, *, is_reached: bool) -> Size:
    if not _is_plain(tensors):
        bits = re.search("[0-9]+", tensors.dtype)
        stored = min(int(bits[0][:3]), 64) / 8 if bits else 1
        return Size(0, stored)
    plain = part.element_bytes or (4 if part.pickle else spread.element_bytes)
    if not (spread.quantization.methods and tensors.is_matrix):
        # A part may be built in the dtype of its own config.
        return Size(min(2, plain), plain)
    if part.quantized is not None:
        is_reached = bool(re.search(part.quantized, tensors.name))
    elif part.role == "encoder":
        is_reached = False
    component = PurePosixPath(part.folder).name or "transformer"
    method = spread.quantization.of(component if part.role else None)
    reach = method.reach(tensors) if method and is_reached else 0
    return Size(1, reach + (1 - reach) * plain)
