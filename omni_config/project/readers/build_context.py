"""The files that `COPY` takes from the folder in which an image is built."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cache, partial

from omni_config.project.filesystem import Filesystem, Mount, read_text
from omni_config.project.patterns import path_patterns
from omni_config.project.words import Text

_WILDCARD = re.compile(r"[*?]")
_UNMODELLED_PATTERN = re.compile(r"[\[\\]|[^/]\*\*|\*\*[^/]")


class BuildContext:
    def __init__(self, host: Filesystem, dockerfile: str | None) -> None:
        """A Dockerfile alone does not say where it is built, so each of the host's folders may be the context."""
        self._tree = host.tree
        self._folders = host.folders
        self._dockerfile = dockerfile
        self._rules = cache(self._read_rules)

    def mounts(self, source: str, target: str, *, is_folder: bool) -> Iterator[Mount]:
        """Without `is_folder`, the target may still be a folder that the image has."""
        source = posixpath.normpath(source.lstrip("/") or ".")
        if "[" in source or _WILDCARD.search(posixpath.dirname(source)):
            yield Mount(target, None)
            return
        found = [(folder, path) for folder in reversed(self._folders) for path in self._matching(folder, source)]
        if not found and not _WILDCARD.search(source):
            found = [(self._folders[0], os.path.join(self._folders[0], source))]
        for folder, path in found:
            inside = posixpath.join(target, os.path.basename(path))
            for place in [target] if self._tree.is_folder(path) else [inside] if is_folder else [target, inside]:
                yield Mount(place, path, merges=True, leaves_out=partial(self._is_ignored, folder))

    def _matching(self, context: str, pattern: str) -> list[str]:
        path = os.path.normpath(os.path.join(context, pattern))
        if not _WILDCARD.search(pattern):
            return [path] if self._tree.exists(path) else []
        folder, wanted = os.path.split(path)
        names = [name for names in self._tree.entries(folder) for name in names]
        return [os.path.join(folder, name) for name in names if fnmatchcase(name, wanted)]

    def _is_ignored(self, context: str, path: str) -> bool:
        """The last pattern that matches the file or a folder above it decides."""
        parts = os.path.relpath(path, context).split(os.sep)
        paths = ["/".join(parts[:end]) for end in range(1, len(parts) + 1) if parts != ["."]]
        return next((ignores for matches, ignores in reversed(self._rules(context)) if any(map(matches, paths))), False)

    def _read_rules(self, context: str) -> list[tuple[Callable[[str], bool], bool]]:
        own = read_text(self._tree, os.path.abspath(f"{self._dockerfile}.dockerignore")) if self._dockerfile else None
        text = read_text(self._tree, os.path.join(context, ".dockerignore")) if own is None else own
        rules: list[tuple[Callable[[str], bool], bool]] = []
        for line in (text or Text()).value.splitlines():
            if not line.strip() or line.startswith("#"):
                continue
            ignores = not line.strip().startswith("!")
            pattern = posixpath.normpath(line.strip().removeprefix("!").strip()).lstrip("/")
            if not _UNMODELLED_PATTERN.search(pattern):
                # Unlike git's, a pattern always starts at the top.
                rules.append((path_patterns([f"/{pattern}"]).match_file, ignores))
            elif not ignores:
                rules.clear()  # It may bring any file back.
        return rules
