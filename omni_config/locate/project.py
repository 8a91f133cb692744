"""The deployments of a repository, and which of them reads which file."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omni_config.analysis import analyse
from omni_config.checkpoint.hub import Hub
from omni_config.locate.bases import Bases
from omni_config.locate.discovery import Found, is_deploy_text, search
from omni_config.locate.pinning import Pins
from omni_config.model.findings import ConfigError, Finding
from omni_config.model.nodes import Location
from omni_config.project.configuration import SettingsFinder
from omni_config.project.deployment import Deployment
from omni_config.project.kinds import COMPOSE_FILES, YAML_SUFFIXES, is_compose_overlay, is_template, kind_of
from omni_config.project.templates import is_for_envsubst
from omni_config.project.tree import Tree
from omni_config.releases.selection import installed_version
from omni_config.resolve.inputs import Inputs

if TYPE_CHECKING:
    from omni_config.project.revisions import Revision

# With one of these, the user describes a command of their own.
_OWN_COMMAND = {"model", "pipeline", "serve_flags", "call", "place"}


class Project:
    """Nothing is searched or read before it is needed."""

    def __init__(
        self,
        tree: Tree,
        given: Mapping[str, Any] | None = None,
        *,
        revision: "Revision | None" = None,
        earlier: "Project | None" = None,
    ) -> None:
        """`given` are options, named as in `Inputs`. With `earlier`, its search for a file's readers is trusted."""
        self.tree = tree
        self.finder = SettingsFinder(tree.read)
        self.unreadable: dict[str, Finding] = {}
        """Why a script or a manifest could not be read, by its absolute path."""
        self._given = {"hub": Hub(), **(given or {})}
        self._revision, self._earlier = revision, earlier
        self._bases = Bases(tree)
        self._pins: Pins = Pins(tree, self.finder, earlier._pins if earlier else None)
        self._named = Found()
        self._commands_by_file: dict[str, list[Deployment]] = {}
        self._alone_by_file: dict[str, Deployment] = {}
        self._readers_by_file: dict[str, list[Deployment]] = {}

    @property
    def root(self) -> Path:
        return Path(self.tree.label(self.tree.root))

    @cached_property
    def deployments(self) -> list[Deployment]:
        return self.gather(self._everything)

    def gather(self, found: Found) -> list[Deployment]:
        """A deploy file that a command uses is part of that deployment, and none of its own."""
        self._named = found
        commands = without_callees([it for path, kind in found.holders for it in self._commands_in(path, kind)])
        if not _OWN_COMMAND.isdisjoint(self._given):
            return [*map(self.alone, found.files), *commands]
        used = {file for it in commands if not it.runs_plain_vllm for file in analyse(it).checked_files}
        files = [it for path in found.files if os.path.abspath(path) not in used for it in self.served(path)]
        return list(dict.fromkeys([*files, *commands]))

    def deployments_in(self, path: str | Path) -> list[Deployment]:
        """Those that are written in a file of any kind."""
        content = self.tree.content(os.path.abspath(path))
        if content is None or is_template(os.path.abspath(path), content, self.tree):
            return []
        if kind := kind_of(os.path.abspath(path), content):
            return self._commands_in(Path(path), kind)
        is_deploy_file = str(path).lower().endswith(YAML_SUFFIXES) and is_deploy_text(content)
        return [self.alone(Path(path))] if is_deploy_file and not is_for_envsubst(str(path), content, self.tree) else []

    def served(self, file: Path) -> list[Deployment]:
        """The commands that have the file as their deploy file; failing these, the file alone."""
        if not _OWN_COMMAND.isdisjoint(self._given) or self._given.get("launched"):
            return [self.alone(file)]
        path, platform = os.path.abspath(file), self._given.get("platform", "").lower()
        servers = [it for it in self._commands_near(path) if analyse(it).deploy_file == path]
        return [it for it in servers if platform in ("", it.inputs.platform)] or [self.alone(file)]

    def alone(self, file: Path | None) -> Deployment:
        """A deploy file without the flags of a command, or what the options alone describe."""
        name = str(file or "")
        if name not in self._alone_by_file:
            deployment = self._with_settings(file)
            if self._given.get("launched"):
                deployment = self._as_launched(deployment)
            elif file is None:
                deployment = self._pins.applied_to(deployment)
            else:
                deployment = self._as_its_commands_say(deployment, os.path.abspath(file))
            self._alone_by_file[name] = deployment
        return self._alone_by_file[name]

    def readers_of(self, path: str) -> list[Deployment]:
        """The commands and the overlays that read a file, at any depth."""
        if path not in self._readers_by_file:
            if self._earlier is None:
                # To resolve every overlay of a large repository would take longer than the check itself.
                overlays = [self.alone(it) for it in self._overlays if self._bases.may_include(str(it), path)]
                commands = self._commands_if_mentioned([path, *(str(it.file) for it in overlays)])
                likely = [*overlays, *(it for it in commands if path in it.consulted or self._may_read(it, path))]
            else:
                files = dict.fromkeys(
                    [Path(self.tree.label(path)), *(it.file for it in self._earlier.readers_of(path))]
                )
                likely = without_callees([it for file in files if file for it in self.deployments_in(file)])
            others = [it for it in likely if it.command or os.path.abspath(it.file or "") != path]
            self._readers_by_file[path] = [it for it in others if path in analyse(it).files]
        return self._readers_by_file[path]

    @cached_property
    def _everything(self) -> Found:
        return search([self.root], self.tree, self.finder)

    @cached_property
    def commands(self) -> list[Deployment]:
        """Those of the whole tree, and of the named files that a search would pass over."""
        holders = {os.path.abspath(path): (path, kind) for path, kind in self._everything.holders + self._named.holders}
        return without_callees([it for path, kind in holders.values() for it in self._commands_in(path, kind)])

    @cached_property
    def _overlays(self) -> list[Path]:
        files = {os.path.abspath(path): path for path in self._everything.files + self._named.files}
        # A pipe can be read only once.
        regular = [path for path in files if not path.startswith(("/dev/", "/proc/"))]
        return [files[path] for path in regular if b"base_config" in (self.tree.content(path) or b"")]

    @cached_property
    def _lines_that_name_files(self) -> bytes:
        contents = [self.tree.content(path) or b"" for path in self._pins.likely_files]
        lines = [line for content in contents for line in content.replace(b"\0", b"").splitlines()]
        return b"\n".join(line for line in lines if b".yaml" in line or b".yml" in line)

    def _commands_if_mentioned(self, files: Sequence[str]) -> list[Deployment]:
        """The readers of commands take long to import, so until one is needed, something has to name a file."""
        names = [os.fsencode(os.path.basename(file)) for file in files]
        if self._commands_by_file or any(name in self._lines_that_name_files for name in names):
            return self.commands
        return []

    def _commands_near(self, path: str) -> list[Deployment]:
        """Those that may read a deploy file."""
        if self._earlier is None:
            commands = self._commands_if_mentioned([path])
        else:
            files = dict.fromkeys(it.file for it in self._earlier._commands_near(path) if it.file)
            commands = without_callees([it for file in files for it in self.deployments_in(file)])
        return [it for it in commands if not it.runs_plain_vllm and self._may_read(it, path)]

    def _may_read(self, command: Deployment, path: str) -> bool:
        """Decided without the resolver, which might ask the hub about a model that is beside the point."""
        assert command.command is not None
        if any(word.value.partition("=")[0] == "--config" for word in command.command.arguments):
            return True
        return any(
            not isinstance(file, str) or self._bases.is_or_may_include(file, path) for file in _files_named_by(command)
        )

    def _with_settings(self, file: Path | None) -> Deployment:
        settings = self.finder.for_file(file)
        inputs = replace(settings.inputs(file, self.tree.read), **self._given)
        deployment = replace(
            Deployment.of(inputs), settings=settings, revision=self._revision, readers_of=self.readers_of
        )
        if inputs.target is None:
            return deployment
        settings_file = self.tree.label(str(settings.root / "pyproject.toml"))
        return replace(deployment, target_named_by="--target" if "target" in self._given else settings_file)

    def _as_launched(self, deployment: Deployment) -> Deployment:
        """The command line and the machine say what runs, so settings cannot put another model or card in its place."""
        own = deployment.inputs
        inputs = replace(Inputs(own.file, pipelines=own.pipelines, read=own.read), **self._given)
        launched = replace(Deployment.of(inputs), settings=deployment.settings)
        return launched if installed_version() else self._pins.applied_to(launched.changed(target=own.target))

    def _as_its_commands_say(self, deployment: Deployment, path: str) -> Deployment:
        """With the release of the commands that read the file, and the platform and model on which they agree."""
        commands = [it for it in self._commands_near(path) if path in analyse(it).files or path in _files_named_by(it)]
        deployment = self._pins.applied_to(deployment, next((it.pin for it in commands if it.pin), None))
        commands = [it for it in commands if path in analyse(it).checked_files]
        if not commands:
            return deployment
        resolutions = [analyse(it).resolution for it in commands]
        shared: dict[str, Any] = {
            "platform": _agreed([it.inputs.platform for it in commands]),
            "pipelines": _agreed([tuple(it.inputs.pipelines) for it in commands]),
        }
        names_a_model = "serve_flags" in self._given and analyse(deployment).resolution.flags.model
        if self._given.keys().isdisjoint({"model", "pipeline"}) and not names_a_model:
            if all(analyse(it).deploy_file == path for it in commands):
                shared["model"] = _agreed([it.model for it in resolutions])
            if not shared.get("model") or any(it.inputs.pipeline for it in commands):
                certain = [it.pipeline for it in resolutions if not it.pipeline_is_guessed]
                shared["pipeline"] = _agreed([it.model_type for it in certain if it])
        return deployment.changed(**{name: it for name, it in shared.items() if it and name not in self._given})

    def _commands_in(self, file: Path, kind: str) -> list[Deployment]:
        path = os.path.abspath(file)
        if path not in self._commands_by_file:
            self._commands_by_file[path] = self._read_commands(file, kind)
        return self._commands_by_file[path]

    def _read_commands(self, file: Path, kind: str) -> list[Deployment]:
        from omni_config.project.from_command import deployment_of
        from omni_config.project.readers.any_file import read_commands

        path = os.path.abspath(file)
        self.tree.consulted = set()
        try:
            commands = read_commands(kind, path, self.tree.read(file), self.tree)
        except OSError as error:
            message = f"cannot read `{file}`: {str(error.strerror).lower()}"
            self.unreadable[path] = Finding.at(Location(str(file), 1, 1), "unreadable-file", message)
            return []
        except ConfigError as error:
            self.unreadable[path] = error.findings[0]
            return []
        base = replace(self._with_settings(file), consulted=frozenset({path, *self.tree.consulted}))
        deployments = [deployment_of(command, base) for command in commands]
        return [_completed(self._pins.applied_to(it, it.pin), base.inputs) for it in deployments]


def _agreed(values: Sequence[Any]) -> Any:
    return values[0] if len(set(values)) == 1 else None


def _completed(deployment: Deployment, given: Inputs) -> Deployment:
    """`--model` and `--pipeline` help where the command leaves the pipeline open."""
    if not (given.model or given.pipeline) or analyse(deployment.resolvable()).resolution.pipeline is not None:
        return deployment
    return deployment.changed(model=given.model, pipeline=given.pipeline)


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
    base, file = Path((deployment.command and deployment.command.place.file) or ""), str(deployment.file)
    is_beside = base.name in COMPOSE_FILES and base.parent == Path(file).parent
    return is_beside and is_compose_overlay(file) and ".override." not in file


def _flag_places(deployment: Deployment) -> set[Location]:
    words = deployment.command.arguments if deployment.command else ()
    return {word[:2].location for word in words if word.value.startswith("--") and not word.is_optional}


def _files_named_by(deployment: Deployment) -> Iterator[object]:
    """The path or the text of each file among its flags, even those that only the pinned release has."""
    from omni_config.project.filesystem import Missing

    assert deployment.command is not None
    words = [word.value for word in deployment.command.arguments]
    for before, word in zip(["", *words], words, strict=False):
        flag, _, value = word.rpartition("=")
        if value.endswith(YAML_SUFFIXES) or (flag or before).endswith(("-config", "_config")):
            found = deployment.command.surroundings.files.find(value)
            if found is not None and not isinstance(found, Missing):
                yield found
