"""Which release a deployment runs, where its own command does not say."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from omni_config.analysis import analyse
from omni_config.locate.discovery import glanced_at
from omni_config.model.findings import ConfigError
from omni_config.model.nodes import Location
from omni_config.project.configuration import SettingsFinder
from omni_config.project.deployment import Deployment
from omni_config.project.kinds import kind_by_name
from omni_config.project.pins import REQUIREMENT_FILES, Pin, is_a_requirement_file, may_hold_a_pin
from omni_config.project.tree import Tree
from omni_config.releases import selection


class Pins:
    """Those of one repository. Most checks meet none, so the readers are imported only for a file that may have one."""

    def __init__(self, tree: Tree, finder: SettingsFinder, earlier: "Pins | None" = None) -> None:
        """With `earlier`, its search of the whole repository is trusted."""
        self._tree, self._finder = tree, finder
        self._whole = earlier or self
        self._by_folder: dict[str, Pin | None] = {}
        self._by_file: dict[str, list[Pin]] = {}
        self._by_image: dict[str, Pin | None] = {}

    def applied_to(self, deployment: Deployment, pin: Pin | None = None) -> Deployment:
        """`pin` is that of its own command, or of the commands that read its file."""
        if deployment.inputs.target is not None:
            return replace(deployment, pin=None)
        pin = pin or self._found_for(deployment) or _installed_without_data(deployment)
        if pin is None:
            return replace(deployment, pin=None)
        if release := selection.release_named(pin.version, deployment.inputs.pipelines):
            return replace(deployment.changed(target=release.version), pin=pin)
        return replace(_on_a_stand_in(deployment, pin.version), pin=pin)

    def _found_for(self, deployment: Deployment) -> Pin | None:
        folders = self._tree.folders_above(os.path.abspath(deployment.file or "-"))
        around = deployment.command.surroundings if deployment.command else None
        if around is None or not around.has_own_engine:
            return next(filter(None, map(self._of_folder, folders)), None) or self._whole._only_one
        if around.image is not None and re.search(r"(^|/)vllm/vllm-omni[\w-]*(:latest)?$", around.image):
            return None  # That image is whatever release is the newest.
        built = self._whole._of_image(around.image) if around.image else None
        return built or next(filter(None, map(self._of_dockerfiles_in, folders)), None) or self._whole._only_one

    def _of_folder(self, folder: str) -> Pin | None:
        if folder not in self._by_folder:
            folders, names = self._tree.entries(folder)
            names = list(filter(is_a_requirement_file, names))
            listed = [name for pattern in REQUIREMENT_FILES for name in names if fnmatchcase(name, pattern)]
            if "requirements" in folders:
                listed += [
                    os.path.join("requirements", name)
                    for name in self._tree.entries(os.path.join(folder, "requirements"))[1]
                ]
            pins = (pin for name in listed for pin in self._in_file(os.path.join(folder, name)))
            self._by_folder[folder] = next(pins, None) or self._of_dockerfiles_in(folder)
        return self._by_folder[folder]

    def _of_dockerfiles_in(self, folder: str) -> Pin | None:
        names = [name for name in self._tree.entries(folder)[1] if "erfile" in name.lower()]
        paths = [os.path.join(folder, name) for name in names if kind_by_name(name) == "dockerfile"]
        return _agreed([pin for path in paths for pin in self._in_file(path)])

    def _of_image(self, image: str) -> Pin | None:
        """Of an image that a script, a Makefile or a Compose file of the repository builds."""
        from omni_config.project.readers.builds import pins_of_builds

        if image not in self._by_image:
            paths = [path for path in self.likely_files if b"build" in (self._tree.content(path) or b"")]
            self._by_image[image] = _agreed([pin for it in paths for pin in pins_of_builds(image, it, self._tree)])
        return self._by_image[image]

    @cached_property
    def _only_one(self) -> Pin | None:
        """The release of a repository that names exactly one. A manual counts only if nothing else names any."""
        if self._tree.is_shared:
            return None
        if _agreed(pins := self._named_in(self.likely_files)):
            # The glance may have passed over the file that names a second one.
            return _agreed(pins + self._named_in(self._tree.files, without="markdown"))
        manuals = [f"{self._tree.root}/{name}" for name in self._tree.entries(self._tree.root)[1]]
        manuals = [path for path in manuals if os.path.basename(path).upper().startswith(("README", "INSTALL"))]
        return None if pins else _agreed(self._named_in(manuals))

    @cached_property
    def likely_files(self) -> list[str]:
        return glanced_at(self._tree)

    def _named_in(self, paths: list[str], without: str | None = None) -> list[Pin]:
        paths = [it for it in paths if is_a_requirement_file(it) or kind_by_name(it) not in (None, "python", without)]
        return [pin for path in paths if (pins := self._in_file(path)) and self._counts(path) for pin in pins]

    def _counts(self, path: str) -> bool:
        return not (self._tree.is_ignored(path) or self._finder.for_file(Path(path)).excludes(Path(path)))

    def _in_file(self, path: str) -> list[Pin]:
        if path not in self._by_file:
            self._by_file[path] = list(self._read(path))
        return self._by_file[path]

    def _read(self, path: str) -> Iterator[Pin]:
        content = (self._tree.content(path) or b"").replace(b"\0", b"")
        if not may_hold_a_pin(path, content):
            return
        from omni_config.project.readers.builds import pins_in_file

        try:
            yield from pins_in_file(path, self._tree)
        except ConfigError:
            return  # If the file is named or holds a command, the check says what is wrong with it.


def _agreed(pins: list[Pin]) -> Pin | None:
    """The first, if all name one release."""
    is_one = all(selection.is_same_release(pin.version, pins[0].version) for pin in pins)
    return pins[0] if pins and is_one else None


def _installed_without_data(deployment: Deployment) -> Pin | None:
    installed = selection.installed_version()
    if installed is None or selection.release_named(installed, deployment.inputs.pipelines):
        return None
    return Pin(installed, Location())


def _on_a_stand_in(deployment: Deployment, pinned: str) -> Deployment:
    """Where the version does not tell which known release is the closest, it is one that takes the deployment."""
    around = selection.releases_around(pinned, deployment.inputs.pipelines)
    is_commit = not selection.is_a_version(pinned)
    if is_commit:
        # A release that is known by its names would take nearly anything.
        around = [it for it in around if not it.names_only]
    candidates = [deployment.changed(target=it.version).changed(target_stands_in=True) for it in around]
    is_between = len(around) == 2 and not selection.are_one_line(pinned, around[0].version)
    if not (is_commit or is_between):
        return candidates[0]
    return next((it for it in candidates if analyse(it).resolution.ledger.resolves), candidates[0])
