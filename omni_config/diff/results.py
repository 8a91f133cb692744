"""The difference in meaning between two results of `check`."""

from typing import NamedTuple, Protocol

from omni_config.analysis import Analysis
from omni_config.diff import compare as sides
from omni_config.diff.formats import as_text
from omni_config.model.settings import dotted


class _Checked(Protocol):
    @property
    def analysis(self) -> Analysis | None: ...


class ChangedSetting(NamedTuple):
    stage_id: int | None
    edge: tuple[str, str] | None
    """With `stage_id`, None for a setting of the whole deployment."""
    key: str
    """Dotted."""


class Comparison(NamedTuple):
    differences: list[ChangedSetting]
    text: str
    """What `omni-config diff` prints; empty if there is no difference."""


def compare(before: _Checked, after: _Checked, names: tuple[str, str] = ("before", "after")) -> Comparison:
    """Both results must have a plan. Each is taken as it was checked, whatever has become of its files."""
    a, b = _side(names[0], before), _side(names[1], after)
    found = sides.compare(a, b)
    return Comparison([ChangedSetting(*each.scope, dotted(each.path)) for each in found], as_text(a, b, found))


def _side(name: str, checked: _Checked) -> sides.Side:
    if checked.analysis is None or checked.analysis.resolution.plan is None:
        raise ValueError(f"`{name}` has no plan to compare")
    return sides.Side(name, checked.analysis)
