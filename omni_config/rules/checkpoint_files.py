"""A checkpoint in a folder whose weights are missing or damaged."""

import os
from collections.abc import Iterator
from pathlib import Path

from omni_config.checkpoint.folders import check_file, check_weights, has_weights
from omni_config.checkpoint.headers import Unloadable
from omni_config.memory.loading import Part
from omni_config.memory.quantization import QUANTIZATION_SETTINGS
from omni_config.memory.stage_model import StageModel
from omni_config.memory.weights import is_loaded
from omni_config.model.findings import Finding
from omni_config.resolve.resolution import Resolution
from omni_config.text.wording import listing

_USUAL_FORMATS = ("auto", "hf", "safetensors", "mistral", "default", "diffusers")
_OTHER_SOURCES = ("model_paths", "custom_pipeline_args", "diffusers_load_kwargs")


def check(resolution: Resolution, models: list[StageModel]) -> Iterator[Finding]:
    # Other hosts have their own copies.
    launcher = resolution.inputs.launcher_options
    if resolution.placement or (launcher and launcher.get("--backend") == "ray"):
        return
    faults: dict[str, list[StageModel]] = {}
    for model in filter(_loads_from_a_folder, models):
        try:
            _check_stage(model, is_first=model.stage is resolution.stages[0])
        except Unloadable as fault:
            faults.setdefault(str(fault), []).append(model)
    # One download mends them all, so the first speaks for the checkpoint.
    reported = set()
    for cause, failing in faults.items():
        if (folder := failing[0].checkpoint.model) not in reported:
            reported.add(folder)
            message = f"{cause}, so {listing(model.stage.label for model in failing)} cannot load"
            advice = "run `git lfs pull` there" if "git-LFS" in cause else "finish the download, or repeat it"
            node = failing[0].stage.nodes.get("model") or resolution.flags.model_node
            yield Finding.at(node, "unloadable-checkpoint", message, help=advice)


def _loads_from_a_folder(model: StageModel) -> bool:
    values = model.stage.values
    formats = [values.get(key, "auto") for key in ("load_format", "diffusion_load_format")]
    is_usual = all(str(it).lower() in _USUAL_FORMATS for it in formats) and not any(map(values.get, _OTHER_SOURCES))
    takes_gguf = any("gguf" in str(values.get(key)).lower() for key in QUANTIZATION_SETTINGS)
    return is_usual and not takes_gguf and os.path.isdir(model.checkpoint.model)


def _check_stage(model: StageModel, *, is_first: bool) -> None:
    """Raises Unloadable."""
    root = Path(model.checkpoint.model)
    parts = _parts(model)
    # A later stage of which we know nothing may bring its weights from elsewhere.
    if (parts or (is_first and model.config)) and not has_weights(root):
        raise Unloadable(f"{root} holds no weights")
    # Such a class chooses one of several checkpoints within the folder, and the others need not be there.
    if "model_path_resolver" in model.stage.topology.written or any(root.glob("*/model_index.json")):
        return
    for part in parts:
        folder = root / part.folder
        if part.pickle:
            check_file(folder / part.pickle)
        elif has_weights(folder) or any(folder.glob("*.index.json")):
            check_weights(folder, part.file, whole_file_first=part.role == "encoder")
        elif part.certain and part.folder != "transformer_2":  # Wan goes on with one transformer.
            raise Unloadable(f"{folder} holds no weights")
    if is_first and not parts and model.stage.topology.kind == "llm":
        check_weights(root / model.folder)


def _parts(model: StageModel) -> list[Part]:
    settings = model.stage.values
    wanted = settings.get("model_loaded") or {}
    parts = model.loads.parts if model.loads else ()
    return [it for it in parts if not it.optional and is_loaded(it, settings) and wanted.get(it.folder, True)]
