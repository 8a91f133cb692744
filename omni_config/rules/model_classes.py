"""Features that the engine's class for a model lacks, and classes that the release lacks."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from omni_config.memory.offload import offload_of
from omni_config.memory.stage_model import StageModel
from omni_config.model.findings import Finding
from omni_config.model.keys import OFFLOAD_FLAGS
from omni_config.releases.history import change_of
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import clash, number
from omni_config.text.wording import closest, did_you_mean, listing, shorten

_CACHES = ("cache_dit", "tea_cache", "mag_cache", "sea_cache", "step_cache")
_CACHE_ALIASES = {"stepcache": "step_cache", "step_cache_dit": "step_cache"}
_OFFLOADS = {"model_offload": "enable_cpu_offload", "layerwise_offload": "enable_layerwise_offload"}
_SEQUENCE_DEGREES = ("ulysses_degree", "ring_degree", "allgather_degree")


class _Wish(NamedTuple):
    key: str
    feature: str
    words: str
    fails: bool
    """Without the feature the stage fails; otherwise it goes on without."""


def check(resolution: Resolution, model: StageModel) -> Iterator[Finding]:
    stage = model.stage
    if resolution.is_generic or "model_class_name" in stage.nodes:
        yield from _missing_class(resolution, model)
    wishes = list(_wishes(stage))
    if not wishes or (features := model.features) is None:
        return
    granted = [wish for wish in wishes if wish.feature in features]
    if "drops_caches" not in features:
        yield from _cache_in_steps(stage, granted)
    for wish in wishes:
        is_dropped = wish.feature in _CACHES and "drops_caches" in features
        if wish.feature in features and not is_dropped:
            continue
        lack, advice = f"{model.class_name} does not support {wish.words}", _instead(wish, features)
        if wish.fails and not is_dropped:
            message = f"{lack}, so {stage.label} cannot serve with this `{wish.key}`"
            yield clash([stage.nodes.get(wish.key)], "unsupported-by-model", message, advice)
        else:
            message = f"`{wish.key}` has no effect on {stage.label}: {lack}"
            yield clash([stage.nodes.get(wish.key)], "ignored-by-model", message, advice, severity="warning")


def _cache_in_steps(stage: ResolvedStage, granted: list[_Wish]) -> Iterator[Finding]:
    cache = next((wish.key for wish in granted if wish.feature in _CACHES), None)
    steps = next((wish.key for wish in granted if wish.feature == "step_execution"), None)
    if cache and steps:
        message = f"a `{cache}` cannot be combined with `{steps}`, so {stage.label} fails at its first step"
        yield clash(map(stage.nodes.get, (cache, steps)), "diffusion-conflict", message, "remove one of the two")


def _wishes(stage: ResolvedStage) -> Iterator[_Wish]:
    values = stage.values
    if number(stage, "pipeline_parallel_size") > 1:
        yield _Wish("pipeline_parallel_size", "pipeline_parallel", "pipeline parallelism", fails=True)
    if stage.topology.kind != "diffusion":
        return
    backend, options = str(values.get("cache_backend")), values.get("cache_config")
    brings_ratios = isinstance(options, dict) and (options.get("mag_ratios") or options.get("mag_calibrate"))
    if (cache := _CACHE_ALIASES.get(backend, backend)) in _CACHES and not (cache == "mag_cache" and brings_ratios):
        yield _Wish("cache_backend", cache, backend, fails=True)
    if values.get("use_hsdp"):
        yield _Wish("use_hsdp", "hsdp", "HSDP", fails=True)
    for key in ("step_execution", "streaming_output", "diffusion_streaming_output"):
        if values.get(key):
            yield _Wish(key, "step_execution", "step execution", fails=True)
    degrees = dict.fromkeys(_SEQUENCE_DEGREES, ("sequence_parallel", "sequence parallelism"))
    degrees["tensor_parallel_size"] = "tensor_parallel", "tensor parallelism"
    degrees["vae_patch_parallel_size"] = "vae_patch_parallel", "VAE patch parallelism"
    yield from (_Wish(key, *feature, fails=False) for key, feature in degrees.items() if number(stage, key) > 1)
    if offload := offload_of(values):
        key = next(key for key in ("diffusion_offload_config", *OFFLOAD_FLAGS) if values.get(key))
        # The engine insists only on components that were named.
        if not offload.components or "dit" in offload.components:
            yield _Wish(key, offload.kind, offload.kind.replace("_", " "), fails=bool(offload.components))


def _instead(wish: _Wish, features: list[str]) -> str:
    if wish.feature in _CACHES and "drops_caches" not in features:
        others = [cache for cache in _CACHES if cache in features]
    else:
        others = [f"`{key}`" for name, key in _OFFLOADS.items() if wish.feature in _OFFLOADS and name in features]
    return f"use {listing(others, 'or')}, or remove it" if others else "remove it"


def _missing_class(resolution: Resolution, model: StageModel) -> Iterator[Finding]:
    name, known = model.class_name, resolution.release.table("models")["diffusion_classes"]
    # For a single file the engine takes further names.
    if name is None or name in known or os.path.isfile(model.checkpoint.model):
        return
    folders = resolution.inputs.pipelines
    change = change_of(resolution.release, lambda it: name in it.table("models")["diffusion_classes"], folders)
    message = f"vLLM-Omni {resolution.release.version} has no class {shorten(name)}, so the model cannot be loaded"
    message += f": it was {change}" if change else ""
    node = model.stage.nodes.get("model_class_name")
    advice = change.advice if change else node and did_you_mean(closest(name, known))
    advice = advice or "if diffusers has that class, pass `--diffusion-load-format diffusers`"
    # The launcher must not refuse what a plugin in its own environment may register.
    is_sure = change or not resolution.inputs.launched
    yield Finding.at(node, "missing-model-class", message, severity="error" if is_sure else "warning", help=advice)
