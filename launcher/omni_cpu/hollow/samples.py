"""Writes a checkpoint of headers alone for a diffusion class, from the components that diffusers gives that class."""

import inspect
import json
import math
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from transformers.core_model_loading import revert_weight_conversion
from vllm_omni.diffusion.registry import DiffusionModelRegistry

_ANY_MODEL = ("transformers.modeling_utils", "transformers.models.auto")
# Where the defaults build nothing, or nothing that the engine's class takes.
_CONFIGS: dict[str, dict[str, Any]] = {
    "HiDreamImageTransformer2DModel": {"patch_size": 2, "caption_channels": [4096, 4096], "llama_layers": [0] * 48},
    "Mistral3ForConditionalGeneration": {"tie_word_embeddings": False},
    "StableAudioProjectionModel": {"text_encoder_dim": 768, "conditioning_dim": 768, "min_value": 0, "max_value": 512},
    "UNet2DConditionModel": {
        "block_out_channels": [320, 640, 1280],
        "down_block_types": ["DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"],
        "up_block_types": ["CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"],
        "transformer_layers_per_block": [1, 2, 10],
        "attention_head_dim": [5, 10, 20],
        "cross_attention_dim": 2048,
        "use_linear_projection": True,
        "addition_embed_type": "text_time",
        "addition_time_embed_dim": 256,
        "projection_class_embeddings_input_dim": 2816,
    },
}
_LTX_SCHEDULER = {"use_dynamic_shifting": True, "shift_terminal": 0.1}


def write_sample(class_name: str, folder: Path) -> dict[str, Any]:
    """Each component has its class's default config. Gives the shapes of each one's tensors."""
    index: dict[str, Any] = {"_class_name": class_name, "_diffusers_version": diffusers.__version__}
    shapes = {}
    for name, parameter in inspect.signature(_counterpart(class_name).__init__).parameters.items():
        cls = _component_class(name, parameter.annotation)
        if cls is None:
            continue
        index[name] = [cls.__module__.partition(".")[0], cls.__name__]
        if issubclass(cls, diffusers.SchedulerMixin):
            is_plain_ltx = class_name.startswith("LTX") and "Distilled" not in class_name
            cls(**_LTX_SCHEDULER if is_plain_ltx else {}).save_pretrained(folder / name)
        else:
            shapes[name] = _write_model(cls, folder / name)
    if not shapes:
        raise LookupError("diffusers does not declare the components of this pipeline")
    (folder / "model_index.json").write_text(json.dumps(index))
    return {"shapes": shapes}


def _counterpart(class_name: str) -> Any:
    """The pipeline of diffusers that the engine's class, or its nearest base, is registered for."""
    if hasattr(diffusers, class_name):
        return getattr(diffusers, class_name)
    registered = DiffusionModelRegistry.models
    for base in DiffusionModelRegistry._try_load_model_cls(class_name).__mro__:
        for name, model in registered.items():
            if (model.module_name, model.class_name) == (base.__module__, base.__name__) and hasattr(diffusers, name):
                return getattr(diffusers, name)
    raise LookupError("diffusers has no such pipeline to make a sample from")


def _component_class(name: str, annotation: Any) -> Any:
    if name == "scheduler" and annotation is diffusers.schedulers.KarrasDiffusionSchedulers:
        return diffusers.EulerDiscreteScheduler
    choices = list(filter(inspect.isclass, typing.get_args(annotation) or [annotation]))
    for cls in reversed(choices) if name == "vae" else choices:
        if cls.__name__.endswith("PreTrainedModel") or cls.__name__.startswith("AutoModel"):
            family = "Qwen3" if cls.__module__.startswith(_ANY_MODEL) else cls.__name__.removesuffix("PreTrainedModel")
            return getattr(transformers, f"{family}ForCausalLM")
        if issubclass(cls, diffusers.ModelMixin | diffusers.SchedulerMixin | transformers.PreTrainedModel):
            return cls
    return None


def _write_model(cls: Any, folder: Path) -> dict[str, Sequence[int]]:
    with torch.device("meta"):
        if issubclass(cls, diffusers.ModelMixin):
            model, file = cls(**_CONFIGS.get(cls.__name__, {})), "diffusion_pytorch_model.safetensors"
            model.save_config(folder)
            tensors = model.state_dict()
        else:
            config = cls.config_class(architectures=[cls.__name__], **_CONFIGS.get(cls.__name__, {}))
            model, file = cls(config), "model.safetensors"
            model.config.save_pretrained(folder)
            # As transformers saves them: tied weights once, and under the names that they are published with.
            tensors = revert_weight_conversion(model, dict(model.named_parameters()))
    shapes = {name: tensor.shape for name, tensor in tensors.items()}
    _write_header(folder / file, shapes)
    return shapes


def _write_header(path: Path, shapes: Mapping[str, Sequence[int]]) -> None:
    """The rest of the file is a hole."""
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with path.open("wb") as stream:
        stream.write(len(text).to_bytes(8, "little") + text)
        stream.truncate(8 + len(text) + end)
