"""Patterns of paths, as in .gitignore."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def path_patterns(lines: Iterable[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    def is_valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except Exception:  # pathspec and `re` share no narrower base. Git passes over such a line too.
            return False
        return True

    return GitIgnoreSpec.from_lines(filter(is_valid, lines))


class IgnoreFile:
    """A .gitignore, asked as git asks it: about one entry, whatever it says of the folders above.

    pathspec lets a pattern match all that is inside a folder, so `!*/` would bring back every file. A last part on each
    pattern and each path prevents that.
    """

    def __init__(self, text: str) -> None:
        self._patterns = path_patterns(filter(None, map(_for_one_entry, re.split(r"\r?\n", text))))

    def verdict(self, path: str, *, is_folder: bool) -> bool | None:
        """Whether it is ignored; None if no pattern matches."""
        return self._patterns.check_file(f"{path}/<{'folder' if is_folder else 'file'}>").include


def _for_one_entry(line: str) -> str | None:
    negation, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
    pattern = re.sub(r"(\\.)| +$", r"\1", pattern)
    ending = "<folder>" if pattern.endswith("/") else "<*>"
    pattern = pattern.removesuffix("/")
    if line.startswith("#") or not pattern:
        return None
    pattern = f"/{pattern.removeprefix('/')}" if "/" in pattern else f"**/{pattern}"
    return f"{negation}{pattern}{'/*' if pattern.endswith('/**') else ''}/{ending}"
