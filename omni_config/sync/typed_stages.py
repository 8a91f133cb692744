"""What a stage takes in a release that starts it from a typed config, which refuses every other key."""

import dataclasses
import inspect
from typing import Any

from vllm.config import KernelConfig
from vllm_omni.config import config_factory, stage_config
from vllm_omni.config import omni_config as typed
from vllm_omni.diffusion.data import OmniDiffusionConfig, VideoOutputTransportConfig
from vllm_omni.diffusion.offloader.config import OFFLOAD_COMPONENTS
from vllm_omni.engine import arg_utils

from omni_config.sync.schemas import describe_fields, schema_of

# Read by the engine's start-up code or its API server, although no worker's config has a field for them.
_READ_OUTSIDE_THE_WORKER = {
    "custom_voice_dir",
    "devices",
    "env",
    "model_arch",
    "model_subdir",
    "num_replicas",
    "parallel_config",
    "quantization",
    "tokenizer_subdir",
}
# Worked out again after the stage's config is built.
_DERIVED = {"has_sampling_extra_args", "num_gpus"}
# Other names for a diffusion key, which the engine converts before it checks them.
_DIFFUSION_ALIASES = {
    "diffusion_quantization_config": "quantization_config",
    "diffusion_streaming_output": "streaming_output",
    "kv_cache_skip_layers": "diffusion_kv_cache_skip_layers",
    "kv_cache_skip_steps": "diffusion_kv_cache_skip_steps",
    "max_batch_size": "max_num_seqs",
    "static_lora_scale": "lora_scale",
}
_DIFFUSION_SHORTHANDS = {"auxiliary_text_encoder", "diffusion_attention_backend", "fastvideo_vsa_topk"}


def stage_keys() -> dict[str, dict[str, Any]]:
    by_kind = {"llm": _llm_keys(), "diffusion": _diffusion_keys()}
    names = sorted({name for keys in by_kind.values() for name in keys})
    return {name: {kind: keys[name] for kind, keys in by_kind.items() if name in keys} for name in names}


def _fields_of(cls: Any) -> set[str]:
    return {field.name for field in dataclasses.fields(cls)}


def _common_fields() -> dict[str, dict[str, Any]]:
    fields: dict[str, dict[str, Any]] = {}
    sections: list[tuple[Any, dict[str, str]]] = [
        (typed.OmniStageModelConfig, {}),
        (typed.OmniStageLoadConfig, typed._LOAD_CONFIG_ENGINE_FIELD_MAP),
        (typed.OmniStageCacheConfig, typed._CACHE_CONFIG_ENGINE_FIELD_MAP),
        (typed.OmniStageSchedulerConfig, typed._SCHEDULER_CONFIG_ENGINE_FIELD_MAP),
        (typed.OmniStageConnectorConfig, {}),
        (typed.OmniStagePoolingConfig, {}),
        (typed.OmniStageRuntimeConfig, {}),
        (typed.BaseVllmOmniStageConfig, {}),
    ]
    for cls, names in sections:
        for name, field in describe_fields(cls).items():
            fields.setdefault(names.get(name, name), field)
    fields["disable_hybrid_kv_cache_manager"] = {"schema": {"type": "boolean"}}
    fields["quantization"] = fields["quantization_config"]
    fields["parallel_config"] = {"schema": {}}
    fields["load_format"] = {**fields["load_format"], "lower_case": True}
    if hasattr(stage_config, "_normalize_stage_backend_fields"):
        kernels = describe_fields(KernelConfig)
        fields |= {name: {**kernels[name], "snake_case": True} for name in ("moe_backend", "linear_backend")}
    return fields


def _llm_keys() -> dict[str, dict[str, Any]]:
    fields = _common_fields()
    parallel = describe_fields(typed.OmniStageParallelConfig)
    for nested_name, name in typed._PARALLEL_CONFIG_ENGINE_FIELD_MAP.items():
        fields[name] = {**parallel[nested_name], "parallel": nested_name}
    passed_on = (_fields_of(arg_utils.OmniEngineArgs) | _READ_OUTSIDE_THE_WORKER) - _DERIVED
    return {name: _mark(fields[name], dropped=name not in passed_on) for name in typed._LLM_STAGE_ENGINE_FIELDS}


def _diffusion_keys() -> dict[str, dict[str, Any]]:
    common = _common_fields()
    fields = dict(common)
    for name, field in describe_fields(typed._DiffusionConfigProjection).items():
        if name not in typed._COMMON_STAGE_ENGINE_FIELDS or not common[name]["schema"]:
            fields[name] = field
    fields["dtype"] = {"schema": {"type": "string"}, "default": "auto"}
    fields["diffusion_attention_config"] = {"schema": {"type": "object"}}
    fields["video_output_transport"] = {"schema": schema_of(VideoOutputTransportConfig)}
    parallel = describe_fields(typed.OmniStageDiffusionParallelConfig)
    fields |= {name: {**parallel[name], "parallel": name} for name in typed._DIFFUSION_PARALLEL_CONFIG_ENGINE_FIELDS}

    owned = set(typed._DIFFUSION_OWNED_STAGE_ENGINE_FIELDS)
    shorthands = _DIFFUSION_SHORTHANDS & set(stage_config._STAGE_DEPLOY_FIELDS)
    worker_fields = _fields_of(OmniDiffusionConfig) - set(getattr(typed, "_DIFFUSION_INTERNAL_FIELDS", ()))
    accepted = owned | worker_fields | set(stage_config._STAGE_DEPLOY_FIELDS) | typed._DIFFUSION_STAGE_METADATA_FIELDS
    passed_on = (worker_fields & owned) | _READ_OUTSIDE_THE_WORKER | typed._DIFFUSION_PARALLEL_CONFIG_ENGINE_FIELDS
    passed_on = (passed_on | shorthands) - _DERIVED
    keys = {
        name: _mark(fields[name] if name in owned else {"schema": {}}, name not in passed_on, name not in owned)
        for name in accepted - typed._DIFFUSION_SHARED_ONLY_ENGINE_FIELDS
    }
    for alias, name in _DIFFUSION_ALIASES.items():
        # An alias reaches only the diffusion config itself, so one for a key kept elsewhere is lost.
        lost = name not in typed._DIFFUSION_STAGE_ENGINE_FIELDS
        keys[alias] = _mark({"schema": {} if lost else keys[name]["schema"], "alias_of": name}, lost, True)
    return keys


def _mark(field: dict[str, Any], dropped: bool, unowned: bool = False) -> dict[str, Any]:
    return field | ({"dropped": True} if dropped else {}) | ({"unowned": True} if unowned else {})


def accepts_parallelism(**settings: Any) -> bool:
    try:
        typed.OmniStageDiffusionParallelConfig(**settings)
    except ValueError:
        return False
    return True


def stage_flags() -> set[str]:
    return set(typed._global_stage_cli_fields())


def diffusion_accepts(name: str) -> bool:
    try:
        typed.normalize_and_validate_diffusion_engine_ingress_kwargs({name: None}, stage_id=0)
    except ValueError:
        return False
    return True


def names() -> dict[str, Any]:
    internal = arg_utils.internal_blacklist_keys() | arg_utils.SHARED_FIELDS
    worker_fields = _fields_of(OmniDiffusionConfig)
    candidates = worker_fields | typed._STAGE_ENGINE_FIELDS | internal | set(stage_config._STAGE_DEPLOY_FIELDS)
    return {
        "platform_section": {"stages", "model_runner"} | ({"cuda_mps"} & _fields_of(stage_config.DeployConfig)),
        "merged_top_level": {"connectors", *getattr(stage_config, "_DEPLOY_DEEP_MERGE_KEYS", ())},
        "stage_metadata": typed._LEGACY_STAGE_METADATA_EXTRA_FIELDS,
        "not_overridable": internal - stage_config.deploy_runtime_override_keys(),
        "owner_only_flags": getattr(typed, "_OWNER_ONLY_GLOBAL_STAGE_CLI_FIELDS", ()),
        "skipped_by_diffusion": typed._DIFFUSION_SHARED_ONLY_ENGINE_FIELDS,
        "generic_diffusion_accepts": {name for name in candidates if diffusion_accepts(name)},
        "generic_diffusion_reads": worker_fields,
        "offload_components": OFFLOAD_COMPONENTS,
    }


def switches() -> dict[str, Any]:
    generic = inspect.signature(config_factory.StageConfigFactory.create_typed_default_diffusion)
    return {"typed_stages": True, "generic_diffusion_reads_file": "deploy_config_path" in generic.parameters}
