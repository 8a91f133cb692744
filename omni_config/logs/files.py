"""Opens a log."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from omni_config.model.findings import refusal
from omni_config.model.nodes import Location


@contextmanager
def open_log(log: str | Path | TextIO) -> Iterator[tuple[str, TextIO]]:
    """Its name and its text. `-` is standard input. Raises ConfigError if it cannot be read."""
    if not isinstance(log, str | Path):
        yield str(getattr(log, "name", "<log>")), log
        return
    try:
        with sys.stdin.buffer if log == "-" else open(log, "rb") as content:
            # A progress bar's carriage returns must not count as lines.
            yield "<stdin>" if log == "-" else str(log), io.TextIOWrapper(content, "utf-8-sig", "replace", newline="")
    except OSError as error:
        raise refusal(Location(str(log)), "unreadable-file", f"the log cannot be read: {error.strerror}") from None
