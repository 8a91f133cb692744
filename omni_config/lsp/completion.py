"""Finds out what is being typed: a marker takes the word's place, and the resolver says where that lands."""

import re
from collections.abc import Iterator
from itertools import islice

from lsprotocol import types

from omni_config.analysis import Analysis
from omni_config.lsp import offers
from omni_config.lsp.buffer import Buffer
from omni_config.lsp.offers import Offers
from omni_config.lsp.places import nodes_in
from omni_config.lsp.workspace import Workspace
from omni_config.model.launcher_options import SWITCHES, WITH_A_VALUE
from omni_config.project.readers.launcher_options import split_options

_MARKER = "omniconfigcursor"
_MOST_DEPLOYMENTS = 8
_WORD_BEFORE = re.compile(r"(?:--[\w-]*|[\w./][\w./-]*)?$")
_WORD_AFTER = re.compile(r"[\w./-]*")
_OPENS_A_KEY = re.compile(r"""(^[\s-]*|[{,]\s*)["']?$""")
_CLOSERS = {"[": "]", "{": "}"}
_LONGEST_LOOK_BACK = 2000


def completions(workspace: Workspace, buffer: Buffer, offset: int) -> list[types.CompletionItem]:
    line_start, line_end = buffer.line_around(offset)
    before = _WORD_BEFORE.search(buffer.text, max(line_start, offset - 200), max(line_start, offset))
    after = _WORD_AFTER.match(buffer.text, offset)
    assert before is not None
    assert after is not None
    start, end = before.start(), after.end()
    head, tail = buffer.text[line_start:start], buffer.text[end:line_end]
    is_flag = before[0].startswith("--")
    needs_colon = not is_flag and bool(_OPENS_A_KEY.search(head)) and not re.match(r"""["']?\s*:""", tail)
    for text in _with_marker(buffer, start, end, f"--{_MARKER}" if is_flag else _MARKER, needs_colon):
        analyses = islice(workspace.analyses(buffer.path, text), _MOST_DEPLOYMENTS)
        # A file may leave it to the command that serves it to say which pipeline it is for.
        for analysis in sorted(analyses, key=lambda it: it.resolution.pipeline is None):
            if (found := _offers(buffer, analysis)) is not None:
                kind, offered = found
                suffix = ": " if needs_colon and kind == types.CompletionItemKind.Property else ""
                return [
                    types.CompletionItem(
                        label=word,
                        kind=kind,
                        documentation=about or None,
                        text_edit=types.TextEdit(buffer.range(start, end), word + suffix),
                    )
                    for word, about in offered.items()
                ]
    return []


def _with_marker(buffer: Buffer, start: int, end: int, marker: str, may_be_key: bool) -> Iterator[str]:
    """The file as it may be meant. What follows the cursor is left out if it keeps the rest from being read."""
    head, tail = buffer.text[:start], buffer.text[end:]
    for word in (f"{marker}: ", marker) if may_be_key else (marker,):
        yield head + word + tail
        yield head + word + _closers(buffer.text[buffer.line_around(start)[0] : start][-_LONGEST_LOOK_BACK:])


def _closers(line: str) -> str:
    waiting: list[str] = []
    for character in re.sub(r""""[^"]*"|'[^']*'""", "", line):
        if character in "\"'" or character in _CLOSERS:
            waiting.append(_CLOSERS.get(character, character))
        elif waiting and character == waiting[-1]:
            waiting.pop()
    return "".join(reversed(waiting)) + "\n"


def _offers(buffer: Buffer, analysis: Analysis) -> tuple[types.CompletionItemKind, Offers] | None:
    resolution, own = analysis.resolution, {}
    if analysis.deployment.command and analysis.deployment.command.program == "omni-launch":
        own = dict.fromkeys(sorted(SWITCHES | WITH_A_VALUE), "An option of omni-launch.")
        for name, values in split_options(analysis.deployment.command.arguments)[0].items():
            if any(value.value == _MARKER for value in values):
                return types.CompletionItemKind.Value, offers.launcher_values(resolution, name)
    for flag in resolution.flags.written:
        if f"--{_MARKER}" in flag.tokens[0]:
            return types.CompletionItemKind.Keyword, offers.flags(resolution) | own
        if any(token.endswith(_MARKER) for token in flag.tokens):
            return types.CompletionItemKind.Value, offers.flag_values(resolution, flag.tokens[0].partition("=")[0])
    for node, holder in nodes_in(buffer, resolution):
        if node.source.kind == "deploy":
            if holder.is_known_mapping and node.path[-1] == _MARKER:
                return types.CompletionItemKind.Property, offers.keys(resolution, holder)
            if node.as_written() == _MARKER:
                return types.CompletionItemKind.Value, offers.values(resolution, node)
    return None
