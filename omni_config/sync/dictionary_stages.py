"""What a stage takes in a release that starts it from a dictionary, and drops the keys that it has no field for."""

import inspect
from typing import Any

from vllm import config as vllm_config
from vllm_omni.diffusion.data import DiffusionParallelConfig, OmniDiffusionConfig
from vllm_omni.engine import arg_utils

from omni_config.sync.installed import first_of, found, source
from omni_config.sync.schemas import describe_fields, field_names

Keys = dict[str, dict[str, Any]]

# Start-up code takes these from the dictionary before the rest is filtered.
_READ_BEFORE_THE_FILTER = {
    "llm": ("custom_voice_dir", "model_subdir", "tokenizer_subdir", "worker_type"),
    "diffusion": ("engine_output_type", "inline_diffusion", "model_arch", "model_stage", "model_subdir"),
}
_DIFFUSION_ALIASES = {
    "kv_cache_dtype": "diffusion_kv_cache_dtype",
    "kv_cache_skip_layers": "diffusion_kv_cache_skip_layers",
    "kv_cache_skip_steps": "diffusion_kv_cache_skip_steps",
    "static_lora_scale": "lora_scale",
}
_DIFFUSION_SHORTHANDS = ("diffusion_attention_backend", "fastvideo_vsa_topk", "quantization")
_RUNTIME: Keys = {
    "devices": {"schema": {"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 0, "x-strict": True}]}},
    "env": {"schema": {"type": "object"}},
    "num_replicas": {"schema": {"type": "integer", "minimum": 0}, "default": 1},
}
# The diffusion config is a plain dataclass, so only what its code checks or computes with is certain.
_CHECKED_BY_DIFFUSION: Keys = {
    "additional_config": {"type": "object"},
    "diffusion_attention_config": {"type": "object"},
    "diffusion_compile_dynamic": {"type": "boolean", "x-strict": True},
    "diffusion_compile_granularity": {"enum": ["regional", "full"]},
    "diffusion_kv_max_rows_per_request": {"type": "integer", "minimum": 1, "x-strict": True},
    "dlo_host_registration_limit_gib": {"type": "number", "minimum": 0},
    "dlo_resident_layers": {"type": "integer"},
    "gpu_memory_utilization": {"type": "number", "exclusiveMinimum": 0, "maximum": 1, "x-strict": True},
    "host_weight_runtime_mode": {"enum": ["disabled", "preferred", "required"]},
    "host_weight_runtime_root": {"type": "string"},
    "max_cpu_loras": {"type": "integer"},
    "max_num_batched_tokens": {"type": "number", "minimum": 1, "x-strict": True},
    "omni_kv_config": {"type": "object"},
}
_VALIDATING_CONFIGS = ("ModelConfig", "CacheConfig", "SchedulerConfig", "ParallelConfig", "LoadConfig")
# The registry entry overwrites these, or they are no part of the dictionary.
_FROM_THE_PIPELINE = {"async_chunk", "final_output", "final_output_type", "is_comprehension", "model_stage"}
_FROM_THE_PIPELINE |= {"requires_full_payload_input", "scheduler_cls", "session_mode", "worker_type"}
_LARGEST_DEGREE_TRIED = 16


def stage_keys() -> dict[str, Keys]:
    by_kind = {"llm": _llm_keys(), "diffusion": _diffusion_keys()}
    declared = first_of("vllm_omni.config.stage_config:_STAGE_DEPLOY_FIELDS", default={})
    for name in declared.keys() - by_kind["llm"].keys() - by_kind["diffusion"].keys():
        by_kind["diffusion"][name] = {"schema": {}, "dropped": True}
    names = sorted({name for keys in by_kind.values() for name in keys})
    return {name: {kind: keys[name] for kind, keys in by_kind.items() if name in keys} for name in names}


def _read_beside(kind: str) -> Keys:
    code = source("engine", "entrypoints")
    return {name: {"schema": {}} for name in _READ_BEFORE_THE_FILTER[kind] if f'"{name}"' in code} | _RUNTIME


def _llm_keys() -> Keys:
    served = getattr(arg_utils, "AsyncOmniEngineArgs", arg_utils.OmniEngineArgs)
    arguments = describe_fields(arg_utils.OmniEngineArgs) | describe_fields(served)
    keys = {name: _on_trust(field) for name, field in arguments.items()}
    for cls in (getattr(vllm_config, name) for name in _VALIDATING_CONFIGS):
        for name, field in _validated_fields(cls).items():
            # The arguments are converted on their way, where their type is another than the config's.
            if name in arguments and _without_bounds(field["schema"]) == arguments[name]["schema"]:
                keys[name] = arguments[name] | {"schema": field["schema"]}
    keys["omni_kv_config"] = {"schema": {"type": "object"}}
    keys["load_format"]["lower_case"] = True
    # A rule words an unknown dtype, alike for all releases.
    keys["dtype"]["schema"] = {}
    return keys | _read_beside("llm")


def _on_trust(field: dict[str, Any]) -> dict[str, Any]:
    """Any value is passed on, so the declared type is kept apart from the schema."""
    declared = field["schema"].get("type")
    return field | {"schema": {}} | ({"declared": declared} if declared else {})


def _validated_fields(cls: Any) -> Keys:
    """The scalar fields that pydantic checks by their annotation alone."""
    if not hasattr(cls, "__pydantic_fields__"):
        return {}
    validators = cls.__pydantic_decorators__.field_validators.values()
    converted = {name for it in validators if it.info.mode in ("before", "plain") for name in it.info.fields}
    unchecked = {name for name, it in cls.__pydantic_fields__.items() if "SkipValidation" in repr(it)}
    return {
        name: field
        for name, field in describe_fields(cls).items()
        if name not in converted | unchecked and field["schema"].get("type") not in ("array", "object")
    }


def _without_bounds(schema: dict[str, Any]) -> dict[str, Any]:
    return {name: part for name, part in schema.items() if name in ("type", "enum", "anyOf")}


def _diffusion_keys() -> Keys:
    keys = {
        name: field | {"schema": _CHECKED_BY_DIFFUSION[name]} if name in _CHECKED_BY_DIFFUSION else _on_trust(field)
        for name, field in describe_fields(OmniDiffusionConfig).items()
    }
    converter = first_of("vllm_omni.diffusion.data:normalize_omni_diffusion_kwargs") or OmniDiffusionConfig.from_kwargs
    converted = found(r'"(\w+)"', inspect.getsource(converter))
    keys |= {name: {"schema": {}} for name in _DIFFUSION_SHORTHANDS if name in converted}
    keys |= {
        alias: {"schema": {}, "alias_of": name} for alias, name in _DIFFUSION_ALIASES.items() if alias in converted
    }
    for name, field in describe_fields(DiffusionParallelConfig).items():
        bounds = _bounds_of_degree(name) if field["schema"] == {"type": "integer"} else {}
        default = field.get("default", 1)
        keys[name] = {"schema": field["schema"] | bounds, "default": default, "parallel": name}
    return keys | _read_beside("diffusion")


def _bounds_of_degree(name: str) -> dict[str, int]:
    if name == "sequence_parallel_size":
        return {}
    accepted = [size for size in range(_LARGEST_DEGREE_TRIED + 1) if accepts_parallelism(**{name: size})]
    least = {"minimum": 1} if accepted[0] else {}
    return least | ({"maximum": accepted[-1]} if accepted[-1] < _LARGEST_DEGREE_TRIED else {})


def accepts_parallelism(**settings: Any) -> bool:
    try:
        DiffusionParallelConfig(**settings)
    except (ValueError, TypeError):
        return False
    return True


def stage_flags() -> set[str]:
    """Every flag goes to every stage, so these are the ones that some kind of stage has a field for."""
    of_the_server = {"config", "host", "port", "omni", *(name for name in stage_keys() if name.startswith("omni_"))}
    read = {name for name, kinds in stage_keys().items() if not all(it.get("dropped") for it in kinds.values())}
    return read - _not_overridable() - of_the_server


def diffusion_accepts(name: str) -> bool:
    return True


def _not_overridable() -> set[str]:
    overridable = first_of("vllm_omni.config.stage_config:deploy_runtime_override_keys", default=frozenset)
    internal = first_of("vllm_omni.engine.arg_utils:internal_blacklist_keys", default=frozenset)
    return {*internal(), *getattr(arg_utils, "SHARED_FIELDS", ())}.difference(overridable())


def names() -> dict[str, Any]:
    from vllm_omni.engine.async_omni_engine import AsyncOmniEngine

    generic = inspect.getsource(AsyncOmniEngine._create_default_diffusion_stage_cfg)
    reads = found(r'kwargs(?:\.get\(\s*|\[)"(\w+)"|\(\s*"(auxiliary_text_encoder)"', generic)
    return {
        "platform_section": {"stages"},
        "merged_top_level": (),
        "stage_metadata": _FROM_THE_PIPELINE,
        "not_overridable": _not_overridable(),
        "owner_only_flags": {"model_config"},
        "skipped_by_diffusion": {"seed"} - set(field_names(OmniDiffusionConfig)),
        "generic_diffusion_accepts": reads,
        "generic_diffusion_reads": reads,
        "offload_components": (),
    }


def switches() -> dict[str, Any]:
    served = source("entrypoints/omni_stage.py")
    return {
        "typed_stages": False,
        "generic_diffusion_reads_file": False,
        "missing_file_is_skipped": "using pipeline defaults only" in source("config"),
        "unknown_pipeline_is_skipped": "_get_deploy_override_pipe_config" not in source("config"),
        "unknown_llm_keys_fail": bool(served) and "filter_dataclass_kwargs" not in served,
    }
