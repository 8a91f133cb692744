"""One release's data, as `omni-config sync` writes it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import yaml

from omni_config.model.findings import refusal
from omni_config.model.nodes import Location
from omni_config.model.switches import Switches
from omni_config.releases.pipeline_entries import PipelineEntry

DATA_VERSION = 1


def data_folder(name: str) -> Path:
    """`pipelines` or `schemas`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    packaged = package / "_data" / name
    return packaged if packaged.is_dir() else package.parent / name


@dataclass(frozen=True)
class Release:
    """Tables are read when first asked for. docs/releases.md describes each."""

    folder: Path

    @property
    def version(self) -> str:
        return self.folder.name

    @cached_property
    def names_only(self) -> bool:
        """The release's flags, keys, pipelines and models are known, but not how it merges them."""
        return not (self.folder / "registry").is_dir() and (self.folder / "flags.json").exists()

    def in_full(self) -> Self:
        """Raises ConfigError if only the release's names are known."""
        if self.names_only:
            message = f"only the names in vLLM-Omni {self.version} are known, so nothing can be resolved for it"
            advice = "`omni-config check` holds a deployment against those; here, name a later release with `--target`"
            raise refusal(Location(flag="--target"), "unknown-release", message, advice)
        return self

    def table(self, name: str) -> Any:
        if name == "facts":
            self.in_full()
        return _read_table(self.folder / f"{name}.json")

    def optional_table(self, name: str) -> Any:
        """None in a folder that was synced before the table existed; the rules that need it are then skipped."""
        return self.table(name) if (self.folder / f"{name}.json").exists() else None

    @cached_property
    def info(self) -> Mapping[str, Any]:
        info: Mapping[str, Any] = self.table("release")
        if not isinstance(info, dict) or info.get("data_version") != DATA_VERSION:
            place = Location(str(self.folder / "release.json"))
            message = f"this is not release data of format {DATA_VERSION}"
            raise refusal(place, "unreadable-file", message, "run `omni-config sync` again")
        return info

    @cached_property
    def switches(self) -> Switches:
        return Switches(**{name: value for name, value in self.info["switches"].items() if name in Switches._fields})

    @cached_property
    def keys(self) -> Mapping[str, Mapping[str, Mapping[str, Any]]]:
        """Each stage key, with its description for each kind of stage (`llm`, `diffusion`) that accepts it."""
        keys: Mapping[str, Mapping[str, Mapping[str, Any]]] = self.table("keys")
        return keys

    @cached_property
    def flags(self) -> Mapping[str, Mapping[str, Any]]:
        """Each serve flag, by the name that its value is stored under."""
        flags: Mapping[str, Mapping[str, Any]] = self.table("flags")
        return flags

    @cached_property
    def bundled(self) -> Mapping[str, Mapping[str, Any]]:
        """The values in each deploy file that ships with the release, by file name."""
        bundled: Mapping[str, Mapping[str, Any]] = self.optional_table("defaults") or {}
        return bundled

    def names(self, group: str) -> frozenset[str]:
        """One of the sets under `names` in release.json; empty if the release has no such thing."""
        return _name_set(self, group)

    def must_nest(self, key: str, kind: str) -> bool:
        """Whether a deploy file can give this key to such a stage only under `parallel_config`."""
        return not self.switches.typed_stages and "parallel" in self.keys.get(key, {}).get(kind, {})

    def entry(self, key: str) -> PipelineEntry:
        return _release_entry(self, self.folder / "registry" / f"{key}.yaml")


class Registry:
    """A release's pipelines, with ours for the CPU platform and the user's own."""

    def __init__(self, release: Release, platform: str = "cuda", folders: Sequence[str | Path] = ()) -> None:
        self._release = release.in_full()
        added = []
        if platform == "cpu":
            added += [_release_entry(release, path) for path in _entry_files(data_folder("pipelines") / "cpu")]
        for folder in folders:
            if not Path(folder).is_dir():
                raise refusal(Location(flag="--pipelines"), "unreadable-file", f"`{folder}` is not a folder")
            added += [_validated_entry(release, path) for path in _entry_files(Path(folder))]
        self.added = {entry.model_type: entry for entry in added}
        """The entries that the engine lacks, or that replace one of its own."""
        self.keys: list[str] = list(dict.fromkeys([*release.info["registry"], *self.added]))
        """In the engine's order, which decides between entries that match equally."""

    def __contains__(self, key: object) -> bool:
        return key in self.keys

    def __getitem__(self, key: str) -> PipelineEntry:
        return self.added.get(key) or self._release.entry(key)


def _entry_files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")])


@cache
def _release_entry(release: Release, path: Path) -> PipelineEntry:
    if not path.is_relative_to(data_folder("pipelines")):
        return _validated_entry(release, path)
    # A test validates the shipped entries, which spares every check the import of pydantic.
    return PipelineEntry.from_written(yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def _validated_entry(release: Release, path: Path) -> PipelineEntry:
    from omni_config.releases.entry_validation import load_entry

    return load_entry(path, release.info["entry_fields"])


@cache
def _name_set(release: Release, group: str) -> frozenset[str]:
    return frozenset(release.info["names"].get(group, ()))


@cache
def _read_table(path: Path) -> Any:
    try:
        content = path.read_bytes()
        return json.loads(content, object_hook=_restore_keys if b"$pairs" in content else None)
    except (OSError, ValueError) as error:
        message = f"the release data cannot be read: {error}"
        raise refusal(Location(str(path)), "unreadable-file", message, "run `omni-config sync` again") from None


def _restore_keys(mapping: dict[str, Any]) -> Any:
    """JSON has only text keys, so a mapping with others is stored as a list of pairs."""
    return dict(mapping["$pairs"]) if "$pairs" in mapping else mapping
