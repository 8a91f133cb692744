"""Writes the overlay. It never replaces a file of the user's, such as the one that the overlay builds on."""

import os
from functools import partial
from pathlib import Path

from omni_config.text.masking import mask_lines
from omni_config.text.wording import printable
from omni_launch.contracts.errors import LaunchError


def require_new(output: str) -> None:
    """Asked first, so that no measurement is lost."""
    path = Path(output)
    if path.exists() or path.is_symlink():
        raise LaunchError(f"{printable(output)} exists already: give -o a new name.")
    if not path.parent.is_dir():
        raise LaunchError(f"There is no folder {printable(str(path.parent))} for the output.")


def write_overlay(output: str, text: str) -> None:
    lines = text.splitlines()
    shown = mask_lines(lines)
    mode = 0o666 if shown == lines else 0o600
    try:
        with open(output, "x", encoding="utf-8", opener=partial(os.open, mode=mode)) as file:
            file.write(text)
    except OSError as error:
        problem = f"Cannot write {printable(output)} ({error.strerror}). It would hold:"
        raise LaunchError("\n".join([problem, *shown])) from None
