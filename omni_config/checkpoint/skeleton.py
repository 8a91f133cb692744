"""A copy of a checkpoint in which weights take no room, for a loader that reads only their headers."""

import hashlib
import json
import os
import shutil
from pathlib import Path, PurePosixPath

from omni_config.checkpoint.folders import files_in
from omni_config.checkpoint.headers import Unreadable
from omni_config.checkpoint.hub import Hub
from omni_config.checkpoint.weight_files import HubWeights, cached_snapshot
from omni_config.model.hub_ids import is_hub_id

_LARGEST_DOWNLOAD = 64 * 2**20
"""Tokenizers stay below it. A larger file without a header is left empty."""
_NEVER_LOADED = (".md", ".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".mp4", ".pyc", ".so")
_PARALLEL_REQUESTS = 8


def version_of(hub: Hub, model: str, revision: str | None) -> str:
    """It changes whenever the checkpoint's files do. Raises Unreadable."""
    source = _source(hub, model, revision)
    if isinstance(source, HubWeights):
        return source.listing()[0]
    if not os.path.isdir(model):
        return source.name  # The hub's cache names a snapshot after its commit.
    try:
        statuses = {str(path.relative_to(source)): path.stat() for path in _loadable_files(source)}
    except OSError as error:
        raise Unreadable(f"{error.filename} cannot be read") from None
    states = [(name, status.st_size, status.st_mtime_ns) for name, status in statuses.items()]
    return hashlib.sha256(json.dumps(states).encode()).hexdigest()


def write_skeleton(hub: Hub, model: str, revision: str | None, parent: Path) -> Path:
    """Gives its folder, which has the model's name, since the engine reads meaning into that. Raises Unreadable."""
    source, folder = _source(hub, model, revision), parent / Path(os.path.abspath(model)).name
    folder.mkdir(parents=True)
    if isinstance(source, HubWeights):
        if not hub.ask(lambda: _fetch(model, *source.listing(), folder)):
            raise Unreadable(f"the hub did not give the small files and headers of {model}")
        return folder
    try:
        for path in _loadable_files(source):
            _carry_over(path, folder / path.relative_to(source))
    except OSError as error:
        raise Unreadable(f"{error.filename} cannot be read") from None
    return folder


def _source(hub: Hub, model: str, revision: str | None) -> Path | HubWeights:
    if os.path.isdir(model):
        return Path(model)
    if not is_hub_id(model):
        raise Unreadable(f"`{model}` is neither a folder nor a hub id")
    weights = HubWeights(hub, model, revision)
    try:
        weights.listing()
    except Unreadable:
        if snapshot := cached_snapshot(model, revision):
            return snapshot
        raise
    return weights


def _loadable_files(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if not path.name.endswith(_NEVER_LOADED)]


def _carry_over(source: Path, target: Path) -> None:
    """Code is copied, so that wherever it runs from lies within the skeleton, and can be refused."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.suffix == ".py":
        shutil.copyfile(source, target)
    else:
        target.symlink_to(source.absolute())


def _fetch(model: str, commit: str, sizes: dict[str, int], folder: Path) -> bool:
    # Its threads, unlike an executor's, do not keep the process from ending while the hub stalls.
    from multiprocessing.pool import ThreadPool

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def fetch(name: str) -> None:
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(cached := try_to_load_from_cache(model, name, revision=commit), str):
            _carry_over(Path(cached), target)
        elif name.endswith(".safetensors"):
            target.write_bytes(_header(model, commit, name))
        elif sizes[name] > _LARGEST_DOWNLOAD:
            target.touch()
        else:
            # Not into the hub's cache, where the engine would take a folder without weights for a download.
            downloaded = hf_hub_download(model, name, revision=commit, cache_dir=folder.parent / ".downloads")
            _carry_over(Path(downloaded), target)

    names = [name for name in sizes if _is_inside(name) and not name.endswith(_NEVER_LOADED)]
    with ThreadPool(_PARALLEL_REQUESTS) as pool:
        pool.map(fetch, names, chunksize=1)
    return True


def _is_inside(name: str) -> bool:
    return not any(part.startswith((".", "/")) for part in PurePosixPath(name).parts)


def _header(model: str, commit: str, name: str) -> bytes:
    from huggingface_hub import HfApi

    parsed = HfApi().parse_safetensors_file_metadata(model, name, revision=commit)
    entries = {
        key: {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": tensor.data_offsets}
        for key, tensor in parsed.tensors.items()
    }
    text = json.dumps({"__metadata__": parsed.metadata, **entries}).encode()
    return len(text).to_bytes(8, "little") + text
