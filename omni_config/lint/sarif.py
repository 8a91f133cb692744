"""Findings as SARIF, which describes the rules too."""

import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from omni_config.model.findings import Finding, Related
from omni_config.project.kinds import STDIN
from omni_config.report.machine import dump, help_lines, path_from
from omni_config.rules.catalogue import catalogue

_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def format_sarif(findings: Sequence[Finding], root: str = ".") -> str:
    rules = [
        {
            "id": rule.name,
            "shortDescription": _sarif_text(rule.summary),
            "fullDescription": _sarif_text(rule.details),
            "help": {"text": f"Run `omni-config rules {rule.name}` for examples."},
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in catalogue().values()
    ]
    driver = {"name": "omni-config", "version": version("omni-config"), "rules": rules}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "results": [_result(it, root) for it in findings],
    }
    return dump({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]})


def _result(finding: Finding, root: str) -> dict[str, Any]:
    """GitHub refuses a whole report for one location without a file, so a related one borrows the result's."""
    own = _physical_location(finding, root) or _stand_in(finding)
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": _sarif_text("\n".join([finding.message, *help_lines(finding)])),
        "locations": [{"physicalLocation": own}],
        "relatedLocations": [
            {
                "id": number,
                "physicalLocation": _physical_location(other, root) or own,
                "message": _sarif_text(_with_file(other, root)),
            }
            for number, other in enumerate(finding.related)
        ],
    }


def _sarif_text(text: str) -> dict[str, str]:
    # Viewers read `[words](target)` as a link, and `{0}` as a placeholder.
    return {"text": text.replace("](", "\\](").replace("{", "{{").replace("}", "}}")}


def _with_file(other: Related, root: str) -> str:
    return f"{other.file}: {other.message}" if other.file and not path_from(root, other) else other.message


def _physical_location(place: Finding | Related, root: str) -> dict[str, Any] | None:
    if (file := path_from(root, place)) is None:
        return _at("stdin", place) if place.file and place.file.endswith(STDIN) else None
    return _at(Path(file).as_uri() if os.path.isabs(file) else quote(file, errors="surrogateescape"), place)


def _stand_in(finding: Finding) -> dict[str, Any]:
    """For what lies in no file of the repository."""
    if finding.file is None:
        return _at("command-line", finding)
    name = os.path.basename(finding.file.removesuffix(" (bundled)"))
    folder = "vllm_omni/deploy/" if finding.file.endswith(" (bundled)") else ""
    return _at(quote(folder + (name or "unnamed"), errors="surrogateescape"), finding)


def _at(uri: str, place: Finding | Related) -> dict[str, Any]:
    return {
        "artifactLocation": {"uri": uri},
        "region": {"startLine": place.line or 1, "startColumn": place.column or 1},
    }
