"""The oracle's part for a release that starts its stages from typed configs."""

import dataclasses

from vllm_omni.config.omni_config import extract_diffusion_stage_config_kwargs
from vllm_omni.config.resolver import resolve_omni_config
from vllm_omni.engine import stage_init_utils as init
from vllm_omni.engine.arg_utils import OmniEngineArgs
from vllm_omni.entrypoints.utils import prepare_stage_config_inputs

from tests.engine.config.plain_data import plain

_LLM_KEYS = {field.name for field in dataclasses.fields(OmniEngineArgs)}
# Start-up code and the API server read these from the stage's config.
_READ_BESIDE_THE_WORKER = {"custom_voice_dir", "model_arch", "model_subdir", "tokenizer_subdir"}
# The server takes these out of the flags before it builds the engine.
_SERVER_KEYS = ("model", "robot_openpi_idle_timeout", "collect_stage_metrics", "enable_ar_profiler", "tokenizer")


def resolve(model, args):
    kwargs = {key: value for key, value in args.get_explicit_kwargs_dict().items() if key not in _SERVER_KEYS}
    inputs = prepare_stage_config_inputs(model, kwargs, trust_remote_code=kwargs.get("trust_remote_code"))
    return resolve_omni_config(
        model,
        trust_remote_code=inputs.trust_remote_code,
        cli_overrides=inputs.kwargs,
        deploy_config_path=inputs.deploy_config_path,
        stage_overrides=inputs.stage_overrides,
        strategy_config_path=inputs.strategy_config_path,
    )


def describe(stage, args, replicas, replica_devices):
    projected = init._project_omni_stage_engine_args(stage)
    projected.pop("model_path_resolver", None)
    beside = {key: projected[key] for key in _READ_BESIDE_THE_WORKER & projected.keys()}
    if stage.stage_type == "diffusion":
        passed = extract_diffusion_stage_config_kwargs(projected, stage_id=0, include_engine_adapter_metadata=True)
        passed = {key: value for key, value in passed.items() if key not in ("host", "port")}
    else:
        has_tokenizer = "tokenizer" in projected or "tokenizer_subdir" in projected
        init.apply_cli_tokenizer(projected, cli_tokenizer=args.tokenizer, stage_defines_tokenizer=has_tokenizer)
        init._check_stage_device_layout(stage, projected)
        passed = {key: value for key, value in projected.items() if key in _LLM_KEYS}
    runtime, pooling = stage.runtime_config, stage.pooling_config
    is_pooling = stage.stage_type != "diffusion" and (pooling.runner or "").lower() == "pooling"
    return {
        "stage_id": stage.stage_id,
        "model_stage": stage.model_stage,
        "execution_type": stage.stage_pipeline_config.execution_type.value,
        "input_sources": stage.input_sources,
        "final_output_type": stage.final_output_type if stage.final_output else None,
        "scheduler_cls": stage.scheduler_cls,
        "model_runner": "v2" if stage.model_config.use_v2_model_runner else "v1",
        "async_chunk": stage.connector_config.async_chunk,
        "devices": runtime.devices,
        "num_replicas": replicas,
        "replica_devices": replica_devices or [runtime.devices],
        "world_size": init.get_stage_devices_per_replica(stage),
        "env": {name: str(value) for name, value in (runtime.env or {}).items()},
        "default_sampling_params": plain(stage.model_config.default_sampling_params or {}),
        "engine_args": plain(passed | beside),
        "pooling": repr(pooling.default_pooling_params) if is_pooling else None,
        "cuda_mps": getattr(runtime, "cuda_mps", False),
    }
