"""Rules out from the text alone that one deploy file inherits from another."""

import os
import re
from functools import cache

from omni_config.model import limits
from omni_config.project.tree import Tree

_MENTION = re.compile(rb"^(?![ \t]*#).*base_config.*", re.MULTILINE)
_PLAIN_PATH = re.compile(rb"""base_config: +(["']?)([\w./-]+\.ya?ml)\1(?: +#.*)?\s*""")


class Bases:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._chain = cache(self._read_chain)
        self._real = cache(os.path.realpath)

    def may_include(self, overlay: str | None, base: str) -> bool:
        chain = self._chain(overlay) if overlay else None
        return chain is None or self._real(base) in chain

    def is_or_may_include(self, file: str, base: str) -> bool:
        return self._real(file) == self._real(base) or self.may_include(file, base)

    def _read_chain(self, file: str) -> set[str] | None:
        """None where only the resolver can tell, as with an interpolation."""
        chain: set[str] = set()
        for _ in range(limits.BASE_CHAIN):
            if (content := self._tree.content(os.path.abspath(file))) is None:
                break
            mentions = _MENTION.findall(content)
            if not mentions:
                return chain
            plain = _PLAIN_PATH.fullmatch(mentions[0])
            if plain is None or len(mentions) > 1:
                break
            file = os.path.join(os.path.dirname(file), plain[2].decode())
            chain.add(os.path.realpath(file))
        return None
