"""Expands the words of a shell command. Whatever has no case here becomes a hole.

The grammar tells where commands and substitutions end. It errs within words, so those are scanned here.
"""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from tree_sitter import Node

from omni_config.project.readers.shell_source import ShellSource
from omni_config.project.readers.shell_state import DEFAULT_IFS, State, Value, is_input, is_one_word
from omni_config.project.words import HOLE, Text


class _Quoting(NamedTuple):
    literal: re.Pattern[str]
    """A stretch without special characters."""
    escapable: str | None
    """The characters that a backslash protects; None for all."""
    closing: str = ""


_BARE = _Quoting(re.compile(r"""[^\\$`"' \t\n<>()|&;]+"""), None)
_IN_QUOTES = _Quoting(re.compile(r'[^\\$`"]+'), '$`"\\', '"')
_IN_DOCUMENT = _Quoting(re.compile(r"[^\\$`]+"), "$`\\")
_IN_BRACES = _Quoting(re.compile(r"""[^\\$`"'}]+"""), None, "}")
_IN_QUOTED_BRACES = _Quoting(_IN_BRACES.literal, '$`"\\}', "}")

_SPACE = re.compile(r"(?:[ \t\n]|\\\n)+(?:#.*\s*)*")
_GAP = re.compile(r"[\s\\]*")
_VARIABLE = re.compile(r"\$([A-Za-z_]\w*|[\d@*])", re.ASCII)
_BRACED = re.compile(r"\$\{([A-Za-z_]\w*|\d{1,4}|[@*])(?:\[([@*]|\d{1,4})\])?(:?[-=+?]|##?|%%?|(?=\}))", re.ASCII)
_SPECIAL_PARAMETER = re.compile(r"\$[#?$!-]")
_BACKTICKS = re.compile(r"`(?:[^`\\]|\\.)*`", re.DOTALL)
_ANSI_STRING = re.compile(r"\$'((?:[^'\\]|\\.)*)'", re.DOTALL)
_ANSI_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}
_TILDE = re.compile(r"(?<![^:=])~[^/:]*")
# A flag or a requirement with a `*` in it matches no file, and brackets outside a path are a list.
_EXPANDS_FURTHER = re.compile(r"^(?!-)[^=]*[*?]|\{.*(,|\.\.).*\}|^(?=[^=]*/)[^=]*\[.*\]", re.DOTALL)
_SET_BY_THE_SHELL = re.compile(
    r"_|RANDOM|SECONDS|LINENO|OLDPWD|E?UID|PPID|HOSTNAME|PIPESTATUS|FUNCNAME|BASH(?!_SOURCE).*"
)


class _WordPart(NamedTuple):
    text: Text
    splits: bool = False
    is_bare: bool = False
    """Wildcards and braces in it are not protected."""


_BREAK = _WordPart(Text.of(" "))


class Expander:
    def __init__(self, source: ShellSource, state: State, output_of: Callable[[Node], Text | None]) -> None:
        self._source, self._text, self._code = source, source.text, source.code
        self._state = state
        self._output_of = output_of
        self._at = self._end = 0
        self._spans_lines = self._keeps_empty = False

    def words(self, nodes: Sequence[Node], *, keeps_empty: bool = False) -> list[Text]:
        self._keeps_empty = keeps_empty
        spans: list[list[int]] = []
        for node in nodes:
            if spans and _GAP.fullmatch(self._code, spans[-1][1], node.start_byte):
                spans[-1][1] = node.end_byte
            else:
                spans.append([node.start_byte, node.end_byte])
        return [word for start, end in spans for word in self._fields(self._parts(start, end, _BARE))]

    def array(self, node: Node) -> list[Text]:
        return self._fields(self._parts(node.start_byte + 1, node.end_byte - 1, _BARE, spans_lines=True))

    def value(self, start: int, end: int) -> Text:
        """Without splitting, as on the right of an assignment."""
        return Text.joined(part.text for part in self._parts(start, end, _BARE))

    def document(self, redirect: Node) -> Text | None:
        """The text of a here-document."""
        parts = {child.type: child for child in redirect.children}
        if (body := parts.get("heredoc_body")) is None:
            return None
        start = self._code.rfind("\n", 0, body.start_byte) + 1
        if re.search(r"""["'\\]""", self._source.plain(parts.get("heredoc_start"))):
            text = self._text[start : body.end_byte]
        else:
            text = Text.joined(part.text for part in self._parts(start, body.end_byte, _IN_DOCUMENT))
        return text.without(re.compile(r"(?m)^\t+")) if "<<-" in parts else text

    def _fields(self, parts: list[_WordPart]) -> list[Text]:
        words: list[list[_WordPart]] = [[]]
        for part in parts:
            for field in self._split(part) if part.splits else [part]:
                if field is _BREAK:
                    words.append([])
                else:
                    words[-1].append(field)
        return [_word(it) for it in words if it]

    def _split(self, part: _WordPart) -> list[_WordPart]:
        text, separators = part.text, self._separators()
        if not text:
            return []
        if separators is None or any(it in text.value for it in separators if it not in DEFAULT_IFS.value):
            return [_WordPart(text.as_unknown(None if text.value == HOLE else "$IFS", may_split=True))]
        text = Text(it._replace(may_split=True) if it.unknown else it for it in text.pieces)
        spaces = "".join(it for it in separators if it in DEFAULT_IFS.value)
        fields = text.find_all(re.compile(f"[{spaces}]+|[^{spaces}]+")) if spaces else [text]
        return [_BREAK if it.value[0] in spaces else _WordPart(it, is_bare=True) for it in fields]

    def _separators(self) -> str | None:
        value = self._state.get("IFS") if "IFS" in self._state.variables else DEFAULT_IFS
        return value.known if isinstance(value, Text) and not value.is_optional else None

    def _parts(self, start: int, end: int, quoting: _Quoting, *, spans_lines: bool = False) -> list[_WordPart]:
        self._at, self._end, self._spans_lines = start, min(end, len(self._code)), spans_lines
        return self._scan(quoting)

    def _scan(self, quoting: _Quoting) -> list[_WordPart]:
        """Up to and over the character that closes this kind of quoting."""
        parts: list[_WordPart] = []
        start, is_bare = self._at, quoting.escapable is None
        while self._at < self._end:
            letter = self._code[self._at]
            if match := quoting.literal.match(self._code, self._at, self._end):
                text = self._take(match.end())
                text = text.with_holes(_TILDE) if is_bare and "~" in text.value and text.value[0] != "-" else text
                parts.append(_WordPart(text, quoting is _IN_BRACES, is_bare))
            elif letter == quoting.closing:
                self._at += 1
                return parts
            elif letter == "\\":
                parts += self._escaped(quoting)
            elif letter in "$`" or self._code.startswith(("<(", ">("), self._at):
                parts += self._expansion(is_bare=is_bare)
            elif letter == '"':
                parts += self._string(quoting)
            elif letter == "'" and (closing := self._code.find("'", self._at + 1, self._end)) >= 0:
                text = self._take(closing + 1)
                parts.append(_WordPart(text[1:-1] if is_bare else text.as_unknown()))
            elif (match := _SPACE.match(self._code, self._at, self._end)) and (
                self._spans_lines or "\n" not in match[0].replace("\\\n", "")
            ):
                self._at = match.end()
                parts.append(_BREAK)
            else:
                return [*parts, self._rest(self._at)]
        return [self._rest(start)] if quoting.closing else parts

    def _take(self, end: int) -> Text:
        start, self._at = self._at, end
        return self._text[start:end]

    def _rest(self, start: int) -> _WordPart:
        """The grammar and the scanner disagree, so this may be any words."""
        self._at = self._end
        return _WordPart(self._text[start : self._end].as_unknown("*", may_split=True))

    def _escaped(self, quoting: _Quoting) -> list[_WordPart]:
        text = self._take(min(self._at + 2, self._end))
        if text.value == "\\\n":
            return []
        return [_WordPart(text[1:] if quoting.escapable is None or text.value[1:] in quoting.escapable else text)]

    def _string(self, outer: _Quoting) -> list[_WordPart]:
        start = self._at
        self._at += 1
        parts = self._scan(_IN_QUOTES)
        written = self._text[start : self._at]
        if outer is _IN_QUOTED_BRACES and "\\" in written.value:
            return [_WordPart(written.as_unknown())]
        # An empty variable is mostly one that a test guards, or one that the user is to fill in.
        if len(parts) == 1 and not parts[0].text and "@" not in written.value and not self._keeps_empty:
            return [_WordPart(written[1:-1].as_unknown(is_input=True))]
        return parts or ([] if "@" in written.value else [_WordPart(Text())])

    def _expansion(self, *, is_bare: bool) -> list[_WordPart]:
        code, start = self._code, self._at
        if match := _VARIABLE.match(code, start, self._end):
            written = self._take(match.end())
            return self._spread(self._look_up(match[1], None), match[1], written, is_bare=is_bare)
        if code.startswith("${", start):
            return self._braced(is_bare=is_bare)
        if is_bare and (match := _ANSI_STRING.match(code, start, self._end)):
            return [_WordPart(_decoded(self._take(match.end())))]
        if match := _SPECIAL_PARAMETER.match(code, start, self._end):
            return [_WordPart(self._take(match.end()).as_unknown())]
        if code[start] == "$" and not code.startswith(("$(", "$["), start):
            dollar = self._take(start + 1)
            return [] if is_bare and code.startswith('$"', start) else [_WordPart(dollar)]
        node = self._source.substitution_at(start)
        backticks = _BACKTICKS.match(code, start, self._end)
        if node is None or node.end_byte > self._end or (backticks and backticks.end() != node.end_byte):
            if backticks:
                return [_WordPart(self._take(backticks.end()).as_unknown(), is_bare)]
            self._state.forget_targets(" ".join(re.findall(r"\$\(\(.*?\)\)", code[start : self._end])))
            return [self._rest(start)]
        written = self._take(node.end_byte)
        if written.value.startswith(("$((", "$[")):
            self._state.forget_targets(written.value[2:])
            return [_WordPart(written.as_unknown())]
        return [_WordPart(self._output_of(node) or written.as_unknown(), is_bare)]

    def _braced(self, *, is_bare: bool) -> list[_WordPart]:
        start, match = self._at, _BRACED.match(self._code, self._at, self._end)
        self._at = match.end() if match else start + 2
        # The operand may never be expanded, so what it assigns is only perhaps assigned.
        before = dict(self._state.variables) if "=" in self._code[self._at : self._end] else None
        operand = self._scan(_IN_BRACES if is_bare else _IN_QUOTED_BRACES)
        if before is not None:
            self._state.forget([name for name, it in self._state.variables.items() if it is not before.get(name)])
        written = self._text[start : self._at]
        hole = [_WordPart(written.as_unknown(may_split="@" in written.value), is_bare)]
        if match is None or not written.value.endswith("}"):
            self._state.forget_targets(written.value.replace(":=", "=").replace("${", " "))
            return hole
        name, index, operator = match.groups()
        value = self._look_up(name, index)
        key = index or name
        if operator[:1] in ("#", "%"):
            pattern = self._code[match.end() : self._at - 1]
            trimmed = _trimmed(value, operator, pattern) if isinstance(value, Text) else None
            if trimmed is None and (value is None or is_input(value)):
                return [_WordPart(written.as_unknown(is_input=True), is_bare)]
            return hole if trimmed is None else [_WordPart(trimmed, is_bare)]
        is_set = _is_set(value, or_empty=":" not in operator)
        if operator.endswith("+"):
            if is_set is None or value is None or is_input(value):
                return [it if it is _BREAK else it._replace(text=it.text.as_optional()) for it in operand]
            return operand if is_set else [] if isinstance(value, tuple) and not value else [_WordPart(Text(), is_bare)]
        if not operator.endswith(("-", "=")) or is_set:
            return self._spread(value, key, written, is_bare=is_bare)
        if is_set is None:
            self._state.forget([name] if operator.endswith("=") else [])
            return hole
        if not operand:
            return [_WordPart(written.as_unknown(is_input=True, may_split="@" in written.value), is_bare)]
        operand = [it if it is _BREAK else it._replace(text=it.text.read_from(name)) for it in operand]
        if operator.endswith("-"):
            return operand
        assigned = Text.joined(it.text for it in operand)
        self._state.set(name, assigned if index is None else written.as_unknown())
        return [_WordPart(assigned, is_bare)]

    def _spread(self, value: Value | None, key: str, written: Text, *, is_bare: bool) -> list[_WordPart]:
        """`key` is the subscript, or else the name."""
        if value is None or (isinstance(value, Text) and value.value == HOLE and not value.is_optional):
            hole = written.as_unknown(is_input=value is None or is_input(value), may_split=key == "@")
            return [_WordPart(hole, is_bare)]
        if isinstance(value, Text):
            return [_WordPart(value, is_bare)]
        separators = self._separators()
        if (key == "*" or is_bare) and (separators != DEFAULT_IFS.value and (key == "*" or not separators)):
            return [_WordPart(written.as_unknown(), is_bare)]
        if key == "*" and not is_bare:
            is_plain = all(map(is_one_word, value)) or all(it.value for it in value)
            return [_WordPart(Text.joined(value, " ") if is_plain else written.as_unknown())]
        if is_bare and separators and separators.strip() and not all(value):
            return [_WordPart(written.as_unknown(), is_bare)]
        return [part for word in value for part in (_BREAK, _WordPart(word, is_bare))][1:]

    def _look_up(self, name: str, index: str | None) -> Value | None:
        """None for an input that has no value here."""
        if name == "PWD" and name not in self._state.variables:
            return working_folder(self._state) or Text().as_unknown("$PWD")
        if _SET_BY_THE_SHELL.fullmatch(name):
            return Text().as_unknown(f"${name}")
        if name.isdecimal() and name != "0":
            name, index = "@", str(int(name) - 1)
        value = self._state.get("@" if name == "*" else name)
        if isinstance(value, Text):
            value = value.read_from(name)
        elif value and not value[0].value.startswith("--"):
            value = tuple(word.read_from(name) for word in value)
        if isinstance(value, Text) and index not in (None, "0") and not is_input(value):
            # It may have been an array, of which an assignment sets only the first element.
            return value.as_unknown()
        if index in ("@", "*") or (index is None and name in "@*") or value is None:
            return value
        position = int(index or 0)
        if isinstance(value, Text):
            return value
        for at, word in enumerate(value[: position + 1]):
            if not is_one_word(word):
                return None if all(map(is_input, value[at:])) else word.as_unknown()
        return value[position] if position < len(value) else None


def working_folder(state: State) -> Text | None:
    folders = state.around.files.folders
    if folders[0].startswith("/(") and state.around.files.is_host:
        return None
    # Left relative where a script may be run from several folders.
    return Text.of("." if len(folders) > 1 else folders[0])


def _word(parts: list[_WordPart]) -> Text:
    word = parts[0].text if len(parts) == 1 else Text.joined(part.text for part in parts)
    if _EXPANDS_FURTHER.search("".join(part.text.value if part.is_bare else "_" for part in parts)):
        return word.as_unknown(may_split=True)
    return word


def _is_set(value: Value | None, *, or_empty: bool) -> bool | None:
    """An input counts as absent. None if there is no telling."""
    if value is None or value == ():
        return False
    if isinstance(value, tuple):
        if or_empty and any(map(is_one_word, value)):
            return True
        return _is_set(Text.joined(value), or_empty=False) or (False if all(map(is_input, value)) else None)
    if any(not (piece.unknown or piece.optional) for piece in value.pieces):
        return True
    if not value:
        return or_empty
    return False if is_input(value) and not or_empty else None


def _decoded(written: Text) -> Text:
    """Of `$'...'`."""
    inner = written[2:-1]
    if not set(re.findall(r"\\(.)", inner.value, re.DOTALL)) <= set(_ANSI_ESCAPES):
        return written.as_unknown()
    return inner.replaced(re.compile(r"\\(.)"), lambda it: inner.part(it).holding(_ANSI_ESCAPES[it[1]]))


def _trimmed(value: Text, operator: str, pattern: str) -> Text | None:
    """`${X#pattern}` and its three relatives."""
    if value.known is None or value.is_optional or re.search(rf"""[$`"'\\\[(~{HOLE}]""", pattern) or len(value) > 1000:
        return None
    sizes = range(len(value) + 1)
    for size in reversed(sizes) if len(operator) == 2 else sizes:
        if operator[0] == "#" and fnmatchcase(value.value[:size], pattern):
            return value[size:]
        if operator[0] == "%" and fnmatchcase(value.value[len(value) - size :], pattern):
            return value[: len(value) - size]
    return value
