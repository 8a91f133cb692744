"""The files of a Compose project: its variables, and the layers of which each service is made."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from omni_config.model import limits
from omni_config.model.findings import ConfigError
from omni_config.project.filesystem import Filesystem
from omni_config.project.kinds import COMPOSE_FILES, is_compose_overlay
from omni_config.project.readers.env_files import read_dotenv
from omni_config.project.readers.manifests import ManifestEntry, read_documents
from omni_config.project.words import Text, Variables, substituted

_PATH_IN_A_LIST = re.compile("[^:;]+")


class ComposeFile(NamedTuple):
    document: ManifestEntry
    files: Filesystem
    """From the folder in which its relative paths start."""
    variables: Variables
    included_at: tuple[Text, ...] = ()
    """The entries of `include` that lead to it, the outermost first."""


class Layer(NamedTuple):
    """A value of a service, with the file that gives its paths and variables their meaning."""

    entry: ManifestEntry
    file: ComposeFile

    @property
    def text(self) -> Text:
        return substituted(self.entry.text, self.file.variables)

    @property
    def items(self) -> list["Layer"]:
        return [Layer(item, self.file) for item in self.entry.items]

    @property
    def one_or_many(self) -> list["Layer"]:
        return self.items if self.entry.is_list or not self.entry else [self]

    def at(self, key: str) -> "Layer":
        return Layer(self.entry[key], self.file)


class Layers(NamedTuple):
    """What the files say of one service, from the lowest to the one that wins."""

    layers: list[Layer]
    is_whole: bool
    """False if it extends something out of sight."""

    def all(self, *path: str) -> list[Layer]:
        """The values that Compose merges: those since the last `!reset` or `!override` on the way."""
        values: list[Layer] = []
        for layer in self.layers:
            values = [] if layer.entry.replaces else values
            for key in path:
                if key not in layer.entry.mapping:
                    break
                layer = layer.at(key)
                values = [] if layer.entry.replaces else values
            else:
                values.append(layer)
        return values

    def last(self, *path: str) -> Layer:
        return (self.all(*path) or [self.layers[-1].at("")])[-1]

    def items(self, *path: str) -> list[Layer]:
        return [item for value in self.all(*path) for item in value.one_or_many]


def services_of(document: ManifestEntry, host: Filesystem) -> dict[str, Layers]:
    """Those that a file defines, adds to or includes."""
    if not (document["services"] or document["include"]):
        return {}
    # Unlike a script, a Compose file names files from its own folder.
    host = replace(host, folders=host.folders[:1])
    own = ComposeFile(document, host, read_dotenv(host.text_of(".env") or Text(), {}))
    seen = {os.path.abspath(document.file)}
    files = [*_included_by(own, seen), own]
    names = dict.fromkeys(name for file in files for name in file.document["services"].mapping)
    before, after = _named_beside(own)
    below = [it for base in before or _beneath(own) for it in (*_included_by(base, seen), base)]
    return {name: _layers(name, [*(below if before or _adds_to(name, own) else ()), *files, *after]) for name in names}


def _named_beside(own: ComposeFile) -> tuple[list[ComposeFile], list[ComposeFile]]:
    """The files before and after it in `COMPOSE_FILE`."""
    listed = own.variables.get("COMPOSE_FILE", Text()).find_all(_PATH_IN_A_LIST)
    paths, path = [own.files.absolute(it.value) for it in listed], os.path.abspath(own.document.file)
    if path not in paths:
        return [], []
    return _opened(paths[: paths.index(path)], own), _opened(paths[paths.index(path) + 1 :], own)


def _beneath(own: ComposeFile) -> list[ComposeFile]:
    return _opened(COMPOSE_FILES, own)[:1] if is_compose_overlay(own.document.file) else []


def _adds_to(name: str, overlay: ComposeFile) -> bool:
    """Whether the service needs its namesake in the folder's own Compose file."""
    service = overlay.document["services"][name]
    return ".override." in overlay.document.file or not (service["image"] or service["build"] or service["extends"])


def _opened(paths: Sequence[str], like: ComposeFile) -> list[ComposeFile]:
    files = []
    for path in paths:
        with suppress(ConfigError):
            files += [like._replace(document=it) for it in read_documents(like.files.text_of(path) or Text())]
    return files


def _included_by(outer: ComposeFile, seen: set[str]) -> Iterator[ComposeFile]:
    """An included project has a folder and a `.env` of its own, and the outer variables win over that."""
    for entry in Layer(outer.document["include"], outer).items:
        named = [it.text for it in (entry.at("path") if entry.entry.mapping else entry).one_or_many]
        paths = [outer.files.absolute(it.value) for it in named]
        if not paths or paths[0] in seen or len(entry.file.included_at) >= limits.BASE_CHAIN:
            continue
        seen.add(paths[0])
        folder = entry.at("project_directory").text.value or os.path.dirname(paths[0])
        files = replace(outer.files, folders=(outer.files.absolute(folder),))
        variables: Variables = {}
        env_files = [outer.files.text_of(it.text.value) for it in entry.at("env_file").one_or_many]
        for text in env_files or [files.text_of(".env")]:
            variables |= read_dotenv(text or Text(), variables | outer.variables)
        written = (entry.entry["path"].items or [entry.entry["path"] or entry.entry])[0].text
        inner = ComposeFile(outer.document, files, variables | outer.variables, (*outer.included_at, written))
        for file in _opened(paths, inner):
            yield from (*_included_by(file, seen), file)


def _layers(name: str, files: Sequence[ComposeFile]) -> Layers:
    layers, is_whole = [], True
    for file in files:
        if name in file.document["services"].mapping:
            chain = [Layer(file.document["services"][name], file)]
            while chain[0].entry["extends"] and len(chain) < limits.BASE_CHAIN and (base := _extended_by(chain[0])):
                chain.insert(0, base)
            layers += chain
            is_whole &= not chain[0].entry["extends"]
    return Layers(layers, is_whole)


def _extended_by(service: Layer) -> Layer | None:
    """It keeps the paths of its own folder, and takes the variables of the project that extends it."""
    extends, files = service.at("extends"), [service.file]
    if extends.entry["file"]:
        path = service.file.files.absolute(extends.at("file").text.value)
        there = replace(service.file.files, folders=(os.path.dirname(path),))
        files = _opened([path], service.file._replace(files=there))
    name = (extends.text or extends.at("service").text).value
    return next((Layer(base, file) for file in files if (base := file.document["services"][name])), None)
