"""Searches for the layout that gives up least on a machine, and for the smallest machines that have one."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from omni_config.checkpoint.headers import Unreadable
from omni_config.memory.batching import SEQUENCES, batch_limit, largest_batch_limit, requests_at_once
from omni_config.memory.options import FIXED_CACHE, QUANTIZED, Option, can_be_quantized, is_pinned, options_for
from omni_config.memory.placing import KEPT_BY_THE_DRIVER, Claim, Devices, Division, multiplied, place
from omni_config.memory.stage_model import stage_models
from omni_config.model.gpus import parse_gpus
from omni_config.model.occupancy import CONTEXT, GIB
from omni_config.model.replicas import device_index
from omni_config.resolve.resolution import Resolution

_COMMON_CARDS = ("L4", "RTX4090", "RTX5090", "L40S", "H100", "H200")
MOST_GPUS = 8


@dataclass(frozen=True)
class Setup:
    """Where and how a stage runs."""

    option: Option
    devices: Devices
    moves: bool
    share: float | None
    """None if it has no use for one."""
    batch_limit: int
    at_once: int | None
    """The requests of full length that one replica runs together."""


@dataclass(frozen=True)
class Layout:
    setups: Sequence[Setup]
    is_tight: bool
    """Some stage has less working memory than is ample."""
    callers: int | None
    """How many it was sized for."""

    @property
    def gives_up_nothing(self) -> bool:
        return not (self.is_tight or any(it.option.offloading or it.option.shortening for it in self.setups))


class Machine(NamedTuple):
    gpus: str
    """As `--gpus` takes it."""
    layout: Layout


class Search:
    """Raises Unreadable if the weights of a stage are."""

    def __init__(self, resolution: Resolution, callers: int | None = None, quantized: Collection[int] = ()) -> None:
        """The stages in `quantized` are taken as if the user had asked for that."""
        self._resolution, self._callers = resolution, callers
        self.models = [it for it in stage_models(resolution) if resolution.replicas_of(it.stage)[0].started_here]
        options = [options_for(model, QUANTIZED if model.stage.stage_id in quantized else {}) for model in self.models]
        for of_stage in options:
            if not any(option.footprint.weights for option in of_stage):
                raise Unreadable(f"the memory of {of_stage[0].stage.label} is unknown: {of_stage[0].footprint.unknown}")
        self._claims = {
            is_tight: [[self._claim(it, is_tight) for it in of_stage if _can_start(it)] for of_stage in options]
            for is_tight in (False, True)
        }

    def layouts(self, sizes: Sequence[float]) -> Iterator[Layout]:
        """Those that fit GPUs of these GiB, the best first."""
        machine = [size * GIB for size in sizes]
        for is_tight, chosen in self._candidates(machine):
            for way in ("keep", "spread", "pack"):
                placed = place(chosen, machine, way)
                if placed and Division(placed, machine).fits:
                    placed = {claim: placed[claim] for claim in chosen}
                    if self._callers and (more := multiplied(placed, machine, self._callers)) != placed:
                        yield Layout(self._setups(more, machine), is_tight, self._callers)
                    yield Layout(self._setups(placed, machine), is_tight, self._callers)
                    break

    def _candidates(self, machine: Sequence[float]) -> Iterator[tuple[bool, Sequence[Claim]]]:
        """One option for each stage. Little headroom is better than offload, and worse than a shorter context."""
        for offloads, is_tight in product((False, True), repeat=2):
            possible = [[it for it in of_stage if _fits_alone(it, machine)] for of_stage in self._claims[is_tight]]
            alike = (it for it in product(*possible) if any(claim.option.offloading for claim in it) == offloads)
            yield from ((is_tight, it) for it in sorted((it for it in alike if _fits_in_sum(it, machine)), key=_loss))

    def _claim(self, option: Option, is_tight: bool) -> Claim:
        resolution, stage, footprint = self._resolution, option.stage, option.footprint
        working = footprint.working.least if is_tight else footprint.working.ample
        need = footprint.likely_weights + (footprint.fixed_cache or footprint.request_bytes) + working
        replicas = resolution.replicas_of(stage)
        present = [tuple(index for it in each.devices if (index := device_index(it)) is not None) for each in replicas]
        can_stay = stage.devices_fit and all(len(set(devices)) == option.world_size for devices in present)
        is_fixed = is_pinned(stage, "devices") or is_pinned(stage, "num_replicas") or "stage_id" in resolution.flags
        can_multiply = not (is_fixed or takes_only_flags(resolution))
        share = replicas[0].reserved_share or None
        return Claim(option, need, len(replicas), present if can_stay else None, share, can_multiply)

    def _setups(self, placed: dict[Claim, Devices], machine: Sequence[float]) -> list[Setup]:
        division = Division(placed, machine)
        limits = {claim: batch_limit(claim.option.stage) for claim in placed}
        if self._callers:
            wanted: dict[Claim, float] = {}
            for claim, replicas in placed.items():
                largest = largest_batch_limit(self._resolution, claim.option.stage)
                callers = int(min(math.ceil(self._callers / len(replicas)), largest))
                limits[claim], wanted[claim] = (
                    max(limits[claim], callers),
                    callers * claim.option.footprint.request_bytes,
                )
            division.grow_caches(wanted)
        division.hand_out_the_rest()
        setups = []
        for claim, devices in placed.items():
            option, cache, changes = claim.option, division.cache(claim), dict(claim.option.changes)
            if limits[claim] != batch_limit(option.stage):
                changes[SEQUENCES] = limits[claim]
            if cache > (option.footprint.fixed_cache or math.inf):
                changes[FIXED_CACHE] = int(cache)
            at_once = requests_at_once(option.footprint, cache, limits[claim])
            option, share = replace(option, changes=changes), division.shares.get(claim)
            setups.append(Setup(option, devices, devices != claim.present, share, limits[claim], at_once))
        return setups


def takes_only_flags(resolution: Resolution) -> bool:
    """Whether the engine ignores deploy files for this model, so that a layout has to be a file for `--config`."""
    return resolution.is_generic and not resolution.release.switches.generic_diffusion_reads_file


def quantized_layout(resolution: Resolution, search: Search, sizes: Sequence[float]) -> Layout | None:
    """One that fits once the largest stages are quantized, as few as will do."""
    weights = {it.stage.stage_id: options_for(it, {})[0].footprint for it in search.models if can_be_quantized(it)}
    largest_first = sorted(weights, key=lambda stage_id: -weights[stage_id].likely_weights)
    for count in range(1, len(largest_first) + 1):
        if layout := next(Search(resolution, quantized=largest_first[:count]).layouts(sizes), None):
            return layout
    return None


def smallest_machines(search: Search, cards: tuple[str, ...] = _COMMON_CARDS) -> Iterator[Machine]:
    """For each card, the fewest that can start it and, if that gives something up, the fewest that do not."""
    for card in cards:
        has_started = False
        for count in range(1, MOST_GPUS + 1):
            layout = next(search.layouts(parse_gpus(card) * count), None)
            if layout and (layout.gives_up_nothing or not has_started):
                yield Machine(f"{count}x{card}", layout)
                has_started = True
                if layout.gives_up_nothing:
                    break


def smallest_machine(search: Search) -> Machine | None:
    """The one with the least memory in all."""
    return min(smallest_machines(search), key=lambda machine: sum(parse_gpus(machine.gpus)), default=None)


def _can_start(option: Option) -> bool:
    footprint = option.footprint
    return footprint.weights is not None and (footprint.fixed_cache or math.inf) >= footprint.request_bytes


def _fits_alone(claim: Claim, machine: Sequence[float]) -> bool:
    roomy = (size for size in set(machine) if claim.takes(size) <= size - KEPT_BY_THE_DRIVER)
    return sum(map(machine.count, roomy)) >= claim.option.world_size


def _fits_in_sum(claims: Sequence[Claim], machine: Sequence[float]) -> bool:
    return sum((it.need + CONTEXT) * it.count * it.option.world_size for it in claims) <= sum(machine)


def _loss(claims: Sequence[Claim]) -> tuple[float, ...]:
    options = [claim.option for claim in claims]
    shortenings = [option.shortening for option in options]
    offloading, spreading = sum(it.offloading for it in options), sum(it.spreading for it in options)
    return offloading, max(shortenings), sum(shortenings), spreading
