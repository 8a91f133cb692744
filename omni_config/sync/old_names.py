"""The names that an old release knows: its pipelines, and the keys of the files that it reads."""

import dataclasses
from typing import Any

import yaml

from omni_config.sync.installed import PACKAGE, first_of, found, source

# The format has no class to ask, so these are looked for in the engine's code.
_ENTRY_KEYS = (
    *("stage_id", "stage_type", "runtime", "engine_args", "engine_input_source", "input_sources"),
    *("final_output", "final_output_type", "is_comprehension", "is_prefill_only", "is_decode_only"),
    *("custom_process_input_func", "prompt_expand_func", "cfg_kv_collect_func", "default_sampling_params"),
    *("input_connectors", "output_connectors", "input_modalities", "modalities", "session_mode", "tts_args"),
)
_RUNTIME_KEYS = ("devices", "env", "max_batch_size", "num_replicas", "requires_multimodal_data")
_READ_FROM_ITS_RUNTIME = r'runtime(?:_cfg)?(?:, |\.get\(|\[)"(\w+)"'


def pipeline_names() -> list[str]:
    """The registry's keys, where there is one, and the model types that have a file of stages."""
    registered = first_of("vllm_omni.config.pipeline_registry:_OMNI_PIPELINES", default={})
    return list(dict.fromkeys([*registered, *_stage_files()]))


def deploy_file_names() -> dict[str, Any]:
    """Empty for a release that takes no deploy file."""
    deploy = first_of("vllm_omni.config.stage_config:DeployConfig")
    stage = first_of("vllm_omni.config.stage_config:StageDeployConfig")
    return {
        "top_level": [field.name for field in dataclasses.fields(deploy)] if deploy else [],
        "stage_reserved": _reserved_keys() if stage else [],
    }


def _reserved_keys() -> set[str]:
    names = ("_STAGE_RESERVED_KEYS", "_STAGE_NON_ENGINE_KEYS")
    reserved = first_of(*(f"vllm_omni.config.stage_config:{name}" for name in names))
    return {*reserved, "stage_id", "engine_args", "runtime"}


def stage_file_names() -> dict[str, Any]:
    """For the files that have `stage_args`."""
    code = source("engine", "entrypoints", "distributed/omni_connectors/utils", "config")
    if ".stage_args" not in code:
        return {}
    in_runtime = found(_READ_FROM_ITS_RUNTIME, source("engine", "entrypoints"))
    return {
        "stage_file_models": _stage_files(),
        "stage_file_entry": found(r'[."](\w+)', code).intersection(_ENTRY_KEYS),
        "stage_file_runtime": in_runtime.intersection(_RUNTIME_KEYS) | {"process"},
    }


def _stage_files() -> list[str]:
    paths = sorted(PACKAGE.rglob("stage_configs/*.yaml"))
    return list(dict.fromkeys(path.stem for path in paths if "stage_args" in yaml.safe_load(path.read_bytes())))
