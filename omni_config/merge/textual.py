"""Git's own merge of three texts, and conflict markers as git writes them."""

import subprocess
import tempfile
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from omni_config.text.wording import printable

_BOM = "\ufeff"
_NAMES = ("base", "ours", "theirs")
_MOST_CONFLICTS = 127


class TextMerge(NamedTuple):
    text: str
    is_clean: bool


def merge_texts(texts: Sequence[str], *options: str) -> TextMerge | None:
    """`texts` are BASE, OURS and THEIRS. None if there is no git, or if it takes them for binary."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in zip(_NAMES, texts, strict=True):
            Path(folder, name).write_bytes(text.encode(errors="surrogateescape"))
        argv = ["git", "merge-file", "--stdout", *options, "ours", "base", "theirs"]
        try:
            done = subprocess.run(argv, cwd=folder, capture_output=True, check=False)
        except FileNotFoundError:
            return None
    if not 0 <= done.returncode <= _MOST_CONFLICTS:
        return None
    return TextMerge(done.stdout.decode(errors="surrogateescape"), done.returncode == 0)


def saved_like(text: str, model: str) -> str:
    """With the line ends and the byte order mark of `model`."""
    text = text.removeprefix(_BOM).replace("\r\n", "\n")
    return _mark_of(model) + (text.replace("\n", "\r\n") if "\r\n" in model else text)


def _mark_of(text: str) -> str:
    return _BOM if text.startswith(_BOM) else ""


def with_markers(ours: str, theirs: str, unwritten: Sequence[str]) -> str:
    """`ours`, with markers around the lines in which `theirs` differs, and last around the `unwritten` changes."""
    newline = "\r\n" if "\r\n" in ours else "\n"
    own, other = (_lines(text.removeprefix(_BOM), newline) for text in (ours, theirs))

    def conflict(one: Sequence[str], another: Sequence[str]) -> list[str]:
        return [f"<<<<<<< ours{newline}", *one, f"======={newline}", *another, f">>>>>>> theirs{newline}"]

    lines = []
    for change, start, end, other_start, other_end in SequenceMatcher(None, own, other, autojunk=False).get_opcodes():
        lines += own[start:end] if change == "equal" else conflict(own[start:end], other[other_start:other_end])
    if unwritten:
        lines += conflict([], [f"# {printable(text)}{newline}" for text in unwritten])
    return _mark_of(ours) + "".join(lines)


def _lines(text: str, newline: str) -> list[str]:
    *lines, last = text.split("\n")
    return [line + "\n" for line in lines] + ([last + newline] if last else [])
