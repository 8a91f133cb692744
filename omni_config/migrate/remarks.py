"""What a migration tells its user."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from omni_config.model.nodes import Node
from omni_config.text.wording import printable, show

Kind = Literal["not carried", "differs", "changed", "dropped"]

UNREAD = "no release reads"

HEADINGS: dict[Kind, str] = {
    "not carried": "Not carried over",
    "differs": "Different in the target",
    "changed": "Rewritten",
    "dropped": "Dropped, with no change to what runs",
}


@dataclass(frozen=True)
class Remark:
    kind: Kind
    node: Node | None
    """The setting in the legacy file; None for a flag, or for the file as a whole."""
    text: str
    """A clause that follows the setting, or a whole statement where there is none."""


def format_remarks(remarks: Sequence[Remark]) -> str:
    lines = []
    for kind, heading in HEADINGS.items():
        chosen = sorted((remark for remark in remarks if remark.kind == kind), key=_line)
        if chosen:
            lines += ["", f"{heading}:", *(_grouped(chosen) if kind == "dropped" else map(_stated, chosen))]
    return "\n".join(map(printable, lines))


def _stated(remark: Remark) -> str:
    node = remark.node
    if node is None:
        return f"  {remark.text}"
    return f"  {node.location}: `{node.name}: {show(node.plain(), node.path)}` {remark.text}"


def _grouped(remarks: Sequence[Remark]) -> list[str]:
    """One line for each reason, since a legacy file has dozens of these."""
    by_reason: dict[str, dict[str, list[str]]] = {}
    for remark in remarks:
        if remark.node:
            lines = by_reason.setdefault(remark.text, {}).setdefault(remark.node.name, [])
            lines.append(str(remark.node.location.line))
    return [
        f"  {reason}: " + ", ".join(f"{name} (line {', '.join(lines)})" for name, lines in names.items())
        for reason, names in by_reason.items()
    ]


def _line(remark: Remark) -> int:
    return (remark.node and remark.node.location.line) or 1 << 30
