"""Changes as text, Markdown and JSON."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from omni_config.diff.changes import Changes
from omni_config.diff.compare import Difference, Scope, Side
from omni_config.model.findings import Finding
from omni_config.model.nodes import KeyPath, Location
from omni_config.model.settings import Setting, dotted
from omni_config.text.credentials import mask_value
from omni_config.text.wording import counted, printable, show

DIFF_VERSION = 1
_WIDEST_VALUE = 400
_ALIGNED_UP_TO = 64


def as_text(changes: Changes) -> str:
    """Empty when neither the settings nor the findings differ."""
    if not (changes.differences or changes.touches_findings):
        return ""
    lines = [f"{mark} {side.name} ({_described(side)})" for mark, side in (("---", changes.a), ("+++", changes.b))]
    lines += [*text_body(changes), "", counted(len(changes.differences), "difference")]
    return "\n".join(map(printable, lines)) + "\n"


def text_body(changes: Changes) -> Iterator[str]:
    a, b = changes.a, changes.b
    for scope, group in groupby(changes.differences, key=lambda difference: difference.scope):
        rows = [
            (f"{mark} {dotted(difference.path)}: {_shown(difference.path, setting)}", _place(side, setting))
            for difference in group
            for mark, side, setting in (("-", a, difference.a), ("+", b, difference.b))
            if setting is not None
        ]
        width = min(max(len(text) for text, _ in rows), _ALIGNED_UP_TO)
        yield from ["", _heading(scope, a, b), *(f"{text:{width}}  {place}" for text, place in rows)]
    if changes.touches_findings:
        yield from ["", "findings"]
        for mark, side, findings in (("-", a, changes.removed_findings), ("+", b, changes.added_findings)):
            for it in findings:
                yield f"{mark} {it.severity}[{it.rule}]: {it.message}  {_place_of_finding(side, it)}".rstrip()
    if changes.differences:
        yield from ["", changes.restart.reason]


def as_markdown(changes: Changes) -> str:
    names = f"{code(changes.a.name)} and {code(changes.b.name)}"
    title = f"**{counted(len(changes.differences), 'difference')} between {names}**"
    return "\n".join([title, *markdown_body(changes)]) + "\n"


def markdown_body(changes: Changes) -> Iterator[str]:
    a, b = changes.a, changes.b
    if changes.differences:
        yield from ("", "| Where | Setting | Before | After | Set at |", "|---|---|---|---|---|")
        for it in changes.differences:
            values = ["" if setting is None else _shown(it.path, setting) for setting in (it.a, it.b)]
            yield _table_row([_heading(it.scope, a, b), dotted(it.path), *values, _place(b, it.b) if it.b else ""])
        # It names the user's keys.
        yield from ("", f"Restart: {code(changes.restart.reason)}")
    if changes.touches_findings:
        yield from ("", "| Finding | Severity | Rule | Message | At |", "|---|---|---|---|---|")
        for word, side, findings in (("added", b, changes.added_findings), ("removed", a, changes.removed_findings)):
            for finding in findings:
                place = _place_of_finding(side, finding)
                yield _table_row([word, finding.severity, finding.rule, finding.message, place])


def _table_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(code(cell).replace("|", "\\|") if cell else "" for cell in cells) + " |"


def code(text: str) -> str:
    """A code span, in which the user's text can be no link, mention or markup."""
    text = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def as_json(changes: Changes) -> str:
    report = {
        "diff_version": DIFF_VERSION,
        "same": not changes.differences,
        **{
            name: {"file": side.name, **side.plan.model_dump(include={"target", "pipeline", "platform"})}
            for name, side in (("a", changes.a), ("b", changes.b))
        },
        **json_fields(changes),
    }
    return json.dumps(report, indent=2) + "\n"


def json_fields(changes: Changes | None) -> dict[str, Any]:
    """None stands for a deployment that was added or removed."""
    if changes is None:
        return {"differences": [], "restart": None, "added_findings": [], "removed_findings": []}
    return {
        "differences": [_difference_record(changes, difference) for difference in changes.differences],
        "restart": changes.restart._asdict(),
        "added_findings": [_finding_record(changes.b, finding) for finding in changes.added_findings],
        "removed_findings": [_finding_record(changes.a, finding) for finding in changes.removed_findings],
    }


def _difference_record(changes: Changes, difference: Difference) -> dict[str, Any]:
    return {
        "stage_id": difference.scope.stage_id,
        "edge": difference.scope.edge and [int(end) if end.isdecimal() else end for end in difference.scope.edge],
        "key": dotted(difference.path),
        "a": _record(changes.a, difference.path, difference.a),
        "b": _record(changes.b, difference.path, difference.b),
    }


def _finding_record(side: Side, finding: Finding) -> dict[str, Any]:
    fields = {name: getattr(finding, name) for name in ("rule", "severity", "message", "help")}
    return fields | {"file": side.file_of(finding), "line": finding.line}


def _place_of_finding(side: Side, finding: Finding) -> str:
    return str(Location(side.file_of(finding), finding.line)) if finding.file else ""


def _described(side: Side) -> str:
    resolution = side.resolution
    pipeline = resolution.pipeline.model_type if resolution.pipeline else "an unknown pipeline"
    return f"{pipeline}, vllm-omni {resolution.release.version}, {resolution.inputs.platform}"


def _heading(scope: Scope, a: Side, b: Side) -> str:
    if scope.edge:
        return f"edge {scope.edge[0]} -> {scope.edge[1]}"
    if scope.stage_id is None:
        return "deployment"
    return (b if scope.stage_id < len(b.resolution.stages) else a).resolution.stages[scope.stage_id].label


def _shown(path: KeyPath, setting: Setting) -> str:
    return show(mask_value(path, setting.value), width=_WIDEST_VALUE)


def _place(side: Side, setting: Setting) -> str:
    node = setting.node
    return str(node.location._replace(file=side.file_of(node.location))) if node else "default"


def _record(side: Side, path: KeyPath, setting: Setting | None) -> dict[str, Any] | None:
    if setting is None:
        return None
    node = setting.node
    origin = (
        "default" if node is None else {"deploy": "file", "strategy": "file"}.get(node.source.kind, node.source.kind)
    )
    return {
        "value": _finite(mask_value(path, setting.value)),
        "origin": origin,
        "file": side.file_of(node.location) if node else None,
        "line": node.location.line if node else None,
    }


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
