"""A signature's wording: literal text with placeholders, such as `Tried to allocate {size:d} GiB`."""

import re
from dataclasses import dataclass
from functools import cached_property
from string import Formatter

_PLACEHOLDERS = {
    "": r".{0,500}?",
    "d": r"-?\d{1,15}(?:\.\d{1,15})?",
    "w": r"\S{1,300}",
    "name": r"\w[\w-]{0,100}",
    "failure": r"(?!143|130)[1-9]\d*",
    "start": r"(?:^|: line \d+: +\d+ )",
    "end": r"(?:$|  )",
    "word_end": r"(?![\w-])",
}
_REST_OF_THE_LINE = ".{0,500}"


@dataclass(frozen=True)
class Wording:
    template: str
    source: str
    """A file or folder of the engine's environment, with its releases if not all; or the program that prints it."""

    @cached_property
    def literals(self) -> list[str]:
        return [literal for literal, *_ in Formatter().parse(self.template) if literal]

    @cached_property
    def names(self) -> list[str]:
        return [name for _, name, _, _ in Formatter().parse(self.template) if name]

    def fields_in(self, text: str) -> dict[str, str] | None:
        """None unless the text has this wording."""
        match = self._pattern.search(text) if self._cue in text else None
        return match.groupdict() if match else None

    @cached_property
    def _cue(self) -> str:
        return max(self.literals, key=len)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        pieces = list(Formatter().parse(self.template))
        pattern = ""
        for position, (literal, name, kind, _) in enumerate(pieces, start=1):
            pattern += re.escape(literal)
            if name is not None:
                value = _PLACEHOLDERS[kind or ""] if kind or position < len(pieces) else _REST_OF_THE_LINE
                pattern += f"(?P<{name}>{value})" if name else f"(?:{value})"
        return re.compile(pattern)
