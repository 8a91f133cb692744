"""Judges a merged file: on every platform, each side's changes must have the effect that they had on that side."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from omni_config.edit.carrier import Carrier
from omni_config.edit.spellings import flat_path
from omni_config.merge.versions import Version, agree, is_own, written_at
from omni_config.model.nodes import KeyPath, Node
from omni_config.model.settings import Setting

Spot = tuple[str, KeyPath]
"""A setting in force on a platform."""


class Wish(NamedTuple):
    """The value that a spot should have, and the side that has it."""

    side: Version
    setting: Setting | None


class Effects:
    """The first of the platforms has no section, and so stands for the part of the file that all share."""

    def __init__(self, versions: Sequence[Version], platforms: Sequence[str]) -> None:
        self.base, self.ours, self.theirs = versions
        self.platforms = platforms
        self.carrier = Carrier(*(version.editor for version in versions))
        self.contested = {spot: None for spot, old, own, new in self._spots() if _all_differ(old, own, new)}
        """Where the sides have different new values."""
        self.moved_by_us, self.moved_by_them = self._moved(self.ours), self._moved(self.theirs)
        """The settings of BASE that a side has taken out, but only to have their values from elsewhere."""

    def lost(self, result: Version, winner: Version) -> dict[Spot, Wish]:
        """The spots where `result` falls short. `winner` is the side that has its way in a contest."""
        deciding = {flat_path(node.path) for node in _own_winners(result, self.platforms)}
        lost = {}
        for spot, old, own, new in self._spots():
            side = winner if spot in self.contested else self.ours if agree(old, new) else self.theirs
            wanted, present = own if side is self.ours else new, result.cells(spot[0]).get(spot[1])
            if agree(wanted, present):
                continue
            has_vanished = written_at(wanted) and not written_at(present)
            is_bound = spot in self.contested or (not agree(old, wanted) and self.was_moved(spot))
            if has_vanished or is_bound or self._is_shadowed(side, wanted, present, deciding):
                lost[spot] = Wish(side, wanted)
        return lost

    def was_moved(self, spot: Spot) -> bool:
        node = written_at(self.base.cells(spot[0]).get(spot[1]))
        return bool(node and is_own(node) and flat_path(node.path) in self._moved_by_either)

    def felt_in_theirs(self) -> set[KeyPath]:
        """The settings of THEIRS that give a spot another value than it has in BASE."""
        nodes = (written_at(new) for _, old, _, new in self._spots() if not agree(old, new))
        return {flat_path(node.path) for node in nodes if node and is_own(node)}

    def edits_of(self, side: Version) -> dict[KeyPath, None]:
        return self.carrier.our_edits if side is self.ours else self.carrier.their_edits

    def other_than(self, side: Version) -> Version:
        return self.theirs if side is self.ours else self.ours

    @cached_property
    def _moved_by_either(self) -> set[KeyPath]:
        return self.moved_by_us | self.moved_by_them

    def _is_shadowed(
        self, side: Version, wanted: Setting | None, present: Setting | None, deciding: set[KeyPath]
    ) -> bool:
        """Whether something beats a line that the side wrote. The other side may exempt a stage or platform from it."""
        node, rival = written_at(wanted), written_at(present)
        if node is None or not is_own(node) or not {node.path, flat_path(node.path)} & self.edits_of(side).keys():
            return False
        if rival is None or not is_own(rival):
            return True
        is_exemption = flat_path(rival.path) in self.edits_of(self.other_than(side))
        return rival.path != node.path and not (is_exemption and flat_path(node.path) in deciding)

    def _spots(self) -> Iterator[tuple[Spot, Setting | None, Setting | None, Setting | None]]:
        """Those that a file sets in one of the versions. Any other follows from them."""
        for platform in self.platforms:
            old, own, new = (version.cells(platform) for version in (self.base, self.ours, self.theirs))
            for key in new | own | old:
                settings = old.get(key), own.get(key), new.get(key)
                if any(map(written_at, settings)):
                    yield (platform, key), *settings

    def _moved(self, side: Version) -> set[KeyPath]:
        edits, old_files = self.edits_of(side), {document.file for document in self.base.resolution().documents[1:]}
        written = self.carrier.ours if side is self.ours else self.carrier.theirs
        moved = set()
        for _, old, own, new in self._spots():
            now = own if side is self.ours else new
            before, after = written_at(old), written_at(now)
            if before and after and is_own(before) and agree(old, now):
                is_new = flat_path(after.path) in edits if is_own(after) else after.location.file not in old_files
                if is_new and (key := flat_path(before.path)) in edits and key not in written:
                    moved.add(key)
        return moved


def _all_differ(old: Setting | None, own: Setting | None, new: Setting | None) -> bool:
    return not (agree(old, own) or agree(old, new) or agree(own, new))


def _own_winners(version: Version, platforms: Sequence[str]) -> Iterator[Node]:
    nodes = (setting.node for platform in platforms for setting in version.cells(platform).values())
    return (node for node in nodes if node and is_own(node))
