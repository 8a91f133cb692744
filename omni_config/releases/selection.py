"""Chooses the release to resolve for."""

import re
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from omni_config.model.findings import Finding, refusal
from omni_config.model.nodes import Location
from omni_config.releases.release import Release, data_folder
from omni_config.text.wording import listing


def known_releases(folders: Sequence[str | Path] = ()) -> dict[str, Release]:
    """Those of `all_releases` that can be resolved for."""
    return {version: release for version, release in all_releases(folders).items() if not release.names_only}


def all_releases(folders: Sequence[str | Path] = ()) -> dict[str, Release]:
    """The shipped releases, and those that the user has synced into `folders`, oldest first."""
    own = {path.parent.name: Release(path.parent) for folder in folders for path in _release_files(Path(folder))}
    return dict(sorted((_shipped() | own).items(), key=lambda item: _age(item[0])))


def select_release(target: str | None = None, folders: Sequence[str | Path] = ()) -> tuple[Release, Finding | None]:
    """The release for `target`, else for the installed engine, else the newest stable; and a note if it stands in."""
    releases = all_releases(folders)
    installed = installed_version()
    wanted = target or installed
    if wanted in releases:
        return releases[wanted], None
    if wanted is None:
        stable = [name for name in releases if name.replace(".", "").isdecimal()]
        return releases[max(stable, key=lambda name: [int(part or 0) for part in name.split(".")])], None
    by_version = {version: release for name, release in releases.items() if (version := _parse(name))}
    version = _parse(wanted)
    public = version and _parse(version.public)
    if public in by_version:
        return by_version[public], None
    if version is None or wanted != installed:
        message = f"there is no data for the release `{wanted}`; there is for {listing(sorted(releases))}"
        raise refusal(Location(flag="--target"), "unknown-release", message, _SYNC_ADVICE)
    nearest = by_version[min(by_version, key=lambda other: (_distance(version, other), other))]
    message = f"vllm-omni {wanted} is installed, but there is no data for it; using {nearest.version}, the nearest"
    return nearest, Finding.at(None, "nearest-release", message, severity="note", help=_SYNC_ADVICE)


def release_for_pin(pinned: str, folders: Sequence[str | Path] = ()) -> Release | None:
    """The pinned release, else the next one after it, else the newest. None if `pinned` is no version."""
    releases = all_releases(folders)
    if pinned in releases:
        return releases[pinned]
    if _parse(pinned) is None:
        return None
    names = sorted(filter(_parse, releases), key=_parse)
    return releases[next((name for name in names if _parse(name) >= _parse(pinned)), names[-1])]


def is_same_release(one: str, other: str) -> bool:
    return one == other or _parse(one) == _parse(other)


def sorts_before(one: str, other: str) -> bool:
    return bool(_parse(one) < _parse(other))


@cache
def installed_version() -> str | None:
    # importlib.metadata would add a tenth to the time of a whole check.
    for folder in sys.path:
        for path in Path(folder or ".").glob("vllm_omni-*.dist-info"):
            return path.name.removeprefix("vllm_omni-").removesuffix(".dist-info")
    return None


_SYNC_ADVICE = "run `omni-config sync -o DIR` where that release is installed, then pass `--pipelines DIR`"


@cache
def _shipped() -> dict[str, Release]:
    return {path.parent.name: Release(path.parent) for path in _release_files(data_folder("pipelines"))}


def _release_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*/release.json"))


def _age(version: str) -> tuple[list[int], bool, str]:
    """Every check sorts the releases, and importing `packaging` would slow it down."""
    numbers = re.match(r"[0-9.]*", version)
    head = numbers[0] if numbers else ""
    is_candidate = version.removeprefix(head).startswith(("a", "b", "rc", "dev"))
    return [int(part) for part in head.split(".") if part], not is_candidate, version


def _parse(text: str) -> Any:
    from packaging.version import InvalidVersion, Version

    try:
        return Version(text)
    except InvalidVersion:
        return None


def _distance(one: Any, other: Any) -> tuple[int, int, int]:
    return abs(one.major - other.major), abs(one.minor - other.minor), abs(one.micro - other.micro)
