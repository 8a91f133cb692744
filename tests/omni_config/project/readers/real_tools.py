"""What the comparisons with bash, systemd and git share."""

import os
import re
import shutil

import pytest

SCALE = int(os.environ.get("READER_CASES_SCALE", "1"))
"""Multiplies the number of generated cases, for a longer search."""


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool) and not os.environ.get("CI"), reason=f"needs {tool}")


def allows(words, actual):
    """Whether `actual` is one of the things that the words which we read may turn out to be."""
    return re.fullmatch(_pattern_of(words), "".join(f"{it}\0" for it in actual), re.DOTALL) is not None


def _pattern_of(words):
    pattern = ""
    for word in words:
        if word.is_optional:
            # Optional words may also repeat, so any words will do in their place.
            pattern += "" if pattern.endswith(".*") else ".*"
            continue
        letters = "".join(_pattern_of_piece(piece) for piece in word.pieces)
        may_vanish = all(piece.unknown for piece in word.pieces) and any(piece.may_split for piece in word.pieces)
        pattern += f"(?:{letters}\0)?" if may_vanish else f"{letters}\0"
    return pattern


def _pattern_of_piece(piece):
    return re.escape(piece.text) if not piece.unknown else ".*" if piece.may_split else "[^\0]*"
