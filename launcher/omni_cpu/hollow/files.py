"""What a hollow load reads in place of a checkpoint's weights."""

import json
import math
import os
import zipfile
from typing import Any, Self

import safetensors
import safetensors.torch
import torch

from omni_cpu.hollow.tensors import LARGEST_REAL, mark

_load_pickle = torch.load


def read_only_headers() -> None:
    """Call it before the engine is imported, whose modules bind these names."""
    safetensors.safe_open = safetensors.torch.safe_open = _HeaderFile
    torch.load = _map_pickle


class _HeaderFile:
    """As `safetensors.safe_open`, of a file that may end after its header."""

    def __init__(self, filename: Any, *_: Any, **__: Any) -> None:
        self._folder = os.path.basename(os.path.dirname(filename))
        with open(filename, "rb") as stream:
            self._entries = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        self._metadata = self._entries.pop("__metadata__", None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Nothing is open."""

    def metadata(self) -> Any:
        return self._metadata

    def keys(self) -> list[str]:
        return list(self._entries)

    offset_keys = keys

    def get_slice(self, name: str) -> "_Slice":
        return _Slice(f"{self._folder}/{name}", self._entries[name])

    def get_tensor(self, name: str) -> Any:
        return self.get_slice(name)[...]

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self._entries}


class _Slice:
    def __init__(self, origin: str, entry: dict[str, Any]) -> None:
        self._origin, self._entry = origin, entry

    def get_shape(self) -> Any:
        return self._entry["shape"]

    def get_dtype(self) -> Any:
        return self._entry["dtype"]

    def __getitem__(self, index: Any) -> Any:
        # Ones, because loaders divide by scales and counts.
        make = torch.empty if math.prod(self.get_shape()) > LARGEST_REAL else torch.ones
        tensor = make(self.get_shape(), dtype=safetensors.torch._getdtype(self.get_dtype()), device="cpu")
        mark(tensor, [self._origin])
        return tensor[index]


def _map_pickle(file: Any, *args: Any, **kwargs: Any) -> Any:
    """A pickle has no header, but its tensors can be mapped without being read."""
    path = getattr(file, "name", file) if hasattr(file, "read") else file
    if isinstance(path, str | os.PathLike):
        if os.path.getsize(path) == 0:
            raise FileNotFoundError(f"{os.path.basename(path)} has no header, so it must be downloaded first")
        if zipfile.is_zipfile(path):
            file, kwargs = path, kwargs | {"mmap": True}
    return _load_pickle(file, *args, **kwargs)
