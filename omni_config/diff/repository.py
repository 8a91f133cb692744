"""How every deployment of a repository has changed since a git revision."""

import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from omni_config.analysis import Analysis, analyse
from omni_config.diff.compare import Difference, Scope, Side, compare
from omni_config.diff.settings import as_compared
from omni_config.edit.editor import same_data
from omni_config.locate import locate
from omni_config.model.nodes import FLAGS, KeyPath, Location, Node
from omni_config.model.settings import Setting
from omni_config.model.unknowns import or_unknown
from omni_config.project.revisions import Revision

# A plan shows what these do.
_IN_THE_PLAN = ("omni", "deploy_config", "config", "stage_overrides", "strategy_config", "async_chunk")


class Change(NamedTuple):
    before: Analysis | None
    after: Analysis | None
    differences: Sequence[Difference] = ()

    @property
    def status(self) -> Literal["added", "removed", "changed"]:
        return "added" if self.before is None else "removed" if self.after is None else "changed"

    @property
    def latest(self) -> Analysis:
        analysis = self.after or self.before
        assert analysis is not None
        return analysis


def changes_since(revision: Revision, given: Mapping[str, Any]) -> tuple[list[Change], int]:
    """The deployments that differ, and how many do not."""
    top = [os.path.relpath(revision.top)]
    before = list(map(analyse, locate(top, given, revision=revision).deployments))
    after = list(map(analyse, locate(top, given).deployments))
    changes = [Change(a, b, _differences(a, b) if a and b else ()) for a, b in _pairs(before, after)]
    differing = [change for change in changes if change.status != "changed" or change.differences]
    differing.sort(key=lambda change: (change.latest.deployment.place.file or "", change.latest.deployment.line or 0))
    return differing, len(changes) - len(differing)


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


def _differences(a: Analysis, b: Analysis) -> list[Difference]:
    """Of the plans. Where one side has none, of what is written."""
    have_plans = a.resolution.resolves and b.resolution.resolves
    one, other = (dict(_surroundings(it)) | dict(_written(it, beside_the_plan=have_plans)) for it in (a, b))
    differences = [
        Difference(Scope(), path, one.get(path), other.get(path))
        for path in one | other
        if path not in one or path not in other or not same_data(one[path].value, other[path].value)
    ]
    return differences + (compare(Side("", a), Side("", b)) if have_plans else [])


def _surroundings(analysis: Analysis) -> Iterator[tuple[KeyPath, Setting]]:
    run, pin, gpus = analysis.resolution, analysis.deployment.pin, analysis.deployment.inputs.gpu_count
    if run.model:
        yield ("model",), Setting(run.model, run.flags.model_node)
    yield ("release",), _stated(pin.version, pin.stated_at) if pin else Setting(run.release.version)
    yield ("platform",), Setting(run.inputs.platform)
    yield ("resolves",), Setting(run.resolves)
    if gpus:
        yield ("gpus",), _stated(gpus.number, gpus.stated_at)
    for unknown in analysis.unknown:
        yield ("at run time", *(unknown.keys or ("arguments",))), _stated(unknown.shown, unknown.location)


def _written(analysis: Analysis, *, beside_the_plan: bool) -> Iterator[tuple[KeyPath, Setting]]:
    run = analysis.resolution
    for dest, node, _ in run.flags.written:
        is_in_plan = dest is not None and (dest in _IN_THE_PLAN or run.release.flags[dest].get("for_stages"))
        if not (beside_the_plan and is_in_plan):
            yield (node.name,), as_compared(Setting(node.as_written(), node))
    for document in () if beside_the_plan else reversed(run.documents):
        if not document.root.source.bundled:
            yield from (
                (node.path, as_compared(Setting(node.as_written(), node)))
                for node in document.root.settings()
                if node.path
            )


def _stated(value: Any, place: Location) -> Setting:
    return Setting(value, Node(value, place, FLAGS))
