"""A checkpoint's configs and tensors, from wherever they can be had most cheaply."""

import os
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import yaml

from omni_config.checkpoint.headers import Tensors, Unreadable, merged
from omni_config.checkpoint.hub import Hub
from omni_config.checkpoint.model_files import ModelFiles, well_known
from omni_config.checkpoint.weight_files import FolderWeights, HubWeights, WeightFiles, cached_snapshot, one_copy
from omni_config.model.hub_ids import is_hub_id
from omni_config.releases.release import data_folder

Answer = TypeVar("Answer")


class Checkpoint:
    """A folder; or, for a hub id, the facts that we ship, then the hub's cache, then the hub."""

    def __init__(self, hub: Hub, model: str, revision: str | None = None, *, spares_the_hub: bool = False) -> None:
        """With `spares_the_hub`, the configs of a well-known model are looked for only here."""
        self.model, self._revision, self._spares_the_hub = model, revision, spares_the_hub
        self._hub = hub
        self._on_the_hub = HubWeights(hub, model, revision)
        self._tensors: dict[tuple[str, str | None], list[Tensors]] = {}

    @cached_property
    def shipped(self) -> dict[str, Any]:
        """Its entry in pipelines/model_facts.yaml, if it has one."""
        if self._revision not in (None, "main") or not is_hub_id(self.model):
            return {}
        return _shipped_facts().get(self.model.lower(), {})

    def config(self, name: str) -> dict[str, Any]:
        """A JSON file; empty if it is missing, broken or out of reach."""
        if shipped := self.shipped.get("configs"):
            return dict(shipped.get(name, {}))
        hub = Hub.offline() if self._spares_the_hub and well_known(self.model) else self._hub
        return ModelFiles(hub, self.model, self._revision).read(name) or {}

    def tensors(self, folder: str, stem: str | None = None) -> list[Tensors]:
        """Those of one copy of the weights in `folder`, or of the file `stem`.safetensors there. Raises Unreadable."""
        if shipped := self.shipped.get("weights", {}).get(str(PurePosixPath(folder, stem or ""))):
            return [Tensors(name, *counts) for name, counts in shipped.items()]

        def read(files: WeightFiles) -> list[Tensors]:
            names = one_copy(files, folder, stem, str(Path(self.model, folder)))
            return merged(files.headers(folder, names))

        if (folder, stem) not in self._tensors:
            self._tensors[folder, stem] = self._first_answer(read)
        return self._tensors[folder, stem]

    def file_size(self, name: str) -> int:
        """Of a file at the top of the checkpoint. Raises Unreadable."""
        if size := self.shipped.get("files", {}).get(name):
            return int(size)

        def read(files: WeightFiles) -> int:
            if (size := files.sizes("").get(name)) is None:
                raise Unreadable(f"{self.model} has no {name}")
            return size

        return self._first_answer(read)

    def file_sizes(self) -> dict[str, int]:
        """Of every file, by its path. The hub comes before its cache, which may hold only some. Raises Unreadable."""
        from omni_config.checkpoint.folders import files_in

        root = Path(self.model) if os.path.isdir(self.model) else None
        if root is None and not is_hub_id(self.model):
            raise Unreadable(f"`{self.model}` is neither a folder nor a hub id")
        if root is None:
            try:
                return self._on_the_hub.listing()[1]
            except Unreadable:
                if (root := cached_snapshot(self.model, self._revision)) is None:
                    raise
        return {path.relative_to(root).as_posix(): path.stat().st_size for path in files_in(root)}

    def _first_answer(self, read: Callable[[WeightFiles], Answer]) -> Answer:
        failure = Unreadable(f"`{self.model}` is neither a folder nor a hub id")
        for files in self._places():
            try:
                return read(files)
            except Unreadable as error:
                failure = error
        raise failure

    def _places(self) -> Iterator[WeightFiles]:
        if os.path.isdir(self.model):
            yield FolderWeights(Path(self.model))
        elif is_hub_id(self.model):
            if snapshot := cached_snapshot(self.model, self._revision):
                yield FolderWeights(snapshot)
            yield self._on_the_hub


@cache
def _shipped_facts() -> dict[str, dict[str, Any]]:
    text = (data_folder("pipelines") / "model_facts.yaml").read_bytes()
    entries = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return {model.lower(): entry for entry in entries for model in entry["models"]}
