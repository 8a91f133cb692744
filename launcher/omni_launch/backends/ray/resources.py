"""Compares what a job needs with what a cluster has, and says what is missing."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from omni_config.text.wording import counted, listing


@dataclass(frozen=True)
class Bundle:
    """The roles that share one node, and what Ray reserves for them."""

    name: str
    roles: tuple[str, ...]
    resources: dict[str, int]
    node: str | None = None
    """The name or address of the node that it must be on."""


@dataclass(frozen=True)
class RayNode:
    address: str
    hostname: str
    resources: Mapping[str, float]

    def is_called(self, name: str) -> bool:
        hostname = self.hostname.lower()
        return name in (self.address, hostname, hostname.partition(".")[0])

    def holds(self, resources: Mapping[str, float]) -> bool:
        return all(self.resources.get(kind, 0) >= amount for kind, amount in resources.items())


def shortages(bundles: Sequence[Bundle], nodes: Sequence[RayNode]) -> list[str]:
    """Why the job could not run even if the cluster were idle."""
    problems = [problem for bundle in bundles if (problem := _bundle_shortage(bundle, nodes))]
    if problems:
        return problems
    return _total_shortages(bundles, _total(node.resources for node in nodes), "has")


def why_pending(bundles: Sequence[Bundle], nodes: Sequence[RayNode], free: Mapping[str, float]) -> list[str]:
    """Why Ray has not granted the reservation."""
    return (
        shortages(bundles, nodes)
        or _total_shortages(bundles, free, "is busy and has only")
        or [f"no node is left with {amounts(bundle.resources)} free for {listing(bundle.roles)}" for bundle in bundles]
    )


def inventory(nodes: Sequence[RayNode], bundles: Sequence[Bundle]) -> str:
    kinds = _total(bundle.resources for bundle in bundles)
    return "Its nodes: " + "; ".join(
        f"{node.address} ({node.hostname}) with {amounts({kind: node.resources.get(kind, 0) for kind in kinds})}"
        for node in sorted(nodes, key=lambda node: node.address)
    )


def amounts(resources: Mapping[str, float]) -> str:
    return listing(counted(int(amount), kind) for kind, amount in resources.items())


def _bundle_shortage(bundle: Bundle, nodes: Sequence[RayNode]) -> str | None:
    candidates = [node for node in nodes if bundle.node is None or node.is_called(bundle.node)]
    roles = listing(bundle.roles)
    if bundle.node and not candidates:
        return f"--place puts {roles} on {bundle.node}, and no live node has that name or address"
    if bundle.node and len({node.address for node in candidates}) > 1:
        return f"--place puts {roles} on {bundle.node}, and several nodes have that name, so give an address"
    if any(node.holds(bundle.resources) for node in candidates):
        return None
    most = {kind: max((node.resources.get(kind, 0) for node in candidates), default=0) for kind in bundle.resources}
    lacking = {kind: amount for kind, amount in most.items() if amount < bundle.resources[kind]}
    if bundle.node:
        but = f"which has {amounts(lacking)}"
    else:
        but = f"and the largest has {amounts(lacking)}" if lacking else "and none has all of that"
    verb = "need" if len(bundle.roles) > 1 else "needs"
    return f"{roles} {verb} {amounts(bundle.resources)} on {bundle.node or 'one node'}, {but}"


def _total_shortages(bundles: Sequence[Bundle], present: Mapping[str, float], has: str) -> list[str]:
    return [
        f"the deployment needs {amounts({kind: needed})} and the cluster {has} {int(present.get(kind, 0))}"
        for kind, needed in _total(bundle.resources for bundle in bundles).items()
        if present.get(kind, 0) < needed
    ]


def _total(parts: Iterable[Mapping[str, float]]) -> Mapping[str, float]:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part)
    return total
