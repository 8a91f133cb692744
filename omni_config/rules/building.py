"""What the rules share in building a finding."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from omni_config.model.findings import Finding, Fix, Severity
from omni_config.model.nodes import Node
from omni_config.model.rule_names import RuleName
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.fix_safety import vetted
from omni_config.text.wording import listing, shorten, show

_MOST_NAMED = 40


def is_authored(node: Node | None) -> bool:
    """Whether the user wrote it, rather than the release."""
    return node is not None and not node.source.bundled and node.source.kind != "pipeline"


def quoted(node: Node) -> str:
    """The setting as it is written, such as `max_num_seqs: 8` or `--max-num-seqs 8`."""
    name = shorten(node.name)
    if node.is_mapping or (node.value is True and name.startswith("--")) or name.startswith("--no-"):
        return f"`{name}`"
    value = show(node.plain(), node.path, width=50)
    if value == f'"{node.text}"' or (name.startswith("--") and isinstance(node.value, str)):
        value = value.strip('"')
    if name.startswith("--"):
        return f"`{name} {value}`"
    is_a_keyword = node.source.kind == "flag" and len(node.path) == 1
    return f"`{name}={value}`" if is_a_keyword else f"`{name}: {value}`"


def subject(node: Node) -> str:
    """Like `quoted`, but a mapping comes with the names of the settings in it."""
    return f"{quoted(node)} (with {names_of(node.settings())})" if node.is_mapping and node.value else quoted(node)


def names_of(nodes: Iterable[Node]) -> str:
    names = [f"`{shorten(name)}`" for name in dict.fromkeys(node.name for node in nodes)]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"]
    return listing(names)


def places_of(nodes: Iterable[Node], label: str) -> list[tuple[Node, str]]:
    """Those that have a line to point at."""
    return [(node, label) for node in nodes if node.location.line][:_MOST_NAMED]


def clash(
    nodes: Iterable[Node | None], rule: RuleName, message: str, help: str, *, severity: Severity = "error"
) -> Finding:
    """A finding about settings that do not go together. It stands at the first that the user wrote."""
    present = [node for node in dict.fromkeys(nodes) if node is not None and node.source.kind != "pipeline"]
    first = next(filter(is_authored, present), next(iter(present), None))
    related = [(node, _part_in_clash(node)) for node in present[:_MOST_NAMED]]
    return Finding.at(first, rule, message, severity=severity, help=help, related=related)


def _part_in_clash(node: Node) -> str:
    if node.unknown:
        return f"set by {node.unknown.quoted}"
    if node.name.startswith("--"):
        return f"set to {show(node.plain(), node.path)}"
    return "set here" if node.location.line else quoted(node)


def with_fix(finding: Finding, fix: Fix, resolution: Resolution) -> Finding:
    """Offer the fix if it can be made: only the checked file is edited, and never through an anchor."""
    checked = resolution.documents[0] if resolution.documents else None
    if checked is None or checked.text is None:
        return finding
    for node in fix.nodes:
        if node.location.file != checked.file or any(part.shared for part in (node, *node.settings())):
            return finding
    if (sound := vetted(fix, resolution)) is None:
        return finding
    offer = f"(`{sound.command}` {'does' if fix.action == 'remove' else 'changes it'})"
    return replace(finding, fix=sound, help=f"{finding.help or ''} {offer}".lstrip())


def offer_repair(finding: Finding, resolution: Resolution) -> Finding:
    """A fix for an error of the resolver, from the key or value that it takes to have been meant."""
    node, meant = finding.node, finding.suggestion
    if node is None or meant is None:
        return finding
    if finding.fault == "key":
        return with_fix(finding, Fix("rename", (node,), meant), resolution)
    if finding.fault == "value":
        return with_fix(finding, Fix("replace", (node,), meant.strip('"')), resolution)
    return finding


def facts(resolution: Resolution) -> Any:
    return resolution.release.table("facts")


def number(stage: ResolvedStage, key: str, default: int = 1) -> int:
    value = stage.values.get(key)
    return value if isinstance(value, int) else default


def local_stages(resolution: Resolution) -> list[ResolvedStage]:
    """The stages that this command line starts itself."""
    role = resolution.flags.get("stage_id")
    return [stage for stage in resolution.stages if role is None or stage.stage_id == role]


def stages_of(resolution: Resolution, kind: str) -> list[ResolvedStage]:
    return [stage for stage in resolution.stages if stage.topology.kind == kind]


def redundant(resolution: Resolution, node: Node, detail: str, related: Iterable[tuple[Node, str]] = ()) -> Finding:
    """A dead setting that reads the same as what runs."""
    message = f"{quoted(node)} changes nothing: {detail}"
    finding = Finding.at(node, "redundant-setting", message, severity="note", help="remove it", related=related)
    return with_fix(finding, Fix("remove", (node,), safe=True), resolution)
