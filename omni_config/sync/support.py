"""Which model class has which feature. In doubt a feature is listed, because the rules act on its absence."""

import ast
import contextlib
import importlib
import inspect
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from vllm.model_executor.models.interfaces import supports_pp
from vllm_omni.diffusion import registry
from vllm_omni.diffusion.cache.magcache.strategy import MagCacheStrategyRegistry
from vllm_omni.diffusion.cache.stepcache.backend import CUSTOM_STEPCACHE_ENABLERS
from vllm_omni.diffusion.cache.teacache.backend import CUSTOM_TEACACHE_ENABLERS
from vllm_omni.diffusion.cache.teacache.extractors import EXTRACTOR_REGISTRY
from vllm_omni.diffusion.executor.abstract import DiffusionExecutor
from vllm_omni.model_executor.models.registry import _OMNI_MODELS

from omni_config.sync.connector_numbers import in_chunk_function, in_model_class
from omni_config.sync.installed import PACKAGE, first_of
from omni_config.sync.reach import Reach, reach

_CACHES = "vllm_omni.diffusion.cache"
_DIT_ENABLERS = first_of(*(f"{_CACHES}.{it}:CUSTOM_DIT_ENABLERS" for it in ("cachedit", "cache_dit_backend")))
_SEACACHE_ENABLERS = first_of(f"{_CACHES}.seacache.backend:CUSTOM_SEACACHE_ENABLERS", default=())
_DIFFUSION_MODELS = "vllm_omni.diffusion.models"
_text_of = cache(ast.unparse)
_STEP_CONTRACT = ("supports_step_execution", "prepare_encode", "denoise_step", "step_scheduler", "post_decode")
_LAYER_PLANS = ("_layerwise_offload_blocks_attrs", "_layerwise_offload_blocks_attr", "_offload_plan")
_OWN_PIPELINE_SPLIT = {"get_pp_group", "resolve_pp_rank_and_group"}
_OWN_SEQUENCE_SPLIT = re.compile("get_sp_group|get_sequence_parallel_|get_ulysses_parallel|sp_shard")
_OWN_TENSOR_SPLIT = re.compile("ParallelLinear|get_tp_group|get_tensor_model_parallel_|FusedMoE")


def support_table(entries: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """A class that does not import here is left out, and so is unknown to the rules."""
    return {
        "diffusion": {name: _features(name, cls) for name, cls in _diffusion_classes()},
        "llm": {name: ["pipeline_parallel"] if supports_pp(cls) else [] for name, cls in _llm_classes(entries)},
    }


def facts_of_the_models(entries: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """More of facts.json: what the rules need even where no model is named."""
    stages = [stage for entry in entries.values() for stage in entry["stages"]]
    chunk_functions = sorted({name for it in stages if (name := it.get("async_chunk_process_next_stage_input_func"))})
    numbers = {name: in_chunk_function(name) for name in chunk_functions}
    numbers |= {name: in_model_class(cls) for name, cls in _llm_classes(entries)}
    return {
        "refused_diffusion_executors": _refused_executors(),
        "additional_config_keys": _additional_config_keys(),
        "connector_numbers": {reader: settings for reader, settings in numbers.items() if settings},
    }


def _diffusion_classes() -> Iterator[tuple[str, type]]:
    for name in sorted(registry._DIFFUSION_MODELS):
        with contextlib.suppress(Exception):
            if cls := registry.DiffusionModelRegistry._try_load_model_cls(name):
                yield name, cls


def _llm_classes(entries: dict[str, dict[str, Any]]) -> Iterator[tuple[str, type]]:
    used = {
        stage.get("model_arch") or entry.get("model_arch") for entry in entries.values() for stage in entry["stages"]
    }
    for name in sorted(used & _OMNI_MODELS.keys()):
        folder, module, class_name = _OMNI_MODELS[name]
        with contextlib.suppress(Exception):
            yield (
                name,
                getattr(importlib.import_module(f"vllm_omni.model_executor.models.{folder}.{module}"), class_name),
            )


def _features(name: str, cls: type) -> list[str]:
    code = reach(cls, _DIFFUSION_MODELS)
    vocabulary = " ".join(code.words | code.class_names)
    plan = getattr(cls, "_offload_plan", None)
    has = {
        **_caches(cls.__name__, code),
        "drops_caches": name in registry._NO_CACHE_ACCELERATION,
        "hsdp": code.declares("_hsdp_shard_conditions"),
        "request_batch": getattr(cls, "supports_request_batch", False),
        "step_execution": all(hasattr(cls, part) for part in _STEP_CONTRACT),
        "pipeline_parallel": "PipelineParallelMixin" in code.class_names
        or not _OWN_PIPELINE_SPLIT.isdisjoint(code.words),
        "sequence_parallel": code.declares("_sp_plan") or _OWN_SEQUENCE_SPLIT.search(vocabulary),
        "tensor_parallel": _OWN_TENSOR_SPLIT.search(vocabulary),
        "vae_patch_parallel": "DistributedVaeMixin" in code.class_names or "vae_patch_parallel_size" in code.words,
        "layerwise_offload": code.declares(*_LAYER_PLANS),
        "model_offload": _has_something_to_swap(cls, code),
        "streams_encoder": getattr(plan, "encoder_block_attrs", None) or _mentions(code, "encoder_block_attrs"),
        "on_demand_components": getattr(plan, "on_demand_component_paths", None),
        "resident_layers": getattr(plan, "resident_dit_paths", None),
        "own_model_offload": hasattr(cls, "enable_omni_model_cpu_offload"),
        "splits_text_encoder": hasattr(cls, "_build_text_encoder_group"),
        "reads_text_encoder_size": _mentions(code, "text_encoder_tp_size"),
        # The rules act on the presence of these two, so they are left out in doubt.
        "ranks_divide_heads": _ranks_divide_heads(code),
        "ulysses_divides_heads": any(getattr(it, "_sp_plan", None) for it in code.classes),
    }
    return [feature for feature, present in has.items() if present]


def _mentions(code: Reach, name: str) -> bool:
    return any(name in _text_of(definition) for definition in code.definitions)


def _caches(class_name: str, code: Reach) -> dict[str, Any]:
    adapters = importlib.import_module("cache_dit.caching.block_adapters").BlockAdapterRegister._adapters
    modules = [cls.__name__ for cls in code.classes if hasattr(cls, "forward") and cls.__name__ != class_name]
    by_library = any(name.startswith(tuple(adapters)) for name in modules)
    return {
        "tea_cache": class_name in CUSTOM_TEACACHE_ENABLERS or code.class_names & EXTRACTOR_REGISTRY.keys(),
        "cache_dit": class_name in _DIT_ENABLERS or code.declares("_cache_dit_adapter_config") or by_library,
        "mag_cache": code.class_names & MagCacheStrategyRegistry._registry.keys(),
        "sea_cache": class_name in _SEACACHE_ENABLERS,
        "step_cache": class_name in CUSTOM_STEPCACHE_ENABLERS,
    }


def _has_something_to_swap(cls: type, code: Reach) -> bool:
    """Model offload moves the encoders and the transformer in turn, so it needs both."""
    if hasattr(cls, "enable_omni_model_cpu_offload"):
        return True
    return getattr(cls, "_encoder_modules", None) not in ([], ()) or code.declares("_encoder_modules")


def _ranks_divide_heads(code: Reach) -> bool:
    own = [cls for cls in code.classes if cls.__module__.startswith(_DIFFUSION_MODELS)]
    transformers = [cls for cls in own if "transformer" in cls.__module__.rpartition(".")[2]]
    return any("QKVParallelLinear" in reach(cls, cls.__module__).class_names for cls in transformers)


def _refused_executors() -> list[str]:
    source = inspect.getsource(DiffusionExecutor.get_class)
    return sorted(re.findall(r'== "(\w+)":\s+raise NotImplementedError', source))


def _additional_config_keys() -> list[str]:
    """The names that diffusion code looks up in `additional_config`."""
    keys: set[str] = set()
    for path in (PACKAGE / "diffusion").rglob("*.py"):
        if "additional_config" in (source := path.read_text("utf-8")):
            for call in ast.walk(ast.parse(source)):
                if isinstance(call, ast.Call) and "additional" in ast.unparse(call.func):
                    keys.update(str(it.value) for it in call.args[:1] if isinstance(it, ast.Constant))
    return sorted(keys)
