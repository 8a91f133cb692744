"""The changes of a repository as text, Markdown and JSON."""

import json
from typing import Any

from omni_config.analysis import Analysis
from omni_config.diff.formats import DIFF_VERSION, code, json_fields, markdown_body, text_body
from omni_config.diff.repository import Pairing, SinceRevision
from omni_config.text.wording import counted, printable


def changes_as_text(since: SinceRevision) -> str:
    """Empty when nothing has changed."""
    lines = []
    for pairing in [*since.differing, *since.findings_only]:
        lines.append(f"{pairing.status}: {pairing.latest.deployment.place}{_described(pairing.latest)}")
        if pairing.changes:
            lines += text_body(pairing.changes)
        lines.append("")
    if lines:
        lines.append(_summary(since, since.revision.name))
    return "".join(f"{printable(line)}\n" for line in lines)


def changes_as_markdown(since: SinceRevision) -> str:
    lines = [f"**{_summary(since, code(since.revision.name))}**"]
    for pairing in [*since.differing, *since.findings_only]:
        names = [str(pairing.latest.deployment.place), pairing.latest.resolution.model]
        lines += ["", f"### {pairing.status.capitalize()}: {', '.join(code(name) for name in names if name)}"]
        if pairing.changes:
            lines += markdown_body(pairing.changes)
    return "\n".join(lines) + "\n"


def changes_as_json(since: SinceRevision) -> str:
    report = {
        "diff_version": DIFF_VERSION,
        "same": not since.differing,
        "revision": since.revision.name,
        "unchanged": len(since.unchanged),
        "deployments": list(map(_entry, since.differing)),
        "findings_only": list(map(_entry, since.findings_only)),
    }
    return json.dumps(report, indent=2) + "\n"


def _summary(since: SinceRevision, revision: str) -> str:
    return f"{len(since.differing)} of {counted(len(since.pairings), 'deployment')} changed since {revision}"


def _described(analysis: Analysis) -> str:
    resolution = analysis.resolution
    known = [it for it in (resolution.model, resolution.pipeline and resolution.pipeline.model_type) if it]
    return f" ({', '.join(known)})" if known else ""


def _entry(pairing: Pairing) -> dict[str, Any]:
    sides = {"a": _record(pairing.before), "b": _record(pairing.after)}
    return {"status": pairing.status, **sides, **json_fields(pairing.changes)}


def _record(analysis: Analysis | None) -> dict[str, Any] | None:
    if analysis is None:
        return None
    resolution = analysis.resolution
    return {
        "file": analysis.deployment.place.file,
        "line": analysis.deployment.line,
        "model": resolution.model and printable(resolution.model),
        "pipeline": resolution.pipeline.model_type if resolution.pipeline else None,
    }
