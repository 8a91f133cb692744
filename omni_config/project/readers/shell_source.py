"""Shell code and its syntax tree."""

import re
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from omni_config.project.words import Text

_NOT_ASCII = re.compile(r"[^\x01-\x7f]")
# The one way to put a comment among continued lines. The grammar reads on past its end.
_QUOTED_COMMENT = re.compile(r"(?<=\s)` *#[^`\n]*`")
# The grammar may end a word, or miss a bracket, at a `$`. It has no need to see plain variables.
_PLAIN_DOLLAR = re.compile(r"\$[#?!@*$-]|\$(?![({\['])")
_SUBSTITUTIONS = ("command_substitution", "process_substitution", "arithmetic_expansion")


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


class ShellSource:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.code = _QUOTED_COMMENT.sub(lambda it: " " * len(it[0]), text.value)
        # One byte for each character, so that the tree's offsets are the text's.
        parsed = _PLAIN_DOLLAR.sub(lambda it: "_" * len(it[0]), _NOT_ASCII.sub("_", self.code))
        self.root = _parser().parse(parsed.encode() + b"\n").root_node

    def __getitem__(self, node: Node) -> Text:
        return self.text[node.start_byte : node.end_byte]

    def plain(self, node: Node | None) -> str:
        return self.code[node.start_byte : node.end_byte] if node else ""

    def substitution_at(self, offset: int) -> Node | None:
        opening = self.root.descendant_for_byte_range(offset, offset + 1)
        node = opening and opening.parent
        return node if opening and node and not opening.is_named and node.type in _SUBSTITUTIONS else None


class Function(NamedTuple):
    source: ShellSource
    body: Node
