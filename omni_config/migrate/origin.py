"""Finds the bundled file that a deploy file was copied from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from omni_config.edit.carrier import same
from omni_config.edit.spellings import Written, side_by_side
from omni_config.model.nodes import Location, Node, Source
from omni_config.releases.release import Release

# The files of one model differ in a few values, so the name counts for that many.
_WORTH_OF_THE_NAME = 3
_LEAST_IN_COMMON = 1 / 3


class _Likeness(NamedTuple):
    distance: float
    name: str


def find_origin(root: Node, file: str, old: Release, pipeline: str | None) -> str | None:
    """The file of `old` that is the fewest edits away, among those that can be for `pipeline`."""
    (own,) = side_by_side(root)
    found = []
    for name, values in old.bundled.items():
        (bundled,) = side_by_side(Node.of(values, Location(name), Source("deploy", 0)))
        its_pipeline = pipeline_of(name, old)
        is_namesake = Path(name).stem in Path(file).stem
        if (("base_config",) in own) != (("base_config",) in bundled):
            continue
        if pipeline and its_pipeline and not is_namesake and not _are_akin(pipeline, its_pipeline):
            continue
        if _is_copy(own, bundled, is_expected=is_namesake or (pipeline is not None and pipeline == its_pipeline)):
            edits = sum(not same(own.get(key), bundled.get(key)) for key in own | bundled)
            credit = 1 + len(name) / 1000 if is_namesake else 0
            if Path(file).name == name:
                credit += _WORTH_OF_THE_NAME
            if pipeline == its_pipeline:
                credit += 0.5
            found.append(_Likeness(edits - credit, name))
    return min(found).name if found else None


def pipeline_of(name: str, old: Release) -> str | None:
    """The pipeline that a bundled file names, or else the one that it is called after."""
    values: Mapping[str, Any] = old.bundled[name]
    if "pipeline" in values:
        return str(values["pipeline"])
    if values.get("base_config") in old.bundled:
        return pipeline_of(values["base_config"], old)
    return max((key for key in old.info["registry"] if name.startswith(key)), key=len, default=None)


def _are_akin(one: str, other: str) -> bool:
    """A copy may have been switched to a variant, as from `bagel` to `bagel_think`."""
    return one.startswith(other) or other.startswith(one)


def _is_copy(own: Written, bundled: Written, *, is_expected: bool) -> bool:
    """Where the name or the pipeline points to a file, its keys are evidence enough. Otherwise it takes its values."""
    keys = [key for key in bundled if key[-1] != "stage_id" and (key[0] != "platforms" or key in own)]
    common = sum(key in own and (is_expected or same(own[key], bundled[key])) for key in keys)
    return common >= len(keys) * (_LEAST_IN_COMMON if is_expected else 2 * _LEAST_IN_COMMON) and (
        bool(keys) or is_expected
    )
