"""`# omni-config: ignore[rule]` in scripts and manifests, where one comment can serve several deployments."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from omni_config.model.findings import Finding
from omni_config.model.nodes import Location
from omni_config.project.deployment import Deployment
from omni_config.project.filesystem import Filesystem, read_text
from omni_config.resolve.resolution import Resolution
from omni_config.rules.suppression import MARKER, Ignore, can_be_ignored, covers, parse_comment, report_unused

_MARKDOWN_COMMENT = re.compile(r"<!--\s*omni-config\s*:")


class CommandComments:
    """Those in the files that a command is put together from."""

    def __init__(self, deployment: Deployment, resolution: Resolution, findings: Sequence[Finding]) -> None:
        assert deployment.command is not None
        files = deployment.command.surroundings.files
        self.by_file = {file: list(_ignores(file, files)) for file in _files_of(deployment, resolution)}
        self.used: set[Ignore] = set()
        self.kept: list[Finding] = []
        """The findings that none of them hides."""
        ignores = [ignore for in_one_file in self.by_file.values() for ignore in in_one_file]
        # A comment on the command covers all that is said of it, wherever the word came from.
        whole = [it for it in ignores if it.place.file == deployment.place.file and deployment.line in it.lines]
        for finding in findings:
            matching = [it for it in ignores if it.rule == finding.rule and (it in whole or covers(it, finding))]
            self.used.update(matching)
            if not matching:
                self.kept.append(finding)
            elif not can_be_ignored(finding, resolution):
                advice = finding.help or "an error that leaves no plan cannot be ignored"
                self.kept.append(replace(finding, help=advice))

    def files_with_unused(self) -> list[str]:
        return [file for file, ignores in self.by_file.items() if not self.used.issuperset(ignores)]

    def report_unused(self, file: str, others: Sequence["CommandComments"], all_rules_ran: bool) -> list[Finding]:
        """`others` are those of the other commands that the file is part of."""
        ignores, used = self.by_file[file], self.used.union(*(other.used for other in others))
        reports = filter(None, (report_unused(it, all_rules_ran) for it in ignores if it not in used))
        return [
            report for report in reports if not any(it.rule == report.rule and covers(it, report) for it in ignores)
        ]


def _files_of(deployment: Deployment, resolution: Resolution) -> list[str]:
    """Those whose comments the deploy file's own reading has not seen."""
    assert deployment.command is not None
    documents = [*resolution.documents, *resolution.other_documents]
    embedded = [it.file for it in documents if it.text is None and it.root.location.line]
    written = [word.location.file for word in deployment.command.arguments]
    return sorted(set(filter(None, [deployment.place.file, deployment.command.place.file, *written, *embedded])))


def _ignores(file: str, files: Filesystem) -> Iterator[Ignore]:
    path, tree = os.path.abspath(file), files.tree
    text = read_text(tree, path) if b"omni-config" in (tree.content(path) or b"").replace(b"\0", b"") else None
    lines = text.value.split("\n") if text else []
    for number, line in enumerate(lines):
        if marker := MARKER.search(line) or _MARKDOWN_COMMENT.search(line):
            stands_alone = not line[: marker.start()].strip()
            covered = _statement(lines, _next_code(lines, number + 1) if stands_alone else number)
            place = Location(file, number + 1, marker.start() + 1)
            yield from parse_comment(line[marker.end() :], place, covered, len(lines))


def _next_code(lines: list[str], start: int) -> int:
    is_code = (
        it for it in range(start, len(lines)) if lines[it].strip() and not lines[it].lstrip().startswith(("#", "```"))
    )
    return next(is_code, len(lines) - 1)


def _statement(lines: list[str], at: int) -> range:
    """The numbers of that line, of those that continue it or that it continues, and of what is nested under it."""
    first = last = at
    while first > 0 and lines[first - 1].endswith("\\"):
        first -= 1
    depth = _depth(lines[first])
    # A YAML list may stand as far left as its key.
    holds_a_list = lines[first].partition(" #")[0].rstrip().endswith(":") and not lines[first].lstrip().startswith("-")
    for following in range(at + 1, len(lines)):
        line = lines[following]
        is_item = holds_a_list and _depth(line) == depth and line.lstrip().startswith("- ")
        if line.strip() and not (lines[following - 1].endswith("\\") or _depth(line) > depth or is_item):
            break
        last = following
    return range(first + 1, last + 2)


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
