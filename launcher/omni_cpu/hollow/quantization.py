"""Which layers online quantization reaches. Their kernels need a GPU, so the layers are noted and built plain."""

from typing import Any
from weakref import WeakSet

from vllm.model_executor.layers.linear import LinearBase, UnquantizedLinearMethod
from vllm.model_executor.layers.quantization.base_config import QuantizeMethodBase
from vllm.model_executor.layers.quantization.fp8 import Fp8Config
from vllm.model_executor.layers.quantization.online.base import OnlineQuantizationConfig
from vllm_omni.quantization.int8_config import DiffusionInt8Config

_ONE_BYTE = ("fp8", "int8")
_one_byte_layers: WeakSet[Any] = WeakSet()


def install() -> None:
    for config_class in (Fp8Config, OnlineQuantizationConfig, DiffusionInt8Config):
        _note_layers(config_class)


def has_one_byte_weights(layer: Any) -> bool:
    """Raises ValueError for any other method, where the GPU decides how the weights are packed."""
    method = getattr(layer, "quant_method", None)
    if isinstance(method, QuantizeMethodBase) and not _is_plain(method):
        raise ValueError(f"the GPU decides how {type(method).__name__} packs its weights")
    return layer in _one_byte_layers


def _is_plain(method: Any) -> bool:
    return any(cls.__name__.startswith("Unquantized") for cls in type(method).__mro__)


def _note_layers(config_class: Any) -> None:
    choose = config_class.get_quant_method

    def get_quant_method(config: Any, layer: Any, prefix: str) -> Any:
        if any(getattr(config, f"is_checkpoint_{kind}_serialized", False) for kind in _ONE_BYTE):
            raise ValueError("the GPU decides how the weights of a quantized checkpoint are packed")
        try:
            method = choose(config, layer, prefix)
        except (NotImplementedError, AttributeError, ValueError):
            # It got past the layers to leave alone, and looked for a kernel.
            if config.get_name() not in _ONE_BYTE:
                raise
        else:
            if not any(kind in type(method).__name__.lower() for kind in _ONE_BYTE):
                return method
        _one_byte_layers.add(layer)
        return UnquantizedLinearMethod() if isinstance(layer, LinearBase) else None

    config_class.get_quant_method = get_quant_method
