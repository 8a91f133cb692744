"""Differences as text, Markdown and JSON."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from omni_config.diff.compare import Difference, Scope, Side
from omni_config.diff.settings import masked
from omni_config.model.nodes import KeyPath
from omni_config.model.settings import Setting, dotted
from omni_config.text.wording import counted, printable, show

DIFF_VERSION = 1
_WIDEST_VALUE = 400
_ALIGNED_UP_TO = 64


def as_text(a: Side, b: Side, differences: Sequence[Difference]) -> str:
    """Empty when there are no differences."""
    if not differences:
        return ""
    lines = [f"{mark} {side.name} ({_described(side)})" for mark, side in (("---", a), ("+++", b))]
    lines += text_rows(a, b, differences)
    return "\n".join(map(printable, [*lines, "", counted(len(differences), "difference")])) + "\n"


def text_rows(a: Side, b: Side, differences: Sequence[Difference]) -> Iterator[str]:
    for scope, group in groupby(differences, key=lambda difference: difference.scope):
        rows = [
            (f"{mark} {dotted(difference.path)}: {_shown(difference.path, setting)}", _place(side, setting))
            for difference in group
            for mark, side, setting in (("-", a, difference.a), ("+", b, difference.b))
            if setting is not None
        ]
        width = min(max(len(text) for text, _ in rows), _ALIGNED_UP_TO)
        yield from ["", _heading(scope, a, b), *(f"{text:{width}}  {place}" for text, place in rows)]


def as_markdown(a: Side, b: Side, differences: Sequence[Difference]) -> str:
    title = f"**{counted(len(differences), 'difference')} between {code(a.name)} and {code(b.name)}**"
    return "\n".join([title, *(["", *markdown_table(a, b, differences)] if differences else [])]) + "\n"


def markdown_table(a: Side, b: Side, differences: Sequence[Difference]) -> Iterator[str]:
    yield from ("| Where | Setting | Before | After | Set at |", "|---|---|---|---|---|")
    for scope, path, old, new in ((it.scope, it.path, it.a, it.b) for it in differences):
        values = ["" if setting is None else _shown(path, setting) for setting in (old, new)]
        cells = [_heading(scope, a, b), dotted(path), *values, _place(b, new) if new else ""]
        yield "| " + " | ".join(code(cell).replace("|", "\\|") if cell else "" for cell in cells) + " |"


def code(text: str) -> str:
    """A code span, in which the user's text can be no link, mention or markup."""
    text = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def as_json(a: Side, b: Side, differences: Sequence[Difference]) -> str:
    report = {
        "diff_version": DIFF_VERSION,
        "same": not differences,
        **{
            name: {"file": side.name, **side.plan.model_dump(include={"target", "pipeline", "platform"})}
            for name, side in (("a", a), ("b", b))
        },
        "differences": records(a, b, differences),
    }
    return json.dumps(report, indent=2) + "\n"


def records(a: Side, b: Side, differences: Sequence[Difference]) -> list[dict[str, Any]]:
    return [
        {
            "stage_id": difference.scope.stage_id,
            "edge": difference.scope.edge and [int(end) if end.isdecimal() else end for end in difference.scope.edge],
            "key": dotted(difference.path),
            "a": _record(a, difference.path, difference.a),
            "b": _record(b, difference.path, difference.b),
        }
        for difference in differences
    ]


def _described(side: Side) -> str:
    return f"{side.plan.pipeline}, vllm-omni {side.plan.target}, {side.plan.platform}"


def _heading(scope: Scope, a: Side, b: Side) -> str:
    if scope.edge:
        return f"edge {scope.edge[0]} -> {scope.edge[1]}"
    if scope.stage_id is None:
        return "deployment"
    return (b if scope.stage_id < len(b.resolution.stages) else a).resolution.stages[scope.stage_id].label


def _shown(path: KeyPath, setting: Setting) -> str:
    return show(masked(path, setting.value), width=_WIDEST_VALUE)


def _place(side: Side, setting: Setting) -> str:
    node = setting.node
    return str(node.location._replace(file=side.file_of(node))) if node else "default"


def _record(side: Side, path: KeyPath, setting: Setting | None) -> dict[str, Any] | None:
    if setting is None:
        return None
    node = setting.node
    origin = (
        "default" if node is None else {"deploy": "file", "strategy": "file"}.get(node.source.kind, node.source.kind)
    )
    return {
        "value": _finite(masked(path, setting.value)),
        "origin": origin,
        "file": side.file_of(node) if node else None,
        "line": node.location.line if node else None,
    }


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
