"""Quick fixes, and comments that hide a finding."""

import re
from collections.abc import Iterator, Sequence

from lsprotocol import types

from omni_config.lint.fixing import apply_fixes
from omni_config.lsp.buffer import Buffer
from omni_config.lsp.diagnostics import diagnostic, place_of
from omni_config.lsp.workspace import Workspace
from omni_config.model.findings import Finding, Fix
from omni_config.text.wording import printable, show

_MOST_FINDINGS = 5


def code_actions(workspace: Workspace, buffer: Buffer, uri: str, lines: types.Range) -> list[types.CodeAction]:
    findings = workspace.findings(buffer.path)
    here = [it for it in findings if _is_on(buffer.first_line_of(place_of(buffer, it)), lines)]
    return [
        types.CodeAction(
            title=title,
            kind=types.CodeActionKind.QuickFix,
            diagnostics=[diagnostic(workspace, buffer, finding)],
            is_preferred=is_preferred,
            edit=types.WorkspaceEdit(changes={uri: [buffer.edit_to(text)]}),
        )
        for finding in here[:_MOST_FINDINGS]
        for title, text, is_preferred in _working_edits(workspace, buffer, finding, findings)
    ]


def _is_on(place: types.Range, lines: types.Range) -> bool:
    return lines.start.line <= place.start.line <= lines.end.line


def _working_edits(
    workspace: Workspace, buffer: Buffer, finding: Finding, findings: Sequence[Finding]
) -> Iterator[tuple[str, str, bool]]:
    """Each is tried: some errors cannot be hidden, and a comment cannot stand everywhere."""

    def count(among: Sequence[Finding]) -> int:
        return sum(other.rule == finding.rule for other in among)

    def is_hidden_by(text: str) -> bool:
        after = workspace.findings(buffer.path, text)
        return count(after) < count(findings) and {it.rule for it in after} <= {it.rule for it in findings}

    for title, text in _repairs(buffer, finding):
        if count(workspace.findings(buffer.path, text)) < count(findings):
            yield title, text, True
    start = buffer.span(place_of(buffer, finding))[0]
    if is_hidden_by(text := _with_comment(buffer, _start_of_statement(buffer, start), f"ignore[{finding.rule}]")):
        yield f"Ignore {finding.rule} here", text, False
    if is_hidden_by(text := _with_comment(buffer, _below_header(buffer), f"ignore-file[{finding.rule}]")):
        yield f"Ignore {finding.rule} in this file", text, False


def _repairs(buffer: Buffer, finding: Finding) -> Iterator[tuple[str, str]]:
    node, meant = finding.node, finding.suggestion
    if finding.fix is not None:
        text, applied = apply_fixes(buffer.text, [finding.fix])
        if applied:
            yield _title(finding.fix), text
    # A flag, or a deploy file inside a manifest, has no fix, since only a whole YAML file can be edited as such.
    elif node is not None and meant is not None and buffer.holds(node.location):
        start, end = buffer.span(node.location)
        wrong = node.name if meant.startswith("--") or finding.fault == "key" else str(node.as_written())
        spelled = re.compile(rf"(?<![\w-]){'[-_]'.join(map(re.escape, re.split('[-_]', wrong)))}(?![\w-])")
        if match := spelled.search(buffer.text, start, buffer.line_around(end)[1]):
            yield f"Write {printable(meant)}", buffer.text[: match.start()] + meant + buffer.text[match.end() :]


def _title(fix: Fix) -> str:
    name = printable(fix.nodes[0].name)
    if fix.action == "remove":
        return f"Remove {name}" + (f" and {len(fix.nodes) - 1} more" if fix.nodes[1:] else "")
    return (
        f"Rename {name} to {fix.to}" if fix.action == "rename" else f"Set {name} to {show(fix.to, fix.nodes[0].path)}"
    )


def _start_of_statement(buffer: Buffer, offset: int) -> int:
    """A comment among a command's continued lines would cut the command short."""
    start = buffer.line_around(offset)[0]
    while buffer.text[max(0, start - 3) : start].rstrip("\r\n").endswith("\\"):
        start = buffer.line_around(start - 1)[0]
    return start


def _below_header(buffer: Buffer) -> int:
    """`#!` and a Dockerfile's `# syntax=` work only on the first line."""
    start = buffer.line_around(0)[0]
    while buffer.text.startswith("#", start) and (end := buffer.line_around(start)[1]) < len(buffer.text):
        start = end + (2 if buffer.text.startswith("\r\n", end) else 1)
    return start


def _with_comment(buffer: Buffer, line_start: int, directive: str) -> str:
    line = buffer.text[line_start : buffer.line_around(line_start)[1]]
    indent = line[: len(line) - len(line.lstrip())]
    is_prose = buffer.path.lower().endswith(".md") and buffer.text.count("```", 0, line_start) % 2 == 0
    comment = f"<!-- omni-config: {directive} -->" if is_prose else f"# omni-config: {directive}"
    return f"{buffer.text[:line_start]}{indent}{comment}{buffer.newline}{buffer.text[line_start:]}"
