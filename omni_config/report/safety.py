"""Makes text from the input fit to print: no credentials, and nothing that steers a terminal or a CI runner."""

import re
from collections.abc import Sequence

from omni_config.credentials import MASK, is_credential, mask_value
from omni_config.wording import printable

_NAME = re.compile(r"""(?<![\w.-])(?:(--[\w.-]{1,80})[ =]+|([\w.-]{1,80})\\?["']?[ \t]{0,8}[:=][ \t]*)""")
_VALUE = re.compile(r""""(?:[^"\\]|\\.)*"(?=\s*(?:[,}\]#]|$))|'(?:[^']|'')*'(?=\s*(?:[,}\]#]|$))|.+""")
_OPENS_BLOCK = re.compile(r"""[\s-]*["']?([\w.-]{1,80})["']?\s*:""")


def harmless(text: str) -> str:
    """One line of output. GitHub's runner obeys `::` at the start of a line and `##[` anywhere in it."""
    text = printable(text).replace("##[", "##\\[")
    return text.replace("::", "\\::", 1) if text.lstrip().startswith("::") else text


def mask_line(line: str) -> str:
    """A line of YAML, which need not be valid, with its credentials masked."""
    pieces, position = [], 0
    for name in _NAME.finditer(line):
        value = _VALUE.match(line, name.end()) if name.start() >= position else None
        if value and is_credential(name[1] or name[2]):
            pieces += [line[position : name.end()], MASK]
            position = value.end()
    return str(mask_value("", "".join(pieces) + line[position:]))


def mask_line_at(lines: Sequence[str], index: int) -> str:
    """One line of a file, masked whole if it continues the value of a credential."""
    line = lines[index]
    depth = _depth(line)
    for above in (lines[at] for at in reversed(range(index))):
        if depth <= 0 or not line.strip():
            break
        if above.strip() and _depth(above) < depth:
            key = _OPENS_BLOCK.match(above)
            if key and is_credential(key[1]) and len(above) - len(above.lstrip(" \t-")) < depth:
                return line[: len(line) - len(line.lstrip())] + MASK
            depth = depth if above.lstrip().startswith("#") else _depth(above)
    return mask_line(line)


def mask_lines(lines: Sequence[str]) -> list[str]:
    return [mask_line_at(lines, index) for index in range(len(lines))]


def _depth(line: str) -> int:
    """The items of a list may stand in the column of its key."""
    text = line.lstrip()
    return len(line) - len(text) + text.startswith("- ")
