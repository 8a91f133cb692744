"""Expands the words of a shell command, as far as that is possible without running anything."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from omni_config.project.readers.shell_state import State, Value
from omni_config.project.words import HOLE, Text

_ESCAPE = re.compile(r"\\\n|\\(.)")
_ESCAPE_IN_QUOTES = re.compile(r'\\\n|\\([$`"\\])')
_ESCAPE_IN_DOCUMENT = re.compile(r"\\\n|\\([$`\\])")
_FIELDS = re.compile(r"\s+|\S+")
_NOT_ASCII = re.compile(r"[^\x01-\x7f]")
# The one way to put a comment among continued lines. The grammar reads on past its end.
_QUOTED_COMMENT = re.compile(r"(?<=\s)` *#[^`\n]*`")
_WILDCARD = re.compile(r"(?=.*/)[^\\*]*\*")
_EXPANSION = re.compile(r"\$\{?(\w+|[@*])(?:\[([^\]]*)\])?(:?[-=+?]|##?|%%?|)")
_GUARDED_FLAG = re.compile(
    r"""\s*\$\( *(?:\[|test )[^&|;]*&& *echo (["']?)(--[\w .=-]+?)\1 *(?:\|\| *(?:true|:|echo(?: ""| '')?) *)?\)"""
)
_EXPANDED = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion", "process_substitution")


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


class ShellSource:
    """Shell code and its syntax tree."""

    def __init__(self, text: Text) -> None:
        self.text = text
        # One byte for each character, so that the tree's offsets are the text's.
        code = _QUOTED_COMMENT.sub(lambda it: " " * len(it[0]), _NOT_ASCII.sub("_", text.value))
        self.root = _parser().parse(code.encode() + b"\n").root_node

    def __getitem__(self, node: Node) -> Text:
        return self.text[node.start_byte : node.end_byte]

    def plain(self, node: Node | None) -> str:
        return self.text.value[node.start_byte : node.end_byte] if node else ""


class _WordPart(NamedTuple):
    text: Text
    splits: bool = False


_BREAK = _WordPart(Text.of(" "), splits=True)


class Expander:
    def __init__(self, source: ShellSource, state: State, run: Callable[[Node], None]) -> None:
        self._source = source
        self._state = state
        self._run = run

    def words(self, nodes: Sequence[Node]) -> list[Text]:
        parts: list[_WordPart] = []
        for before, node in zip([None, *nodes], nodes, strict=False):
            # The grammar ends a word at a continued line, and the shell does not.
            if before and self._source.text.value[before.end_byte : node.start_byte].replace("\\\n", ""):
                parts.append(_BREAK)
            parts += self._parts(node, quoted=False)
        words: list[list[Text]] = [[]]
        for text, splits in parts:
            for field in text.find_all(_FIELDS) if splits else [text]:
                if splits and field.value.isspace():
                    words.append([])
                else:
                    words[-1].append(field)
        return [word[0] if len(word) == 1 else Text.joined(word) for word in words if word]

    def value(self, node: Node | None) -> Text:
        """Without splitting, as on the right of an assignment."""
        return Text.joined(part.text for part in self._parts(node, quoted=False)) if node else Text()

    def document(self, redirect: Node) -> Text | None:
        """The text of a here-document."""
        parts = {child.type: child for child in redirect.children}
        if (body := parts.get("heredoc_body")) is None:
            return None
        start = self._source.text.value.rfind("\n", 0, body.start_byte) + 1
        if re.search(r"""["'\\]""", self._source.plain(parts.get("heredoc_start"))):
            return self._source.text[start : body.end_byte]
        return Text.joined(it.text for it in self._between(body, start, body.end_byte, _ESCAPE_IN_DOCUMENT))

    def _parts(self, node: Node, *, quoted: bool) -> Iterator[_WordPart]:
        written = self._source[node]
        if node.type == "string":
            yield from list(self._between(node, node.start_byte + 1, node.end_byte - 1, _ESCAPE_IN_QUOTES)) or (
                [] if "@" in written.value else [_WordPart(Text())]
            )
        elif node.type == "raw_string" and not quoted:
            yield _WordPart(written[1:-1])
        elif node.type == "ansi_c_string":
            yield _WordPart(written.as_unknown() if "\\" in written.value else written[2:-1])
        elif node.type in ("concatenation", "command_name"):
            yield from self._sequence(node.children, node.start_byte, node.end_byte, quoted=quoted)
        elif node.type in ("simple_expansion", "expansion"):
            yield from self._variable(node, written, quoted=quoted)
        elif node.type == "command_substitution":
            yield _WordPart(self._output(node) or written.as_unknown(), splits=not quoted)
        elif node.type in (*_EXPANDED, "brace_expression", "ERROR") or (not quoted and _WILDCARD.match(written.value)):
            yield _WordPart(written.as_unknown())
        else:
            yield _WordPart(_unescaped(written, _ESCAPE_IN_QUOTES if quoted else _ESCAPE))

    def _sequence(self, nodes: Sequence[Node], start: int, end: int, *, quoted: bool) -> Iterator[_WordPart]:
        for node in nodes:
            if start < node.start_byte:
                yield _WordPart(_unescaped(self._source.text[start : node.start_byte], _ESCAPE), splits=not quoted)
            for part in self._parts(node, quoted=quoted):
                # Only within `${X:+...}` does the grammar leave spaces inside a word.
                is_bare = node.type == "word" and not quoted and "\\" not in self._source.plain(node)
                yield part._replace(splits=True) if is_bare else part
            start = node.end_byte
        if start < end:
            yield _WordPart(self._source.text[start:end], splits=not quoted)

    def _between(self, node: Node, start: int, end: int, escape: re.Pattern[str]) -> Iterator[_WordPart]:
        for child in node.children:
            if child.type in _EXPANDED:
                # The grammar counts the spaces before an expansion as part of it.
                begins = child.end_byte - len(self._source.plain(child).lstrip())
                if start < begins:
                    yield _WordPart(_unescaped(self._source.text[start:begins], escape))
                yield from self._parts(child, quoted=True)
                start = child.end_byte
        if start < end:
            yield _WordPart(_unescaped(self._source.text[start:end], escape))

    def _variable(self, node: Node, written: Text, *, quoted: bool) -> Iterator[_WordPart]:
        match = _EXPANSION.search(written.value)
        hole = _WordPart(written.as_unknown())
        if match is None or written.value[: match.start()].strip():
            yield hole
            return
        name, index, operator = match[1], match[2], match[3][-1:]
        value, start, end = self._look_up(name, index), node.start_byte + match.end(), node.end_byte - 1
        inside = [child for child in node.children if start <= child.start_byte < end]
        other = self._sequence(inside, start, end, quoted=quoted)
        is_unknown = value is None or (isinstance(value, Text) and value.value == HOLE)
        if operator == "+":
            if is_unknown:
                yield from (part._replace(text=part.text.as_optional()) for part in other)
            elif value:
                yield from other
        elif operator in ("-", "=") and start < end and (is_unknown or not value):
            parts = [part._replace(text=part.text.read_from(name)) for part in other]
            if operator == "=":
                self._state.variables[name] = Text.joined(part.text for part in parts)
            yield from parts
        elif value is None:
            yield hole
        elif operator in ("#", "%") and isinstance(value, Text):
            yield _WordPart(_trimmed(value, match[3], self._source.text.value[start:end]) or hole.text, not quoted)
        elif start < end and operator not in ("-", "=", "?"):
            yield hole
        elif isinstance(value, Text):
            # An empty variable is mostly one that a test guards, or one that the user is to fill in.
            yield hole if is_unknown or (quoted and not value and _is_alone(node)) else _WordPart(value, not quoted)
        else:
            gap = _WordPart(_BREAK.text, splits=not quoted or "*" not in (name, index))
            yield from [part for word in value for part in (gap, _WordPart(word, not quoted))][1:]

    def _look_up(self, name: str, index: str | None) -> Value | None:
        variables = self._state.variables
        if name == "PWD" and name not in variables:
            return self._folder()
        if name.isdecimal() and name != "0":
            name, index = "@", str(int(name[:9]) - 1)
        value = variables.get("@" if name == "*" else name)
        if isinstance(value, Text):
            value = value.read_from(name)
        elif value and not value[0].value.startswith("--"):
            value = tuple(word.read_from(name) for word in value)
        if index in ("@", "*") or (index is None and name in "@*") or value is None:
            return value
        words = (value,) if isinstance(value, Text) else value
        position = int(index[:9]) if index and index.isdecimal() else None if index else 0
        if position is None or position >= len(words) or any(it.value == HOLE for it in words[:position]):
            return None
        return words[position]

    def _folder(self) -> Text:
        files = self._state.around.files
        # Left relative where a script may be run from several folders.
        return Text.of("." if len(files.folders) > 1 else files.folders[0])

    def _output(self, substitution: Node) -> Text | None:
        """Of the few commands with which scripts find their own folder, quote a long value or add a flag."""
        inner = Expander(self._source, self._state.copy(), self._run)
        if guarded := _GUARDED_FLAG.fullmatch(self._source.plain(substitution)):
            return self._source[substitution].part(guarded, 2).as_optional()
        output = None
        for statement in substitution.named_children:
            for node in _in_sequence(statement):
                if node.type == "heredoc_redirect" and self._source.plain(statement).startswith("cat"):
                    output = inner.document(node)
                elif node.type == "command":
                    output = inner._printed(node)
        if output is None and "serve" in self._source.plain(substitution):
            self._run(substitution)
        return output and output[: len(output.value.rstrip("\n"))]

    def _printed(self, command: Node) -> Text | None:
        if self._source.plain(command.child_by_field_name("name")) not in _KNOWN_OUTPUT:
            return None
        name, *words = self.words([it for it in command.named_children if "redirect" not in it.type])
        around, paths = self._state.around, [word for word in words if not word.value.startswith("-")]
        if name.value == "pwd":
            return self._folder() if around.files.is_complete else None
        if name.value == "git":
            return Text.of(around.files.tree.root) if words and words[-1].value == "--show-toplevel" else None
        if name.value == "cd" and paths:
            self._state.around = type(around)(around.files.entering(paths[0]))
        elif len(paths) == 1 and (path := paths[0].known):
            parts = {"dirname": os.path.dirname(path) or ".", "basename": os.path.basename(path)}
            return paths[0].holding(parts.get(name.value) or around.files.absolute(path))
        return None


_KNOWN_OUTPUT = ("cd", "pwd", "git", "dirname", "basename", "realpath", "readlink")


def _in_sequence(node: Node) -> list[Node]:
    if node.type in ("list", "redirected_statement"):
        return [inner for child in node.named_children for inner in _in_sequence(child)]
    return [node]


def _is_alone(expansion: Node) -> bool:
    return expansion.parent is not None and expansion.parent.named_child_count == 1


def _unescaped(text: Text, escape: re.Pattern[str]) -> Text:
    return text.replaced(escape, lambda match: text.part(match, 1) if match[1] else Text())


def _trimmed(value: Text, operator: str, pattern: str) -> Text | None:
    """`${X#pattern}` and its three relatives."""
    if value.known is None or re.search(r"""[$"'\\]""", pattern) or len(value) > 1000:
        return None
    sizes = range(len(value) + 1)
    for size in reversed(sizes) if len(operator) == 2 else sizes:
        if operator[0] == "#" and fnmatchcase(value.value[:size], pattern):
            return value[size:]
        if operator[0] == "%" and fnmatchcase(value.value[len(value) - size :], pattern):
            return value[: len(value) - size]
    return value
