"""What stays on the GPU of a diffusion stage that offloads, and what goes to host memory."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from omni_config.memory.loading import Part
from omni_config.model.occupancy import Size

BLOCKS_IN_FLIGHT = 2


class Slab(NamedTuple):
    """Like tensors, as one rank holds them."""

    size: Size
    layers: int
    """The blocks that they are spread over; 0 if they lie outside the blocks."""


class Component(NamedTuple):
    part: Part
    slabs: Sequence[Slab]

    @property
    def size(self) -> Size:
        return total(slab.size for slab in self.slabs)

    @property
    def name(self) -> str:
        """As `diffusion_offload_config` selects it."""
        if self.part.role == "transformer":
            return "dit"
        return next((name for name in ("text_encoder", "vae") if name in self.part.folder), "")


class Offload(NamedTuple):
    kind: Literal["model_offload", "layerwise_offload"]
    """Named as the feature that it needs."""
    components: Collection[str] | None = None
    """None under the older flags, which leave the choice to the model's class."""
    resident_layers: int = 0

    def selects(self, component: Component) -> bool:
        return self.components is None or component.name in self.components


class Residence(NamedTuple):
    on_the_gpu: Size
    """At its fullest."""
    in_host_memory: float = 0


def offload_of(settings: Mapping[str, Any]) -> Offload | None:
    if config := settings.get("diffusion_offload_config"):
        components = config.get("components")
        chosen = tuple(map(str, components)) if isinstance(components, list | tuple) else ()
        if config.get("mode") == "module":
            return Offload("model_offload", chosen)
        return Offload("layerwise_offload", chosen, _count(config, "layer_options", "dit", "resident_layers"))
    if settings.get("enable_distributed_layerwise_offload"):
        return Offload("layerwise_offload", resident_layers=_count(settings, "dlo_resident_layers"))
    if settings.get("enable_layerwise_offload"):
        return Offload("layerwise_offload")
    return Offload("model_offload") if settings.get("enable_cpu_offload") else None


def residence(components: Sequence[Component], offload: Offload | None, plan: Collection[str] | None) -> Residence:
    """`plan` is the class's features. Without them it may offload in a way of its own, so there is no bound."""
    if offload is None:
        return Residence(total(component.size for component in components))
    place = _taking_turns if offload.kind == "model_offload" else _streaming
    if plan is not None:
        return place(components, offload, plan)
    # The engine refuses to start unless it can stream an encoder that was named.
    found = place(components, offload, () if offload.components is None else ("streams_encoder",))
    return found._replace(on_the_gpu=Size(0, found.on_the_gpu.likely))


def total(sizes: Iterable[Size]) -> Size:
    sizes = list(sizes)
    return Size(sum(size.least for size in sizes), sum(size.likely for size in sizes))


def _taking_turns(components: Sequence[Component], offload: Offload, plan: Collection[str]) -> Residence:
    """The encoders together, and each transformer alone."""
    transformers = [it for it in components if it.part.role == "transformer"]
    encoders = [it for it in components if it.part.role == "encoder"]
    others = [it for it in components if it.part.role is None]
    if offload.components is not None and not {"dit", "text_encoder"} <= {*offload.components}:
        # One of the two stays while the other runs.
        turns = [total([it.size, *(encoder.size for encoder in encoders)]) for it in transformers]
    else:
        turns = [total(it.size for it in encoders), *(it.size for it in transformers)]
    if "on_demand_components" in plan and offload.components is None:
        turns, others = [*turns, *(it.size for it in others)], []
    elif "own_model_offload" in plan and "on_demand_components" not in plan:
        # It swaps the two halves of its transformer.
        turns = [Size(0, turn.likely / 2) for turn in turns]
    away = total(it.size for it in components if it not in others and offload.selects(it))
    return Residence(total([_largest(turns), *(it.size for it in others)]), away.likely)


def _streaming(components: Sequence[Component], offload: Offload, plan: Collection[str]) -> Residence:
    staying: list[Size] = []
    turns: list[Size] = []
    away = 0.0
    for component in components:
        is_selected = offload.selects(component)
        can_stream = component.name == "dit" or (component.name == "text_encoder" and "streams_encoder" in plan)
        is_on_demand = is_selected and "on_demand_components" in plan
        size = component.size
        if is_selected and can_stream:
            kept = offload.resident_layers if component.name == "dit" and "resident_layers" in plan else 0
            size = total(_streamed(slab, kept) for slab in component.slabs)
        if is_on_demand:
            away += component.size.likely
        elif is_selected and can_stream:
            away += sum(slab.size.likely for slab in component.slabs if slab.layers)
        (turns if is_on_demand else staying).append(size)
    return Residence(total([*staying, _largest(turns)]), away)


def _streamed(slab: Slab, kept: int) -> Size:
    """The engine may stream large modules outside the blocks too, so the bound counts only the layers that are kept."""
    if not slab.layers:
        return Size(0, slab.size.likely)
    least = slab.size.least * kept / slab.layers if kept < slab.layers else 0
    return Size(least, slab.size.likely * min(1, (kept + BLOCKS_IN_FLIGHT) / slab.layers))


def _largest(sizes: Sequence[Size]) -> Size:
    return Size(max((it.least for it in sizes), default=0), max((it.likely for it in sizes), default=0))


def _count(value: Any, *path: str) -> int:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return min(max(0, value), 2**31) if type(value) is int else 0
