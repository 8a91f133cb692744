"""Whether ranks fit on one GPU together. The rules, `fit`, the launcher's preflight and `apply` all ask here."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from omni_config.model.findings import Severity
from omni_config.model.replicas import Replica

GIB = 2**30
CONTEXT = GIB // 2
"""What a process takes outside any share, by the measurements in docs/fit.md."""
LARGEST_JOINT_SHARE = 0.95
"""CUDA graphs and the driver's own memory are outside every share."""
BLOCK_TOKENS = 16

Verdict = Literal["fits", "tight", "unknown", "does-not-fit"]
VERDICTS: tuple[Verdict, ...] = ("fits", "tight", "unknown", "does-not-fit")
"""The best first."""
FigureSource = Literal["log", "probe", "table", "estimate"]


class Size(NamedTuple):
    """In bytes."""

    least: float
    """A safe lower bound; 0 where there is none."""
    likely: float


class WorkingMemory(NamedTuple):
    """What a rank needs for activations and graphs."""

    least: float = 0
    """With less, it will probably fail."""
    ample: float = 0


@dataclass(frozen=True)
class Footprint:
    """What one rank needs, in bytes. None stands for unknown."""

    weights: Size | None = None
    kv_bytes_per_token: int | None = None
    length: int | None = None
    """The tokens of the longest request."""
    block_tokens: int = BLOCK_TOKENS
    fixed_cache: int | None = None
    """The size of the KV cache, where a setting takes the place of the share."""
    is_certain: bool = False
    """Whether the figures for the cache may give an error."""
    unknown: str | None = None
    """Why the weights are."""
    working: WorkingMemory = field(default_factory=WorkingMemory)
    source: FigureSource | None = None
    """Of the weights."""
    doubt: float = 0
    """By how much the likely weights may well be too high: the engine may divide them, or not load them all."""
    host_bytes: float = 0
    """What offload keeps in host memory."""

    @property
    def likely_weights(self) -> float:
        return self.weights.likely if self.weights else 0

    @property
    def least_weights(self) -> float:
        return self.weights.least if self.weights else 0

    @property
    def request_bytes(self) -> int:
        """The smallest cache that the engine starts with: the longest request, and a block to spare. 0 if unknown."""
        blocks = math.ceil((self.length or 0) / self.block_tokens) + 1
        return blocks * self.block_tokens * (self.kv_bytes_per_token or 0)

    @property
    def least_cache(self) -> int:
        return self.fixed_cache or (self.request_bytes if self.is_certain else 0)

    @property
    def is_complete(self) -> bool:
        """Whether the weights and the cache that it starts with are both known."""
        return self.weights is not None and (self.kv_bytes_per_token is not None or self.fixed_cache is not None)

    def tokens_in(self, cache_bytes: float) -> int | None:
        if not self.kv_bytes_per_token:
            return None
        return int(max(0, cache_bytes) // (self.kv_bytes_per_token * self.block_tokens)) * self.block_tokens


class Measurement(NamedTuple):
    """What a real start showed of one rank, in bytes."""

    settings: Mapping[str, Any]
    """Those that move weights. Under others, only `scale` and `working` carry over."""
    weights: float | None
    scale: float = 1
    """How the weights compare with our own figure."""
    kv_bytes_per_token: int | None = None
    length: int | None = None
    working: float | None = None


class Demand(NamedTuple):
    """What one rank of a stage takes of a GPU."""

    stage_id: int
    share: float = 0
    """The part that it fills with weights and cache. 0 if it takes what it needs, whatever its share."""
    footprint: Footprint = Footprint()
    is_diffusion: bool = False
    """Such a stage starts first, and if it has a share, fails unless all of that is free."""

    def takes(self, size: float) -> float:
        """Of a GPU of so many bytes, without its context and any working memory outside its share."""
        return self.share * size if self.share else self.footprint.likely_weights + self.footprint.least_cache


class Shortage(NamedTuple):
    of: Literal["gpu", "share", "working memory", "free memory"]
    demands: Sequence[Demand]
    """Those that lack it."""
    severity: Severity
    """An error comes from lower bounds alone."""
    needed: float
    available: float
    doubt: float = 0
    """Set if it is only a note because the weights may be this much smaller."""


class Occupancy(NamedTuple):
    size: float
    """Of the GPU, in bytes."""
    demands: Sequence[Demand]

    @property
    def least_use(self) -> float:
        """A safe lower bound on what they need together."""
        return sum(it.footprint.least_weights + it.footprint.least_cache for it in self.demands)

    @property
    def left(self) -> float:
        """What shares, weights and fixed caches leave. The stages without a share have their working memory here."""
        return self.size - sum(demand.takes(self.size) + CONTEXT for demand in self.demands)

    @property
    def working_outside_shares(self) -> WorkingMemory:
        needs = [demand.footprint.working for demand in self.demands if not demand.share]
        return WorkingMemory(sum(it.least for it in needs), sum(it.ample for it in needs))

    def shortages(self) -> Iterator[Shortage]:
        """On a GPU that nothing else uses."""
        if self.least_use > self.size:
            yield Shortage("gpu", self.demands, "error", self.least_use, self.size)
            return
        for demand in self.demands:
            if demand.share and demand.footprint.weights:
                yield from self._within_share(demand)
        unshared, working = [it for it in self.demands if not it.share], self.working_outside_shares
        is_known = any(demand.footprint.likely_weights for demand in unshared)
        if self.left < working.ample and is_known and not is_oversubscribed(self.demands):
            yield _estimated(Shortage("working memory", unshared, "note", working.ample, self.left), working)

    def verdict(self) -> Verdict:
        """What an estimate says will probably fail does not fit."""
        shortages = list(self.shortages())
        if any(shortage.severity != "note" for shortage in shortages) or self._starves_a_cache():
            return "does-not-fit"
        if any(shortage.doubt for shortage in shortages) or not all(it.footprint.is_complete for it in self.demands):
            return "unknown"
        return "tight" if shortages or total_share(self.demands) > LARGEST_JOINT_SHARE else "fits"

    def shortage_beside_others(self, free: float) -> Shortage | None:
        """On a GPU of which other programs leave so many bytes. Most stages make do with what is free."""
        for demand in self.demands:
            if demand.is_diffusion and free < demand.share * self.size:
                return Shortage("free memory", [demand], "error", demand.share * self.size, free)
        taken = [demand.takes(self.size) for demand in self.demands]
        largest_share = max((demand.share for demand in self.demands), default=0)
        wanted = min(sum(taken), max(largest_share, LARGEST_JOINT_SHARE) * self.size)
        return Shortage("free memory", self.demands, "warning", wanted, free) if free < wanted else None

    def caches(self) -> list[float | None]:
        """The likely size of each one's KV cache. A share is cut to what is still free when its stage starts."""
        free = self.size
        caches: dict[int, float | None] = {}
        for position, demand in sorted(enumerate(self.demands), key=lambda it: not it[1].is_diffusion):
            footprint, taken = demand.footprint, demand.takes(self.size)
            free -= CONTEXT
            if demand.share:
                taken = min(taken, max(0, free))
                cache = max(0, taken - footprint.likely_weights - footprint.working.least)
                caches[position] = cache if footprint.weights else None
            else:
                caches[position] = footprint.fixed_cache or 0
            free -= taken
        return [caches[position] for position in sorted(caches)]

    def _within_share(self, demand: Demand) -> Iterator[Shortage]:
        footprint, budget = demand.footprint, demand.share * self.size
        room = budget - footprint.likely_weights - footprint.request_bytes
        if room >= footprint.working.ample:
            return
        shortage = Shortage("share", [demand], "error", footprint.working.ample, room)
        is_certain = budget < footprint.least_weights + footprint.least_cache
        yield shortage if is_certain else _estimated(shortage, footprint.working)

    def _starves_a_cache(self) -> bool:
        """Whether a stage that starts late finds too little of its share free."""
        caches = zip(self.demands, self.caches(), strict=True)
        known = [(it.footprint, cache) for it, cache in caches if it.share and cache is not None]
        return is_oversubscribed(self.demands) and any(
            cache <= it.request_bytes and not it.doubt for it, cache in known
        )


def _estimated(shortage: Shortage, working: WorkingMemory) -> Shortage:
    if shortage.available >= working.least:
        return shortage._replace(severity="note")
    doubt = sum(demand.footprint.doubt for demand in shortage.demands)
    if shortage.available + doubt >= working.least:
        return shortage._replace(severity="note", doubt=doubt)
    return shortage._replace(severity="warning")


def total_share(demands: Iterable[Demand]) -> float:
    return round(sum(demand.share for demand in demands), 9)


def is_oversubscribed(demands: Iterable[Demand]) -> bool:
    return total_share(demands) > 1


def has_room(demands: Sequence[Demand], size: float | None) -> bool:
    """Whether they are known to fit, with ample working memory. What is unknown does not."""
    unshared = [demand for demand in demands if not demand.share]
    if total_share(demands) > LARGEST_JOINT_SHARE or not all(demand.footprint.weights for demand in unshared):
        return False
    if size is None:
        return not unshared
    occupancy = Occupancy(size, demands)
    return occupancy.left >= occupancy.working_outside_shares.ample


class Device(NamedTuple):
    host: str | None
    id: str


def stages_by_device(replicas: Iterable[Replica]) -> dict[Device, list[int]]:
    """The stage of each rank that is known to sit there."""
    stages: dict[Device, list[int]] = defaultdict(list)
    for replica in replicas:
        if replica.started_here and not replica.placed_by_others:
            for device in dict.fromkeys(replica.devices):
                stages[Device(replica.host, device)].append(replica.stage_id)
    return stages


def gib(size: float) -> str:
    """Bytes, for a message."""
    return f"{size / GIB:.{2 if abs(size) < GIB else 1}f} GiB"
