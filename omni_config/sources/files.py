"""Reads YAML files, from the disk or from wherever a caller keeps them."""

import codecs
import os
import stat
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from omni_config.model import limits
from omni_config.model.findings import ConfigError, Finding, refusal
from omni_config.model.nodes import Location, Node, Source
from omni_config.sources.yaml_tree import parse_yaml
from omni_config.text.wording import shown_path

Reader = Callable[[Path], bytes]
"""Gives a file's content, or raises OSError."""

_Locate = Callable[[int, int], tuple[int, int]]
_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}


class OutOfSight(OSError):
    """A reader cannot tell whether the file exists where the deployment runs."""


class Relocated(bytes):
    """The content of a file that the repository keeps under another name, or inside another file."""

    file: str
    locate: _Locate | None = None
    """Where a line and column of the content lie in the file that holds it."""


class Document(NamedTuple):
    """One file that took part."""

    file: str
    text: str | None
    """Without a byte order mark; None for a bundled file, and for one that lies inside another."""
    root: Node
    """Always a mapping."""


def read_disk(path: Path) -> bytes:
    try:
        mode = os.stat(path).st_mode
    except ValueError as error:
        raise OSError(0, "That is not a valid file name") from error
    # A named pipe or a terminal could block for ever; a pipe that a shell passed on cannot.
    passed_on = str(path).startswith(("/dev/fd/", "/dev/stdin", "/proc/self/fd/"))
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or passed_on):
        raise OSError(0, "Not a regular file")
    with path.open("rb") as stream:
        return stream.read(limits.FILE_BYTES + 1)


def reader_with(texts: Mapping[str | Path, str | bytes], fallback: Reader = read_disk) -> Reader:
    """A reader that sees `texts` in place of those files."""
    contents = {
        os.path.abspath(path): text if isinstance(text, bytes) else text.encode() for path, text in texts.items()
    }

    def read(path: Path) -> bytes:
        content = contents.get(os.path.abspath(path))
        return fallback(path) if content is None else content

    return read


def decode(content: bytes, file: str) -> str:
    start = Location(file, 1, 1)
    if len(content) > limits.FILE_BYTES:
        raise refusal(start, "limit-exceeded", f"the file exceeds the limit of {limits.FILE_BYTES >> 20} MiB")
    for mark, encoding in _WIDE_MARKS.items():
        if content.startswith(mark):
            message = f"the file is saved as {encoding}, and the engine reads only UTF-8"
            raise refusal(start, "unreadable-file", message, "save it as UTF-8")
    if b"\0" in content:
        message = "the file holds zero bytes: it is binary, or UTF-16, and the engine reads only UTF-8 text"
        raise refusal(start, "unreadable-file", message, "save it as UTF-8")
    try:
        return content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        before = content[: error.start].decode().split("\n")
        place = Location(file, len(before), len(before[-1]) + 1)
        message = f"the byte 0x{content[error.start]:02x} is not UTF-8, the only encoding that the engine reads"
        raise refusal(place, "unreadable-file", message, "save the file as UTF-8") from None


def parse_document(
    text: str,
    file: str,
    source: Source,
    *,
    interpolated: bool = True,
    environment: Mapping[str, str | None] | None = None,
) -> Document:
    root = parse_yaml(text, file, source)
    if root.value is None:
        root.value = {}
    if not root.is_mapping:
        found = "a list" if isinstance(root.value, list) else "a single value"
        message = f"the file holds {found}, where a mapping of settings is needed"
        advice = "a list of stages goes under `stages:`" if found == "a list" and source.kind == "deploy" else None
        raise refusal(root, "invalid-structure", message, advice, fault="shape")
    if interpolated and "${" in text:
        from omni_config.sources.interpolation import interpolate

        interpolate(root, environment)
    return Document(file, text, root)


def load_document(
    path: Path,
    source: Source,
    read: Reader,
    named_at: Node | None = None,
    *,
    interpolated: bool = True,
    environment: Mapping[str, str | None] | None = None,
) -> Document:
    """Read a file. An error in opening it is reported at `named_at`, the setting that names it."""
    try:
        content = read(path)
    except OSError as error:
        message = f"cannot read `{shown_path(path)}`: {str(error.strerror or error).lower()}"
        raise refusal(named_at or Location(str(path)), "unreadable-file", message, fault="named-file") from None
    file, locate = (content.file, content.locate) if isinstance(content, Relocated) else (str(path), None)
    try:
        document = parse_document(
            decode(content, file), file, source, interpolated=interpolated, environment=environment
        )
    except ConfigError as error:
        if locate is None:
            raise
        raise ConfigError([_moved_finding(finding, locate) for finding in error.findings]) from None
    if locate is None:
        return document
    _move(document.root, locate)
    return Document(file, None, document.root)


def _move(node: Node, locate: _Locate) -> None:
    node.location = _moved(node.location, locate)
    if node.unknown:
        node.unknown = replace(node.unknown, location=node.location)
    for child in node.children():
        _move(child, locate)


def _moved(place: Location, locate: _Locate) -> Location:
    line, column = locate(place.line or 1, place.column or 1)
    end = locate(place.end_line, place.end_column or 1) if place.end_line else (None, None)
    return Location(place.file, line, column, *end)


def _moved_finding(finding: Finding, locate: _Locate) -> Finding:
    line, column = locate(finding.line or 1, finding.column or 1)
    return replace(finding, line=line, column=column, related=())
