"""How the memory of each GPU is divided among the ranks on it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from omni_config.memory.footprint import Footprint, footprint
from omni_config.memory.stage_model import stage_models
from omni_config.model.occupancy import CONTEXT, GIB, Demand
from omni_config.model.replicas import Replica, device_index
from omni_config.resolve.resolution import Resolution, ResolvedStage


class Working(NamedTuple):
    """The memory that a rank needs for activations and graphs."""

    least: float
    """With less, it will probably fail."""
    ample: float


_WORKING = {
    "llm_ar": Working(0.8 * GIB, 2 * GIB),
    "llm_generation": Working(0.3 * GIB, 1.5 * GIB),
    "diffusion": Working(1.6 * GIB, 6 * GIB),
}


def working_memory(stage: ResolvedStage) -> Working:
    return _WORKING[stage.topology.execution_type]


def lives_in_its_share(stage: ResolvedStage, replica: Replica) -> bool:
    """Whether its share must hold its weights, and what remains of the share becomes its KV cache."""
    return replica.reserves and stage.topology.kind == "llm"


@dataclass(frozen=True, eq=False)
class Tenant:
    """One rank on a GPU."""

    stage: ResolvedStage
    replica: Replica
    footprint: Footprint

    @property
    def share(self) -> float | None:
        """None if it takes what it needs, whatever its share."""
        return self.replica.share if lives_in_its_share(self.stage, self.replica) else None

    @property
    def weights(self) -> float:
        """The estimate; 0 if there is none."""
        return self.footprint.weights.likely if self.footprint.weights else 0

    @property
    def least_weights(self) -> float:
        return self.footprint.weights.least if self.footprint.weights else 0

    @property
    def least_cache(self) -> float:
        return self.footprint.fixed_cache or (self.footprint.request_bytes if self.footprint.is_certain else 0)


@dataclass(frozen=True)
class Gpu:
    host: str | None
    index: int
    size: float
    """In bytes."""
    tenants: Sequence[Tenant]

    @property
    def least_use(self) -> float:
        """A safe lower bound on what its tenants need together."""
        return sum(tenant.least_weights + tenant.least_cache for tenant in self.tenants)

    @property
    def free(self) -> float:
        """What shares, weights and fixed caches leave. The stages without a share have their working memory here."""
        taken = (it.share * self.size if it.share else it.weights + it.least_cache for it in self.tenants)
        return self.size - sum(taken) - CONTEXT * len(self.tenants)

    @property
    def working_outside_shares(self) -> Working:
        needs = [working_memory(tenant.stage) for tenant in self.tenants if not tenant.share]
        return Working(sum(it.least for it in needs), sum(it.ample for it in needs))

    def room_in_share(self, tenant: Tenant) -> float:
        """What the share leaves for working memory, after the weights and the cache for one request."""
        return (tenant.share or 0) * self.size - tenant.weights - tenant.footprint.request_bytes

    @cached_property
    def caches(self) -> dict[Tenant, float | None]:
        """The likely size of each KV cache. Diffusion stages start first, and a share is cut to what is still free."""
        free = self.size
        caches: dict[Tenant, float | None] = {}
        for tenant in sorted(self.tenants, key=lambda it: it.stage.topology.kind != "diffusion"):
            free -= CONTEXT
            if tenant.share:
                taken = min(tenant.share * self.size, max(0, free))
                left = max(0, taken - tenant.weights - working_memory(tenant.stage).least)
                caches[tenant] = left if tenant.footprint.weights else None
            else:
                caches[tenant] = tenant.footprint.fixed_cache or 0
                taken = tenant.weights + tenant.least_cache
            free -= taken
        return caches


def gpus_in_use(resolution: Resolution, footprints: Mapping[int, Footprint], sizes: Sequence[float]) -> list[Gpu]:
    """Those of `sizes`, in GiB, that a replica sits on. Every host is taken to have the same."""
    stages = {stage.stage_id: stage for stage in resolution.stages}
    tenants: dict[tuple[str, int], list[Tenant]] = defaultdict(list)
    for replica in resolution.replicas:
        if replica.started_here and not replica.placed_by_others:
            for index in map(device_index, dict.fromkeys(replica.devices)):
                if index is not None and index < len(sizes):
                    tenant = Tenant(stages[replica.stage_id], replica, footprints[replica.stage_id])
                    tenants[replica.host or "", index].append(tenant)
    return [Gpu(host or None, index, sizes[index] * GIB, on_it) for (host, index), on_it in sorted(tenants.items())]


def demands(resolution: Resolution) -> dict[int, Demand]:
    """Of one rank of each stage, by its id."""
    found = {}
    for model in stage_models(resolution):
        stage = model.stage
        replica = resolution.replicas_of(stage)[0]
        if replica.reserved_share:
            found[stage.stage_id] = Demand(replica.reserved_share)
        elif (needs := footprint(model)).weights:
            own_bytes = needs.weights.likely + (needs.fixed_cache or 0) + working_memory(stage).ample
            found[stage.stage_id] = Demand(own_bytes=own_bytes)
        else:
            found[stage.stage_id] = Demand()
    return found


def gib(size: float) -> str:
    """Bytes, for a message."""
    return f"{size / GIB:.{2 if abs(size) < GIB else 1}f} GiB"
