"""The half of the platform that vLLM-Omni sees.

It lives apart from the vLLM half because vLLM asks for its platform before vLLM-Omni can be imported.
"""

from typing import Any

import psutil
import torch
from vllm_omni.platforms.interface import OmniPlatform, OmniPlatformEnum

from omni_cpu.platform import TorchCpuPlatform, logger


class OmniCpuPlatform(TorchCpuPlatform, OmniPlatform):
    _omni_enum = OmniPlatformEnum.OOT

    @classmethod
    def get_omni_ar_worker_cls(cls) -> str:
        return "omni_cpu.workers.CpuARWorker"

    @classmethod
    def get_omni_generation_worker_cls(cls) -> str:
        return "omni_cpu.workers.CpuGenerationWorker"

    @classmethod
    def get_default_stage_config_path(cls) -> str:
        return "vllm_omni/deploy"

    @classmethod
    def get_diffusion_attn_backend_cls(cls, selected_backend: str | None, head_size: int, **_: Any) -> str:
        if selected_backend is not None and selected_backend.upper() != "TORCH_SDPA":
            logger.warning_once("The CPU platform uses PyTorch attention in place of %s.", selected_backend)
        return "omni_cpu.diffusion.DiffusionAttentionBackend"

    @classmethod
    def init_diffusion_worker_vllm_config(cls, vllm_config: Any) -> None:
        from omni_cpu.diffusion import offload_without_pinning, send_outputs_from_host_memory

        send_outputs_from_host_memory()
        offload_without_pinning()

    @classmethod
    def supports_torch_inductor(cls) -> bool:
        return False

    @classmethod
    def get_torch_device(cls, local_rank: int | None = None) -> Any:
        return torch.device("cpu")

    @classmethod
    def get_device_count(cls) -> int:
        return cls.device_count()

    @classmethod
    def get_device_version(cls) -> None:
        return None

    @classmethod
    def get_free_memory(cls, device: Any = None) -> int:
        return psutil.virtual_memory().available

    @classmethod
    def get_device_memory(cls, device: Any = None) -> tuple[int, int]:
        return cls.get_free_memory(), cls.get_device_total_memory()

    @classmethod
    def max_memory_allocated(cls, device: Any = None) -> int:
        """No accelerator memory is in use."""
        return 0

    max_memory_reserved = max_memory_allocated

    @classmethod
    def synchronize(cls) -> None:
        """CPU work is done when its call returns."""

    @classmethod
    def empty_cache(cls) -> None:
        """The CPU allocator keeps no cache."""

    @classmethod
    def reset_peak_memory_stats(cls, device: Any = None) -> None:
        """The CPU allocator keeps no statistics."""
