"""What the loader is asked about a stage: the checkpoint, and the settings that may change what it holds."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

from omni_config.checkpoint.headers import Unreadable
from omni_config.resolve.resolution import Resolution, ResolvedStage

# Any setting that is not named here is taken to matter, so a new one can cost a probe but never gives a stale answer.
# The loader is not given these. Offload moves weights that are loaded, and omni_config.memory works that out.
_WITHOUT_BEARING = re.compile(
    "devices|num_replicas|num_gpus|env|model|revision|hf_token|served_model_name|seed|log_.*|.*profil.*|download_dir"
    "|gpu_memory_utilization|kv_cache_memory_bytes|num_gpu_blocks_override|kv_transfer_config|kv_offloading_.*"
    "|.*offload.*|dlo_.*|pin_cpu_memory|host_weight_runtime_.*|enable_sleep_mode|.*lora.*|speculative_config"
    "|enforce_eager|.*compil.*|.*cuda_?graph.*|.*attention_(backend|config)|(moe|linear|all2all)_backend"
    "|cache_(backend|config|strategy)|enable_cache_dit_summary|vae_use_(slicing|tiling)|flow_shift"
    "|.*_cls|engine_backend|logits_processors|trust_remote_code|(async_)?schedul.*|.*prefix_cach.*|mm_processor_.*"
    "|load_format|model_loader_extra_config|safetensors_.*|.*weight_load.*|use_tqdm_on_load|allowed_.*"
    "|distributed_.*|nnodes|node_rank|host|.*port|.*_addr(ess)?|numa_.*|.*_timeout.*|data_parallel_(backend|.*_lb)"
)
# The loader is given these, but they size only buffers, which count in no bound.
_SIZE_BUFFERS = ("max_model_len", "max_num_seqs", "max_num_batched_tokens", "enable_chunked_prefill", "block_size")
_BRING_OTHER_FILES = ("hf_config_path", "model_paths", "custom_pipeline_args")
_FROM_THE_TOPOLOGY = ("model_stage", "hf_config_name", "engine_output_type", "model_path_resolver", "omni_kv_config")
_IMPLIED = ("model_arch", "model_class_name", "model_subdir", "tokenizer_subdir")


@dataclass(frozen=True)
class Question:
    release: str
    model: str
    revision: str | None
    kind: str
    arguments: Mapping[str, Any]
    """The engine's."""
    ranks: tuple[int, ...]
    """Those of which one holds the most."""

    @property
    def key(self) -> str:
        arguments = {key: value for key, value in self.arguments.items() if key not in _SIZE_BUFFERS}
        text = json.dumps([self.release, self.model, self.revision, self.kind, _plain(arguments)], default=str)
        return hashlib.sha256(text.encode()).hexdigest()


def question_for(resolution: Resolution, stage: ResolvedStage, settings: Mapping[str, Any]) -> Question:
    """`settings` are the stage's values, perhaps changed. Raises Unreadable."""
    if other := next((key for key in _BRING_OTHER_FILES if settings.get(key)), None):
        raise Unreadable(f"`{other}` brings in files or code from outside the checkpoint")
    kind, specs = stage.topology.kind, resolution.release.keys
    arguments = {key: value for key, value in stage.topology.written.items() if key in _FROM_THE_TOPOLOGY}
    arguments |= {it.address[0]: it.value for it in resolution.settings(stage) if it.address[0] in _IMPLIED}
    if kind == "llm":
        arguments["async_chunk"] = stage.async_chunk
    for key in filterfalse(_WITHOUT_BEARING.fullmatch, settings):
        value, spec = settings[key], specs.get(key, {}).get(kind, {})
        if value == spec.get("default"):
            continue
        if kind == "diffusion" and "parallel" in spec:
            arguments.setdefault("parallel_config", {})[key] = value
        else:
            arguments[key] = value
    model = str(settings.get("model") or resolution.model)
    tensor, pipeline = settings.get("tensor_parallel_size", 1), settings.get("pipeline_parallel_size", 1)
    return Question(
        release=resolution.release.version,
        model=os.path.abspath(model) if os.path.isdir(model) else model,
        revision=settings.get("revision") or resolution.flags.get("revision"),
        kind=kind,
        arguments=arguments,
        ranks=(0,) if pipeline == 1 else (0, max(stage.world_size, tensor * pipeline) - 1),
    )


def _plain(value: Any) -> Any:
    """The same for any order of keys, which need not all be text."""
    if isinstance(value, dict):
        return sorted([str(key), _plain(item)] for key, item in value.items())
    return value
