"""What each stage loads: pipelines/loading.yaml, pipelines/classes/ and the layout of a diffusers checkpoint."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

import yaml

from omni_config.releases.release import data_folder

_WITHOUT_WEIGHTS = re.compile("tokenizer(_[0-9]+)?$|scheduler|processor|feature_extractor|guider|safety_checker")
_MAIN_COMPONENT = re.compile("(transformer|unet|text_encoder)(_[0-9]+)?|vae")

Role = Literal["transformer", "encoder"]


@dataclass(frozen=True)
class Part:
    """Tensors that a stage loads from one place. Patterns are searched for in names with `N` for each number."""

    folder: str = ""
    file: str | None = None
    """Without its suffix; needed only where a folder holds several models."""
    pickle: str | None = None
    """In place of tensors, a file without a header, taken to hold float32. Its size is only an estimate."""
    tensors: str = ""
    whole: str = "(?!)"
    """The tensors that every rank of a tensor-parallel group is known to hold whole."""
    divided: bool = False
    """Whether the engine was seen to divide its other matrices. If not, only the lower bound allows for it."""
    has_own_group: bool = False
    """Whether `text_encoder_tp_size` divides it, in place of `tensor_parallel_size`."""
    most_layers: int | None = None
    """Where only the first of the checkpoint's layers are built."""
    quantized: str | None = None
    """The matrices that online quantization reaches, where they are not those that tensor parallelism divides."""
    element_bytes: int | None = None
    """Where it is not that of the stage's dtype."""
    role: Role | None = None
    """In a diffusion stage."""
    modalities: Sequence[str] = ()
    """It is not built if `limit_mm_per_prompt` is 0 for all of these."""
    left_out_by: Mapping[str, Any] = field(default_factory=dict)
    """Settings with which it is not loaded."""
    certain: bool = True
    """False if it counts only in estimates."""
    optional: bool = False
    """The checkpoint may lack it."""


@dataclass(frozen=True)
class Loading:
    parts: Sequence[Part]
    attention: str | None = None
    """The dotted path of the config that the engine checks the stage's settings against."""
    class_name: str | None = None
    """Of a diffusion stage whose entry and checkpoint name none."""
    more_layers: str | None = None
    """A key of the top config that counts further layers with a KV cache."""
    constants: Mapping[str, int] = field(default_factory=dict)
    """What the engine's config class sets, whatever the file says."""
    is_examined: bool = True
    """False if only the layout is known, so that any kind of parallelism may divide the weights."""
    ample_gib: float | None = None
    """The working memory that was measured, where it is far above the usual."""


def is_checked(release: str) -> bool:
    """Whether the table was held against that release, so that its bounds are safe."""
    return release in _table()["checked_against"]


def of_stage(pipeline: str, stage_id: int) -> Loading | None:
    entry = _table()["stages"].get(pipeline, {}).get(stage_id)
    return entry and Loading(**entry | {"parts": [Part(**part) for part in entry["parts"]]})


def of_layout(index: Mapping[str, Any], class_name: str | None, release: str) -> Loading | None:
    """From the content of model_index.json. None if it names no transformer."""
    measured, written = _measured(release).get(class_name, {}), _table()["classes"].get(class_name, {})
    parts = []
    for folder, source in index.items():
        if isinstance(source, list) and source and source[0] and not _WITHOUT_WEIGHTS.search(folder):
            role = role_of(folder)
            guess = {"certain": folder == "transformer", "whole": "(?!)" if role == "transformer" else "."}
            fields = (measured.get(folder, {}) | written.get(folder, {}) or guess) | {"role": role}
            parts.append(Part(folder, **fields, optional=not _MAIN_COMPONENT.fullmatch(folder)))
    if not any(part.role == "transformer" for part in parts):
        return None
    return Loading(parts, is_examined=bool(measured or written), ample_gib=_table()["ample_gib"].get(class_name))


def partitions(class_name: str | None, settings: Mapping[str, Any]) -> list[str]:
    """The folders that it loads from a checkpoint that holds several whole pipelines."""
    by_task = _table()["partitions"].get(class_name, {})
    return list(by_task.get(str(settings.get("task_type")).lower()) or by_task.get("auto", ()))


def of_partitions(layout: Loading, folders: Sequence[str]) -> Loading:
    """Each has a transformer of its own, and the first lends everything else."""
    parts = [
        replace(part, folder=f"{folder}/{part.folder}")
        for folder in folders
        for part in layout.parts
        if folder == folders[0] or part.role == "transformer"
    ]
    return replace(layout, parts=parts)


def role_of(folder: str) -> Role | None:
    if re.match("transformer|unet|dit", folder):
        return "transformer"
    return "encoder" if "encoder" in folder else None


@cache
def _table() -> Any:
    text = (data_folder("pipelines") / "loading.yaml").read_bytes()
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


@cache
def _measured(release: str) -> Any:
    """What the probe saw of each diffusion class. Another release's figures serve as estimates."""
    version = release if is_checked(release) else _table()["checked_against"][0]
    return json.loads((data_folder("pipelines") / "classes" / f"{version}.json").read_bytes())["classes"]
