"""The oracle's part for a release that starts its stages from dictionaries."""

import contextlib
import copy
import dataclasses
import functools
import importlib
import math
import types
from typing import Annotated
from unittest import mock

from pydantic import TypeAdapter
from vllm import config as vllm_config
from vllm_omni.config import config_factory
from vllm_omni.diffusion.data import OmniDiffusionConfig, normalize_omni_diffusion_kwargs
from vllm_omni.engine import stage_init_utils as init
from vllm_omni.engine.arg_utils import OmniEngineArgs
from vllm_omni.engine.async_omni_engine import AsyncOmniEngine
from vllm_omni.entrypoints.stage_utils import resolve_stage_physical_devices
from vllm_omni.entrypoints.utils import _convert_dataclasses_to_dict, filter_dataclass_kwargs
from vllm_omni.platforms import current_omni_platform

from tests.engine.config.plain_data import plain

_DIFFUSION_KEYS = {field.name for field in dataclasses.fields(OmniDiffusionConfig)}
_READ_BESIDE_THE_WORKER = {"custom_voice_dir", "model_arch", "model_subdir", "tokenizer_subdir"}
# vLLM builds these from the arguments, and pydantic then converts and checks each value.
_CONFIGS = ("ModelConfig", "CacheConfig", "SchedulerConfig", "ParallelConfig")
_CONVERTED = ("max_num_seqs", "max_num_batched_tokens", "gpu_memory_utilization", "enforce_eager", "seed")
_CONVERTED += ("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size", "trust_remote_code")


class _ResolvedError(Exception):
    """Stops the engine's constructor before it starts anything."""


class _Engine(AsyncOmniEngine):
    def _resolve_stage_configs(self, *args, **kwargs):
        raise _ResolvedError(*super()._resolve_stage_configs(*args, **kwargs), self._omni_lb_policy)


def resolve(model, args):
    kwargs = {key: value for key, value in args.get_explicit_kwargs_dict().items() if key != "model"}
    merge = mock.Mock(wraps=config_factory.merge_pipeline_deploy)
    try:
        with (
            mock.patch.object(config_factory, "merge_pipeline_deploy", merge),
            # It parses the whole file again, only to look for `modes`, which no input here has.
            mock.patch("vllm_omni.entrypoints.utils.filter_stages", lambda path, stages, flags: stages),
        ):
            _Engine(model, **kwargs)
    except _ResolvedError as resolved:
        path, stages, policy = resolved.args
    generic = types.SimpleNamespace(model_type="generic_diffusion")
    chosen = merge.call_args.args[0] if merge.called else generic
    return types.SimpleNamespace(stage_configs=stages, config_path=path, omni_lb_policy=policy, pipeline_config=chosen)


@contextlib.contextmanager
def without_downloads():
    """Keeps the engine from looking for the model's folders, and for the worker class of a device."""
    with contextlib.ExitStack() as stack:
        for name in {"_resolve_model_tokenizer_paths", "_resolve_model_path"} & vars(init).keys():
            stack.enter_context(mock.patch.object(init, name, lambda model, _: model))
        stack.enter_context(mock.patch.object(init, "resolve_worker_cls"))
        with contextlib.suppress(ImportError):
            audex = importlib.import_module("vllm_omni.model_executor.models.audex.checkpoint")
            for name in (name for name in vars(audex) if name.startswith("ensure_")):
                stack.enter_context(mock.patch.object(audex, name, lambda model, **_: model or "downloaded"))
        stack.enter_context(mock.patch.object(OmniDiffusionConfig, "_resolve_master_port"))
        yield


def describe(stage, args, replicas, replica_devices):
    with without_downloads():
        given = init.build_engine_args_dict(stage, args.model, cli_tokenizer=args.tokenizer)
        is_diffusion = stage.stage_type == "diffusion"
        passed = _diffusion_arguments(given) if is_diffusion else llm_arguments(stage, given)
    runtime, worker = stage.runtime, given.get("worker_type")
    devices = devices_of(stage)
    if replica_devices and len(replica_devices) < replicas:
        raise IndexError("the engine looks up the devices of each replica")
    beside = {key: given[key] for key in _READ_BESIDE_THE_WORKER & given.keys() if given[key]}
    is_pooling = not is_diffusion and str(given.get("runner")).lower() == "pooling"
    return {
        "stage_id": stage.stage_id,
        "model_stage": given["model_stage"],
        "execution_type": "diffusion" if is_diffusion else f"llm_{worker}",
        "input_sources": list(stage.get("engine_input_source", ())),
        "final_output_type": stage.final_output_type if stage.final_output else None,
        "scheduler_cls": None if is_diffusion else given.get("scheduler_cls"),
        "async_chunk": given.get("async_chunk", False),
        "devices": devices,
        "num_replicas": replicas,
        "replica_devices": replica_devices or [devices],
        "env": {name: str(value) for name, value in init._to_dict(runtime.get("env") or {}).items()},
        "default_sampling_params": init._to_dict(stage.get("default_sampling_params") or {}),
        "engine_args": plain(_as_the_worker_reads(passed, is_diffusion) | beside),
        "pooling": repr(stage.get("default_pooling_params")) if is_pooling else None,
    }


def _as_the_worker_reads(passed, is_diffusion):
    """Two ways of saying the same then look the same."""
    fields = dataclasses.fields(OmniDiffusionConfig if is_diffusion else OmniEngineArgs)
    read = {field.name: field.default for field in fields if type(field.default) in (bool, int, float, str)} | passed
    read.pop("omni_lb_policy", None)
    if is_diffusion:
        read.setdefault("model_arch", read.get("model_class_name"))
        return read | {"cache_config": read["cache_config"] if isinstance(read.get("cache_config"), dict) else {}}
    compilation = _convert_dataclasses_to_dict(_default_compilation()) | read.get("compilation_config", {})
    return read | {"load_format": read["load_format"].lower(), "compilation_config": compilation}


_default_compilation = functools.cache(vllm_config.CompilationConfig)


def devices_of(stage):
    """As the engine puts them into the variable that shows a stage its devices."""
    written = stage.runtime.get("devices")
    with mock.patch.object(current_omni_platform, "device_control_env_var", "NO_SUCH_VARIABLE", create=True):
        listed = resolve_stage_physical_devices(stage.stage_id, written)
    return written if isinstance(written, str) else listed


def llm_arguments(stage, given):
    passed = {key: value for key, value in filter_dataclass_kwargs(OmniEngineArgs, given).items() if value is not None}
    passed |= {key: _adapter(key).validate_python(passed[key]) for key in _CONVERTED if key in passed}
    if hasattr(init, "_check_stage_device_layout"):
        init._check_stage_device_layout(stage, passed)
    elif (devices := devices_of(stage)) not in (None, "", "cpu"):
        # vLLM finds this out only on a GPU.
        ranks = math.prod(passed.get(f"{name}_parallel_size", 1) for name in ("tensor", "pipeline", "data"))
        assert len(devices.split(",")) >= ranks, "fewer devices than ranks"
    if {"max_num_batched_tokens", "max_num_seqs"} <= passed.keys():
        sizes = {name: passed[name] for name in ("max_num_batched_tokens", "max_num_seqs")}
        vllm_config.SchedulerConfig(**sizes, max_model_len=1, is_encoder_decoder=False)
    return passed


@functools.cache
def _adapter(key):
    fields = (getattr(vllm_config, name).__pydantic_fields__ for name in _CONFIGS)
    field = next(it[key] for it in fields if key in it)
    return TypeAdapter(Annotated[field.annotation, None, *field.metadata])


def _diffusion_arguments(given):
    config = OmniDiffusionConfig.from_kwargs(**copy.deepcopy(given))
    passed = {key: value for key, value in normalize_omni_diffusion_kwargs(given).items() if key in _DIFFUSION_KEYS}
    passed = {key: value for key, value in passed.items() if value is not None and key not in ("host", "port")}
    return passed | {"parallel_config": config.parallel_config, "num_gpus": config.parallel_config.world_size}
