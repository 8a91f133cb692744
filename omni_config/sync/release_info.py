"""The behaviours and sets of names of a release that the compiler resolves."""

import dataclasses
import inspect
from importlib.metadata import version
from typing import Any

from packaging.version import Version
from vllm.config import CacheConfig
from vllm_omni.config import config_factory, stage_config
from vllm_omni.config.pipeline_registry import OMNI_PIPELINES
from vllm_omni.distributed.omni_connectors.factory import OmniConnectorFactory
from vllm_omni.distributed.omni_coordinator import LoadBalancingPolicy
from vllm_omni.engine import stage_init_utils
from vllm_omni.entrypoints.cli import serve

from omni_config.sync.installed import stage_reader
from omni_config.sync.old_names import stage_file_names
from omni_config.sync.schemas import describe_fields, field_names

# Only a running deployment shows this, so it is recorded here from the first release seen to do it.
_DIFFUSION_REATTACHES_SINCE = Version("0.32.0rc1")


def release_info(entries: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {
        "switches": _switches(),
        "registry": list(OMNI_PIPELINES),
        "default_files": {
            entry["default_deploy_config_name"]: key
            for key, entry in reversed(entries.items())
            if "default_deploy_config_name" in entry and key in OMNI_PIPELINES
        },
        "entry_fields": {
            "pipeline": sorted({*field_names(stage_config.PipelineConfig), "default_deploy_config_name"}),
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


def _switches() -> dict[str, Any]:
    stages, factory = stage_reader(), inspect.getsource(config_factory)
    connector_choice = inspect.getsource(stage_init_utils.get_stage_connector_spec)
    return {
        "aligner_is_a_stage": "inject_forced_aligner_stage" in factory,
        "async_chunk_is_automatic": stage_config.DeployConfig().async_chunk is None,
        "connectors_without_chunks": "if not async_chunk" not in connector_choice,
        "diffusion_replica_reattaches": Version(version("vllm-omni")) >= _DIFFUSION_REATTACHES_SINCE,
        "frontend_stage_id": "none" if hasattr(serve, "_parse_stage_id") else "-1",
        "hsdp_excludes_pipeline": not stages.accepts_parallelism(use_hsdp=True, pipeline_parallel_size=2),
        "index_ties_break_by_name": hasattr(config_factory, "_match_pipeline_key"),
        "llm_devices_are_counted": hasattr(stage_init_utils, "_check_stage_device_layout"),
        "name_match_reads_path": not hasattr(config_factory, "_name_match_candidate"),
        "platform_takes_empty_lists": _takes_empty_platform_list(),
        "replicas_need_devices": len(stage_init_utils.split_devices_for_replicas(None, 2, 1, 0)) < 2,
        "senders_take_no_chunks": '"sender"' in connector_choice,
        "sequence_degrees_multiply": stages.accepts_parallelism(ulysses_degree=2, allgather_degree=2),
        "skips_mm_profiling": 'setdefault("skip_mm_profiling"' in inspect.getsource(stage_config),
        "stop_ids_are_added": hasattr(stage_config, "merge_sampling_constraints"),
        "v2_runner_checks_session": hasattr(stage_config, "validate_native_mrv2_session"),
        **stages.switches(),
    }


def _takes_empty_platform_list() -> bool:
    try:
        stage_config._apply_platform_overrides(stage_config.DeployConfig(platforms={"cuda": []}), "cuda")
    except AttributeError:
        return False
    return True


def _names() -> dict[str, Any]:
    stages = stage_reader()
    backends = ("attention_backend", "linear_backend", "moe_backend")
    modes = ("batch", "spatial_shard_height", "spatial_shard_width", "tile")
    return {
        "top_level": {field.name for field in dataclasses.fields(stage_config.DeployConfig)},
        "pipeline_wide": getattr(stage_config, "PIPELINE_WIDE_ENGINE_FIELDS", None)
        or stage_config._PIPELINE_WIDE_ENGINE_FIELDS,
        "merged_in_stage": stage_config._DEEP_MERGE_KEYS,
        "stage_reserved": stage_config._STAGE_RESERVED_KEYS,
        "stage_declared": stage_config._STAGE_DEPLOY_FIELDS,
        "beats_engine_extras": backends if hasattr(stage_config, "_normalize_stage_backend_fields") else (),
        "vae_parallel_modes": [mode for mode in modes if stages.accepts_parallelism(vae_parallel_mode=mode)],
        "connector_classes": OmniConnectorFactory.list_registered_connectors(),
        "load_balancing_policies": [policy.value for policy in LoadBalancingPolicy],
        **stages.names(),
        **stage_file_names(),
    }
