"""Values as text, ready to be put into a file."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

_UNWRAPPED = 1 << 30
# Anything else is quoted, which also covers what only the engine's loader reads as a number, such as 1e3.
_SAFE_UNQUOTED = re.compile(r"[A-Za-z_/][\w./-]*", re.ASCII)


@dataclass(frozen=True)
class Excerpt:
    """A value with its comments and, if it was taken from a file, its spelling there."""

    value: Any
    above: tuple[str, ...] = ()
    """The comment lines directly above it, each from its `#`."""
    comment: str = ""
    """The comment that ends its first line, with the spaces before the `#`."""
    inline: str | None = None
    """What follows the colon on the first line; None to have the value written afresh."""
    below: tuple[str, ...] = ()
    """The lines after the first, less the indentation of the key."""
    is_item: bool = False
    """`inline` and `below` are those of a list item, and follow a dash."""


class _ExcerptDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _ExcerptDumper, text: str) -> yaml.ScalarNode:
    plain = _SAFE_UNQUOTED.fullmatch(text) and yaml.safe_load(text) == text
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=None if plain else '"')


_ExcerptDumper.add_representer(str, _represent_text)


def flow_text(value: Any) -> str:
    """The value on one line."""
    text = yaml.dump(
        [value], Dumper=_ExcerptDumper, default_flow_style=True, sort_keys=False, allow_unicode=True, width=_UNWRAPPED
    )
    return text.strip()[1:-1]


def entry_lines(head: str, value: Any, indent: int = 2) -> list[str]:
    """A block entry, where `head` is `key:` or `-`. Excerpts may stand at any depth in the value."""
    excerpt = value if isinstance(value, Excerpt) else Excerpt(value)
    value, is_item = excerpt.value, head == "-"
    if excerpt.inline is not None and excerpt.is_item == is_item:
        return [*excerpt.above, f"{head} {excerpt.inline}".rstrip() + excerpt.comment, *excerpt.below]
    if value and isinstance(value, dict):
        inner = [line for key, item in value.items() for line in entry_lines(f"{flow_text(key)}:", item, indent)]
    elif value and isinstance(value, list) and all(isinstance(plain(item), dict) for item in value):
        inner = [line for item in value for line in entry_lines("-", item, indent)]
    else:
        return [*excerpt.above, f"{head} {flow_text(plain(value))}{excerpt.comment}"]
    if not is_item:
        return [*excerpt.above, head + excerpt.comment, *indented(inner, indent)]
    first = next(index for index, line in enumerate(inner) if line and not line.startswith("#"))
    return [*excerpt.above, *inner[:first], f"- {inner[first]}{excerpt.comment}", *indented(inner[first + 1 :], 2)]


def indented(lines: list[str], columns: int) -> list[str]:
    return [" " * columns + line if line else line for line in lines]


def plain(value: Any) -> Any:
    """The data alone, without the excerpts around its parts."""
    if isinstance(value, Excerpt):
        return plain(value.value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value
