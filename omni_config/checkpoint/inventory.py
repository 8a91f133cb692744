"""All the weights of a checkpoint, for when it is not known which of them are loaded."""

import re
from collections import defaultdict
from pathlib import PurePosixPath

from omni_config.checkpoint.facts import Checkpoint
from omni_config.checkpoint.folders import PICKLES
from omni_config.checkpoint.headers import Tensors, Unloadable, Unreadable

_NO_WEIGHTS = re.compile("training_args|optimizer|scheduler|scaler|rng_state")
_USUAL_PICKLE = re.compile("(diffusion_)?pytorch_model")
_SHARD = re.compile("-[0-9]+-of-[0-9]+$")


def all_tensors(checkpoint: Checkpoint) -> dict[str, list[Tensors]]:
    """One copy for each folder that has weights. A file without a header is one tensor. Raises Unreadable."""
    if shipped := checkpoint.shipped.get("weights"):
        return {folder.strip("."): checkpoint.tensors(folder.strip(".")) for folder in shipped}
    folders: dict[str, dict[str, int]] = defaultdict(dict)
    for name, size in checkpoint.file_sizes().items():
        folder, _, file = name.rpartition("/")
        folders[folder][file] = size
    found = {folder: _in_folder(checkpoint, folder, sizes) for folder, sizes in folders.items()}
    if not any(found.values()):
        raise Unreadable(f"no weights of {checkpoint.model} are within reach")
    return {folder: tensors for folder, tensors in found.items() if tensors}


def _in_folder(checkpoint: Checkpoint, folder: str, sizes: dict[str, int]) -> list[Tensors]:
    stems = sorted({_stem(name) for name in sizes if name.endswith(".safetensors")})
    tensors = _safetensors(checkpoint, folder, stems) if stems else []
    pickles: dict[str, dict[str, int]] = defaultdict(dict)
    for name, size in sizes.items():
        stem = _stem(name)
        is_a_copy = stem in stems or (stems and _USUAL_PICKLE.match(stem))
        if name.endswith(PICKLES) and not is_a_copy and not _NO_WEIGHTS.match(stem):
            pickles[stem][name] = size
    for stem, files in pickles.items():
        # Of variants such as llm.pt and llm.rl.pt, the plain one.
        plain = [size for name, size in files.items() if name.count(".") == 1] or [max(files.values())]
        tensors.append(Tensors(stem, sum(plain) // 2, is_matrix=False))
    return tensors


def _safetensors(checkpoint: Checkpoint, folder: str, stems: list[str]) -> list[Tensors]:
    try:
        return list(checkpoint.tensors(folder))
    except Unloadable:
        raise
    except Unreadable:
        if len(stems) == 1:
            raise
    # Several models lie side by side, and only their files' names tell them apart.
    return [it._replace(name=f"{stem}.{it.name}") for stem in stems for it in checkpoint.tensors(folder, stem)]


def _stem(name: str) -> str:
    return _SHARD.sub("", PurePosixPath(name).name.partition(".")[0])
