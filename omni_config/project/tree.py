"""The files of a repository."""

import errno
import os
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from omni_config.project.patterns import IgnoreFile
from omni_config.sources.files import Reader, read_disk

_NOT_SEARCHED = {"node_modules", "__pycache__"}
_SEPARATORS = "/" + os.sep
_FOLDERS_IN_A_GLANCE = 2000


def repository_root(path: str | Path) -> str | None:
    folder = Path(os.path.abspath(path))
    return next((str(it) for it in (folder, *folder.parents) if os.path.exists(it / ".git")), None)


def is_inside(path: str, folder: str) -> bool:
    """For this machine's paths, and for a container's."""
    stem = folder.rstrip(_SEPARATORS)
    return path == folder or (path.startswith(stem) and path[len(stem) : len(stem) + 1] in tuple(_SEPARATORS))


def path_within(path: str, folder: str) -> str:
    """With forward slashes on any system; empty for the folder itself."""
    return path[len(folder) :].lstrip(_SEPARATORS).replace(os.sep, "/")


def _shared_folders() -> tuple[str, ...]:
    return os.path.abspath(os.sep), "/tmp", os.path.expanduser("~")


def _is_searched(folder_name: str) -> bool:
    return folder_name == ".github" or not (folder_name.startswith(".") or folder_name in _NOT_SEARCHED)


class Tree:
    """Paths go in and come out absolute; `label` gives the name to show."""

    def __init__(self, root: str, read: Reader = read_disk, *, is_whole: bool = True) -> None:
        self.root = root
        self.is_whole = is_whole
        """False if the project may well start further up."""
        self.read = read
        self.unreadable: list[str] = []
        """Folders that could not be searched."""
        self.consulted: set[str] = set()
        """The files that have been asked for, whether they exist or not."""
        self._entries: dict[str, tuple[list[str], list[str]]] = {}
        self._ignore_files: dict[str, list[tuple[str, IgnoreFile]]] = {}
        self._ignored_folders: dict[str, bool] = {}

    @classmethod
    def around(cls, path: str | Path, read: Reader = read_disk) -> "Tree":
        """The git repository that holds `path`, else the current folder if that does, else its own folder."""
        path, here = os.path.abspath(path), os.getcwd()
        own = path if os.path.isdir(path) else os.path.dirname(path)
        is_project = is_inside(path, here) and here not in _shared_folders()
        root = repository_root(own) or (here if is_project else None)
        return cls(root or own, read, is_whole=root is not None or own == path)

    @property
    def top(self) -> str:
        """The folder from which a code host counts paths."""
        return self.root if repository_root(self.root) else os.getcwd()

    @property
    def is_shared(self) -> bool:
        """A folder that everything shares is no project, and is not searched in depth."""
        return self.root in _shared_folders()

    @cached_property
    def files(self) -> list[str]:
        if self.is_shared:
            return [os.path.join(self.root, name) for name in self.entries(self.root)[1]]
        return list(self.walk(self.root))

    def glance(self) -> Iterator[tuple[str, list[str]]]:
        """The folders nearest to the root, each with its files. To include what git ignores makes it much quicker."""
        waiting = [self.root]
        for folder in islice(waiting, 1 if self.is_shared else _FOLDERS_IN_A_GLANCE):
            folders, names = self.entries(folder)
            if "pyvenv.cfg" not in names:
                yield folder.rstrip(os.sep), names
                waiting += [os.path.join(folder, name) for name in folders if _is_searched(name)]

    def walk(self, folder: str) -> Iterator[str]:
        """Its files, outside hidden folders, virtual environments and the folders that git ignores."""
        folders, names = self.entries(folder)
        start = os.path.join(folder, "")
        yield from (start + name for name in names)
        for inner in (start + name for name in folders if _is_searched(name)):
            if not self._is_ignored_folder(inner) and "pyvenv.cfg" not in self.entries(inner)[1]:
                yield from self.walk(inner)

    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        """The names of its folders and of its files, sorted."""
        if folder not in self._entries:
            self._entries[folder] = self._list(folder)
        return self._entries[folder]

    def _list(self, folder: str) -> tuple[list[str], list[str]]:
        try:
            with os.scandir(folder) as scan:
                entries = list(scan)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return [], []
        except OSError as error:
            # Any argument with a slash in it is tried as a path, a chat template too.
            if error.errno not in (errno.ENAMETOOLONG, errno.EINVAL):
                self.unreadable.append(self.label(folder))
            return [], []
        files = [it.name for it in entries if it.is_file(follow_symlinks=False) or os.path.isfile(it.path)]
        return sorted(it.name for it in entries if it.is_dir(follow_symlinks=False)), sorted(files)

    def is_ignored(self, path: str) -> bool:
        """Asked only of the few files that matter, since matching patterns costs more than listing."""
        return self._ignores(path, is_folder=False)

    def content(self, path: str) -> bytes | None:
        self.consulted.add(path)
        try:
            return self.read(Path(path))
        except OSError:
            return None

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def exists(self, path: str) -> bool:
        return self.is_folder(path) or self.content(path) is not None

    def folders_above(self, path: str) -> list[str]:
        """From the file's own folder up to the root."""
        folders = [os.path.dirname(path)]
        while folders[-1] != self.root and is_inside(folders[-1], self.root):
            folders.append(os.path.dirname(folders[-1]))
        return folders

    def label(self, path: str) -> str:
        here = os.getcwd()
        return os.path.relpath(path) if is_inside(path, here) or is_inside(here, self.root) else path

    def _is_ignored_folder(self, folder: str) -> bool:
        if folder not in self._ignored_folders:
            self._ignored_folders[folder] = self._ignores(folder, is_folder=True)
        return self._ignored_folders[folder]

    def _ignores(self, path: str, *, is_folder: bool) -> bool:
        """Nothing comes back from an ignored folder. Elsewhere, the nearest .gitignore that has a say decides."""
        if path == self.root or not is_inside(path, self.root):
            return False
        if self._is_ignored_folder(parent := os.path.dirname(path)):
            return True
        for folder, rules in self._rules(parent):
            if (verdict := rules.verdict(path_within(path, folder), is_folder=is_folder)) is not None:
                return verdict
        return False

    def _rules(self, folder: str) -> list[tuple[str, IgnoreFile]]:
        if folder not in self._ignore_files:
            has_parent = folder != self.root and is_inside(folder, self.root)
            rules = self._rules(os.path.dirname(folder)) if has_parent else []
            file = os.path.join(folder, ".gitignore")
            if ".gitignore" in self.entries(folder)[1] and (content := self.content(file)):
                rules = [(folder, IgnoreFile(content.decode("utf-8-sig", "replace"))), *rules]
            self._ignore_files[folder] = rules
        return self._ignore_files[folder]
