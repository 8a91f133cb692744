"""The three-way decision: what each setting is to be on each platform."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from omni_config.merge.versions import CONNECTORS, WIRING, Address, Cells, Version, agree

Spot = tuple[str, Address]
"""A setting on a platform."""

_PIPELINE = Address(None, ("pipeline",))


@dataclass
class Decision:
    ours_first: dict[str, Cells] = field(default_factory=dict)
    """By platform, with OURS's value wherever the sides conflict."""
    theirs_first: dict[str, Cells] = field(default_factory=dict)
    taken: list[Spot] = field(default_factory=list)
    conflicts: list[Spot] = field(default_factory=list)
    left: dict[Spot, str] = field(default_factory=dict)
    """Changes of THEIRS that are not needed, with the reason."""


def decide(base: Version, ours: Version, theirs: Version, platforms: Sequence[str]) -> Decision:
    decision = Decision()
    for platform in platforms:
        old, own, new = (version.cells(platform) for version in (base, ours, theirs))
        decision.ours_first[platform], decision.theirs_first[platform] = dict(own), dict(own)
        changed = [address for address in new | old if not agree(old.get(address), new.get(address))]
        stages = (theirs if _PIPELINE in changed else ours).run(platform).stages
        for address in changed:
            if address.stage_id is not None and address.stage_id not in range(len(stages)):
                decision.left[platform, address] = "the pipeline no longer has that stage"
            elif not address.is_under(CONNECTORS):
                _decide_one(decision, platform, address, old, own, new)
        _decide_connectors(decision, platform, old, own, new)
    return decision


def _decide_one(decision: Decision, platform: str, address: Address, old: Cells, own: Cells, new: Cells) -> None:
    if agree(own.get(address), new.get(address)):
        decision.left[platform, address] = "OURS has made the same change"
    else:
        _take(decision, platform, address, new, contested=not agree(own.get(address), old.get(address)))


def _take(decision: Decision, platform: str, address: Address, new: Cells, *, contested: bool) -> None:
    (decision.conflicts if contested else decision.taken).append((platform, address))
    for goal in [decision.theirs_first] if contested else [decision.ours_first, decision.theirs_first]:
        if address in new:
            goal[platform][address] = new[address]
        else:
            goal[platform].pop(address, None)


def _decide_connectors(decision: Decision, platform: str, old: Cells, own: Cells, new: Cells) -> None:
    """A connector's settings count only if an edge of the result uses it, and then it must stay whole."""
    in_use = connectors_in_use(decision.ours_first[platform]) | connectors_in_use(decision.theirs_first[platform])
    for address in new | old:
        if not address.is_under(CONNECTORS) or len(address.path) < 2:
            continue
        name = address.path[1]
        in_ours, in_theirs = (Address(None, (CONNECTORS, name, "name")) in cells for cells in (own, new))
        if name in in_use and not in_ours:
            if address in new:
                _take(decision, platform, address, new, contested=False)
        elif agree(old.get(address), new.get(address)):
            continue
        elif name in in_use and not in_theirs:
            decision.left[platform, address] = "an edge of OURS still uses the connector"
        elif name in in_use:
            _decide_one(decision, platform, address, old, own, new)
        elif in_ours and not in_theirs and name in connectors_in_use(old) and agree(old.get(address), own.get(address)):
            _take(decision, platform, address, new, contested=False)
        else:
            decision.left[platform, address] = f"no edge of the result uses the connector `{name}`"


def connectors_in_use(cells: Cells) -> set[str]:
    wiring = [setting.value for address, setting in cells.items() if address.is_under(WIRING)]
    return {connector for connector in wiring if isinstance(connector, str)}
