"""Text that remembers where each part was written, and which parts are known only at run time."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

from omni_config.model import limits
from omni_config.model.findings import refusal
from omni_config.model.nodes import Location
from omni_config.text.credential_names import is_credential

HOLE = "\ue000"
"""Stands for an unknown part. To every parser it is one more letter of a word."""

_TOKEN = re.compile(r"[\w-]+|\s+|.")
_WORD = re.compile(r"""(?:[^\s"'\\]|\\.?|"(?:[^"\\]|\\.)*"?|'[^']*'?)+""", re.DOTALL)
_QUOTING = re.compile(r"""\\(.)|"((?:[^"\\]|\\.)*)"?|'([^']*)'?""", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\(["\\])')
_IN_BRACES = r"(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})*+"
_VARIABLE = re.compile(
    rf"\$\$|\$([A-Za-z_]\w*)|\$\{{([A-Za-z_]\w*)(?:(:?[-+?])({_IN_BRACES}))?\}}|\$\{{(?:{_IN_BRACES}\}}|.*)", re.ASCII
)


class Piece(NamedTuple):
    """A stretch of one line of one file."""

    text: str
    file: str | None = None
    line: int = 0
    column: int = 0
    unknown: str | None = None
    """What a HOLE stands for, as it was written."""
    optional: bool = False
    """It is there only under a condition."""
    credential: str | None = None
    """The name of the variable that it comes from, if that is a credential's."""
    is_input: bool = False
    """The HOLE is an argument or a variable that the user may give a script, so a default stands in for it."""
    may_split: bool = False
    """The HOLE may be any number of words."""


class Text:
    def __init__(self, pieces: Iterable[Piece] = ()) -> None:
        self.pieces = tuple(piece for piece in pieces if piece.text)
        self.value = "".join(piece.text for piece in self.pieces)

    @classmethod
    def of(cls, value: str, file: str | None = None) -> "Text":
        """A whole file, or text that was written nowhere."""
        return cls(Piece(line, file, number, 1) for number, line in enumerate(re.split("(?<=\n)", value), 1))

    @classmethod
    def joined(cls, parts: Iterable["Text"], separator: str = "") -> "Text":
        pieces = [piece for part in parts for piece in (Piece(separator), *part.pieces)][1:]
        if sum(len(piece.text) for piece in pieces) > limits.FILE_BYTES or len(pieces) > limits.NODES:
            raise refusal(Text(pieces[:9]).location, "limit-exceeded", "a value grows past the limit of 2 MiB")
        return cls(pieces)

    def __repr__(self) -> str:
        return f"Text({self.shown!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Text) and self.pieces == other.pieces

    def __hash__(self) -> int:
        return hash(self.pieces)

    def __len__(self) -> int:
        return len(self.value)

    def __add__(self, other: "Text") -> "Text":
        return Text.joined([self, other])

    def __getitem__(self, part: slice) -> "Text":
        start, stop, _ = part.indices(len(self))
        pieces = []
        index = max(bisect_right(self._starts, start) - 1, 0)
        while index < len(self.pieces) and self._starts[index] < stop:
            piece, skipped = self.pieces[index], max(start - self._starts[index], 0)
            text = piece.text[skipped : stop - self._starts[index]]
            pieces.append(Piece(text, piece.file, piece.line, piece.column + skipped, *piece[4:]))
            index += 1
        return Text(pieces)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(piece.text) for piece in self.pieces)]

    @property
    def unknown(self) -> list[str]:
        return [piece.unknown for piece in self.pieces if piece.unknown is not None]

    @property
    def known(self) -> str | None:
        """The value, if all of it is known."""
        return None if self.unknown else self.value

    @property
    def is_optional(self) -> bool:
        return any(piece.optional for piece in self.pieces)

    @property
    def shown(self) -> str:
        return "".join(piece.unknown or piece.text for piece in self.pieces)

    @property
    def location(self) -> Location:
        placed = [piece for piece in self.pieces if piece.file is not None]
        if not placed:
            return Location()
        first, last = placed[0], placed[-1]
        # The end may come from a variable that was set elsewhere.
        if last.file != first.file or (last.line, last.column) < (first.line, first.column):
            last = first
        width = len(last.unknown or last.text.rstrip("\n"))
        return Location(first.file, first.line, first.column, last.line, last.column + width)

    def as_unknown(self, name: str | None = None, *, is_input: bool = False, may_split: bool = False) -> "Text":
        """A hole in this place."""
        place = self.location
        label = " ".join((name or self.withheld().shown).split())
        line, column = place.line or 0, place.column or 0
        return Text([Piece(HOLE, place.file, line, column, label or '""', is_input=is_input, may_split=may_split)])

    def as_optional(self) -> "Text":
        return Text(piece._replace(optional=True) for piece in self.pieces)

    def read_from(self, variable: str) -> "Text":
        """As the value of a variable. The pieces of a credential remember that they are one."""
        if not is_credential(variable) or self.value.lstrip().startswith("--"):
            return self
        return Text(piece if piece.unknown else piece._replace(credential=variable) for piece in self.pieces)

    def withheld(self) -> "Text":
        """With a hole for each credential, which masking would miss away from its name."""
        if not any(piece.credential for piece in self.pieces):
            return self
        parts = ((name, Text(pieces)) for name, pieces in groupby(self.pieces, lambda piece: piece.credential))
        return Text.joined(part.as_unknown(f"${name}") if name else part for name, part in parts)

    def holding(self, value: str) -> "Text":
        """Another value in this place."""
        place = self.location
        return Text([Piece(value, place.file, place.line or 0, place.column or 0)])

    def part(self, match: re.Match[str], group: int = 0) -> "Text":
        return self[match.start(group) : match.end(group)]

    def find_all(self, pattern: re.Pattern[str]) -> Iterator["Text"]:
        return (self.part(match) for match in pattern.finditer(self.value))

    def replaced(self, pattern: re.Pattern[str], by: Callable[[re.Match[str]], "Text"]) -> "Text":
        parts, done = [], 0
        for match in pattern.finditer(self.value):
            parts += [self[done : match.start()], by(match)]
            done = match.end()
        return Text.joined([*parts, self[done:]]) if parts else self

    def without(self, pattern: re.Pattern[str]) -> "Text":
        return self.replaced(pattern, lambda _: Text())

    def with_holes(self, pattern: re.Pattern[str]) -> "Text":
        return self.replaced(pattern, lambda match: self.part(match).as_unknown())

    def partition(self, separator: str) -> tuple["Text", "Text | None"]:
        at = self.value.find(separator)
        return (self, None) if at < 0 else (self[:at], self[at + len(separator) :])

    def decoded_as(self, value: str) -> "Text":
        """`value`, which a parser made of this text by unquoting and folding, with each word in its place."""
        if (start := self.value.find(value)) >= 0:
            return self[start : start + len(value)]
        pieces: list[Piece] = []
        at = 0
        for token in _TOKEN.findall(value):
            found = -1 if token.isspace() else self.value.find(token, at, at + len(token) + 200)
            if found < 0:
                pieces += self[at : at + 1].holding(token).pieces
            else:
                at = found + len(token)
                pieces += self[found:at].pieces
        return Text(pieces)


Variables = dict[str, Text]


def split_words(text: Text) -> list[Text]:
    """Words with their quotes removed, for what is split without a shell."""
    return [unquoted(word) for word in quoted_words(text)]


def quoted_words(text: Text) -> list[Text]:
    return list(text.find_all(_WORD))


def unquoted(word: Text) -> Text:
    def inside(match: re.Match[str]) -> Text:
        part = word.part(match, match.lastindex or 0)
        return part.replaced(_ESCAPE_IN_QUOTES, lambda it: part.part(it, 1)) if match.lastindex == 2 else part

    return word.replaced(_QUOTING, inside)


def substituted(text: Text, variables: Variables) -> Text:
    """Fills in `$X`, `${X}` and its forms with `-`, `+` and `?`. Any other form becomes a hole.

    So does a variable that is not given, unless it has a default.
    """

    def value_of(match: re.Match[str]) -> Text:
        written, name, operator = text.part(match), match[1] or match[2], match[3] or ""
        if match[0] == "$$":
            return written[:1]
        if not name:
            return written.as_unknown()
        value = variables.get(name)
        if not operator.endswith(("-", "+")):
            return written.as_unknown() if value is None else value.read_from(name)
        is_in_doubt = value is not None and value.unknown and not value.value.strip(HOLE)
        is_set = value is not None and bool(value or not operator.startswith(":"))
        if operator.endswith("+"):
            other = substituted(text.part(match, 4), variables)
            return other.as_optional() if value is None or is_in_doubt else other if is_set else Text()
        if value is not None and is_set:
            return value.read_from(name)
        if value is None and not match[4]:
            return written.as_unknown()  # `${X:-}` says that the value comes from outside, and names no default.
        return substituted(text.part(match, 4), variables).read_from(name)

    return text.replaced(_VARIABLE, value_of)


def assignments(words: Iterable[Text]) -> Variables:
    """Of `NAME=value` words. A bare name takes its value from outside."""
    pairs = (word.partition("=") for word in words)
    return {name.value: name.as_unknown(f"${name.value}") if value is None else value for name, value in pairs}


def read_env_file(text: Text) -> Variables:
    variables: Variables = {}
    for match in re.finditer(r"(?m)^[ \t]*(?:export +)?(\w+)[ \t]*=[ \t]*(.*?)(?:[ \t]+#.*|[ \t]*)$", text.value):
        value = text.part(match, 2)
        inner = value[1:-1] if value.value.startswith(("'", '"')) else value
        variables[match[1]] = inner if value.value.startswith("'") else substituted(inner, variables)
    return variables
