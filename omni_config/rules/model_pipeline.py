"""A deploy file that names one pipeline, served with the model of another."""

import os
from collections.abc import Iterator

from omni_config.checkpoint.model_files import ModelFiles
from omni_config.model.findings import Finding
from omni_config.releases.pipeline_entries import GENERIC_DIFFUSION, PipelineEntry
from omni_config.releases.release import Registry
from omni_config.resolve.detection import known_key
from omni_config.resolve.resolution import Resolution

# Keys that share any other word, such as `bagel` and `bagel_think`, are layouts of one family of checkpoints.
_COMMON_WORDS = {"qwen3", "omni", "tts", "audio", "image", "moe", "thinker", "only", "ar", "disaggregated"}


def check(resolution: Resolution) -> Iterator[Finding]:
    named, model, pipeline = resolution.merged.get("pipeline"), resolution.model, resolution.pipeline
    if named is None or named.value is None or not model or pipeline is None or resolution.added_entry:
        return
    if any("model" in stage.nodes for stage in resolution.stages):
        return
    registry = Registry(resolution.release, resolution.inputs.platform, resolution.inputs.pipelines)
    key = known_key(resolution.release, registry, model)
    if os.path.isdir(model):
        key = str((ModelFiles(resolution.inputs.hub, model).read("config.json") or {}).get("model_type"))
    if key is not None and key in registry and not _are_related(registry[key], pipeline):
        belongs, advice = f"belongs to the pipeline {key}", f"serve a model of {named.value}, or use a file for {key}"
    elif key == GENERIC_DIFFUSION and not _diffuses(pipeline):
        belongs, advice = "is a diffusion model", f"serve a model of {named.value}, or leave the file out"
    else:
        return
    message = f"the model `{model}` {belongs}, but the file's `pipeline` is {named.value}, which the engine follows"
    given_at = resolution.flags.model_node
    place, other = (given_at, named) if named.source.bundled and given_at else (named, given_at)
    related = [(other, "named here" if other is named else "the model")] if other and other.location.file else []
    yield Finding.at(place, "model-pipeline-mismatch", message, help=advice, related=related)


def _are_related(one: PipelineEntry, other: PipelineEntry) -> bool:
    # A diffusion stage can take its class from the checkpoint.
    return (_diffuses(one) and _diffuses(other)) or not _marks(one).isdisjoint(_marks(other))


def _diffuses(entry: PipelineEntry) -> bool:
    return any(stage.kind == "diffusion" for stage in entry.stages)


def _marks(entry: PipelineEntry) -> set[str]:
    classes = {entry.model_arch, *entry.hf_architectures, *(stage.model_arch for stage in entry.stages)}
    words = {word for word in entry.model_type.split("_") if not word.isdecimal()}
    return {mark for mark in classes | (words - _COMMON_WORDS) if mark}
