"""What the releases shipped, held against each other."""

from collections.abc import Sequence
from pathlib import Path

from omni_config.model.findings import refusal
from omni_config.model.nodes import Location
from omni_config.releases.release import Release
from omni_config.releases.selection import known_releases
from omni_config.text.wording import listing


def shipped_by(version: str, folders: Sequence[str | Path] = ()) -> Release:
    """Raises ConfigError for a release whose bundled files are not known."""
    releases = known_releases(folders)
    if version not in releases:
        message = f"there is no data for the release `{version}`; there is for {listing(releases)}"
        raise refusal(Location(flag="--from"), "unknown-release", message, "name the nearest release before yours")
    return releases[version]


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
