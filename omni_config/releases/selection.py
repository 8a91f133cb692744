"""Chooses the release to resolve for."""

import re
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from omni_config.model.findings import Finding, refusal
from omni_config.model.nodes import Location
from omni_config.releases.release import Release, data_folder
from omni_config.text.wording import listing

SYNC_ADVICE = "run `omni-config sync -o DIR` where that release is installed, then pass `--pipelines DIR`"


def known_releases(folders: Sequence[str | Path] = ()) -> dict[str, Release]:
    """Those of `all_releases` that can be resolved for."""
    return {version: release for version, release in all_releases(folders).items() if not release.names_only}


def all_releases(folders: Sequence[str | Path] = ()) -> dict[str, Release]:
    """The shipped releases, and those that the user has synced into `folders`, oldest first."""
    own = {path.parent.name: Release(path.parent) for folder in folders for path in _release_files(Path(folder))}
    return dict(sorted((_shipped() | own).items(), key=lambda item: _age(item[0])))


def select_release(target: str | None = None, folders: Sequence[str | Path] = ()) -> tuple[Release, Finding | None]:
    """The release for `target`, else for the installed engine, else the newest stable; and a note if it stands in."""
    installed = installed_version()
    wanted = target or installed
    if wanted is None:
        return default_release(folders), None
    if release := release_named(wanted, folders):
        return release, None
    if wanted != installed or not is_a_version(wanted):
        message = f"there is no data for the release `{wanted}`; there is for {listing(all_releases(folders))}"
        raise refusal(Location(flag="--target"), "unknown-release", message, SYNC_ADVICE)
    nearest = releases_around(wanted, folders)[0]
    message = f"vllm-omni {wanted} is installed, but there is no data for it; using {nearest.version}, the nearest"
    return nearest, Finding.at(None, "nearest-release", message, severity="note", help=SYNC_ADVICE)


def default_release(folders: Sequence[str | Path] = ()) -> Release:
    """The newest stable one."""
    return [release for name, release in all_releases(folders).items() if _is_stable(name)][-1]


def release_named(version: str, folders: Sequence[str | Path] = ()) -> Release | None:
    """None if there is no data for it."""
    releases = all_releases(folders)
    return releases.get(version) or next((it for it in releases.values() if is_same_release(it.version, version)), None)


def releases_around(version: str, folders: Sequence[str | Path] = ()) -> list[Release]:
    """The known releases on both sides of one that has no data, or all of them if it is beyond them or a commit.

    The likeliest to behave alike comes first.
    """
    releases = list(all_releases(folders).values())
    if not is_a_version(version):
        return releases[::-1]
    older = [it for it in releases if sorts_before(it.version, version)]
    newer = releases[len(older) :]
    if not (older and newer):
        return newer or older[::-1]
    return [older[-1], newer[0]] if are_one_line(older[-1].version, version) else [newer[0], older[-1]]


def newest_within(specifier: str) -> str | None:
    """What pip would install for a range such as `>=0.24,<0.27`. None if it takes future releases too."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        allowed = SpecifierSet(specifier)
    except InvalidSpecifier:
        return None
    if allowed.contains("0.999"):
        return None
    bounds = [it.version for it in allowed if it.operator in ("<=", ">=")]
    return max(allowed.filter([*filter(_is_stable, all_releases()), *bounds]), key=_age, default=None)


def is_a_version(text: str) -> bool:
    """False for the name of a commit or a branch."""
    return bool(re.match(r"\d+\.\d+", text))


def is_same_release(one: str, other: str) -> bool:
    """A build's own suffix, as in `0.30.0+rocm`, makes no difference."""
    return one == other or (is_a_version(one) and is_a_version(other) and _age(one) == _age(other))


def are_one_line(one: str, other: str) -> bool:
    """Whether they differ only as a patch or a candidate differs from its release."""
    return is_a_version(one) and _age(one)[0][:2] == _age(other)[0][:2]


def sorts_before(one: str, other: str) -> bool:
    return _age(one) < _age(other)


@cache
def installed_version() -> str | None:
    # importlib.metadata would add a tenth to the time of a whole check.
    for folder in sys.path:
        for path in Path(folder or ".").glob("vllm_omni-*.dist-info"):
            return path.name.removeprefix("vllm_omni-").removesuffix(".dist-info")
    return None


@cache
def _shipped() -> dict[str, Release]:
    return {path.parent.name: Release(path.parent) for path in _release_files(data_folder("pipelines"))}


def _release_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*/release.json"))


def _is_stable(version: str) -> bool:
    return version.replace(".", "").isdecimal()


def _age(version: str) -> tuple[list[int], bool, list[str]]:
    """Every check sorts the releases, and importing `packaging` would slow it down."""
    head, suffix = re.findall(r"([0-9.]*)([^+]*)", version)[0]
    numbers = [int(part) for part in head.split(".") if part]
    is_candidate = suffix.startswith(("a", "b", "rc", "dev"))
    return (
        [*numbers, 0, 0][: max(3, len(numbers))],
        not is_candidate,
        [it.zfill(9) for it in re.findall(r"\d+|[a-z]+", suffix)],
    )
