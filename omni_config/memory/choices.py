"""A layout as the settings that have to change, each with its reason."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from omni_config.memory.batching import SEQUENCES
from omni_config.memory.options import ENCODER, FIXED_CACHE, LENGTH, SHARE, TENSOR, is_pinned
from omni_config.memory.search import Layout, Setup
from omni_config.model.occupancy import gib
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.text.wording import counted

_OFFLOADS = {
    "enable_cpu_offload": "its encoders and its transformer take turns on the GPU",
    "enable_layerwise_offload": "its transformer is streamed to the GPU layer by layer",
}


class Choice(NamedTuple):
    stage: ResolvedStage
    key: str
    value: Any
    reason: str


def choices(layout: Layout, resolution: Resolution) -> list[Choice]:
    return [
        Choice(setup.option.stage, *choice)
        for setup in layout.setups
        for choice in (
            *_of_setup(setup, resolution),
            *_for_callers(setup, layout, resolution),
            *_idle_share(setup, layout, resolution),
        )
    ]


def given_up(layout: Layout) -> list[str]:
    losses = []
    for setup in layout.setups:
        label, changes = setup.option.stage.label, setup.option.changes
        if LENGTH in changes:
            full = changes[LENGTH] << int(setup.option.shortening)
            losses.append(f"context: {label} takes {changes[LENGTH]:,} tokens, not {full:,}")
        if FIXED_CACHE in changes and changes[FIXED_CACHE] < setup.option.stage.values[FIXED_CACHE]:
            losses.append(f"concurrency: {label} has only {gib(changes[FIXED_CACHE])} of KV cache")
        if layout.callers and (shortfall := _shortfall(setup, layout.callers)):
            losses.append(f"concurrency: {label} {shortfall}")
        host = gib(setup.option.footprint.host_bytes * setup.option.world_size * len(setup.devices))
        effects = (effect for key, effect in _OFFLOADS.items() if key in changes)
        losses += [f"speed: on {label}, {effect}, with {host} of weights in host memory" for effect in effects]
    if layout.is_tight:
        losses.append("headroom: a large request may run out of memory")
    return losses


def _shortfall(setup: Setup, callers: int) -> str | None:
    replicas = len(setup.devices)
    if setup.batch_limit * replicas < callers:
        return f"runs {counted(setup.batch_limit * replicas, 'request')} at once, not {callers}; the others wait"
    if setup.at_once is not None and setup.at_once * replicas < callers:
        held = counted(setup.at_once * replicas, "request")
        return f"has KV cache for {held} of full length, not {callers}; more run at once if they are shorter"
    return None


def _for_callers(setup: Setup, layout: Layout, resolution: Resolution) -> Iterator[tuple[str, Any, str]]:
    replicas, changes = len(setup.devices), setup.option.changes
    if replicas != len(resolution.replicas_of(setup.option.stage)):
        yield "num_replicas", replicas, "The further replicas run on GPUs that would be idle."
    if SEQUENCES in changes:
        yield SEQUENCES, changes[SEQUENCES], f"{layout.callers} callers over {counted(replicas, 'replica')}."


def _of_setup(setup: Setup, resolution: Resolution) -> Iterator[tuple[str, Any, str]]:
    stage, changes, footprint = setup.option.stage, setup.option.changes, setup.option.footprint
    weights = gib(footprint.likely_weights)
    # The file should name each stage that it starts.
    is_unlisted = stage.listed_at is None and not resolution.is_generic
    is_default = resolution.is_generic and setup.devices == [tuple(range(setup.option.world_size))]
    if is_unlisted or (setup.moves and not (is_default and stage.nodes["devices"].source.kind == "pipeline")):
        devices = ",".join(str(index) for replica in setup.devices for index in replica)
        yield "devices", devices, f"There is room here for {weights} of weights on each rank."
    if TENSOR in changes:
        yield TENSOR, changes[TENSOR], f"{counted(changes[TENSOR], 'GPU')}: the fewest on which this layout fits."
    if ENCODER in changes:
        yield (
            ENCODER,
            changes[ENCODER],
            "The text encoder is divided over all ranks; otherwise the first holds it whole.",
        )
    if setup.share is not None and setup.share != resolution.replicas_of(stage)[0].share:
        request = f", {gib(footprint.request_bytes)} for the longest request" if footprint.request_bytes else ""
        yield SHARE, setup.share, f"Holds {weights} of weights{request} and working memory; the rest is KV cache."
    if LENGTH in changes:
        yield LENGTH, changes[LENGTH], "The KV cache for a longer request does not fit."
    if FIXED_CACHE in changes:
        longest = counted(changes[FIXED_CACHE] // (footprint.request_bytes or changes[FIXED_CACHE]), "full request")
        yield FIXED_CACHE, changes[FIXED_CACHE], f"{gib(changes[FIXED_CACHE])}: holds {longest}, and fits."
    for key, effect in _OFFLOADS.items():
        if key in changes:
            yield key, True, f"The weights do not fit otherwise. Slower: {effect}."


def _idle_share(setup: Setup, layout: Layout, resolution: Resolution) -> Iterator[tuple[str, Any, str]]:
    """A share that reserves nothing should not seem to promise memory."""
    stage = setup.option.stage
    node = stage.nodes.get(SHARE)
    if node is None or is_pinned(stage, SHARE) or resolution.replicas_of(stage)[0].reserves:
        return
    if stage.topology.kind == "diffusion" and not node.source.bundled:
        yield SHARE, None, "A diffusion stage takes what it needs, whatever its share."
    elif stage.topology.execution_type == "llm_generation":
        taken = [(index, other.share or 0) for other in layout.setups for replica in other.devices for index in replica]
        fullest = max(sum(share for on, share in taken if on == index) for it in setup.devices for index in it)
        if (left := round(1 - fullest, 6)) < stage.values[SHARE]:
            yield SHARE, left, "What the other stages leave. This stage takes what it needs, whatever its share."
