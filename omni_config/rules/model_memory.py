"""Words what the GPUs lack for the weights and caches on them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from omni_config.memory.budget import demands, occupancies
from omni_config.model.findings import Finding
from omni_config.model.nodes import Node
from omni_config.model.occupancy import (
    CONTEXT,
    LARGEST_JOINT_SHARE,
    Demand,
    Device,
    Footprint,
    Occupancy,
    Shortage,
    gib,
)
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import clash, is_authored, local_stages
from omni_config.text.wording import listing

_SHARE, _LENGTH, _TENSOR = "gpu_memory_utilization", "max_model_len", "tensor_parallel_size"
_SEARCH = "`omni-config fit -o FILE` searches for a layout"


def check(resolution: Resolution, sizes: Sequence[float]) -> Iterator[Finding]:
    by_stage = demands(resolution)
    reasons: dict[str, list[str]] = {}
    for stage in local_stages(resolution):
        if resolution.model and (reason := by_stage[stage.stage_id].footprint.unknown):
            reasons.setdefault(reason, []).append(stage.label)
    for reason, labels in reasons.items():
        message = f"the memory of {listing(labels)} is unknown, and was not checked: {reason}"
        yield Finding.at(None, "unknown-memory", message, severity="note")

    gpus = [_Gpu(resolution, *it) for it in occupancies(resolution, by_stage, sizes).items()]
    found = [(gpu, shortage) for gpu in gpus for shortage in gpu.occupancy.shortages()]
    # Ranks and replicas repeat one mistake, so each stage is reported once, for the worst that befalls it.
    reported: set[int] = set()
    for gpu, shortage in sorted(found, key=lambda it: ("error", "warning", "note").index(it[1].severity)):
        stage_ids = {demand.stage_id for demand in shortage.demands}
        if not stage_ids & reported:
            reported |= stage_ids
            yield gpu.finding(shortage)


@dataclass(frozen=True)
class _Gpu:
    resolution: Resolution
    device: Device
    occupancy: Occupancy

    @property
    def name(self) -> str:
        return f"GPU {self.device.id} of {self.device.host}" if self.device.host else f"GPU {self.device.id}"

    def finding(self, shortage: Shortage) -> Finding:
        if shortage.of == "gpu":
            return self._too_much_for_the_gpu(shortage)
        return self._too_small_a_share(shortage) if shortage.of == "share" else self._little_left(shortage)

    def _too_much_for_the_gpu(self, shortage: Shortage) -> Finding:
        def part(demand: Demand) -> str:
            footprint = demand.footprint
            needs = [f"{gib(footprint.least_weights)} of weights"] if footprint.least_weights else []
            if footprint.fixed_cache:
                needs.append(f"{gib(footprint.least_cache)} of `kv_cache_memory_bytes`")
            elif footprint.least_cache and footprint.length:
                needs.append(_request(footprint))
            return f"{self._stage(demand).label} needs {listing(needs)}"

        counted = [it for it in shortage.demands if it.footprint.least_weights or it.footprint.least_cache]
        message = f"{self.name} has {gib(shortage.available)}, and at least {gib(shortage.needed)} must be on it"
        if any(demand.share for demand in counted):
            message += f", whatever the `{_SHARE}`"
        keys, advice = ["devices", "num_replicas", _TENSOR, _LENGTH, _SHARE], _SEARCH
        if sum(demand.footprint.least_weights for demand in counted) < shortage.available:
            keys = ["kv_cache_memory_bytes", _LENGTH, *keys]
            advice = f"the KV cache tips it over, and could be smaller; {_SEARCH}"
        return _finding(self._nodes(counted, keys), shortage, f"{message}: {_each(map(part, counted))}", advice)

    def _too_small_a_share(self, shortage: Shortage) -> Finding:
        (demand,) = shortage.demands
        stage, footprint, size = self._stage(demand), demand.footprint, self.occupancy.size
        budget = f"{gib(demand.share * size)} of the {gib(size)} of {self.name}"
        gets = f"a `{_SHARE}` of {demand.share:g} gives {stage.label} {budget}"
        request = f" and {_request(footprint)}" if footprint.request_bytes and footprint.length else ""
        nodes = self._nodes([demand], [_SHARE, _LENGTH])
        advice = self._more_room(demand, shortage.needed - shortage.available)
        if shortage.severity == "error":
            needs = f"at least {gib(footprint.least_weights)} of weights{request if footprint.least_cache else ''}"
            return _finding([*nodes, stage.listed_at], shortage, f"{gets}, and it needs {needs}", advice)
        after = f"after about {gib(footprint.likely_weights)} of weights{request}"
        return _finding(nodes, shortage, f"{gets}; {after}, {_left(shortage.available)} for activations", advice)

    def _more_room(self, demand: Demand, lacking: float) -> str:
        """Only what would work beside the GPU's other stages."""
        occupancy, footprint, ways = self.occupancy, demand.footprint, []
        raised = math.ceil(100 * (demand.share + lacking / occupancy.size)) / 100
        more = (raised - demand.share) * occupancy.size * occupancy.demands.count(demand)
        is_free = more <= occupancy.left - occupancy.working_outside_shares.least
        if is_free and raised <= min(LARGEST_JOINT_SHARE, 1 - CONTEXT / occupancy.size):
            ways.append(f"raise it to {raised:g}")
        if length := (footprint.tokens_in(footprint.request_bytes - lacking) or 0) // 1024 * 1024:
            ways.append(f"lower `{_LENGTH}` to {length}")
        return f"{listing(ways, 'or')}; {_SEARCH}" if ways else _SEARCH

    def _little_left(self, shortage: Shortage) -> Finding:
        size, working = self.occupancy.size, self.occupancy.working_outside_shares

        def part(demand: Demand) -> str:
            label, footprint = self._stage(demand).label, demand.footprint
            if demand.share:
                return f"{label} takes {gib(demand.share * size)} (`{_SHARE}`)"
            cache = f" and {gib(footprint.least_cache)} of KV cache" if footprint.least_cache else ""
            return f"{label} has about {gib(footprint.likely_weights)} of weights{cache}"

        known = [it for it in self.occupancy.demands if it.share or it.footprint.likely_weights]
        message = (
            f"of the {gib(size)} of {self.name}, {_left(shortage.available)} for activations, which take "
            f"{gib(working.least)} to {gib(working.ample)} or more: {_each(map(part, known))}"
        )
        nodes = self._nodes([it for it in known if it.share], [_SHARE])
        nodes += self._nodes(known, ["kv_cache_memory_bytes", "devices"])
        return _finding(nodes, shortage, message, _SEARCH)

    def _stage(self, demand: Demand) -> ResolvedStage:
        return next(stage for stage in self.resolution.stages if stage.stage_id == demand.stage_id)

    def _nodes(self, of: Sequence[Demand], keys: Sequence[str]) -> list[Node | None]:
        return [self._stage(demand).nodes.get(key) for key in keys for demand in reversed(of)]


def _finding(nodes: Iterable[Node | None], shortage: Shortage, message: str, advice: str) -> Finding:
    if shortage.severity == "error":
        return clash(nodes, "does-not-fit", message, advice)
    if shortage.doubt:
        advice = f"the weights may be {gib(shortage.doubt)} less than that; `omni-config fit --probe` asks the engine"
    # It is about the machine as much as the setting: it stands even where only bundled values take part.
    return clash(filter(is_authored, nodes), "tight-fit", message, advice, severity=shortage.severity)


def _each(parts: Iterable[str]) -> str:
    return "; ".join(part if count == 1 else f"{part}, {count} times" for part, count in Counter(parts).items())


def _request(footprint: Footprint) -> str:
    return f"{gib(footprint.request_bytes)} for one request of {footprint.length:,} tokens (`{_LENGTH}`)"


def _left(room: float) -> str:
    return f"{gib(room)} is left" if room > 0 else f"{gib(-room)} is lacking, and nothing is left"
