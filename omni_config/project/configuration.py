"""The `[tool.omni-config]` table of the nearest pyproject.toml that has one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omni_config.model.findings import ConfigError, refusal
from omni_config.model.nodes import Location
from omni_config.project.patterns import path_patterns
from omni_config.resolve.inputs import Inputs
from omni_config.sources.files import Reader, decode, read_disk

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    from omni_config.project.settings_table import SettingsTable


@dataclass(frozen=True)
class Settings:
    root: Path = Path()
    """The folder of the pyproject.toml, to which its paths and patterns are relative."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Named as in `Inputs`."""
    strict: bool = False
    excluded: "GitIgnoreSpec | None" = None
    ignored: Sequence[str] = ()
    ignored_in: Sequence[tuple["GitIgnoreSpec", Sequence[str]]] = ()

    def inputs(self, file: Path | None, read: Reader) -> Inputs:
        return Inputs(file, **self.options, read=read, environment={})

    def excludes(self, path: Path) -> bool:
        return self.excluded is not None and self._matches(path, self.excluded)

    def ignored_rules(self, path: str | Path | None) -> set[str]:
        rules = set(self.ignored)
        for patterns, names in self.ignored_in:
            if path is not None and self._matches(path, patterns):
                rules.update(names)
        return rules

    def _matches(self, path: str | Path, patterns: "GitIgnoreSpec") -> bool:
        return patterns.match_file(os.path.relpath(path, self.root))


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
    from pydantic import ValidationError

    from omni_config.project.settings_table import SettingsTable, first_mistake

    try:
        return _settings(path.parent, SettingsTable.model_validate(table))
    except ValidationError as error:
        raise _invalid(path, text, *first_mistake(error)) from None


def _settings(root: Path, table: "SettingsTable") -> Settings:
    options = table.model_dump(include={"model", "pipeline", "platform", "target", "gpus"}, exclude_none=True)
    if table.model and os.path.isdir(root / table.model):
        options["model"] = str(root / table.model)
    options["pipelines"] = tuple(root / folder for folder in table.pipelines)
    ignored_in = [(_patterns([pattern]), rules) for pattern, rules in table.per_file_ignores.items()]
    excluded = _patterns(table.exclude) if table.exclude else None
    return Settings(root, options, table.strict, excluded, table.ignore, ignored_in)


def _patterns(lines: Sequence[str]) -> "GitIgnoreSpec":
    """People write `./old` for `/old`."""
    return path_patterns(line.removeprefix(".") if line.startswith("./") else line for line in lines)


def _invalid(path: Path, text: str, key: str, message: str, advice: str | None) -> ConfigError:
    # tomllib keeps no positions, so the key is looked for below the table's header.
    lines = text.split("\n")
    header = next((number for number, line in enumerate(lines) if "tool.omni-config" in line), 0)
    line = next((number for number in range(header, len(lines)) if key in lines[number].split("=")[0]), header)
    return refusal(Location(str(path), line + 1, 1), "invalid-settings", message, advice)
