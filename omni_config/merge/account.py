"""What a merge carried over, what it dropped and why, and what is in conflict."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from omni_config.edit.spellings import Written, dotted, flat_path, side_by_side
from omni_config.merge.effects import Effects, Spot, Wish
from omni_config.merge.versions import EDGE, Version, agree, written_at
from omni_config.migrate.remarks import Remark
from omni_config.model.fates import Outcome
from omni_config.model.nodes import KeyPath, Node
from omni_config.model.reasons import Reason
from omni_config.text.wording import show


def fates_of(version: Version, platforms: Collection[str]) -> dict[KeyPath, Outcome]:
    """By written path: on its own platform for a setting in a section, and else on the first."""
    fates = {}
    for index, platform in enumerate(platforms):
        for node, fate in version.resolution(platform).fates():
            in_view = node.platform == platform or (not index and node.platform not in platforms)
            if in_view and node.source.kind == "deploy" and node.source.rank == 0:
                fates[node.path] = fate
    return fates


class Reporter:
    def __init__(self, effects: Effects) -> None:
        self._effects, self._carrier = effects, effects.carrier

    def carried(self, keys: Iterable[KeyPath], result: Version) -> tuple[list[str], list[str]]:
        """The changes that have an effect in the result, and those that have none."""
        carrier, fates = self._carrier, fates_of(result, self._effects.platforms)
        present = side_by_side(result.editor.root, *(editor.root for editor in carrier.editors))[0]
        live, dead = [], []
        for key in keys:
            fate = fates.get(present[key].path) if key in present and key in carrier.theirs else None
            if key[-1] == "stage_id":
                continue
            if fate and fate.status != "in-force" and fate.reason is not Reason.HOLDER:
                dead.append(f"{self._stated(key)}: {_why(fate)}")
            else:
                before = self._written(key, carrier.ours if key in carrier.ours else carrier.base)
                live.append(f"{dotted(key)}: {before} -> {self._written(key, carrier.theirs, self._effects.theirs)}")
        return live, dead

    def dropped(self, fates: Mapping[KeyPath, Outcome]) -> list[str]:
        lines = [f"{self._stated(key)}: {_why(fate)}" for key, fate in fates.items()]
        return lines + list(self._lost_in_migration())

    def conflicts(self, clashes: Collection[KeyPath]) -> list[str]:
        effects, carrier = self._effects, self._carrier
        lines = []
        for key in clashes:
            own, new = (
                self._written(key, carrier.ours, effects.ours),
                self._written(key, carrier.theirs, effects.theirs),
            )
            lines.append(f"{dotted(key)}: {self._written(key, carrier.base)} became {own} in OURS and {new} in THEIRS")
        for spot in self._distinct(effects.contested):
            nodes = [written_at(side.cells(spot[0]).get(spot[1])) for side in (effects.ours, effects.theirs)]
            if not any(node and flat_path(node.path) in clashes for node in nodes):
                old, own, new = (self._in_force(spot, it) for it in (effects.base, effects.ours, effects.theirs))
                lines.append(f"{self._name(spot)}: {old} became {own} in OURS and {new} in THEIRS")
        return lines

    def unwritten(self, lost: Mapping[Spot, Wish]) -> list[str]:
        return [
            f"{self._name(spot)} should be {self._in_force(spot, lost[spot].side)} as in {lost[spot].side.name}, "
            "which does not go with the other side's changes"
            for spot in self._distinct(lost)
        ]

    def _stated(self, key: KeyPath) -> str:
        return f"{dotted(key)}: {self._written(key, self._carrier.theirs, self._effects.theirs)}"

    @staticmethod
    def _written(key: KeyPath, settings: Written, version: Version | None = None) -> str:
        node = settings.get(key)
        return _shown(key, node.plain(), node, version) if node else "unset"

    def _in_force(self, spot: Spot, version: Version) -> str:
        setting = version.cells(spot[0]).get(spot[1])
        placed = None if version is self._effects.base else version
        return _shown(spot[1], setting.value, setting.node, placed) if setting else "unset"

    def _lost_in_migration(self) -> Iterator[str]:
        base, theirs = self._effects.base, self._effects.theirs
        known = {_identity(remark) for remark in base.draft.remarks} if base.draft else set()
        for remark in theirs.draft.remarks if theirs.draft else ():
            if (node := remark.node) and remark.kind != "changed" and _identity(remark) not in known:
                setting = f"{node.name}: {show(node.plain(), node.path)} ({theirs.label}:{node.location.line})"
                yield f"{setting}: {remark.text + ' it' if remark.kind == 'dropped' else 'it ' + remark.text}"

    def _distinct(self, spots: Collection[Spot]) -> list[Spot]:
        """Without the spots that only repeat, on their platform, what happens to the shared part."""
        shared, sides = self._effects.platforms[0], (self._effects.ours, self._effects.theirs)

        def repeats(platform: str, key: KeyPath) -> bool:
            is_shared_too = platform != shared and (shared, key) in spots
            return is_shared_too and all(agree(it.cells(platform).get(key), it.cells(shared).get(key)) for it in sides)

        return [spot for spot in spots if not repeats(*spot)]

    def _name(self, spot: Spot) -> str:
        platform, key = spot
        name = f"edge {key[1]} -> {key[2]} connector {dotted(key[3:])}" if key[0] == EDGE else dotted(key)
        return name if platform == self._effects.platforms[0] else f"{name} on {platform}"


def _shown(key: KeyPath, value: object, node: Node | None, version: Version | None) -> str:
    return show(value, key) + (f" ({version.place(node)})" if node and version else "")


def _why(fate: Outcome) -> str:
    if fate.reason is Reason.OTHER_PLATFORM:
        return "the engine knows no such platform"
    if fate.status == "overridden" and fate.by is not None:
        return f"no effect: `{fate.by.key}` overrides it, since {fate.detail}"
    return f"no effect: {fate.detail}"


def _identity(remark: Remark) -> object:
    return remark.node and (remark.node.path, repr(remark.node.plain()))
