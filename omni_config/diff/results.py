"""The change from one result of `check` to another."""

from typing import NamedTuple, Protocol

from omni_config.analysis import Analysis
from omni_config.diff.changes import changes_between
from omni_config.diff.compare import Side
from omni_config.diff.formats import as_text
from omni_config.model.findings import Finding
from omni_config.model.restart import Restart
from omni_config.model.settings import dotted


class _Checked(Protocol):
    @property
    def analysis(self) -> Analysis | None: ...


class ChangedSetting(NamedTuple):
    stage_id: int | None
    edge: tuple[str, str] | None
    """With `stage_id`, None for a setting of the whole deployment."""
    key: str
    """Dotted, or a flag such as `--port`."""


class Comparison(NamedTuple):
    differences: list[ChangedSetting]
    text: str
    """What `omni-config diff` prints; empty if there is no difference."""
    restart: Restart
    added_findings: list[Finding]
    removed_findings: list[Finding]


def compare(before: _Checked, after: _Checked, names: tuple[str, str] = ("before", "after")) -> Comparison:
    """Each result is taken as it was checked, whatever has become of its files.

    Raises ValueError for one whose errors leave no plan. Where the pipeline is unknown, what is written is compared.
    """
    changes = changes_between(_side(names[0], before), _side(names[1], after))
    return Comparison(
        [ChangedSetting(*each.scope, dotted(each.path)) for each in changes.differences],
        as_text(changes) if changes.differences else "",
        changes.restart,
        changes.added_findings,
        changes.removed_findings,
    )


def _side(name: str, checked: _Checked) -> Side:
    if checked.analysis is None or not (checked.analysis.resolution.resolves or checked.analysis.ok):
        raise ValueError(f"`{name}` has no plan to compare")
    return Side(name, checked.analysis)
