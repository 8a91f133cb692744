"""The deployments of a repository, and which of them reads which file."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omni_config.model.findings import ConfigError, Finding
from omni_config.model.nodes import Location
from omni_config.project.bases import Bases
from omni_config.project.configuration import SettingsFinder
from omni_config.project.deployment import Deployment
from omni_config.project.discovery import Found, is_deploy_text, search
from omni_config.project.kinds import COMPOSE_FILES, YAML_SUFFIXES, is_template, kind_of
from omni_config.project.tree import Tree
from omni_config.releases.selection import is_same_release, release_for_pin
from omni_config.resolve.inputs import Inputs
from omni_config.sources.files import Reader, read_disk

if TYPE_CHECKING:
    from omni_config.project.pins import Pin


class Project:
    def __init__(
        self, tree: Tree, given: Mapping[str, Any] | None = None, finder: SettingsFinder | None = None
    ) -> None:
        """`given` are the options of the command line, named as in `Inputs`."""
        self.tree = tree
        self.finder = finder or SettingsFinder()
        self.notes: list[Finding] = []
        """About the files that could not be read."""
        self._given = given or {}
        self._bases = Bases(tree)

    @classmethod
    def around(cls, path: str | Path, read: Reader = read_disk) -> "Project":
        """Nothing is searched until `deployments` or `users_of` is asked."""
        return cls(Tree.around(path, read))

    @cached_property
    def deployments(self) -> list[Deployment]:
        return self.gather(search([Path(self.tree.label(self.tree.root))], self.tree, self.finder))

    def users_of(self, path: str | Path) -> list[Deployment]:
        """Every other deployment that reads the file, at any depth."""
        path = os.path.abspath(path)
        return [it for it in self.deployments if path in it.files and os.path.abspath(it.file or "") != path]

    def inheritors_of(self, path: str | Path) -> list[Deployment]:
        """The deploy files among its users, which are found without any of the readers."""
        path = os.path.abspath(path)
        # To resolve every overlay of a large repository would take longer than the check itself.
        likely = [it for it in self.overlays if self._bases.may_include(it.place.file, path)]
        return [it for it in likely if path in it.files and os.path.abspath(it.file or "") != path]

    def deployments_in(self, path: str | Path) -> list[Deployment]:
        content = self.tree.content(os.path.abspath(path))
        if content is None or is_template(os.path.abspath(path), content, self.tree):
            return []
        if kind := kind_of(os.path.abspath(path), content):
            return self._commands(Path(path), kind)
        is_deploy_file = str(path).lower().endswith(YAML_SUFFIXES) and is_deploy_text(content)
        return [self.alone(Path(path))] if is_deploy_file else []

    def alone(self, file: Path | None, pin: "Pin | None" = None) -> Deployment:
        """A deploy file without a command, or what the options alone describe."""
        deployment = self._with_settings(file)
        return self._pinned(deployment, pin) if file else deployment

    def _with_settings(self, file: Path | None) -> Deployment:
        settings = self.finder.for_file(file)
        inputs = settings.inputs(file, self._given, self.tree.read)
        return Deployment(Location(None if file is None else str(file)), inputs, settings)

    def gather(self, found: Found) -> list[Deployment]:
        """A deploy file that a command uses is part of that deployment, and none of its own."""
        read = [self._commands(path, kind, is_named=path in found.named) for path, kind in found.holders]
        commands = without_callees([it for of_one_file in read for it in of_one_file])
        used = {file for it in commands if not it.runs_plain_vllm for file in it.checked_files}
        if not self._given.keys().isdisjoint({"model", "pipeline", "serve_flags", "place"}):
            used = set()
        pins = {file: it.pin for it in commands if it.pin for file in _files_named_by(it)}
        unused = [path for path in found.files if os.path.abspath(path) not in used]
        return [*(self.alone(path, pins.get(os.path.abspath(path))) for path in unused), *commands]

    @cached_property
    def overlays(self) -> list[Deployment]:
        """The deploy files that have a base."""
        paths = [it for it in self.tree.files if it.lower().endswith(YAML_SUFFIXES)]
        paths = [
            it for it in paths if b"base_config" in (self.tree.content(it) or b"") and not self.tree.is_ignored(it)
        ]
        overlays = [Path(self.tree.label(path)) for path in paths]
        return [self.alone(path) for path in overlays if not self.finder.for_file(path).excludes(path)]

    def _commands(self, file: Path, kind: str, *, is_named: bool = False) -> list[Deployment]:
        from omni_config.project.from_command import deployment_of
        from omni_config.project.readers.any_file import read_commands

        path = os.path.abspath(file)
        self.tree.consulted = set()
        try:
            commands = read_commands(kind, path, self.tree.read(file), self.tree)
        except OSError as error:
            message = f"cannot read `{file}`: {str(error.strerror).lower()}"
            self._note_unreadable(Finding.at(Location(str(file), 1, 1), "unreadable-file", message), is_named)
            return []
        except ConfigError as error:
            self._note_unreadable(error.findings[0], is_named)
            return []
        base = replace(self._with_settings(file), consulted=frozenset(self.tree.consulted))
        deployments = [deployment_of(command, base) for command in commands]
        return [_completed(self._pinned(it, it.pin), base.inputs) for it in deployments]

    def _note_unreadable(self, cause: Finding, is_named: bool) -> None:
        """A file that a search came across may have nothing to do with any deployment."""
        skipped = replace(cause, rule="skipped-file", severity="note", message=f"skipped this file: {cause.message}")
        self.notes.append(cause if is_named else skipped)

    def _pinned(self, deployment: Deployment, pin: "Pin | None" = None) -> Deployment:
        from omni_config.project.pins import pin_near

        inputs, command = deployment.inputs, deployment.command
        if inputs.target is not None:
            return replace(deployment, pin=None)
        if pin is None and not (command and command.surroundings.has_own_engine):
            pin = pin_near(os.path.abspath(deployment.file or ""), self.tree)
        release = release_for_pin(pin.version, inputs.pipelines) if pin else None
        if pin is None or release is None:
            return replace(deployment, pin=None)
        stands_in = not is_same_release(pin.version, release.version)
        return replace(deployment, pin=pin, inputs=replace(inputs, target=release.version, target_stands_in=stands_in))


def _completed(deployment: Deployment, given: Inputs) -> Deployment:
    """`--model` and `--pipeline` help where the command leaves the pipeline open."""
    if not (given.model or given.pipeline) or deployment.resolution.pipeline is not None:
        return deployment
    return replace(deployment, inputs=replace(deployment.inputs, model=given.model, pipeline=given.pipeline))


def without_callees(deployments: Sequence[Deployment]) -> list[Deployment]:
    """A script that an image or another script runs is checked as it is run there, with all that is known then."""
    called: dict[tuple[str | None, Location], list[set[Location]]] = {}
    for it in deployments:
        if it.command and not _is_optional_overlay(it):
            for file in {place.file for place in (*it.command.callers, it.command.place)} - {it.place.file}:
                called.setdefault((file, it.command.place), []).append(_flag_places(it))
    return [
        it
        for it in deployments
        if not it.command
        or not any(_flag_places(it) <= flags for flags in called.get((it.place.file, it.command.place), ()))
    ]


def _is_optional_overlay(deployment: Deployment) -> bool:
    """Compose applies only the override file unasked, so beside any other the base is a deployment too."""
    base = deployment.command and os.path.basename(deployment.command.place.file or "")
    return base in COMPOSE_FILES and ".override." not in str(deployment.file)


def _flag_places(deployment: Deployment) -> set[Location]:
    words = deployment.command.arguments if deployment.command else ()
    return {word[:2].location for word in words if word.value.startswith("--") and not word.is_optional}


def _files_named_by(deployment: Deployment) -> Iterable[str]:
    """Also by a flag that only the pinned release has."""
    assert deployment.command is not None
    paths = [
        word.value.rpartition("=")[2] for word in deployment.command.arguments if word.value.endswith(YAML_SUFFIXES)
    ]
    return [it for it in map(deployment.command.surroundings.files.find, paths) if isinstance(it, str)]
