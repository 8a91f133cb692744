"""Puts the ranks of chosen options on GPUs, and divides each GPU's memory among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from omni_config.memory.options import FIXED_CACHE, SHARE, Option, is_pinned
from omni_config.model.occupancy import CONTEXT, GIB, LARGEST_JOINT_SHARE

KEPT_BY_THE_DRIVER = GIB // 2
_LARGEST_USEFUL_SHARE = 0.9
_STEP = 0.01

Devices = list[tuple[int, ...]]
"""Those of each replica."""


@dataclass(frozen=True, eq=False)
class Claim:
    """An option, with what placing it needs."""

    option: Option
    need: float
    """The bytes of one rank, less its context."""
    count: int
    present: Devices | None
    """Its devices today, if it could keep them."""
    share: float | None
    """Its share today, if it lives in one."""
    can_multiply: bool

    def least_share(self, size: float) -> float:
        least = math.ceil(100 * self.need / size) / 100
        if is_pinned(self.option.stage, SHARE):
            return self.share if self.share and self.share * size >= self.need else math.inf
        return least

    def takes(self, size: float) -> float:
        return CONTEXT + (self.need if self.share is None else self.least_share(size) * size)


def place(
    claims: Sequence[Claim], machine: Sequence[float], way: Literal["keep", "spread", "pack"]
) -> dict[Claim, Devices] | None:
    """Largest first, on the emptiest GPUs or, to `pack`, on the fullest. To `keep`, those that can stay go first."""
    free = [size - KEPT_BY_THE_DRIVER for size in machine]
    placed: dict[Claim, Devices] = {}

    def take(claim: Claim, devices: Devices) -> bool:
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


def multiplied(placed: dict[Claim, Devices], machine: Sequence[float], most: int) -> dict[Claim, Devices]:
    """With up to `most` replicas of each stage. Stages that share a GPU are copied together, so their shares hold."""
    idle = sorted(set(range(len(machine))) - _indexes(placed), key=lambda index: (-machine[index], index))
    groups = [group for group in _neighbourhoods(placed) if all(claim.can_multiply for claim in group)]
    while groups:
        group = groups.pop(0)
        originals = sorted(_indexes(group), key=lambda index: (-machine[index], index))
        if len(originals) > len(idle) or all(len(placed[claim]) >= most for claim in group):
            continue
        copy = dict(zip(originals, idle, strict=False))
        more = {
            claim: placed[claim] + [tuple(sorted(copy[index] for index in replica)) for replica in replicas]
            for claim, replicas in group.items()
        }
        if Division(placed | more, machine).fits:
            placed, idle = placed | more, idle[len(originals) :]
            groups.append(group)
    return placed


def _indexes(placed: dict[Claim, Devices]) -> set[int]:
    return {index for replicas in placed.values() for replica in replicas for index in replica}


def _neighbourhoods(placed: dict[Claim, Devices]) -> list[dict[Claim, Devices]]:
    """The largest first, since that is the likeliest to hold the others up."""
    groups: list[dict[Claim, Devices]] = []
    for claim, replicas in placed.items():
        joined = {claim: replicas}
        for group in [group for group in groups if _indexes(group) & _indexes(joined)]:
            groups.remove(group)
            joined |= group
        groups.append(joined)
    return sorted(groups, key=lambda group: -max(claim.need * claim.option.world_size for claim in group))


class Division:
    """Begins with the least that each stage can start with."""

    def __init__(self, placed: dict[Claim, Devices], machine: Sequence[float]) -> None:
        self._machine = machine
        self._indexes = {
            claim: [index for replica in replicas for index in replica] for claim, replicas in placed.items()
        }
        self.shares = {
            claim: max(claim.least_share(machine[index]) for index in indexes)
            for claim, indexes in self._indexes.items()
            if claim.share is not None
        }
        self._more_cache = dict.fromkeys(placed, 0)

    @property
    def fits(self) -> bool:
        return all(self._spare(index) >= 0 for index in range(len(self._machine)))

    def cache(self, claim: Claim) -> float:
        """The smallest that a rank is likely to get."""
        footprint = claim.option.footprint
        if claim not in self.shares:
            return (footprint.fixed_cache or 0) + self._more_cache[claim]
        return self.shares[claim] * self._smallest(claim) - footprint.likely_weights - footprint.working.least

    def grow_caches(self, wanted: dict[Claim, float]) -> None:
        """Towards so many bytes, always the one that is furthest from its goal."""
        growing = [claim for claim in wanted if wanted[claim] and self._can_grow(claim)]
        while growing := [claim for claim in growing if self.cache(claim) < wanted[claim] and self._has_room(claim)]:
            claim = min(growing, key=lambda it: self.cache(it) / wanted[it])
            if claim in self.shares:
                self.shares[claim] = round(self.shares[claim] + _STEP, 2)
            else:
                self._more_cache[claim] += math.ceil(
                    min(_STEP * self._smallest(claim), wanted[claim] - self.cache(claim))
                )

    def hand_out_the_rest(self) -> None:
        """Today's share where it works. The others divide what is left, in proportion to what they need."""
        changing = []
        for claim, least in self.shares.items():
            self.shares[claim] = max(least, claim.share or 0)
            if self.shares[claim] != claim.share or not self.fits:
                self.shares[claim] = least
                changing.append(claim)

        def growth(index: int) -> float:
            here = self._on(index)
            # Half stays free for the stages whose working memory no share protects.
            part = max(0, self._room(index)) / (1 if all(claim in self.shares for claim in here) else 2)
            return 1 + part / sum(self.shares[claim] for claim in here if claim in changing)

        grown = {claim: self.shares[claim] * min(map(growth, self._indexes[claim])) for claim in changing}
        for claim, share in grown.items():
            self.shares[claim] = max(self.shares[claim], min(_LARGEST_USEFUL_SHARE, math.floor(100 * share) / 100))

    def _on(self, index: int) -> list[Claim]:
        return [claim for claim, indexes in self._indexes.items() for other in indexes if other == index]

    def _smallest(self, claim: Claim) -> float:
        return min(self._machine[index] for index in self._indexes[claim])

    def _spare(self, index: int) -> float:
        """The part of that GPU that is left."""
        size, here = self._machine[index], self._on(index)
        taken = sum(self.shares.get(claim, (claim.need + self._more_cache[claim]) / size) for claim in here)
        return 1 - taken - (KEPT_BY_THE_DRIVER + CONTEXT * len(here)) / size if here else 1

    def _room(self, index: int) -> float:
        """The part that may go to caches."""
        return min(
            self._spare(index), LARGEST_JOINT_SHARE - sum(self.shares.get(claim, 0) for claim in self._on(index))
        )

    def _can_grow(self, claim: Claim) -> bool:
        stage = claim.option.stage
        if claim in self.shares:
            return not is_pinned(stage, SHARE)
        is_in_bytes = stage.values.get(FIXED_CACHE) and not stage.values.get("num_gpu_blocks_override")
        return bool(is_in_bytes) and not is_pinned(stage, FIXED_CACHE)

    def _has_room(self, claim: Claim) -> bool:
        indexes = self._indexes[claim]
        has_room = all(self._room(index) >= _STEP * indexes.count(index) for index in indexes)
        return has_room and self.shares.get(claim, 0) < _LARGEST_USEFUL_SHARE
