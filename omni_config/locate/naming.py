"""What a name on a command line stands for: a file, a folder, FILE:LINE, REV:path or a model."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from omni_config.analysis import analyse
from omni_config.locate.discovery import Found, search
from omni_config.locate.project import Project
from omni_config.model.findings import ConfigError, Finding, NamingError, refusal
from omni_config.model.gpus import parse_gpus
from omni_config.model.hub_ids import is_hub_id
from omni_config.model.nodes import Location
from omni_config.project.deployment import Deployment
from omni_config.project.kinds import STDIN, kind_by_name, kind_of
from omni_config.project.tree import Tree
from omni_config.releases.selection import known_releases
from omni_config.sources.files import Reader, read_disk
from omni_config.text.wording import closest, did_you_mean, listing, shown_path

if TYPE_CHECKING:
    from omni_config.project.revisions import Revision

Name = str | Path
Given = Mapping[str, Any]
"""Options, named like the fields of `Inputs`. One that is None or empty counts as not given."""

_MODEL_FILES = {"config.json": (b"model_type", b"architecture"), "model_index.json": (b"",), "params.json": (b"dim",)}


class Located(NamedTuple):
    deployments: list[Deployment]
    notes: list[Finding]
    """About the scripts and manifests that could not be read."""
    found: Found
    project: Project

    def deploy_files(self) -> list[Deployment]:
        """Each that was named or found, as in `locate_file`. No reader of theirs is missed for the sake of speed."""
        _ = self.project.commands
        return list(map(self.project.alone, self.found.files))


class _Names(NamedTuple):
    paths: list[Path]
    lines: dict[Path, list[int]]
    """For the files of which only some commands are meant."""
    models: list[str]


def locate(
    names: Sequence[Name] = (),
    given: Given | None = None,
    *,
    read: Reader = read_disk,
    revision: "Revision | None" = None,
    have_changed: bool = False,
) -> Located:
    """Without a name, a model or flags, the current folder is meant.

    With `have_changed`, the names are files, and the deployments are those of the repository that read one of them.
    """
    if have_changed:
        from omni_config.locate.changes import affected_by

        project = _project(Path(), given, read)
        found, deployments = affected_by(list(map(Path, names)), project)
        return Located(deployments, found.notes(project.unreadable), found, project)
    paths, lines, models = _sorted(names)
    if len(models) > 1 and not paths:
        each = [locate([model], given, read=read) for model in models]
        return each[0]._replace(deployments=[it for located in each for it in located.deployments])
    options = _with_model(given, models)
    project = _project(_start(paths), options, read, revision)
    if not paths and not options.keys().isdisjoint({"model", "pipeline", "serve_flags"}):
        return Located([_recognised(project.alone(None), models)], [], Found(), project)
    paths = paths or [Path()]
    for path in paths if revision is None else ():
        _require_existing(path)
    found = search(paths, project.tree, project.finder)
    deployments = project.gather(found)
    found.skip_idle({file for it in deployments for file in analyse(it).files} | project.unreadable.keys())
    for path, numbers in lines.items():
        commands = [it for it in deployments if it.command and os.path.abspath(it.file or "") == os.path.abspath(path)]
        chosen = [_nearest(commands, number) for number in numbers] if commands else []
        deployments = [it for it in deployments if it in chosen or it not in commands]
    return Located(deployments, found.notes(project.unreadable), found, project)


def locate_file(path: Name, given: Given | None = None) -> Deployment:
    """A deploy file, whatever it is called, with the release and model of its commands but none of their flags."""
    return _project(_start([Path(path)]), given, read_disk).alone(Path(path))


def locate_one(
    names: Sequence[Name] = (), given: Given | None = None, *, read: Reader = read_disk, as_served: bool = True
) -> Deployment:
    """The one deployment that is meant.

    A deploy file that a single command serves stands for that command. Without `as_served`, it is as in `locate_file`.
    """
    paths, lines, models = _sorted(names)
    options = _with_model(given, models)
    if len(paths) > 1:
        raise NamingError(f"give one file, not {listing(map(shown_path, paths))}")
    if not paths:
        return _recognised(_project(Path(), options, read).alone(None), models)
    (path,), line, revision = paths, lines.get(paths[0], [None])[-1], None
    if ":" in str(path) and not os.path.lexists(path):
        from omni_config.project.revisions import split_revision

        path, revision = split_revision(str(path))
    project = _project(_start([path]), options, read, revision)
    full = os.path.abspath(path)
    # A pipe can be read only once, and that is left to the resolver.
    is_regular = revision is not None or os.path.isfile(path) or path.name == STDIN
    if project.tree.is_folder(full):
        deployments = project.gather(search([path], project.tree, project.finder))
    elif is_regular and kind_of(full, project.tree.content(full) or b""):
        if not options.keys().isdisjoint({"serve_flags", "call", "place"}):
            raise NamingError(f"{path} has its own flags: give no others")
        deployments = project.deployments_in(path)
        if full in project.unreadable:
            raise ConfigError([project.unreadable[full]])
    else:
        servers = project.served(path) if as_served and is_regular else []
        return servers[0] if len(servers) == 1 else project.alone(path)
    if not deployments:
        raise NamingError(f"{path} holds no command that serves vLLM-Omni")
    if len(deployments) > 1 and line is None:
        raise NamingError(f"{path} holds several deployments: name {listing((it.place for it in deployments), 'or')}")
    return deployments[0] if line is None else _nearest(deployments, line)


def _project(start: Path, given: Given | None, read: Reader, revision: "Revision | None" = None) -> Project:
    options = _with_model(given, [])
    try:
        if "gpus" in options:
            parse_gpus(options["gpus"])
    except ValueError as error:
        raise refusal(Location(flag="--gpus"), "invalid-flag-value", str(error)) from None
    if revision is None:
        return Project(Tree.around(start, read), options)
    from omni_config.project.revisions import RevisionTree

    return Project(RevisionTree(revision), options, revision=revision)


def _start(paths: Sequence[Path]) -> Path:
    """The first that says which repository is meant."""
    return next((it for it in paths if it.name != STDIN and not str(it).startswith(("/dev/", "/proc/"))), Path())


def _sorted(names: Sequence[Name]) -> _Names:
    found = _Names([], {}, [])
    for name in names:
        file, _, line = str(name).rpartition(":")
        has_line = line.isdecimal() and len(line) < 10 and (os.path.isfile(file) or ":" in file.strip(":"))
        if has_line and not os.path.lexists(name):
            found.paths.append(Path(file))
            found.lines.setdefault(Path(file), []).append(int(line))
        elif _is_a_model(str(name)):
            found.models.append(str(name))
        else:
            found.paths.append(Path(STDIN if str(name) == "-" else name))
    return found._replace(paths=list(dict.fromkeys(found.paths)))


def _is_a_model(name: str) -> bool:
    if os.path.isdir(name):
        return _holds_only_a_model(name)
    return is_hub_id(name) and not os.path.exists(os.path.dirname(name)) and kind_by_name(name) in (None, "bare")


def _holds_only_a_model(folder: str) -> bool:
    tree = Tree(os.path.abspath(folder))
    names = tree.entries(tree.root)[1]
    contents = {name: tree.content(f"{tree.root}/{name}") or b"" for name in _MODEL_FILES if name in names}
    if not any(word in content for name, content in contents.items() for word in _MODEL_FILES[name]):
        return False
    project = Project(tree)
    found = search([Path(folder)], tree, project.finder)
    return not (found.files or found.holders)


def _with_model(given: Given | None, models: Sequence[str]) -> dict[str, Any]:
    options = {name: value for name, value in (given or {}).items() if value not in (None, (), [])}
    named = list(dict.fromkeys([*models, *([options["model"]] if "model" in options else [])]))
    if len(named) > 1:
        raise NamingError(f"give one model, not {listing(named)}")
    return options | {"model": named[0]} if named else options


def _recognised(deployment: Deployment, models: Sequence[str]) -> Deployment:
    """A mistyped path looks like the id of a model, and must not pass for one of which nothing is known."""
    if not models or os.path.isdir(models[0]):
        return deployment
    resolution = analyse(deployment.resolvable()).resolution
    if resolution.pipeline is None and resolution.ledger.resolves and not resolution.by_names:
        problem = f"`{shown_path(Path(models[0]))}` does not exist, and is no model that can be read from here"
        raise NamingError(f"{problem}; if it is a model, give it with `--model`")
    return deployment


def _require_existing(path: Path) -> None:
    if os.path.lexists(path) or str(path) == STDIN:
        return
    # Like the engine, take a bare name for one of its own files.
    bundled = {name for release in known_releases().values() for name in release.bundled}
    if str(path) in bundled:
        return
    meant = f"{path}.yaml" if f"{path}.yaml" in bundled else closest(f"{path}.yaml", bundled) or closest(path, bundled)
    advice = did_you_mean(meant) if path.parent == Path() else None
    raise NamingError(f"`{shown_path(path)}` does not exist" + (f"; {advice}" if advice else ""))


def _nearest(deployments: Sequence[Deployment], line: int) -> Deployment:
    """By any line of its command."""

    def distance(deployment: Deployment) -> tuple[int, int]:
        words = deployment.command.arguments if deployment.command else ()
        places = [deployment.place, *(word.location for word in words)]
        lines = [it.line or 0 for it in places if it.file == deployment.place.file]
        return min(abs(it - line) for it in lines), abs((deployment.line or 0) - line)

    return min(deployments, key=distance)
