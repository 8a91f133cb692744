"""The engine's own workers and model runners, less their device set-up."""

import inspect
from typing import Any

import torch
import vllm.v1.worker.cpu.shm  # noqa: F401  vLLM's stand-ins for CUDA streams and events, put in place on import
from vllm.utils.import_utils import resolve_obj_by_qualname
from vllm.utils.torch_utils import set_random_seed
from vllm.v1.sample.ops import topk_topp_sampler
from vllm.v1.worker.block_table import BlockTable
from vllm.v1.worker.gpu_worker import init_worker_distributed_environment
from vllm.v1.worker.worker_base import CompilationTimes
from vllm.v1.worker.workspace import init_workspace_manager
from vllm_omni.worker.base import OmniGPUWorkerBase
from vllm_omni.worker.gpu_ar_worker import GPUARWorker
from vllm_omni.worker.gpu_generation_worker import GPUGenerationWorker

from omni_cpu import experts
from omni_cpu.platform import logger

_KV_CACHE_BYTES = 256 * 2**20


class _CpuWorker(OmniGPUWorkerBase):
    v2_runner: str

    def init_device(self) -> None:
        self.device = torch.device("cpu")
        self.parallel_config.disable_custom_all_reduce = True
        init_worker_distributed_environment(
            self.vllm_config, self.rank, self.distributed_init_method, self.local_rank, "gloo"
        )
        set_random_seed(self.model_config.seed)
        init_workspace_manager(self.device, 1)
        _replace_gpu_calls()
        self.use_v2_model_runner = getattr(self.model_config, "use_v2_model_runner", False)
        runner = resolve_obj_by_qualname(self.v2_runner) if self.use_v2_model_runner else self.model_runner_cls
        version = "V2" if self.use_v2_model_runner else "V1"
        logger.info("Stage %s runs on CPU with Model Runner %s.", self.model_config.stage_id, version)
        self.model_runner = runner(self.vllm_config, self.device)

    def load_model(self, *args: Any, **kwargs: Any) -> None:
        super().load_model(*args, **kwargs)
        _drop_unknown_arguments(self.model_runner.get_model())

    def determine_available_memory(self) -> int:
        """The size of the KV cache. `gpu_memory_utilization` is a share of a GPU, too much to take of the host."""
        if self.cache_config.kv_cache_memory_bytes:
            return int(self.cache_config.kv_cache_memory_bytes)
        layers = self.get_kv_cache_spec().values()
        one_request: int = sum(layer.max_memory_usage_bytes(self.vllm_config) for layer in layers)
        reserved_block: int = sum(layer.page_size_bytes for layer in layers)
        all_requests: int = one_request * self.scheduler_config.max_num_seqs
        return max(one_request, min(all_requests, _KV_CACHE_BYTES)) + reserved_block

    def compile_or_warm_up_model(self) -> Any:
        """Nothing is compiled or captured. As on a GPU, sampling starts from the seed, whatever loading drew."""
        set_random_seed(self.model_config.seed)
        return CompilationTimes(language_model=0.0, encoder=0.0)


class CpuARWorker(_CpuWorker, GPUARWorker):
    """The worker of an `llm_ar` stage."""

    v2_runner = "vllm_omni.worker_v2.omni_ar_model_runner.OmniARModelRunner"


class CpuGenerationWorker(_CpuWorker, GPUGenerationWorker):
    """The worker of an `llm_generation` stage."""

    v2_runner = "vllm_omni.worker_v2.omni_generation_model_runner.OmniGenerationModelRunner"


def _replace_gpu_calls() -> None:
    torch.cuda.set_device = lambda device: None  # called by the thread that builds a stage's output
    experts.install()
    BlockTable.compute_slot_mapping = _compute_slot_mapping
    # vLLM's PyTorch path gives the same result as its kernel, and is much faster than the interpreter.
    topk_topp_sampler.HAS_TRITON = False


def _compute_slot_mapping(table: Any, num_reqs: int, query_start_loc: Any, positions: Any) -> None:
    """Find the cache slot of each new token."""
    requests = torch.repeat_interleave(query_start_loc[: num_reqs + 1].diff())
    positions = positions[: len(requests)]
    blocks = table.block_table.gpu[requests, positions // table.block_size].long()
    table.slot_mapping.gpu[: len(requests)] = blocks * table.block_size + positions % table.block_size
    table.slot_mapping.gpu[len(requests) :] = -1


def _drop_unknown_arguments(model: Any) -> None:
    """vLLM-Omni's runner passes arguments of its own, which a plain vLLM model does not take."""
    parameters = inspect.signature(model.forward).parameters
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
        model.register_forward_pre_hook(
            lambda _, args, kwargs: (args, {name: kwargs[name] for name in kwargs.keys() & parameters.keys()}),
            with_kwargs=True,
        )
