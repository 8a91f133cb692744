"""The `[tool.omni-config]` table of the nearest pyproject.toml that has one."""

import os
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from omni_config.model.findings import ConfigError, refusal
from omni_config.model.gpus import parse_gpus
from omni_config.model.nodes import Location
from omni_config.resolve.inputs import ALL_PLATFORMS, PLATFORMS, Inputs
from omni_config.sources.files import Reader, decode, read_disk
from omni_config.text.wording import closest, did_you_mean, listing, shorten

_TEXT, _SWITCH, _LIST, _TABLE = "text", "true or false", "a list of texts", "a table of lists of texts"
_KEYS = {
    "model": _TEXT,
    "pipeline": _TEXT,
    "platform": _TEXT,
    "target": _TEXT,
    "gpus": _TEXT,
    "pipelines": _LIST,
    "strict": _SWITCH,
    "ignore": _LIST,
    "exclude": _LIST,
    "per-file-ignores": _TABLE,
}
_INPUTS = ("model", "pipeline", "platform", "target", "gpus")


@dataclass(frozen=True)
class Settings:
    root: Path = Path()
    """The folder of the pyproject.toml, to which its paths and patterns are relative."""
    table: dict[str, Any] = field(default_factory=dict)

    @property
    def strict(self) -> bool:
        return bool(self.table.get("strict"))

    def inputs(self, file: Path | None, read: Reader) -> Inputs:
        inputs = Inputs(file, **self._inputs(), read=read, environment={})
        try:
            if inputs.platform not in (*PLATFORMS, ALL_PLATFORMS):
                raise ValueError(f"`platform` must be {listing([*PLATFORMS, ALL_PLATFORMS], 'or')}")
            if inputs.gpus is not None:
                parse_gpus(inputs.gpus)
        except ValueError as error:
            raise refusal(Location(str(self.root / "pyproject.toml")), "invalid-settings", str(error)) from None
        return inputs

    def _inputs(self) -> dict[str, Any]:
        inputs = {name: self.table[name] for name in _INPUTS if name in self.table}
        if "model" in inputs and os.path.isdir(self.root / inputs["model"]):
            inputs["model"] = str(self.root / inputs["model"])
        if "pipelines" in self.table:
            inputs["pipelines"] = tuple(self.root / folder for folder in self.table["pipelines"])
        return inputs

    def excludes(self, path: Path) -> bool:
        return any(self._matches(path, pattern) for pattern in self.table.get("exclude", ()))

    def ignored_rules(self, path: str | Path | None) -> set[str]:
        rules = set(self.table.get("ignore", ()))
        for pattern, names in self.table.get("per-file-ignores", {}).items():
            if path is not None and self._matches(path, pattern):
                rules.update(names)
        return rules

    def _matches(self, path: str | Path, pattern: str) -> bool:
        """As in .gitignore: a pattern without a slash matches a name at any depth, and a folder takes its files."""
        parts = Path(os.path.relpath(path, self.root)).parts
        pattern = pattern.rstrip("/")
        if "/" not in pattern:
            return any(fnmatchcase(part, pattern) for part in parts)
        pattern = pattern.removeprefix("./").removeprefix("/")
        prefixes = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
        return any(fnmatchcase(it, form) for it in prefixes for form in (pattern, pattern.replace("**/", "")))


class SettingsFinder:
    """Reads each pyproject.toml once."""

    def __init__(self, read: Reader = read_disk) -> None:
        self._read = read
        self._by_folder: dict[Path, Settings] = {}

    def for_file(self, path: Path | None) -> Settings:
        return self._for_folder(Path.cwd() if path is None else Path(os.path.abspath(path)).parent)

    def _for_folder(self, folder: Path) -> Settings:
        if folder not in self._by_folder:
            own = _read(folder / "pyproject.toml", self._read)
            self._by_folder[folder] = own or (
                Settings() if folder == folder.parent else self._for_folder(folder.parent)
            )
        return self._by_folder[folder]


def _read(path: Path, read: Reader) -> Settings | None:
    try:
        content = read(path)
    except OSError:
        return None
    if b"omni-config" not in content:
        return None
    import tomllib

    text = decode(content, str(path))
    try:
        tools = tomllib.loads(text).get("tool")
    except (ValueError, RecursionError) as error:
        raise refusal(Location(str(path)), "invalid-settings", f"this is not valid TOML: {error}") from None
    table = tools.get("omni-config") if isinstance(tools, dict) else None
    if table is None:
        return None
    if not isinstance(table, dict):
        raise refusal(Location(str(path)), "invalid-settings", "`tool.omni-config` must be a table")
    for key, value in table.items():
        if problem := _problem(key, value):
            raise _invalid(path, text, key, *problem)
    return Settings(path.parent, table)


def _problem(key: str, value: Any) -> tuple[str, str | None] | None:
    if key not in _KEYS:
        advice = did_you_mean(closest(key, _KEYS)) or f"the settings are {listing(_KEYS)}"
        return f"`[tool.omni-config]` has no setting `{shorten(key)}`", advice
    if _kind(value) != _KEYS[key]:
        return f"`{key}` in `[tool.omni-config]` must be {_KEYS[key]}", None
    if key in ("ignore", "per-file-ignores"):
        from omni_config.rules.catalogue import catalogue

        for rule in value if key == "ignore" else [rule for rules in value.values() for rule in rules]:
            if rule not in catalogue():
                advice = did_you_mean(closest(rule, catalogue())) or "`omni-config rules` lists them"
                return f"there is no rule `{shorten(rule)}` to ignore", advice
    return None


def _kind(value: Any) -> str | None:
    if isinstance(value, list):
        return _LIST if all(isinstance(item, str) for item in value) else None
    if isinstance(value, dict):
        return _TABLE if all(_kind(item) == _LIST for item in value.values()) else None
    return {str: _TEXT, bool: _SWITCH}.get(type(value))


def _invalid(path: Path, text: str, key: str, message: str, advice: str | None) -> ConfigError:
    # tomllib keeps no positions, so the key is looked for below the table's header.
    lines = text.split("\n")
    header = next((number for number, line in enumerate(lines) if "tool.omni-config" in line), 0)
    line = next((number for number in range(header, len(lines)) if key in lines[number].split("=")[0]), header)
    return refusal(Location(str(path), line + 1, 1), "invalid-settings", message, advice)
