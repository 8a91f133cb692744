"""Findings for people: each with the lines that it is about."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from omni_config.model.findings import Finding
from omni_config.sources.files import Reader, read_disk
from omni_config.text.masking import MaskedLines, harmless, mask_line, yaml_lines
from omni_config.text.wording import counted, listing, shorten

_STYLES = {"error": "1;31", "warning": "1;33", "note": "1;36", "frame": "1;34", "bold": "1"}
_KEY = re.compile(r"""(- +)?("[^"]*"|'[^']*'|[^\s:,{}\[\]]+)(?=\s*:)|\S+""")
_MOST_RELATED = 6
_WIDEST_LINE = 140
_LONGEST_MESSAGE = 2000

Excerpts = Mapping[str, Mapping[int, str]]
"""Masked lines by their numbers, for a file that is too long to read again."""


class _Mark(NamedTuple):
    line: int
    column: int
    label: str
    style: str


def format_findings(
    findings: Iterable[Finding], color: bool = False, read: Reader = read_disk, excerpts: Excerpts | None = None
) -> str:
    """The findings with a blank line between them. `read` supplies the lines to quote, unless `excerpts` has them."""
    printer = _Printer(color, read, excerpts or {})
    return "\n\n".join("\n".join(printer.finding(finding)) for finding in findings)


def summary(findings: Sequence[Finding]) -> str:
    """Such as `1 error and 2 notes`."""
    counts = Counter(finding.severity for finding in findings)
    parts = [counted(counts[severity], severity) for severity in ("error", "warning", "note") if counts[severity]]
    return listing(parts) or "no findings"


class _Printer:
    def __init__(self, color: bool, read: Reader, excerpts: Excerpts) -> None:
        self._color = color
        self._excerpts = excerpts
        self._read = read
        self._files: dict[str, MaskedLines] = {}

    def finding(self, finding: Finding) -> Iterator[str]:
        title = self._paint(f"{finding.severity}[{finding.rule}]", finding.severity)
        yield title + self._paint(f": {_prose(finding.message)}", "bold")
        shown = finding.related[:_MOST_RELATED]
        margin = " " * max(2, len(str(finding.line or 0)), *(len(str(other.line or 0)) for other in shown))
        marks: dict[str, list[_Mark]] = {}
        remarks = []
        if finding.file and finding.line:
            marks[finding.file] = [_Mark(finding.line, finding.column or 1, "", finding.severity)]
        elif place := finding.file or (finding.node and finding.node.location.flag):
            yield f"{margin}{self._paint('-->', 'frame')} {harmless(place)}"
        for other in shown:
            if other.file and other.line and self._line(other.file, other.line):
                marks.setdefault(other.file, []).append(_Mark(other.line, other.column or 1, other.message, "frame"))
            else:
                where = ":".join(str(part) for part in (other.file, other.line) if part)
                remarks.append(("note", f"{where}: {other.message}" if where else other.message))
        for file, in_file in marks.items():
            arrow = self._paint("-->" if file == finding.file else ":::", "frame")
            yield f"{margin}{arrow} {harmless(file)}:{in_file[0].line}:{in_file[0].column}"
            yield from self._excerpt(file, in_file, margin)
        if hidden := len(finding.related) - len(shown):
            remarks.append(("note", f"and {counted(hidden, 'more place')}"))
        if finding.help:
            remarks.append(("help", finding.help))
        for kind, text in remarks:
            yield f"{margin} {self._paint('=', 'frame')} {self._paint(kind, 'bold')}: {_prose(text)}"

    def _excerpt(self, file: str, marks: list[_Mark], margin: str) -> Iterator[str]:
        bar = self._paint("|", "frame")
        previous = None
        for mark in sorted(marks):
            if (line := self._line(file, mark.line)) is None:
                continue
            if previous is None:
                yield f"{margin} {bar}"
            elif mark.line > previous[0] + 1:
                yield self._paint("...", "frame")
            (written, masked), start = line, mark.column - 1
            if masked != written:
                # Masking shortens the line, so the column is found again in what is shown.
                start = min(len(mask_line(written[:start])), len(masked))
            before, rest = _window(masked, start)
            if previous != (mark.line, before + rest):
                yield f"{self._paint(str(mark.line).rjust(len(margin)), 'frame')} {bar} {harmless(before + rest)}"
            key = _KEY.match(rest)
            underline = ("-" if mark.style == "frame" else "^") * max(1, _width(key[0]) if key else 1)
            label = self._paint(f"{underline} {_prose(mark.label)}".rstrip(), mark.style)
            yield f"{margin} {bar} {' ' * _width(before)}{label}"
            previous = (mark.line, before + rest)

    def _line(self, file: str, number: int) -> tuple[str, str] | None:
        """As it is written, and masked."""
        if file in self._excerpts:
            text = self._excerpts[file].get(number)
            return None if text is None else (text, text)
        lines = self._lines(file)
        return (lines.written[number - 1], lines[number - 1]) if number <= len(lines.written) else None

    def _lines(self, file: str) -> MaskedLines:
        if file not in self._files:
            try:
                # A pipe has been read once already, and a second read could block.
                content = b"" if self._read is read_disk and not Path(file).is_file() else self._read(Path(file))
            except (OSError, ValueError):
                content = b""
            text = "" if b"\0" in content else content.decode("utf-8-sig", "replace")
            self._files[file] = MaskedLines(yaml_lines(text) if text else [])
        return self._files[file]

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self._color else text


def _prose(text: str) -> str:
    return harmless(shorten(text, _LONGEST_MESSAGE))


def _window(line: str, start: int) -> tuple[str, str]:
    """What is shown of a line before and from `start`."""
    before = line[:start] if start <= _WIDEST_LINE // 2 else "..." + line[start - _WIDEST_LINE // 4 : start]
    return before, shorten(line[start:], _WIDEST_LINE - len(before))


def _width(text: str) -> int:
    """In terminal cells."""
    return sum(
        0 if unicodedata.combining(char) else 2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in harmless(text)
    )
