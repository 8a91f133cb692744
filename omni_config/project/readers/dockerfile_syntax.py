"""A Dockerfile's instructions, and the words in them."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from omni_config.project.words import Text, Variables, substituted

_ESCAPE_DIRECTIVE = re.compile(r"(?i)(?:#.*\n)*?# *escape *= *`")
_CONTINUATION = r"%s[ \t]*\n(?:[ \t]*(?:#.*)?\n)*"
_INSTRUCTION = r"(?m)^[ \t]*([A-Za-z]+)(?:[ \t]+|(?=%s))((?:%s|.)*)"
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<(-?)(["']?)([A-Za-z_][\w.-]*)\2""")
_LEADING_TABS = re.compile(r"(?m)^\t+")
_JSON_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"')
_PART_OF_A_WORD = re.compile(r"""\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)"|[^\\'"]+""", re.DOTALL)
_PART_IN_QUOTES = re.compile(r"""\\([$"\\])|(?:[^\\]|\\(?![$"\\]))+""")
_PART_OF_A_DOCUMENT = re.compile(r"\\(\$)|(\\.?)|[^\\]+", re.DOTALL)
# Docker reads these otherwise than Compose does.
_UNMODELLED_REFERENCE = re.compile(r"\$[\d$@*#?!-]|\$\{[^{}]*(?<!\$)\{.*")


class HereDocument(NamedTuple):
    name: str
    text: Text
    is_quoted: bool


class Instruction(NamedTuple):
    name: str
    text: Text
    documents: list[HereDocument]


def instructions(text: Text) -> Iterator[Instruction]:
    continuation = _CONTINUATION % ("`" if _ESCAPE_DIRECTIVE.match(text.value) else r"\\")
    instruction, at = re.compile(_INSTRUCTION % (continuation, continuation)), 0
    while match := instruction.search(text.value, at):
        name, line, at = match[1].upper(), text.part(match, 2).without(re.compile(continuation)), match.end()
        documents = []
        for marker in _HERE_DOCUMENT.finditer(line.value) if name in ("RUN", "COPY", "ADD") else ():
            if end := re.compile(rf"(?m)^\t*{re.escape(marker[3])}$").search(text.value, at):
                body, at = text[at + 1 : end.start()], end.end()
                documents.append(
                    HereDocument(marker[3], body.without(_LEADING_TABS) if marker[1] else body, bool(marker[2]))
                )
        yield Instruction(name, line[len(line) - len(line.value.lstrip()) : len(line.value.rstrip())], documents)


def json_words(text: Text) -> list[Text] | None:
    try:
        values = json.loads(text.value)
    except (ValueError, RecursionError):
        return None
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        return None
    return [written.decoded_as(value) for written, value in zip(text.find_all(_JSON_TEXT), values, strict=True)]


def expanded_word(word: Text, variables: Variables) -> Text:
    """Without its quotes, and with the variables that single quotes or a backslash do not protect."""

    def value_of(match: re.Match[str]) -> Text:
        part = word.part(match, match.lastindex or 0)
        if match.lastindex == 3:
            return part.replaced(_PART_IN_QUOTES, lambda it: part.part(it, 1) or _filled(part.part(it), variables))
        return part if match.lastindex else _filled(part, variables)

    return word.replaced(_PART_OF_A_WORD, value_of)


def expanded_document(document: HereDocument, variables: Variables) -> Text:
    text = document.text

    def value_of(match: re.Match[str]) -> Text:
        part = text.part(match, match.lastindex or 0)
        return part if match[1] else part.as_unknown() if match[2] else _filled(part, variables)

    return text if document.is_quoted else text.replaced(_PART_OF_A_DOCUMENT, value_of)


def _filled(text: Text, variables: Variables) -> Text:
    return substituted(text.with_holes(_UNMODELLED_REFERENCE), variables)
