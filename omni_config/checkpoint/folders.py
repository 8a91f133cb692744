"""The files of a checkpoint that lies in a folder, and what would stop the engine from loading them."""

import os
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from omni_config.checkpoint.headers import Unloadable, Unreadable, read_header, refuse_placeholder
from omni_config.checkpoint.weight_files import FolderWeights, indexed_shards, one_copy

PICKLES = (".bin", ".pt", ".pth", ".ckpt")
WEIGHT_SUFFIXES = (".safetensors", *PICKLES, ".gguf", ".onnx", ".nemo", ".pkl", ".npz", ".msgpack", ".h5", ".tensors")

_DEEPEST = 5
_MOST_FILES = 20_000
_PICKLE_INDEXES = ("diffusion_pytorch_model.bin.index.json", "pytorch_model.bin.index.json")
_TRAINING_STATE = ("training_args", "optimizer", "scheduler", "scaler", "rng_state")


def files_in(root: Path) -> Iterator[Path]:
    """In a fixed order, without hidden ones. The limits end a loop of links, and a folder that is no checkpoint."""

    def walk() -> Iterator[Path]:
        for folder, subfolders, names in os.walk(root, followlinks=True):
            is_deepest = len(Path(folder).relative_to(root).parts) >= _DEEPEST
            subfolders[:] = [] if is_deepest else sorted(it for it in subfolders if not it.startswith("."))
            yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))

    return (path for path in islice(walk(), _MOST_FILES) if os.path.isfile(path))


def has_weights(folder: Path) -> bool:
    """In it or below it. A folder that we may not read may have them."""
    is_closed = os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK)
    return is_closed or any(path.name.endswith(WEIGHT_SUFFIXES) for path in files_in(folder))


def check_weights(folder: Path, stem: str | None = None, *, whole_file_first: bool = False) -> None:
    """Raises Unloadable if the files that would be loaded from this folder are incomplete or damaged.

    The engine follows an index wherever there is one; with `whole_file_first`, as in transformers, only without
    a model.safetensors.
    """
    files = FolderWeights(folder)
    try:
        names = files.sizes("").keys()
        if whole_file_first and "model.safetensors" in names:
            loaded = ["model.safetensors"]
        elif any(name.startswith("consolidated") and name.endswith(".safetensors") for name in names):
            # vLLM then takes Mistral's layout, whatever lies beside it.
            loaded = one_copy(files, "", "consolidated", str(folder))
        elif any(".safetensors" in name and name.endswith((".safetensors", ".index.json")) for name in names):
            loaded = one_copy(files, "", stem, str(folder))
        elif index := next((name for name in _PICKLE_INDEXES if name in names), None):
            loaded = indexed_shards(folder / index, names)
        else:
            loaded = sorted(it for it in names if it.endswith(PICKLES) and not it.startswith(_TRAINING_STATE))
        for name in loaded:
            check_file(folder / name)
    except Unloadable:
        raise
    except Unreadable:
        return


def check_file(path: Path) -> None:
    """Raises Unloadable."""
    if not os.path.lexists(path) or (os.path.islink(path) and not os.path.exists(path)):
        raise Unloadable(f"{path} is missing")
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return
    if path.suffix == ".safetensors":
        read_header(path)
        return
    with path.open("rb") as stream:
        start = stream.read(64)
    refuse_placeholder(path, start)
    # PyTorch's pickles are archives, whose list of contents comes last.
    if start.startswith(b"PK\x03\x04") and not zipfile.is_zipfile(path):
        raise Unloadable(f"{path} is cut short")
