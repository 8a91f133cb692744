"""Makes text from the input fit to print: no credentials, and nothing that steers a terminal or a CI runner."""

import re
from collections.abc import Iterator, Sequence

from omni_config.text.credential_names import is_credential
from omni_config.text.credential_spans import MASK, masked, spans_in_data, spans_in_env_line
from omni_config.text.wording import printable

_OPENS_BLOCK = r"""[\s-]*["']?([\w.-]{1,80})["']?\s*:"""
_ENDS_IN_A_NAME = r"""(?:(--[\w.-]{1,80})|\bname: *["']?([\w.-]{1,80}))["']?,?[ \t]*\\?$"""
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")


def yaml_lines(text: str) -> list[str]:
    """As the parser counts them."""
    return _LINE_BREAK.split(text)


def harmless(text: str) -> str:
    """One line of output. GitHub's runner obeys `::` at the start of a line and `##[` anywhere in it."""
    text = printable(text).replace("##[", "##\\[")
    return text.replace("::", "\\::", 1) if text.lstrip().startswith("::") else text


def mask_line(line: str) -> str:
    """A line of a deploy file, a script or a manifest, which need not be valid, with its credentials masked."""
    return masked(line, spans_in_data(line))


class MaskedLines:
    """A file's lines, each masked when it is first asked for: whole, if it continues the value of a credential."""

    def __init__(self, written: Sequence[str]) -> None:
        self.written = written
        self._masked: dict[int, str] = {}
        self._parents: dict[int, int] = {}
        self._in_private_key: set[int] = set()
        enclosing: list[tuple[int, int]] = []
        is_in_key = False
        for index, line in enumerate(written):
            if is_in_key:
                self._in_private_key.add(index)
            is_in_key = "-----END" not in line and (is_in_key or "PRIVATE KEY" in line.partition("-----BEGIN")[2])
            depth, is_setting = _depth(line), line.lstrip()[:1] not in ("", "#")
            while is_setting and enclosing and enclosing[-1][0] >= depth:
                enclosing.pop()
            if enclosing:
                self._parents[index] = enclosing[-1][1]
            if is_setting:
                enclosing.append((depth, index))

    def __getitem__(self, index: int) -> str:
        if index not in self._masked:
            self._masked[index] = self._mask(index)
        return self._masked[index]

    def _mask(self, index: int) -> str:
        line = self.written[index]
        keys = list(self._keys_above(index))
        # A variable's value may go on below its name. Only manifests have lower-case keys down there.
        continues_a_variable = "env" in keys[1:] and keys[0].isupper()
        is_in_credential = continues_a_variable or any(map(is_credential, keys))
        if is_in_credential or index in self._in_private_key or self._follows_name(index):
            return line[: len(line) - len(line.lstrip())] + MASK
        return masked(line, spans_in_env_line(line)) if keys[:1] == ["env"] else mask_line(line)

    def _follows_name(self, index: int) -> bool:
        r"""As after `- --api-key` in a list, `--api-key \` in a script or `name: HF_TOKEN` in a manifest."""
        named = re.search(_ENDS_IN_A_NAME, self.written[index - 1]) if index else None
        if named is None or not is_credential(named[1] or named[2]):
            return False
        line = self.written[index].lstrip()
        return line.startswith("value:") if named[2] else not re.match(r"""(- +)?["']?--""", line)

    def _keys_above(self, index: int) -> Iterator[str]:
        """Those that the line stands under, the innermost first."""
        depth = _depth(self.written[index])
        while index in self._parents:
            index = self._parents[index]
            above = self.written[index]
            key = re.match(_OPENS_BLOCK, above)
            if key and len(above) - len(above.lstrip(" \t-")) < depth:
                yield key[1]


def mask_lines(lines: Sequence[str]) -> list[str]:
    masked = MaskedLines(lines)
    return [masked[index] for index in range(len(lines))]


def _depth(line: str) -> int:
    """The items of a list may stand in the column of its key."""
    text = line.lstrip()
    return len(line) - len(text) + text.startswith("- ")
