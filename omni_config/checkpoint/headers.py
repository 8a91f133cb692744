"""What the header of a safetensors file says. The weights behind it are never read."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

_LONGEST_HEADER = 100_000_000
"""The format's own limit."""
_LARGEST_TENSOR = 2**50
_LFS_POINTER = b"version https://git-lfs"
_INDEX = re.compile(r"\.([0-9]{1,6})(?=\.)")


class Unreadable(Exception):
    """A fact about a model cannot be had. The text says why."""


class Unloadable(Unreadable):
    """The files themselves are at fault, so the engine cannot load them either."""


class Tensors(NamedTuple):
    """Tensors whose names differ only in their numbers, such as one weight of every layer."""

    name: str
    """With `N` for each number."""
    elements: int
    layers: int = 0
    """How many values the first number takes."""
    dtype: str = "BF16"
    is_matrix: bool = True


def read_header(path: Path) -> list[Tensors]:
    """Raises Unreadable."""
    try:
        status = path.stat()
        return _read_header(path, status.st_size, (status.st_ino, status.st_mtime_ns))
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {str(error.strerror).lower()}") from None


@lru_cache(maxsize=256)
def _read_header(path: Path, size: int, _version: object) -> list[Tensors]:
    try:
        with path.open("rb") as stream:
            start = stream.read(8)
            refuse_placeholder(path, start + stream.peek())
            length = int.from_bytes(start, "little")
            if 8 + length > min(size, _LONGEST_HEADER):
                raise Unloadable(f"{path} is cut short, or is no safetensors file")
            header = json.loads(stream.read(length))
        entries = {name: entry for name, entry in header.items() if name != "__metadata__"}
        if not entries:
            raise Unreadable(f"{path} holds no tensor")
        if (whole := 8 + length + max(entry["data_offsets"][1] for entry in entries.values())) != size:
            raise Unloadable(f"{path} has {size:,} bytes, where its header says {whole:,}")
        return grouped({name: (entry["dtype"], entry["shape"]) for name, entry in entries.items()})
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Unloadable(f"{path} has no valid safetensors header") from None


def refuse_placeholder(path: Path, start: bytes) -> None:
    """Raises Unloadable if a file of weights that starts so was never downloaded."""
    if not start:
        raise Unloadable(f"{path} is empty")
    if start.startswith(_LFS_POINTER):
        raise Unloadable(f"{path} is only a git-LFS pointer")


def grouped(tensors: Mapping[str, tuple[Any, Any]]) -> list[Tensors]:
    """From the dtype and shape of each name. Raises ValueError or TypeError for what is neither."""
    # A mixture of experts has tens of thousands of tensors, and few kinds.
    first_numbers: dict[tuple[str, str, tuple[Any, ...]], list[str]] = defaultdict(list)
    for name, (dtype, shape) in tensors.items():
        pieces = _INDEX.split(name)
        first_numbers[".N".join(pieces[::2]), str(dtype), tuple(shape)].append(pieces[1] if pieces[1:] else "-1")
    groups = []
    for (name, dtype, shape), numbers in first_numbers.items():
        if not all(type(side) is int and side >= 0 for side in shape) or math.prod(shape) > _LARGEST_TENSOR:
            raise ValueError(f"{name} has no valid shape")
        groups.append(Tensors(name, len(numbers) * math.prod(shape), max(map(int, numbers)) + 1, dtype, len(shape) > 1))
    return merged(groups)


def without_numbers(name: str) -> str:
    return _INDEX.sub(".N", name)


def merged(groups: Iterable[Tensors]) -> list[Tensors]:
    """Adds up those of one name, which may come from several shards."""
    totals: dict[tuple[str, str, bool], tuple[int, int]] = {}
    for name, elements, layers, dtype, is_matrix in groups:
        before = totals.get((name, dtype, is_matrix), (0, 0))
        totals[name, dtype, is_matrix] = before[0] + elements, max(before[1], layers)
    return [Tensors(name, *counts, dtype, is_matrix) for (name, dtype, is_matrix), counts in totals.items()]
