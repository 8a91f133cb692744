"""`# omni-config: ignore[rule]` comments."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Final, NamedTuple

import yaml

from omni_config.model.findings import Finding
from omni_config.model.nodes import Location, Node
from omni_config.resolve.resolution import Resolution
from omni_config.sources.files import Document
from omni_config.text.masking import yaml_lines
from omni_config.text.wording import closest, did_you_mean, shorten

_UNUSED: Final = "unused-ignore"
_MOST_REPORTED = 500
MARKER = re.compile(r"#\s*omni-config\s*:")
_DIRECTIVE = re.compile(r"\s*ignore(-file)?\s*\[([^\]]*)\]")
_FORM = "write `# omni-config: ignore[rule]`, or `ignore-file[rule]` for the whole file"


class Ignore(NamedTuple):
    rule: str | None
    """None if the comment cannot be understood."""
    place: Location
    lines: range
    platform: object = None
    """The platform section that it stands in."""


def apply_ignores(findings: Sequence[Finding], resolution: Resolution) -> list[Finding]:
    """The findings that no comment hides, and one for each comment of the checked file that hides nothing."""
    ignores = [ignore for it in [*resolution.documents, *resolution.other_documents] for ignore in _ignores(it)]
    if not ignores:
        return list(findings)
    by_rule: dict[str | None, list[Ignore]] = {}
    for ignore in ignores:
        by_rule.setdefault(ignore.rule, []).append(ignore)
    kept, used = [], set()
    for finding in findings:
        matching = [ignore for ignore in by_rule.get(finding.rule, ()) if covers(ignore, finding)]
        used.update(matching)
        if not matching:
            kept.append(finding)
        elif not can_be_ignored(finding, resolution):
            kept.append(replace(finding, help=finding.help or "an error that leaves no plan cannot be ignored"))
    checked = resolution.documents[0].file if resolution.documents else None
    unused = [ignore for ignore in ignores if ignore not in used and ignore.place.file == checked]
    in_view = (None, resolution.inputs.platform)
    all_ran = resolution.resolves and not resolution.unknown
    reports = filter(None, (report_unused(it, all_ran and it.platform in in_view) for it in unused[:_MOST_REPORTED]))
    return kept + [it for it in reports if not any(covers(ignore, it) for ignore in by_rule.get(_UNUSED, ()))]


def can_be_ignored(finding: Finding, resolution: Resolution) -> bool:
    """A check must never pass on inputs that the engine's resolver or the launcher refuses."""
    return finding.severity != "error" or (resolution.ledger.resolves and finding.fault != "launcher-option")


def covers(ignore: Ignore, finding: Finding) -> bool:
    places = [(finding.file, finding.line), *((other.file, other.line) for other in finding.related)]
    return any(file == ignore.place.file and line in ignore.lines for file, line in places)


def report_unused(ignore: Ignore, all_rules_ran: bool) -> Finding | None:
    from omni_config.rules.catalogue import catalogue

    advice: str | None
    if ignore.rule is None:
        message, advice = "this `omni-config:` comment names no rule, so it hides nothing", _FORM
    elif ignore.rule not in catalogue():
        message = f"there is no rule `{shorten(ignore.rule)}` to ignore"
        advice = did_you_mean(closest(ignore.rule, catalogue())) or "`omni-config rules` lists them"
    elif ignore.rule == _UNUSED or not all_rules_ran:
        return None
    else:
        message, advice = f"`ignore[{ignore.rule}]` hides nothing", "remove it"
    finding = Finding.at(ignore.place, _UNUSED, message, severity="warning", help=advice, fault="comment")
    # A comment that is of use on another platform is not unused, unless it stands in this one's section.
    return replace(finding, needs_every_platform=ignore.platform is None)


def _ignores(document: Document) -> Iterator[Ignore]:
    if not document.text or not MARKER.search(document.text):
        return
    lines = yaml_lines(document.text)
    scalar_ends = _scalar_ends(document.text)
    starting_on = _outermost_by_line(document.root)
    waiting: list[tuple[Location, str]] = []
    for number, line in enumerate(lines, 1):
        if marker := MARKER.search(line, scalar_ends.get(number, 0)):
            waiting.append((Location(document.file, number, marker.start() + 1), line[marker.end() :]))
        # A comment on a line of its own is about the next setting.
        if number == len(lines) or (line.strip() and not line.lstrip().startswith("#")):
            node = starting_on.get(number)
            for place, text in waiting:
                yield from parse_comment(text, place, _lines_of(node, number), len(lines), node and node.platform)
            waiting.clear()


def parse_comment(text: str, place: Location, lines: range, length: int, platform: object = None) -> Iterator[Ignore]:
    """`text` follows the marker. `lines` are those that the comment is about, of the file's `length`."""
    directive = _DIRECTIVE.match(text)
    rules = directive[2].replace(",", " ").split() if directive else []
    if directive is None or not rules:
        yield Ignore(None, place, range(0))
    elif directive[1]:
        yield from (Ignore(rule, place, range(1, length + 1)) for rule in rules)
    else:
        yield from (Ignore(rule, place, lines, platform) for rule in rules)


def _lines_of(node: Node | None, line: int) -> range:
    last = max(line, node.location.end_line or line) if node else line
    # A block scalar ends at the start of the line that follows it.
    if node and node.location.end_column == 1 and last > line:
        last -= 1
    return range(line, last + 1)


def _scalar_ends(text: str) -> dict[int, int]:
    """Where on each line its values end: before that, `#` starts no comment."""
    ends = {}
    for token in yaml.scan(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(token, yaml.ScalarToken):
            first, last = token.start_mark.line + 1, token.end_mark.line + 1
            if token.style in ("|", ">"):
                # The line that opens a block scalar may end in a comment.
                first += 1
            ends.update(dict.fromkeys(range(first, last), len(text)))
            ends[last] = token.end_mark.column
    return ends


def _outermost_by_line(root: Node) -> dict[int | None, Node]:
    """A comment covers the setting that starts on its line, with everything under it."""
    nodes: dict[int | None, Node] = {}
    level = root.children()
    while level:
        for node in level:
            nodes.setdefault(node.location.line, node)
        level = [child for node in level for child in node.children()]
    return nodes
