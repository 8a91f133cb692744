"""Lists the tensors that a loaded model holds."""

import gc
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from omni_cpu.hollow.quantization import has_one_byte_weights
from omni_cpu.hollow.tensors import ON_DEVICE, marks_of


def inventory(model: Any, roles: Mapping[str, str] | None = None) -> list[dict[str, Any]]:
    """With `roles`, the model is a diffusion pipeline, and each of its attributes is a component."""
    seen, held = set(), []
    for path, layer, is_weight, tensor in _tensors(model):
        if tensor.is_meta or not tensor.numel() or (tensor.data_ptr(), tensor.nbytes) in seen:
            continue
        seen.add((tensor.data_ptr(), tensor.nbytes))
        component, _, name = path.partition(".") if roles is not None and "." in path else ("", "", path)
        is_narrowed = has_one_byte_weights(layer) and is_weight and tensor.dim() > 1 and "bias" not in name
        marks = marks_of(tensor)
        held.append(
            {
                "component": component,
                "role": (roles or {}).get(component),
                "name": name,
                "shape": list(tensor.shape),
                "element_bytes": 1 if is_narrowed else tensor.element_size(),
                "is_weight": is_weight,
                # A buffer may grow with settings that do not change the weights.
                "is_certain": is_weight and ON_DEVICE in marks,
                "origins": sorted(marks - {ON_DEVICE}),
            }
        )
    return held


def _tensors(model: Any) -> Iterator[tuple[str, Any, bool, Any]]:
    gc.collect()
    layers = dict(model.named_modules())
    # Codecs often sit inside a plain object, where PyTorch does not look for them.
    known = set(map(id, layers.values()))
    strays = [it for it in gc.get_objects() if issubclass(type(it), torch.nn.Module) and id(it) not in known]
    layers |= {f"unregistered.{number}": layer for number, layer in enumerate(strays)}
    for prefix, layer in layers.items():
        for is_weight, tensors in [(True, layer._parameters), (False, layer._buffers)]:
            for name, tensor in tensors.items():
                if tensor is not None:
                    yield f"{prefix}.{name}".lstrip("."), layer, is_weight, tensor
