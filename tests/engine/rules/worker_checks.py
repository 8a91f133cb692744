"""What a stage checks as it starts, in every release, as far as that needs neither a model nor a device."""

import types
from unittest import mock

from transformers import LlamaConfig
from vllm.config import AttentionConfig, KernelConfig, ModelConfig, SchedulerConfig
from vllm.config.model import _get_and_verify_dtype
from vllm_omni.diffusion.attention.backends.registry import DiffusionAttentionBackendEnum
from vllm_omni.diffusion.cache.selector import get_cache_backend
from vllm_omni.diffusion.executor.abstract import DiffusionExecutor
from vllm_omni.diffusion.offloader.base import OffloadConfig


def check_llm_settings(model, settings):
    if {"max_num_batched_tokens", "max_model_len"} <= settings.keys():
        names = ("max_num_batched_tokens", "max_model_len", "enable_chunked_prefill", "long_prefill_token_threshold")
        given = {name: settings[name] for name in names if name in settings}
        SchedulerConfig(**given, max_num_seqs=settings.get("max_num_seqs", 1), is_encoder_decoder=False)
    AttentionConfig(backend=settings.get("attention_backend"))
    KernelConfig(moe_backend=settings.get("moe_backend", "auto"))
    if settings.get("dtype", "auto") != "auto":
        _get_and_verify_dtype(model, LlamaConfig(dtype="float32"), settings["dtype"], is_pooling_model=False)
    unquantized = types.SimpleNamespace(quantization_config=None)
    model_config = types.SimpleNamespace(quantization=settings.get("quantization"), model_arch_config=unquantized)
    with mock.patch("vllm.config.model.current_platform"):
        ModelConfig._verify_quantization(model_config)


def check_diffusion_config(config):
    DiffusionExecutor.get_class(config)
    OffloadConfig.from_od_config(config)
    get_cache_backend(config.cache_backend, config.cache_config)
    if default := config.diffusion_attention_config.default:
        assert DiffusionAttentionBackendEnum[default.backend.upper()]
