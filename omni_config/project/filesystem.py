"""The files that a command sees, and where in the repository each comes from."""

import errno
import os
import posixpath
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from omni_config.model import limits
from omni_config.model.findings import ConfigError
from omni_config.project.kinds import YAML_SUFFIXES, is_manifest
from omni_config.project.tree import Tree, is_inside, path_within
from omni_config.project.words import Text
from omni_config.sources.files import OutOfSight, Reader, Relocated, decode


class Elsewhere(NamedTuple):
    """A folder of another image."""

    files: "Filesystem"
    path: str


MountSource = str | Text | dict[str, Text | str] | Elsewhere | None
"""A path in the tree, a file's text, a whole folder by its names or in another image, or None if out of sight."""

_UNKNOWN_FOLDER = "/("
"""Starts the name of a container's folder whose real path we do not know."""
_SETTINGS = (".yaml", ".yml", ".json", ".env")


@dataclass(frozen=True)
class Mount:
    target: str
    source: MountSource
    merges: bool = False
    """What lay there before stays, as after `COPY`."""
    leaves_out: Callable[[str], bool] | None = None
    """Tells the paths that it does not concern: in its source if that is a path, else in the container."""


@dataclass(frozen=True)
class Missing:
    """A file that is certainly not there."""

    reason: str = "the repository has no such file"


@dataclass(frozen=True)
class Filesystem:
    tree: Tree
    folders: tuple[str, ...]
    """Where the command may be run from, the likeliest first. A script does not say."""
    mounts: tuple[Mount, ...] = ()
    is_host: bool = True
    is_complete: bool = True
    """A file that the repository lacks is a mistake. That does not hold for a command in a manual."""
    may_have_grown: bool = False
    """An earlier command may have fetched or generated any file."""

    def container(self) -> "Filesystem":
        """An empty one, started from here."""
        return Filesystem(self.tree, ("/(working folder)",), is_host=False, is_complete=self.is_complete)

    def absolute(self, path: str) -> str:
        """From the first working folder in which it exists."""
        if not self.is_host:
            return posixpath.normpath(posixpath.join(self.folders[0], path))
        paths = [os.path.normpath(os.path.join(folder, path)) for folder in self.folders]
        return next((it for it in paths if self.tree.exists(it)), paths[0])

    def entering(self, folder: Text) -> "Filesystem":
        if folder.known is None or folder.value.startswith(("~", "-")):
            return self.entering_unknown()
        path = self.absolute(folder.value)
        if self.is_host and not (self.tree.is_folder(path) and is_inside(path, self.tree.root)):
            # Relative paths are then looked up in the repository, and so are the absolute ones below that folder.
            is_checkout = folder.value.startswith("/") and path != os.path.abspath(os.sep)
            checkouts = [Mount(path, it, merges=True) for it in reversed(self.folders) if is_checkout]
            return self.entering_unknown().with_mounts(*checkouts)
        return replace(self, folders=(path,))

    def entering_unknown(self) -> "Filesystem":
        """On a host, the folder may well be a checkout of this repository."""
        return replace(self, is_complete=False) if self.is_host else self.in_another_folder()

    def in_another_folder(self) -> "Filesystem":
        """One in which no relative path can be followed."""
        return replace(self, folders=("/(another folder)",))

    def with_mounts(self, *mounts: Mount) -> "Filesystem":
        return replace(self, mounts=(*self.mounts, *mounts))

    def with_file(self, path: str, source: str | Text | None) -> "Filesystem":
        return self.with_mounts(Mount(self.absolute(path), source))

    def after_unknown_changes(self, code: str = "") -> "Filesystem":
        """Any settings may have been rewritten, and any file added. A script stays unless `code` names it."""

        def stays(path: str) -> bool:
            return not path.endswith(_SETTINGS) and path.rpartition("/")[2] not in code

        return self.with_mounts(Mount("/", None, leaves_out=stays))

    def find(self, path: str) -> str | Text | Missing | None:
        """Its path in the tree, or its text. None if it is out of sight."""
        if path.startswith("~"):
            return None
        full = self.absolute(path)
        verdict: Missing | None = None
        may_be_added = False
        for mount in (it for it in reversed(self.mounts) if is_inside(full, it.target)):
            if mount.source is None and mount.leaves_out and mount.leaves_out(full):
                may_be_added = True
                continue
            found = self._in_mount(mount, path_within(full, mount.target))
            if not mount.merges or isinstance(found, str | Text):
                return found
            verdict = found if found and verdict in (None, Missing()) else verdict
        if not self.is_host:
            # A relative path and an absolute one may name the same file.
            kinds = {it.startswith(_UNKNOWN_FOLDER) for it in (full, *(it.target for it in self.mounts if it.merges))}
            return None if may_be_added or len(kinds) > 1 else verdict
        if self.folders[0].startswith(_UNKNOWN_FOLDER) and not path.startswith("/"):
            return None
        if self.tree.exists(full):
            return full
        return self._missing(full) if is_inside(full, self.tree.root) else self._in_a_checkout(full)

    def _in_a_checkout(self, path: str) -> str | None:
        """A server's path for a YAML file that ends in one of ours: the repository is checked out there."""
        parts = Path(path).parts[1:] if path.endswith(YAML_SUFFIXES) else ()
        endings = [os.path.join(self.tree.root, *parts[start:]) for start in range(len(parts))]
        return next((it for it in endings if self.tree.content(it) is not None and not self.tree.is_ignored(it)), None)

    def reader(self, read: Reader | None = None) -> Reader:
        """Reads files by the names that the command has for them. `read` stands in for the tree's own reader."""

        def read_as_the_command(path: Path) -> bytes:
            found = self.find(path.as_posix())
            if isinstance(found, Text):
                if found.withheld().value != found.value:
                    raise OutOfSight(errno.ENOENT, "out of sight")
                return _embedded(found)
            # The engine's own files are often named as they lie in its checkout.
            if found is None or (isinstance(found, Missing) and "vllm_omni" in path.parts):
                raise OutOfSight(errno.ENOENT, "out of sight")
            if isinstance(found, Missing):
                raise FileNotFoundError(errno.ENOENT, found.reason)
            content = Relocated((read or self.tree.read)(Path(found)))
            content.file = self.tree.label(found)
            return content

        return read_as_the_command

    def is_ours(self, path: str) -> bool:
        """Whether it is a file of the repository, or one that a script or a manifest spells out."""
        found = self.find(path)
        return isinstance(found, Text) or (isinstance(found, str) and is_inside(found, self.tree.root))

    def text_of(self, path: str) -> Text | None:
        found = self.find(path)
        return read_text(self.tree, found) if isinstance(found, str) else found if isinstance(found, Text) else None

    def _in_mount(self, mount: Mount, rest: str) -> str | Text | Missing | None:
        source = mount.source
        if isinstance(source, dict):
            found = source.get(rest, None if self.may_have_grown else Missing("the volume has no such file"))
            return None if isinstance(found, Text) and found.unknown else found
        if isinstance(source, Elsewhere):
            copied = source.files.find(f"{source.path.rstrip('/')}/{rest}")
            return None if isinstance(copied, Missing) else copied
        if not isinstance(source, str):
            return None if rest or (source and source.unknown) else source
        path = os.path.join(source, *rest.split("/")) if rest else source
        if self.tree.exists(path):
            if mount.leaves_out and mount.leaves_out(path):
                return self._missing(path) and Missing("`.dockerignore` keeps it out of the image")
            return path
        is_expected_here = is_inside(path, self.tree.root) and self.tree.is_folder(os.path.dirname(path))
        return self._missing(path) if is_expected_here else None

    def _missing(self, path: str) -> Missing | None:
        if not self.is_complete or self.may_have_grown or self.tree.is_ignored(path):
            return None
        return Missing()


def _embedded(text: Text) -> Relocated:
    starts = [0, *accumulate(len(line) + 1 for line in text.value.split("\n"))]

    def locate(line: int, column: int) -> tuple[int, int]:
        at = min(starts[min(line, len(starts)) - 1] + column - 1, len(text) - 1)
        place = text[at : at + 1].location
        return place.line or text.location.line or 1, place.column or 1

    content = Relocated(text.value.encode(errors="replace"))
    content.file, content.locate = text.location.file or "", locate
    return content


def as_text(content: bytes, label: str) -> Text:
    """Raises ConfigError past the limit of size, and for what is binary."""
    # A shell passes over a comment in any encoding, and kubectl and Compose read the UTF-16 that PowerShell writes.
    is_wide = content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) and is_manifest(content)
    if len(content) <= limits.FILE_BYTES and (is_wide or b"\0" not in content):
        content = content.decode("utf-16" if is_wide else "utf-8", "replace").encode()
    text = decode(content, label)
    return Text.of(text.replace("\r\n" if "\n" in text else "\r", "\n"), label)


def read_text(tree: Tree, path: str) -> Text | None:
    content = tree.content(path)
    try:
        return None if content is None else as_text(content, tree.label(path))
    except ConfigError:
        return None
