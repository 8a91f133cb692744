"""Whether the weights and caches fit the GPUs. Errors come from lower bounds alone; estimates give the rest."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from omni_config.memory.budget import Gpu, Tenant, gib, gpus_in_use, working_memory
from omni_config.memory.footprint import footprint
from omni_config.memory.stage_model import stage_models
from omni_config.model.findings import Finding, Severity
from omni_config.model.nodes import Node
from omni_config.model.occupancy import CONTEXT
from omni_config.resolve.resolution import Resolution
from omni_config.rules.building import clash, is_authored, local_stages
from omni_config.text.wording import listing

_SHARE, _LENGTH, _TENSOR = "gpu_memory_utilization", "max_model_len", "tensor_parallel_size"
_SEARCH = "`omni-config fit -o FILE` searches for a layout"
_LARGEST_SHARE = 0.95


def check(resolution: Resolution, sizes: Sequence[float]) -> Iterator[Finding]:
    footprints = {model.stage.stage_id: footprint(model) for model in stage_models(resolution)}
    reasons: dict[str, list[str]] = {}
    for stage in local_stages(resolution):
        if reason := footprints[stage.stage_id].unknown:
            reasons.setdefault(reason, []).append(stage.label)
    for reason, labels in reasons.items():
        message = f"the memory of {listing(labels)} is unknown, and was not checked: {reason}"
        yield Finding.at(None, "unknown-memory", message, severity="note")

    # Ranks and replicas repeat one mistake, so each stage is reported once, for the worst that befalls it.
    reported: set[int] = set()
    found = [it for gpu in gpus_in_use(resolution, footprints, sizes) for it in _findings(gpu)]
    for tenants, finding in sorted(found, key=lambda it: ("error", "warning", "note").index(it[1].severity)):
        stages = {tenant.stage.stage_id for tenant in tenants}
        if not stages & reported:
            reported |= stages
            yield finding


def _findings(gpu: Gpu) -> Iterator[tuple[Sequence[Tenant], Finding]]:
    if gpu.least_use > gpu.size:
        yield gpu.tenants, _too_much_for_the_gpu(gpu)
        return
    for tenant in gpu.tenants:
        if tenant.share and tenant.footprint.weights and (finding := _against_the_share(gpu, tenant, tenant.share)):
            yield [tenant], finding
    working = gpu.working_outside_shares
    # Shares that add up to more than 1 have a rule of their own.
    is_oversubscribed = round(sum(tenant.share or 0 for tenant in gpu.tenants), 6) > 1
    if gpu.free < working.ample and not is_oversubscribed and any(it.weights for it in gpu.tenants if not it.share):
        yield [it for it in gpu.tenants if not it.share], _little_left(gpu)


def _too_much_for_the_gpu(gpu: Gpu) -> Finding:
    def part(tenant: Tenant) -> str:
        needs = [f"{gib(tenant.least_weights)} of weights"] if tenant.least_weights else []
        if tenant.footprint.fixed_cache:
            needs.append(f"{gib(tenant.least_cache)} of `kv_cache_memory_bytes`")
        elif tenant.least_cache and tenant.footprint.length:
            needs.append(_request(tenant))
        return f"{tenant.stage.label} needs {listing(needs)}"

    counted = [tenant for tenant in gpu.tenants if tenant.least_weights or tenant.least_cache]
    message = f"{_name(gpu)} has {gib(gpu.size)}, and at least {gib(gpu.least_use)} must be on it"
    message += f", whatever the `{_SHARE}`" * any(tenant.share for tenant in counted)
    keys = ["devices", "num_replicas", _TENSOR, _LENGTH, _SHARE]
    if sum(tenant.least_weights for tenant in counted) < gpu.size:
        keys = ["kv_cache_memory_bytes", _LENGTH, *keys]
    advice = f"the KV cache tips it over, and could be smaller; {_SEARCH}" if keys[0] != "devices" else _SEARCH
    return _finding(_nodes(counted, keys), "error", f"{message}: {_each(map(part, counted))}", advice)


def _against_the_share(gpu: Gpu, tenant: Tenant, share: float) -> Finding | None:
    stage, room, working = tenant.stage, gpu.room_in_share(tenant), working_memory(tenant.stage)
    if room >= working.ample:
        return None
    budget = share * gpu.size
    gets = f"a `{_SHARE}` of {share:g} gives {stage.label} {gib(budget)} of the {gib(gpu.size)} of {_name(gpu)}"
    request = f" and {_request(tenant)}" if tenant.footprint.request_bytes and tenant.footprint.length else ""
    nodes, advice = _nodes([tenant], [_SHARE, _LENGTH]), _more_room(gpu, tenant, share, working.ample - room)
    if budget < tenant.least_weights + tenant.least_cache:
        needs = f"at least {gib(tenant.least_weights)} of weights{request if tenant.least_cache else ''}"
        return _finding([*nodes, stage.listed_at], "error", f"{gets}, and it needs {needs}", advice)
    message = f"{gets}; after about {gib(tenant.weights)} of weights{request}, {_left(room)} for activations"
    return _finding(nodes, "warning" if room < working.least else "note", message, advice)


def _more_room(gpu: Gpu, tenant: Tenant, share: float, lacking: float) -> str:
    """Only what would work beside the GPU's other tenants."""
    ways = []
    raised = math.ceil(100 * (share + lacking / gpu.size)) / 100
    copies = sum(other.stage is tenant.stage for other in gpu.tenants)
    is_free = (raised - share) * gpu.size * copies <= gpu.free - gpu.working_outside_shares.least
    if is_free and raised <= min(_LARGEST_SHARE, 1 - CONTEXT / gpu.size):
        ways.append(f"raise it to {raised:g}")
    if length := (tenant.footprint.tokens_in(tenant.footprint.request_bytes - lacking) or 0) // 1024 * 1024:
        ways.append(f"lower `{_LENGTH}` to {length}")
    return f"{listing(ways, 'or')}; {_SEARCH}" if ways else _SEARCH


def _little_left(gpu: Gpu) -> Finding:
    def part(tenant: Tenant) -> str:
        if tenant.share:
            return f"{tenant.stage.label} takes {gib(tenant.share * gpu.size)} (`{_SHARE}`)"
        cache = f" and {gib(tenant.least_cache)} of KV cache" if tenant.least_cache else ""
        return f"{tenant.stage.label} has about {gib(tenant.weights)} of weights{cache}"

    working, known = gpu.working_outside_shares, [it for it in gpu.tenants if it.share or it.weights]
    message = (
        f"of the {gib(gpu.size)} of {_name(gpu)}, {_left(gpu.free)} for activations, which take "
        f"{gib(working.least)} to {gib(working.ample)} or more: {_each(map(part, known))}"
    )
    nodes = _nodes([it for it in known if it.share], [_SHARE]) + _nodes(known, ["kv_cache_memory_bytes", "devices"])
    return _finding(nodes, "warning" if gpu.free < working.least else "note", message, _SEARCH)


def _finding(nodes: Iterable[Node | None], severity: Severity, message: str, advice: str) -> Finding:
    if severity == "error":
        return clash(nodes, "does-not-fit", message, advice)
    # It is about the machine as much as the setting: it stands even where only bundled values take part.
    return clash(filter(is_authored, nodes), "tight-fit", message, advice, severity=severity)


def _nodes(tenants: Sequence[Tenant], keys: Sequence[str]) -> list[Node | None]:
    return [tenant.stage.nodes.get(key) for key in keys for tenant in reversed(tenants)]


def _each(parts: Iterable[str]) -> str:
    return "; ".join(part if count == 1 else f"{part}, {count} times" for part, count in Counter(parts).items())


def _request(tenant: Tenant) -> str:
    return f"{gib(tenant.footprint.request_bytes)} for one request of {tenant.footprint.length:,} tokens (`{_LENGTH}`)"


def _left(room: float) -> str:
    return f"{gib(room)} is left" if room > 0 else f"{gib(-room)} is lacking, and nothing is left"


def _name(gpu: Gpu) -> str:
    return f"GPU {gpu.index}{f' of {gpu.host}' if gpu.host else ''}"
