"""The changes of a repository as text, Markdown and JSON."""

import json
from collections.abc import Sequence
from typing import Any

from omni_config.analysis import Analysis
from omni_config.diff.compare import Side
from omni_config.diff.formats import DIFF_VERSION, code, markdown_table, records, text_rows
from omni_config.diff.repository import Change
from omni_config.project.revisions import Revision
from omni_config.text.wording import counted, printable


def changes_as_text(revision: Revision, changes: Sequence[Change], same: int) -> str:
    """Empty when nothing has changed."""
    lines = []
    for change in changes:
        lines += [f"{change.status}: {change.latest.deployment.place}{_described(change.latest)}"]
        lines += [*text_rows(*_sides(change), change.differences), ""]
    return (
        "".join(f"{printable(line)}\n" for line in [*lines, _summary(revision.name, changes, same)]) if changes else ""
    )


def changes_as_markdown(revision: Revision, changes: Sequence[Change], same: int) -> str:
    lines = [f"**{_summary(code(revision.name), changes, same)}**"]
    for change in changes:
        place, model = change.latest.deployment.place, change.latest.resolution.model
        lines += [
            "",
            f"### {change.status.capitalize()}: {code(str(place))}{f', {code(model)}' if model else ''}",
        ]
        lines += ["", *markdown_table(*_sides(change), change.differences)] if change.differences else []
    return "\n".join(lines) + "\n"


def changes_as_json(revision: Revision, changes: Sequence[Change], same: int) -> str:
    deployments = [
        {
            "status": change.status,
            "a": _record(change.before),
            "b": _record(change.after),
            "differences": records(*_sides(change), change.differences),
        }
        for change in changes
    ]
    report = {"diff_version": DIFF_VERSION, "same": not changes, "revision": revision.name, "unchanged": same}
    return json.dumps(report | {"deployments": deployments}, indent=2) + "\n"


def _sides(change: Change) -> tuple[Side, Side]:
    return Side("", change.before or change.latest), Side("", change.latest)


def _summary(revision: str, changes: Sequence[Change], same: int) -> str:
    return f"{len(changes)} of {counted(len(changes) + same, 'deployment')} changed since {revision}"


def _described(analysis: Analysis) -> str:
    run = analysis.resolution
    known = [it for it in (run.model, run.pipeline and run.pipeline.model_type) if it]
    return f" ({', '.join(known)})" if known else ""


def _record(analysis: Analysis | None) -> dict[str, Any] | None:
    if analysis is None:
        return None
    run = analysis.resolution
    pipeline = run.pipeline.model_type if run.pipeline else None
    return {
        "file": analysis.deployment.place.file,
        "line": analysis.deployment.line,
        "model": run.model and printable(run.model),
        "pipeline": pipeline,
    }
