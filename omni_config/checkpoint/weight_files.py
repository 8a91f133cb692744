"""Finds a checkpoint's weight files, in a folder or on the hub, and reads their headers."""

import contextlib
import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

from omni_config.checkpoint.headers import Tensors, Unloadable, Unreadable, grouped, read_header, refuse_placeholder
from omni_config.checkpoint.hub import Hub
from omni_config.text.wording import counted, shorten

_WEIGHT_FILE = re.compile(r"(?P<stem>.+?)(?:-(?P<shard>[0-9]+)-of-(?P<shards>[0-9]+))?\.safetensors")
_USUAL_STEMS = ("model", "diffusion_pytorch_model")
_FRESH_SECONDS = 24 * 3600
_PARALLEL_REQUESTS = 8


class WeightFiles(Protocol):
    """Each method raises Unreadable."""

    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes of each file in one folder of the checkpoint, by its name there."""

    def small_file(self, folder: str, name: str) -> Path | None:
        """None if it is out of reach."""

    def headers(self, folder: str, names: list[str]) -> list[Tensors]: ...


def one_copy(files: WeightFiles, folder: str, stem: str | None, where: str) -> list[str]:
    """The files that the engine loads: a folder may also hold stale ones, and other precisions. Raises Unreadable."""
    names = files.sizes(folder).keys()
    for index in (f"{it}.safetensors.index.json" for it in ([stem] if stem else _USUAL_STEMS)):
        if index in names and (path := files.small_file(folder, index)):
            return indexed_shards(path, names)
    return _by_their_names(names, stem, where)


def indexed_shards(index: Path, present: Collection[str]) -> list[str]:
    """Raises Unreadable."""
    try:
        content = index.read_bytes()
        refuse_placeholder(index, content)
        shards = sorted({str(PurePosixPath(name)) for name in json.loads(content)["weight_map"].values()})
    except OSError as error:
        raise Unreadable(f"{index} cannot be read: {str(error.strerror).lower()}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        shards = []
    if not shards:
        raise Unloadable(f"{index} is no valid index of shards")
    if missing := [name for name in shards if name not in present and not os.path.isfile(index.parent / name)]:
        others = f" and {counted(len(missing) - 1, 'more shard')}" if missing[1:] else ""
        raise Unloadable(f"{index} names {shorten(missing[0])}{others}, which the folder lacks")
    return shards


def _by_their_names(names: Iterable[str], stem: str | None, where: str) -> list[str]:
    copies: dict[tuple[str, int], list[str]] = defaultdict(list)
    for name in sorted(names):
        if (match := _WEIGHT_FILE.fullmatch(name)) and stem in (None, match["stem"]):
            copies[match["stem"], int(match["shards"] or 1)].append(name)
    if not copies:
        raise Unreadable(f"{where} has no {stem or '*'}.safetensors")
    usual = [copy for name in _USUAL_STEMS for copy in copies if copy[0] == name]
    if not usual and len({name.partition(".")[0] for name, _ in copies}) > 1:
        raise Unreadable(f"{where} has several safetensors files, and it is unclear which are loaded")
    candidates = usual or list(copies)
    whole = [copy for copy in candidates if len(copies[copy]) >= copy[1]]
    if not whole:
        raise Unloadable(
            f"{where} has only {len(copies[candidates[0]])} of the {candidates[0][1]} shards of its weights"
        )
    return copies[whole[0]]


class FolderWeights:
    def __init__(self, root: Path) -> None:
        self._root = root

    def sizes(self, folder: str) -> dict[str, int]:
        try:
            return {path.name: path.stat().st_size for path in (self._root / folder).iterdir() if path.is_file()}
        except (OSError, ValueError):
            raise Unreadable(f"the folder {self._root / folder} cannot be read") from None

    def small_file(self, folder: str, name: str) -> Path | None:
        return self._root / folder / name

    def headers(self, folder: str, names: list[str]) -> list[Tensors]:
        return [tensors for name in names for tensors in read_header(self._root / folder / name)]


class HubWeights:
    """Asks only for the list of files and for headers, and keeps the answers beside the hub's cache."""

    def __init__(self, hub: Hub, model: str, revision: str | None) -> None:
        self._hub, self._model, self._revision = hub, model, revision

    def sizes(self, folder: str) -> dict[str, int]:
        paths = {PurePosixPath(name): size for name, size in self._known["sizes"].items()}
        return {path.name: size for path, size in paths.items() if path.parent == PurePosixPath(folder)}

    def listing(self) -> tuple[str, dict[str, int]]:
        """The commit, and the bytes of each file in it."""
        return self._known["commit"], self._known["sizes"]

    def small_file(self, folder: str, name: str) -> Path | None:
        path = self._hub.fetch(self._model, str(PurePosixPath(folder, name)), self._revision)
        return path if isinstance(path, Path) else None

    def headers(self, folder: str, names: list[str]) -> list[Tensors]:
        paths, known = [str(PurePosixPath(folder, name)) for name in names], self._known["headers"]
        if missing := [path for path in paths if path not in known]:
            # What arrives before the deadline is kept, so the next run gets further.
            arrived: dict[str, list[Tensors]] = {}
            self._hub.ask(lambda: self._fetch_headers(missing, arrived))
            known.update(arrived.copy())
            self._store(self._known)
        if lacking := [path for path in paths if path not in known]:
            raise Unreadable(f"the hub gave no valid header for {lacking[0]} of {self._model}")
        return [Tensors(*fields) for path in paths for fields in known[path]]

    @cached_property
    def _known(self) -> dict[str, Any]:
        stored = self._stored()
        if stored and time.time() - stored["asked_at"] < _FRESH_SECONDS:
            return stored
        listed: dict[str, Any] | None = self._hub.ask(self._fetch_list)
        if listed is None:
            if not stored:
                raise Unreadable(f"the weights of {self._model} are not in the hub's cache, and the hub gave no answer")
            return stored
        listed["headers"] = stored["headers"] if stored.get("commit") == listed["commit"] else {}
        self._store(listed)
        return listed

    def _fetch_list(self) -> dict[str, Any]:
        from huggingface_hub import HfApi

        info = HfApi().model_info(self._model, revision=self._revision, files_metadata=True)
        sizes = {file.rfilename: file.size or 0 for file in info.siblings or []}
        return {"asked_at": time.time(), "commit": info.sha, "sizes": sizes}

    def _fetch_headers(self, paths: list[str], arrived: dict[str, list[Tensors]]) -> None:
        # Its threads, unlike an executor's, do not keep the process from ending while the hub stalls.
        from multiprocessing.pool import ThreadPool

        from huggingface_hub import HfApi

        def fetch(path: str) -> None:
            header = HfApi().parse_safetensors_file_metadata(self._model, path, revision=self._known["commit"])
            arrived[path] = grouped({name: (it.dtype, it.shape) for name, it in header.tensors.items()})

        with ThreadPool(_PARALLEL_REQUESTS) as pool:
            pool.map(fetch, paths, chunksize=1)

    def _path(self) -> Path:
        from huggingface_hub import cached_assets_path

        return cached_assets_path("omni-config", self._model, self._revision or "main") / "headers-1.json"

    def _stored(self) -> dict[str, Any]:
        try:
            stored = json.loads(self._path().read_bytes())
            return {key: stored[key] for key in ("asked_at", "commit", "sizes", "headers")}
        except (OSError, ValueError, LookupError, TypeError):
            return {}

    def _store(self, known: dict[str, Any]) -> None:
        with contextlib.suppress(OSError, ValueError):
            self._path().write_text(json.dumps(known), "utf-8")


def cached_snapshot(model: str, revision: str | None) -> Path | None:
    """The model's folder in the hub's cache, which may hold only some of its files."""
    from huggingface_hub import try_to_load_from_cache

    try:
        paths = [try_to_load_from_cache(model, name, revision=revision) for name in ("config.json", "model_index.json")]
    except (OSError, ValueError):
        return None
    return next((Path(path).parent for path in paths if isinstance(path, str)), None)
