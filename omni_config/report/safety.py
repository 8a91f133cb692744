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


def mask_lines(lines: Sequence[str]) -> list[str]:
    """The lines of a file with credentials masked, also where a value runs on below its key."""
    masked = []
    key_column = None
    for line in lines:
        text = line.lstrip()
        indent = len(line) - len(text)
        if key_column is not None and (not text or indent + text.startswith("- ") > key_column):
            masked.append(line[:indent] + MASK if text else line)
            continue
        key = _OPENS_BLOCK.match(line)
        key_column = len(line) - len(line.lstrip(" \t-")) if key and is_credential(key[1]) else None
        masked.append(mask_line(line))
    return masked
