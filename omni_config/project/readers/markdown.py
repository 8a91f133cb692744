"""The code blocks of a Markdown file."""

import re
from collections.abc import Iterator

from omni_config.project.kinds import kind_of_snippet
from omni_config.project.words import Text

_FENCED = re.compile(
    r"(?m)^(?P<margin>[ \t>]*)(?:(?:[-*+]|\d+\.) +)?(?P<fence>`{3,}|~{3,})[ \t{.]*(?P<language>[\w-]*)[^`\n]*\n"
)
_INDENTED = re.compile(r"(?<=\n\n)(?:(?: {4}|\t).*\n?)+")
_PROMPT = re.compile(r"(?m)^[ \t]*(?:\([\w.-]+\) )?(?:\S+@\S+[$#]|\$) ")
_TYPED = re.compile(rf"{_PROMPT.pattern}((?:\\\n|'[^']*'|.)*\n?)")
_CONTINUED_PROMPT = re.compile(r"(?<=\\\n)> ")
_PLACEHOLDER = re.compile(r"<[A-Za-z][^<>\n]*>|(?<!\S)(?:\.\.\.|…|\[[-A-Za-z][^\[\]\n\"']*\])(?!\S)")
_SHELLS = ("sh", "bash", "zsh", "shell", "console", "shell-session", "shellsession", "terminal", "shell-script")
_KINDS: dict[str, str | None] = {
    **dict.fromkeys(("", "text", "txt", "plaintext")),
    **dict.fromkeys(_SHELLS, "script"),
    **dict.fromkeys(("yaml", "yml"), "manifest"),
    **dict.fromkeys(("dockerfile", "docker", "containerfile"), "dockerfile"),
    **dict.fromkeys(("python", "py", "python3"), "python"),
    **dict.fromkeys(("ini", "systemd", "service"), "unit"),
}


def code_blocks(text: Text) -> Iterator[tuple[str, Text]]:
    """Each with the kind of file that it shows."""
    at = 0
    while True:
        opening = _FENCED.search(text.value, at)
        for block in text[at : opening.start() if opening else None].find_all(_INDENTED):
            yield _as_kind(None, block)
        if opening is None:
            return
        closing = re.compile(rf"(?m)^[ \t>]*{opening['fence']}+[ \t]*$").search(text.value, opening.end())
        block = text[opening.end() : closing.start() if closing else None]
        block = block.without(re.compile(f"(?m)^{re.escape(opening['margin'])}")) if opening["margin"] else block
        if (language := opening["language"].lower()) in _KINDS:
            yield _as_kind(_KINDS[language], block)
        at = closing.end() if closing else len(text)


def _as_kind(kind: str | None, block: Text) -> tuple[str, Text]:
    if kind is None and "<<" not in block.value:
        kind = kind_of_snippet(block.value.encode(errors="replace"))
    return ("script", _typed(block)) if kind in (None, "script") else (kind or "", block)


def _typed(block: Text) -> Text:
    """What the reader is to type: of a transcript, the lines after a prompt."""
    if _PROMPT.search(block.value):
        block = Text.joined(block.part(match, 1) for match in _TYPED.finditer(block.value)).without(_CONTINUED_PROMPT)
    return block.with_holes(_PLACEHOLDER)
