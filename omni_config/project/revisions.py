"""Reads files as they are in a git revision."""

import errno
import io
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from omni_config.model.findings import refusal
from omni_config.model.nodes import Location
from omni_config.project.kinds import kind_by_name
from omni_config.project.tree import Tree, is_inside
from omni_config.sources.files import read_disk
from omni_config.text.wording import printable

# A colon inside braces, as in `main@{10:30}`, belongs to the revision. `:2:path` is a stage of the index.
_REVISION_AND_PATH = re.compile(r"(:[0-3]|(?:[^:{]|\{[^}]*\})*):(.+)", re.DOTALL)


def git(*arguments: str, given: bytes = b"") -> bytes:
    """What git prints. Raises OSError with git's own words if it fails."""
    done = subprocess.run(["git", *arguments], input=given, capture_output=True, check=False)
    if done.returncode:
        raise OSError(0, done.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: "))
    return done.stdout


@dataclass(frozen=True)
class Revision:
    name: str
    top: Path
    """The root of the working tree."""

    @classmethod
    def named(cls, name: str) -> "Revision":
        """Raises OSError if there is no such revision here."""
        top = Path(os.fsdecode(git("rev-parse", "--show-toplevel").rstrip(b"\n")))
        if name and not name.startswith(":"):
            try:
                git("rev-parse", "--verify", "--end-of-options", f"{name}^{{tree}}")
            except OSError:
                raise OSError(0, f"git knows no revision `{name}`") from None
        return cls(name, top)

    def read(self, path: Path) -> bytes:
        """A reader. A file outside the repository has only one version, the one on the disk."""
        inside = self._inside(path)
        if inside is None:
            return read_disk(path)
        request = os.fsencode(f"{self.name}:{inside}\n")
        header, _, body = git("cat-file", "--batch", "--follow-symlinks", given=request).partition(b"\n")
        if header.startswith(b"symlink "):
            return read_disk(self.top / os.fsdecode(body[:-1]))
        if not re.fullmatch(rb"[0-9a-f]+ blob [0-9]+", header):
            raise FileNotFoundError(errno.ENOENT, "no such file in that revision")
        return body[:-1]

    def files(self) -> list[str]:
        """By their paths from the root."""
        if not self.name or self.name.startswith(":"):
            staged = git("-C", str(self.top), "ls-files", "-z").split(b"\0")
            return [os.fsdecode(name) for name in staged if name]
        listed = git("ls-tree", "-r", "-z", "--full-tree", self.name).split(b"\0")
        return [os.fsdecode(entry.partition(b"\t")[2]) for entry in listed if b" blob " in entry[:12]]

    def contents(self, names: Sequence[str]) -> dict[str, bytes]:
        """Of many files at once. A link that leaves the repository is left out."""
        names = [name for name in names if "\n" not in name]
        request = b"".join(os.fsencode(f"{self.name}:{name}\n") for name in names)
        answers, contents = io.BytesIO(git("cat-file", "--batch", "--follow-symlinks", given=request)), {}
        for name in names:
            *kind, size = answers.readline().split()
            body = answers.read(int(size) + 1)[:-1] if size.isdigit() else b""
            if kind[-1:] == [b"blob"]:
                contents[name] = body
        return contents

    def version_of(self, path: Path) -> bytes | None:
        try:
            return self.read(path)
        except OSError:
            return None

    def label(self, file: str) -> str:
        """How git names the file; a file that is not part of the revision keeps its name."""
        inside = self._inside(Path(file))
        return file if inside is None else f"{self.name}:{inside}"

    def _inside(self, path: Path) -> str | None:
        for absolute in (Path(os.path.abspath(path)), Path(os.path.realpath(path))):
            if absolute.is_relative_to(self.top):
                return absolute.relative_to(self.top).as_posix()
        return None


class RevisionTree(Tree):
    """The files of a repository as they were."""

    def __init__(self, revision: Revision) -> None:
        super().__init__(str(revision.top), self._read)
        self._revision = revision
        self._paths = {os.path.join(self.root, *name.split("/")): name for name in revision.files()}
        self._folders: dict[str, tuple[set[str], set[str]]] = {}
        for path in self._paths:
            is_file = True
            while path != self.root:
                path, name = os.path.split(path)
                self._folders.setdefault(path, (set(), set()))[is_file].add(name)
                is_file = False

    def is_folder(self, path: str) -> bool:
        return path in self._folders if is_inside(path, self.root) else os.path.isdir(path)

    def _list(self, folder: str) -> tuple[list[str], list[str]]:
        folders, files = self._folders.get(folder, (set(), set()))
        return sorted(folders), sorted(files)

    @cached_property
    def _searched(self) -> dict[str, bytes]:
        """One git process for all the files that a search opens."""
        return self._revision.contents(
            [name for name in self._paths.values() if kind_by_name(name) not in (None, "markdown")]
        )

    def _read(self, path: Path) -> bytes:
        full = os.path.abspath(path)
        if not is_inside(full, self.root):
            return read_disk(path)
        if self._paths.get(full) in self._searched:
            return self._searched[self._paths[full]]
        if not any(str(it) in self._paths for it in (Path(full), *Path(full).parents)):
            raise FileNotFoundError(errno.ENOENT, "no such file in that revision")
        return self._revision.read(path)


def split_revision(argument: str) -> tuple[Path, Revision | None]:
    """The file that `path` or `REV:path` names. A file on the disk comes first, whatever its name."""
    match = _REVISION_AND_PATH.fullmatch(argument)
    if match is None or os.path.lexists(argument):
        return Path(argument), None
    try:
        revision = Revision.named(match[1])
    except OSError as error:
        message = f"`{argument}` is not a file, and cannot be read from git: {error.strerror}"
        raise refusal(Location(), "unreadable-file", printable(message)) from None
    # As in git, the path starts at the root unless it starts with a dot; failing that it starts here.
    from_root, from_here = revision.top / match[2], Path(os.path.abspath(match[2]))
    for path in [from_here] if match[2].startswith(("./", "../")) else [from_root, from_here]:
        if revision.version_of(path) is not None:
            return Path(os.path.relpath(path)), revision
    raise refusal(Location(), "unreadable-file", printable(f"git has no file `{argument}`"))
