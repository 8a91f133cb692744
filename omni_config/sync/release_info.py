"""The behaviours, sets of names and small tables of a release."""

import dataclasses
import inspect
from importlib.metadata import version
from pathlib import Path
from typing import Any

from packaging.version import Version
from transformers.models.auto.configuration_auto import CONFIG_MAPPING
from vllm import PoolingParams, SamplingParams
from vllm.config import CacheConfig
from vllm.transformers_utils.config import _CONFIG_REGISTRY
from vllm_omni.config import config_factory, stage_config
from vllm_omni.config import omni_config as typed
from vllm_omni.diffusion import registry as diffusion_registry
from vllm_omni.diffusion.data import OmniDiffusionConfig
from vllm_omni.diffusion.model_metadata import get_diffusion_model_metadata
from vllm_omni.diffusion.offloader.config import OFFLOAD_COMPONENTS
from vllm_omni.distributed.omni_connectors.factory import OmniConnectorFactory
from vllm_omni.distributed.omni_coordinator import LoadBalancingPolicy
from vllm_omni.engine import arg_utils
from vllm_omni.entrypoints.cli import serve
from vllm_omni.inputs.data import OmniDiffusionSamplingParams

from omni_config.releases.release import DATA_VERSION
from omni_config.sync.schemas import describe_fields, field_names
from omni_config.sync.serve_flags import diffusion_accepts

# Only a running deployment shows this, so it is recorded here from the first release seen to do it.
_DIFFUSION_REATTACHES_SINCE = Version("0.32.0rc1")


def release_info(entries: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {
        "data_version": DATA_VERSION,
        "vllm_omni": version("vllm-omni"),
        "vllm": version("vllm"),
        "switches": _switches(),
        "registry": list(entries),
        "default_files": {
            entry["default_deploy_config_name"]: key
            for key, entry in reversed(entries.items())
            if "default_deploy_config_name" in entry
        },
        "entry_fields": {
            "pipeline": field_names(stage_config.PipelineConfig),
            "stage": field_names(stage_config.StagePipelineConfig),
        },
        "schedulers": {
            "llm_ar": stage_config._scheduler_path(stage_config.OmniARAsyncScheduler),
            "llm_ar_sync": stage_config._scheduler_path(stage_config.OmniARScheduler),
            "llm_generation": stage_config._scheduler_path(stage_config.OmniGenerationScheduler),
        },
        "default_memory_share": describe_fields(CacheConfig)["gpu_memory_utilization"]["default"],
        "names": {group: sorted(names) for group, names in _names().items()},
    }


def section_keys() -> dict[str, Any]:
    """The keys of the mappings that the engine builds an object from."""
    sections = {
        "llm_sampling": SamplingParams,
        "diffusion_sampling": OmniDiffusionSamplingParams,
        "pooling": PoolingParams,
        "duplex_session": stage_config.DuplexSessionRuntimeConfig,
        "speech_cache": getattr(stage_config, "SpeechCacheConfig", None),
    }
    return {name: describe_fields(cls) for name, cls in sections.items() if cls is not None}


def model_facts() -> dict[str, Any]:
    """What model detection needs beyond the registry."""
    return {
        "config_types": sorted({*CONFIG_MAPPING.keys(), *_CONFIG_REGISTRY.keys()}),
        "diffusion_classes": {
            name: _output_type(name) for name in sorted(diffusion_registry.DiffusionModelRegistry.get_supported_archs())
        },
    }


def _output_type(class_name: str) -> str:
    if declared := get_diffusion_model_metadata(class_name).final_output_type:
        return str(declared)
    # The engine imports the class to ask it; reading its source spares importing every model.
    folder, module, _ = diffusion_registry._DIFFUSION_MODELS[class_name]
    source = Path(diffusion_registry.__file__).parent / "models" / folder / f"{module.replace('.', '/')}.py"
    text = source.read_text("utf-8") if source.is_file() else ""
    return "audio" if "support_audio_output: ClassVar[bool] = True" in text else "image"


def _switches() -> dict[str, Any]:
    generic = inspect.signature(config_factory.StageConfigFactory.create_typed_default_diffusion)
    return {
        "async_chunk_is_automatic": stage_config.DeployConfig().async_chunk is None,
        "diffusion_replica_reattaches": Version(version("vllm-omni")) >= _DIFFUSION_REATTACHES_SINCE,
        "frontend_stage_id": "none" if hasattr(serve, "_parse_stage_id") else "-1",
        "generic_diffusion_reads_file": "deploy_config_path" in generic.parameters,
        "index_ties_break_by_name": hasattr(config_factory, "_match_pipeline_key"),
        "platform_takes_empty_lists": _takes_empty_platform_list(),
        "sequence_degrees_multiply": _accepts_parallelism(ulysses_degree=2, allgather_degree=2),
        "v2_runner_checks_session": hasattr(stage_config, "validate_native_mrv2_session"),
    }


def _takes_empty_platform_list() -> bool:
    try:
        stage_config._apply_platform_overrides(stage_config.DeployConfig(platforms={"cuda": []}), "cuda")
    except AttributeError:
        return False
    return True


def _accepts_parallelism(**settings: Any) -> bool:
    try:
        typed.OmniStageDiffusionParallelConfig(**settings)
    except ValueError:
        return False
    return True


def _names() -> dict[str, Any]:
    top_level = {field.name for field in dataclasses.fields(stage_config.DeployConfig)}
    internal = arg_utils.internal_blacklist_keys() | arg_utils.SHARED_FIELDS
    backends = ("attention_backend", "linear_backend", "moe_backend")
    modes = ("batch", "spatial_shard_height", "spatial_shard_width", "tile")
    worker_fields = {field.name for field in dataclasses.fields(OmniDiffusionConfig)}
    candidates = worker_fields | typed._STAGE_ENGINE_FIELDS | internal | set(stage_config._STAGE_DEPLOY_FIELDS)
    return {
        "top_level": top_level,
        "pipeline_wide": stage_config.PIPELINE_WIDE_ENGINE_FIELDS,
        "platform_section": {"stages", "model_runner"} | ({"cuda_mps"} & top_level),
        "merged_top_level": {"connectors", *getattr(stage_config, "_DEPLOY_DEEP_MERGE_KEYS", ())},
        "merged_in_stage": stage_config._DEEP_MERGE_KEYS,
        "stage_reserved": stage_config._STAGE_RESERVED_KEYS,
        "stage_declared": stage_config._STAGE_DEPLOY_FIELDS,
        "beats_engine_extras": backends if hasattr(stage_config, "_normalize_stage_backend_fields") else (),
        "stage_metadata": typed._LEGACY_STAGE_METADATA_EXTRA_FIELDS,
        "not_overridable": internal - stage_config.deploy_runtime_override_keys(),
        "owner_only_flags": getattr(typed, "_OWNER_ONLY_GLOBAL_STAGE_CLI_FIELDS", ()),
        "skipped_by_diffusion": typed._DIFFUSION_SHARED_ONLY_ENGINE_FIELDS,
        "generic_diffusion_accepts": {name for name in candidates if diffusion_accepts(name)},
        "generic_diffusion_reads": worker_fields,
        "vae_parallel_modes": [mode for mode in modes if _accepts_parallelism(vae_parallel_mode=mode)],
        "offload_components": OFFLOAD_COMPONENTS,
        "connector_classes": OmniConnectorFactory.list_registered_connectors(),
        "load_balancing_policies": [policy.value for policy in LoadBalancingPolicy],
    }
