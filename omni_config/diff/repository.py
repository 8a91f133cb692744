"""How every deployment of a repository has changed since a git revision."""

import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from omni_config.analysis import Analysis, analyse
from omni_config.diff.changes import Changes, changes_between
from omni_config.diff.compare import Side
from omni_config.locate import locate
from omni_config.model.unknowns import or_unknown
from omni_config.project.revisions import Revision


class Pairing(NamedTuple):
    """One deployment in the revision and now."""

    before: Analysis | None
    after: Analysis | None
    changes: Changes | None = None
    """Where there are both."""

    @property
    def status(self) -> Literal["added", "removed", "changed", "unchanged"]:
        if self.changes is None:
            return "added" if self.before is None else "removed"
        return "changed" if self.changes.differences else "unchanged"

    @property
    def latest(self) -> Analysis:
        analysis = self.after or self.before
        assert analysis is not None
        return analysis


class SinceRevision(NamedTuple):
    revision: Revision
    pairings: list[Pairing]

    @property
    def differing(self) -> list[Pairing]:
        return [it for it in self.pairings if it.status != "unchanged"]

    @property
    def unchanged(self) -> list[Pairing]:
        return [it for it in self.pairings if it.status == "unchanged"]

    @property
    def findings_only(self) -> list[Pairing]:
        """Those that run the same, as when a setting without effect was added."""
        return [it for it in self.unchanged if it.changes and it.changes.touches_findings]


def changes_since(revision: Revision, given: Mapping[str, Any]) -> SinceRevision:
    top = [os.path.relpath(revision.top)]
    before = list(map(analyse, locate(top, given, revision=revision).deployments))
    after = list(map(analyse, locate(top, given).deployments))
    pairings = [
        Pairing(a, b, changes_between(Side("", a), Side("", b)) if a and b else None) for a, b in _pairs(before, after)
    ]
    pairings.sort(key=lambda it: (it.latest.deployment.place.file or "", it.latest.deployment.line or 0))
    return SinceRevision(revision, pairings)


def _pairs(before: Sequence[Analysis], after: Sequence[Analysis]) -> Iterator[tuple[Analysis | None, Analysis | None]]:
    """Lines move and files are renamed, so the likeliest matches are taken out first."""
    likenesses: list[Callable[[Analysis], Hashable]] = [
        lambda it: (it.deployment.file, tuple(it.deployment.inputs.serve_flags)),
        lambda it: (
            it.deployment.file,
            it.resolution.model,
            or_unknown(partial(it.resolution.without_further_flags.flags.get, "stage_id")),
            or_unknown(partial(it.resolution.without_further_flags.flags.get, "port")),
        ),
        lambda it: (it.deployment.file, it.resolution.model),
        lambda it: it.deployment.file,
        lambda it: (
            tuple(it.deployment.inputs.serve_flags),
            it.deployment.command is None and tuple(doc.text for doc in it.resolution.documents[:1]),
        ),
    ]
    for likeness in likenesses:
        waiting: dict[Hashable, list[Analysis]] = {}
        for old in before:
            waiting.setdefault(likeness(old), []).append(old)
        unmatched = []
        for new in after:
            if alike := waiting.get(likeness(new)):
                yield alike.pop(0), new
            else:
                unmatched.append(new)
        before, after = [old for alike in waiting.values() for old in alike], unmatched
    yield from ((old, None) for old in before)
    yield from ((None, new) for new in after)
