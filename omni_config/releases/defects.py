"""The known defects of released engines, from pipelines/defects."""

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from omni_config.model.rule_names import RuleName
from omni_config.releases.release import data_folder


class Defect(NamedTuple):
    """docs/diagnose.md describes the fields."""

    name: str
    since: str
    fixed_in: str
    symptom: str
    link: str
    pipelines: Sequence[str] = ()
    classes: Sequence[str] = ()
    models: Sequence[str] = ()
    when: Mapping[str, Any] = {}
    unless: Mapping[str, Any] = {}
    variable: str | None = None
    package: str | None = None
    is_certain: bool = False
    workaround: str | None = None
    signatures: Sequence[str] = ()
    evidence: Mapping[str, str] = {}

    def affects(self, release: str) -> bool:
        """A candidate for the release with the fix may have it already."""
        return _numbers(self.since) <= _numbers(release) < _numbers(self.fixed_in)

    def concerns(self, pipeline: str | None, diffusion_class: str | None, model: str | None) -> bool:
        return (
            (not self.pipelines or pipeline in self.pipelines)
            and (not self.classes or _matches(diffusion_class, self.classes))
            and (not self.models or _matches(model and model.rstrip("/"), self.models))
        )

    def is_met_by(self, value_of: Callable[[str], Any]) -> bool:
        return all(_holds(value_of(key), wanted) for key, wanted in self.when.items())

    def is_avoided_by(self, value_of: Callable[[str], Any]) -> bool:
        return any(_holds(value_of(key), wanted) for key, wanted in self.unless.items())

    @property
    def rule(self) -> RuleName:
        return "missing-package" if self.package else "known-defect"

    @property
    def help(self) -> str:
        otherwise = f", or {self.workaround}" if self.workaround else ""
        return f"upgrade to {self.fixed_in}{otherwise}; see {self.link}"


def defects() -> list[Defect]:
    return [defect for file in _files() for defect in _fixed_by(file)]


def defects_of(release: str) -> list[Defect]:
    """Only the files of later releases are read, which keeps the check of a recent one quick."""
    later = [file for file in _files() if _numbers(file.stem) > _numbers(release)]
    return [defect for file in later for defect in _fixed_by(file) if defect.affects(release)]


@cache
def _files() -> list[Path]:
    return sorted((data_folder("pipelines") / "defects").iterdir())


@cache
def _fixed_by(file: Path) -> list[Defect]:
    entries = yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return [Defect(name, fixed_in=file.stem, **entry) for name, entry in entries.items()]


def _numbers(release: str) -> list[int]:
    """Importing `packaging` for this would slow every check."""
    return [int(number) for number in re.findall(r"\d{1,9}", release)[:2]]


def _matches(name: str | None, patterns: Sequence[str]) -> bool:
    return name is not None and any(fnmatchcase(name, pattern) for pattern in patterns)


def _holds(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, str) and wanted.startswith("above "):
        return isinstance(value, int | float) and value > int(wanted.removeprefix("above "))
    return bool(value == wanted)
