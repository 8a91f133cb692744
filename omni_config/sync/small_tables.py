"""The keys of nested mappings, and the names of models. Every release has these."""

from typing import Any

from transformers.models.auto.configuration_auto import CONFIG_MAPPING
from vllm import PoolingParams, SamplingParams
from vllm.transformers_utils.config import _CONFIG_REGISTRY
from vllm_omni.diffusion import registry as diffusion_registry
from vllm_omni.inputs.data import OmniDiffusionSamplingParams
from vllm_omni.model_executor.models.registry import _OMNI_MODELS

from omni_config.sync.installed import first_of, source
from omni_config.sync.schemas import describe_fields


def section_keys() -> dict[str, Any]:
    """The keys of the mappings that the engine builds an object from."""
    sections = {
        "llm_sampling": SamplingParams,
        "diffusion_sampling": OmniDiffusionSamplingParams,
        "pooling": PoolingParams,
        "duplex_session": first_of("vllm_omni.config.stage_config:DuplexSessionRuntimeConfig"),
        "speech_cache": first_of("vllm_omni.config.stage_config:SpeechCacheConfig"),
    }
    return {name: describe_fields(cls) for name, cls in sections.items() if cls is not None}


def model_names() -> dict[str, Any]:
    classes = sorted(diffusion_registry.DiffusionModelRegistry.get_supported_archs())
    return {"architectures": sorted(_OMNI_MODELS), "diffusion_classes": {name: _output_type(name) for name in classes}}


def config_types() -> list[str]:
    return sorted({*CONFIG_MAPPING.keys(), *_CONFIG_REGISTRY.keys()})


def _output_type(class_name: str) -> str:
    metadata = first_of("vllm_omni.diffusion.model_metadata:get_diffusion_model_metadata")
    if declared := metadata and getattr(metadata(class_name), "final_output_type", None):
        return str(declared)
    # The engine imports the class to ask it; reading its source spares importing every model.
    folder, module, _ = diffusion_registry._DIFFUSION_MODELS[class_name]
    text = source(f"diffusion/models/{folder}/{module.replace('.', '/')}.py")
    return "audio" if "support_audio_output: ClassVar[bool] = True" in text else "image"
