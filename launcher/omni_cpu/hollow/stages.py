"""Loads one rank of a stage as the engine's worker does, and says what it holds."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from vllm.config import LoadConfig, set_current_vllm_config
from vllm.model_executor.layers.attention_layer_base import AttentionLayerBase
from vllm.model_executor.model_loader import get_model
from vllm.v1.kv_cache_interface import FullAttentionSpec
from vllm.v1.worker.gpu_worker import init_worker_distributed_environment
from vllm.v1.worker.workspace import init_workspace_manager
from vllm_omni.config.omni_config import extract_diffusion_stage_config_kwargs
from vllm_omni.diffusion.data import OmniDiffusionConfig
from vllm_omni.diffusion.forward_context import set_forward_context
from vllm_omni.diffusion.model_loader.diffusers_loader import DiffusersPipelineLoader
from vllm_omni.diffusion.offloader.module_collector import ModuleDiscovery
from vllm_omni.diffusion.worker.diffusion_worker import DiffusionWorker
from vllm_omni.engine import stage_init_utils
from vllm_omni.engine.arg_utils import OmniEngineArgs

from omni_cpu.hollow.inventory import inventory
from omni_cpu.hollow.tensors import DEVICE

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json", "tekken.json")


def load_stage(request: dict[str, Any], loading: AbstractContextManager[Any]) -> dict[str, Any]:
    """`request` has the stage's `kind`, its `model` folder, its engine `arguments` and the `rank` to play."""
    arguments = dict(request["arguments"])
    model = stage_init_utils._resolve_model_path(request["model"], arguments)
    arguments["model"] = stage_init_utils._resolve_model_tokenizer_paths(model, arguments)
    load = _load_diffusion if request["kind"] == "diffusion" else _load_llm
    return load(arguments, request["rank"], loading)


def _load_llm(arguments: dict[str, Any], rank: int, loading: AbstractContextManager[Any]) -> dict[str, Any]:
    os.environ["VLLM_ALLOW_LONG_MAX_MODEL_LEN"] = "1"  # As the engine does for every stage.
    arguments |= {"worker_cls": "auto", "enforce_eager": True, "distributed_executor_backend": "mp"}
    tokenizer = Path(arguments.get("tokenizer") or arguments["model"])
    arguments["skip_tokenizer_init"] = not any((tokenizer / name).exists() for name in _TOKENIZER_FILES)
    known = stage_init_utils.filter_dataclass_kwargs(OmniEngineArgs, arguments)
    config = OmniEngineArgs(**known).create_engine_config()
    config.device_config.device = DEVICE
    with set_current_vllm_config(config):
        init_worker_distributed_environment(config, rank, "env://", rank, "gloo")
        init_workspace_manager(DEVICE, 1)
        with loading:
            model = get_model(vllm_config=config)
        return {
            "tensors": inventory(model),
            "kv_bytes_per_token": _kv_bytes_per_token(config),
            "length": config.model_config.max_model_len,
        }


def _kv_bytes_per_token(config: Any) -> int | None:
    """None unless every layer keeps every token."""
    layers = config.compilation_config.static_forward_context.values()
    specs = [layer.get_kv_cache_spec(config) for layer in layers if isinstance(layer, AttentionLayerBase)]
    specs = [spec for spec in specs if spec is not None]
    if not all(isinstance(spec, FullAttentionSpec) for spec in specs):
        return None
    parallel = config.parallel_config
    sharers = parallel.decode_context_parallel_size * parallel.prefill_context_parallel_size
    return int(sum(spec.page_size_bytes // spec.block_size for spec in specs) // sharers)


def _load_diffusion(arguments: dict[str, Any], rank: int, loading: AbstractContextManager[Any]) -> dict[str, Any]:
    # The stage's config gives `extras` its default. Other threads would touch the tensors.
    arguments = {"extras": {}, **arguments, "enable_multithread_weight_load": False}
    fields = extract_diffusion_stage_config_kwargs(arguments, stage_id=0, include_engine_adapter_metadata=True)
    config = OmniDiffusionConfig(**{name: value for name, value in fields.items() if value is not None})
    config.enrich_config()
    config.num_gpus = config.parallel_config.world_size
    worker = DiffusionWorker(local_rank=rank, rank=rank, od_config=config, skip_load_model=True)
    # HSDP has set the size of the group. It shards a model that is already loaded, which is the caller's arithmetic.
    config.parallel_config.use_hsdp = False
    loader = DiffusersPipelineLoader(LoadConfig(use_tqdm_on_load=False), config)
    with (
        set_forward_context(vllm_config=worker.vllm_config, omni_diffusion_config=config),
        set_current_vllm_config(worker.vllm_config),
        loading,
    ):
        pipeline = loader.load_model(str(DEVICE), config.diffusion_load_format)
    found = ModuleDiscovery.discover(pipeline)
    roles = {name.partition(".")[0]: "encoder" for name in found.encoder_names}
    roles |= {name.partition(".")[0]: "transformer" for name in found.dit_names}
    return {"tensors": inventory(pipeline, roles), "kv_bytes_per_token": None, "length": None}
