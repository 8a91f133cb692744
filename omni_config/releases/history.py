"""What the releases shipped, held against each other."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from omni_config.model.findings import refusal
from omni_config.model.nodes import Location
from omni_config.releases.release import Release
from omni_config.releases.selection import all_releases, known_releases, sorts_before
from omni_config.text.wording import listing


def shipped_by(version: str, folders: Sequence[str | Path] = ()) -> Release:
    """Raises ConfigError for a release whose bundled files are not known."""
    releases = known_releases(folders)
    if version not in releases:
        message = f"there is no data for the release `{version}`; there is for {listing(releases)}"
        raise refusal(Location(flag="--from"), "unknown-release", message, "name the nearest release before yours")
    return releases[version]


class NameChange(NamedTuple):
    """Why a release lacks a name that another one has."""

    is_added: bool
    version: str
    """The release that adds it, or the first one without it."""

    def __str__(self) -> str:
        return f"{'added' if self.is_added else 'removed'} in {self.version}"

    @property
    def advice(self) -> str:
        return f"upgrade to {self.version}" if self.is_added else f"stay on a release before {self.version}"


def change_of(
    release: Release, has: Callable[[Release], object], folders: Sequence[str | Path] = ()
) -> NameChange | None:
    """For a name that `release` lacks. None if `has` holds for no other release either."""
    releases = list(all_releases(folders).values())
    older = [it for it in releases if sorts_before(it.version, release.version)]
    if adding := next((it for it in releases[len(older) :] if it != release and has(it)), None):
        return NameChange(True, adding.version)
    for last, following in zip(older[::-1], [release, *older[::-1]], strict=False):
        if has(last):
            return NameChange(False, following.version)
    return None


def removed_pipelines(release: Release) -> dict[str, str]:
    """The pipelines of earlier releases that this one lacks, each with the last release that had it."""
    releases = list(known_releases().values())
    earlier = releases[: releases.index(release)] if release in releases else releases
    return {key: it.version for it in earlier for key in it.info["registry"] if key not in release.info["registry"]}


def has_the_model(release: Release, key: object) -> bool | None:
    """Whether it can serve the models of some release's pipeline, under whatever name. None if no release has that."""
    if key in release.info["registry"] or str(key) in release.names("stage_file_models"):
        return True
    classes, models = classes_of(key), release.table("models")
    return not classes.isdisjoint([*models.get("architectures", ()), *models["diffusion_classes"]]) if classes else None


def classes_of(key: object) -> set[str]:
    """The engine's classes for the stages of a pipeline, in any release."""
    entries = [it.entry(str(key)) for it in known_releases().values() if key in it.info["registry"]]
    return {stage.model_arch or entry.model_arch for entry in entries for stage in entry.stages} - {""}
