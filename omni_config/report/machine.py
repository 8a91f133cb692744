"""Findings for programs: JSON and GitHub annotations."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from omni_config.model.findings import Finding, Related
from omni_config.text.masking import harmless

FINDINGS_VERSION = 1

_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


def format_json(findings: Sequence[Finding], skipped: Sequence[str] = ()) -> str:
    rows = [
        {
            "rule": finding.rule,
            "severity": finding.severity,
            "message": finding.message,
            "key": finding.key,
            **_place(finding),
            "related": [{**_place(other), "message": other.message} for other in finding.related],
            "help": finding.help,
        }
        for finding in findings
    ]
    return dump({"findings_version": FINDINGS_VERSION, "findings": rows, "skipped": list(skipped)})


def format_github(findings: Sequence[Finding], root: str = ".") -> str:
    lines = []
    for finding in findings:
        file = path_from(root, finding)
        place = {"file": file, "line": finding.line, "col": finding.column} if file else {}
        properties = {**place, "title": finding.rule}
        listed = ",".join(
            f"{name}={_github_text(str(value)).replace(':', '%3A').replace(',', '%2C')}"
            for name, value in properties.items()
            if value is not None
        )
        body = [finding.message, *map(_in_words, finding.related), *help_lines(finding)]
        lines.append(f"::{_GITHUB_LEVELS[finding.severity]} {listed}::{'%0A'.join(map(_github_text, body))}")
    return "\n".join(lines)


def path_from(root: str, place: Finding | Related) -> str | None:
    """The path by which a code host knows the file; an absolute one outside `root`, and None if it is no real file."""
    if place.file is None or not os.path.isfile(place.file):
        return None
    for resolve in (os.path.abspath, os.path.realpath):
        if (path := Path(resolve(place.file))).is_relative_to(resolve(root)):
            return path.relative_to(resolve(root)).as_posix()
    return os.path.abspath(place.file)


def _place(place: Finding | Related) -> dict[str, Any]:
    return {"file": place.file, "line": place.line, "column": place.column}


def help_lines(finding: Finding) -> list[str]:
    return [f"help: {finding.help}"] if finding.help else []


def _in_words(other: Related) -> str:
    where = ":".join(str(part) for part in (other.file, other.line) if part)
    return f"{where}: {other.message}" if where else other.message


def _github_text(text: str) -> str:
    return harmless(text).replace("%", "%25")


def dump(document: Any) -> str:
    # The same text to a JSON reader, and no command to GitHub's runner.
    return json.dumps(document, indent=2).replace("##[", "#\\u0023[")
