"""Searches for the layout that gives up least on a machine, and for the smallest machines that have one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

from omni_config.checkpoint.headers import Unknown
from omni_config.memory.options import Option, is_pinned, options_for
from omni_config.memory.stage_model import stage_models
from omni_config.model.gpus import parse_gpus
from omni_config.model.occupancy import CONTEXT, GIB
from omni_config.model.replicas import device_index
from omni_config.resolve.resolution import Resolution

SHARE = "gpu_memory_utilization"
_KEPT_BY_THE_DRIVER = GIB // 2
_LARGEST_USEFUL_SHARE = 0.9
_COMMON_CARDS = ("L4", "RTX4090", "RTX5090", "L40S", "H100", "H200")
MOST_GPUS = 8

Devices = list[tuple[int, ...]]
"""Those of each replica."""


@dataclass(frozen=True)
class Setup:
    """Where and how a stage runs."""

    option: Option
    devices: Devices
    moves: bool
    share: float | None
    """None if it has no use for one."""


@dataclass(frozen=True)
class Layout:
    setups: Sequence[Setup]
    is_tight: bool
    """Some stage has less working memory than is ample."""

    @property
    def gives_up_nothing(self) -> bool:
        return not (self.is_tight or any(it.option.offloading or it.option.shortening for it in self.setups))


class Machine(NamedTuple):
    gpus: str
    """As `--gpus` takes it."""
    layout: Layout


@dataclass(frozen=True, eq=False)
class _Claim:
    """An option, with what placing it needs."""

    option: Option
    need: float
    """The bytes of one rank, less its context."""
    count: int
    present: Devices | None
    """Its devices today, if it could keep them."""
    share: float | None
    """Its share today, if it lives in one."""

    def least_share(self, size: float) -> float:
        least = math.ceil(100 * self.need / size) / 100
        if is_pinned(self.option.stage, SHARE):
            return self.share if self.share and self.share * size >= self.need else math.inf
        return least

    def takes(self, size: float) -> float:
        return CONTEXT + (self.need if self.share is None else self.least_share(size) * size)


class Search:
    """Raises Unknown if the weights of a stage are."""

    def __init__(self, resolution: Resolution) -> None:
        self._resolution = resolution
        models = [it for it in stage_models(resolution) if resolution.replicas_of(it.stage)[0].started_here]
        options = [options_for(model) for model in models]
        for first, *_ in options:
            if first.footprint.weights is None:
                raise Unknown(f"the memory of {first.stage.label} is unknown: {first.footprint.unknown}")
        self._claims = {
            is_tight: [[self._claim(it, is_tight) for it in of_stage if _holds_a_request(it)] for of_stage in options]
            for is_tight in (False, True)
        }

    def layouts(self, sizes: Sequence[float]) -> Iterator[Layout]:
        """Those that fit GPUs of these GiB, the best first."""
        machine = [size * GIB for size in sizes]
        for is_tight, chosen in self._candidates(machine):
            for way in ("keep", "spread", "pack"):
                devices = _place(chosen, machine, way)
                if devices and (shares := _shares(devices, machine)) is not None:
                    setups = [Setup(it.option, devices[it], devices[it] != it.present, shares.get(it)) for it in chosen]
                    yield Layout(setups, is_tight)
                    break

    def _candidates(self, machine: Sequence[float]) -> Iterator[tuple[bool, Sequence[_Claim]]]:
        """One option for each stage. Little headroom is better than offload, and worse than a shorter context."""
        for offloads, is_tight in product((False, True), repeat=2):
            possible = [[it for it in of_stage if _fits_alone(it, machine)] for of_stage in self._claims[is_tight]]
            alike = (it for it in product(*possible) if any(claim.option.offloading for claim in it) == offloads)
            yield from ((is_tight, it) for it in sorted((it for it in alike if _fits_in_sum(it, machine)), key=_loss))

    def _claim(self, option: Option, is_tight: bool) -> _Claim:
        stage, footprint = option.stage, option.footprint
        working = footprint.working.least if is_tight else footprint.working.ample
        need = footprint.likely_weights + (footprint.fixed_cache or footprint.request_bytes) + working
        replicas = self._resolution.replicas_of(stage)
        present = [tuple(index for it in each.devices if (index := device_index(it)) is not None) for each in replicas]
        can_stay = stage.devices_fit and all(len(set(devices)) == option.world_size for devices in present)
        share = replicas[0].reserved_share or None
        return _Claim(option, need, len(replicas), present if can_stay else None, share)


def _holds_a_request(option: Option) -> bool:
    return (option.footprint.fixed_cache or math.inf) >= option.footprint.request_bytes


def _fits_alone(claim: _Claim, machine: Sequence[float]) -> bool:
    roomy = (size for size in set(machine) if claim.takes(size) <= size - _KEPT_BY_THE_DRIVER)
    return sum(map(machine.count, roomy)) >= claim.option.world_size


def _fits_in_sum(claims: Sequence[_Claim], machine: Sequence[float]) -> bool:
    return sum((it.need + CONTEXT) * it.count * it.option.world_size for it in claims) <= sum(machine)


def _loss(claims: Sequence[_Claim]) -> tuple[float, ...]:
    options = [claim.option for claim in claims]
    shortenings = [option.shortening for option in options]
    offloading, spreading = sum(it.offloading for it in options), sum(it.spreading for it in options)
    return offloading, max(shortenings), sum(shortenings), spreading


def _place(
    claims: Sequence[_Claim], machine: Sequence[float], way: Literal["keep", "spread", "pack"]
) -> dict[_Claim, Devices] | None:
    """Largest first, on the emptiest GPUs or, to `pack`, on the fullest. To `keep`, those that can stay go first."""
    free = [size - _KEPT_BY_THE_DRIVER for size in machine]
    placed: dict[_Claim, Devices] = {}

    def take(claim: _Claim, devices: Devices) -> bool:
        left = free.copy()
        for index in (index for replica in devices for index in replica):
            if index >= len(left):
                return False
            left[index] -= claim.takes(machine[index])
        if min(left) >= 0:
            free[:] = left
            placed[claim] = placed.get(claim, []) + devices
        return min(left) >= 0

    largest_first = sorted(claims, key=lambda claim: -claim.need)
    for claim in largest_first:
        is_fixed = is_pinned(claim.option.stage, "devices")
        stays = (is_fixed or way == "keep") and claim.present and take(claim, claim.present)
        if is_fixed and not stays:
            return None
    for claim in [claim for claim in largest_first if claim not in placed]:
        for _ in range(claim.count):
            roomy = [index for index, size in enumerate(machine) if claim.takes(size) <= free[index]]
            roomy.sort(key=lambda index: free[index] if way == "pack" else -free[index])
            if len(roomy) < claim.option.world_size:
                return None
            take(claim, [tuple(sorted(roomy[: claim.option.world_size]))])
    return placed


def _shares(devices: dict[_Claim, Devices], machine: Sequence[float]) -> dict[_Claim, float] | None:
    """Today's share where it works. The others divide what is left, in proportion to what they need."""
    ranks = [(claim, index) for claim, replicas in devices.items() for replica in replicas for index in replica]
    shares = {
        claim: max(claim.least_share(machine[index]) for other, index in ranks if other is claim)
        for claim in devices
        if claim.share is not None
    }

    def spare(shares: dict[_Claim, float]) -> list[float]:
        """The part of each GPU that is left."""
        left = [1 - _KEPT_BY_THE_DRIVER / size for size in machine]
        for claim, index in ranks:
            left[index] -= CONTEXT / machine[index] + shares.get(claim, claim.need / machine[index])
        return left

    if min(spare(shares)) < 0:
        return None
    changing = []
    for claim in list(shares):
        if claim.share and claim.share >= shares[claim] and min(spare(shares | {claim: claim.share})) >= 0:
            shares[claim] = claim.share
        else:
            changing.append(claim)
    left, least = spare(shares), shares.copy()

    def growth(index: int) -> float:
        here = [claim for claim, other in ranks if other == index]
        # Half stays free for the stages whose working memory no share protects.
        part = left[index] / (1 if all(claim in shares for claim in here) else 2)
        return 1 + part / sum(least[claim] for claim in here if claim in changing)

    for claim in changing:
        grown = least[claim] * min(growth(index) for other, index in ranks if other is claim)
        shares[claim] = max(least[claim], min(_LARGEST_USEFUL_SHARE, math.floor(100 * grown) / 100))
    return shares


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
