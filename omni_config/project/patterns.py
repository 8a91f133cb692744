"""Patterns of paths, as in .gitignore."""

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
