"""Which weights the settings quantize while they load."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import Any, NamedTuple

from omni_config.checkpoint.headers import Tensors

QUANTIZATION_SETTINGS = ("quantization", "quantization_config", "diffusion_quantization_config")
_NUMBER = re.compile(r"(?<=\.)[0-9]+(?=\.|$)")


class Method(NamedTuple):
    name: str
    ignored_layers: tuple[str, ...] = ()

    def reach(self, tensors: Tensors) -> float:
        """The part of these matrices that it does not pass over. An entry names one layer, or that of every block."""
        name, spared = f".{tensors.name}.", 0.0
        for layer in self.ignored_layers:
            pattern = _NUMBER.sub("N", layer)
            if f".{pattern}." in name:
                spared += 1 if pattern == layer else 1 / max(1, tensors.layers)
        return max(0, 1 - spared)


class Quantization(NamedTuple):
    default: Method | None = None
    by_component: Mapping[str, Method | None] = MappingProxyType({})

    @property
    def methods(self) -> list[Method]:
        return [method for method in (self.default, *self.by_component.values()) if method]

    def of(self, component: str | None) -> Method | None:
        """None stands for an LLM, whose components the checkpoint does not tell apart."""
        if component is None:
            return next(iter(self.methods), None)
        return self.by_component.get(component, self.default)


def quantization_of(settings: Mapping[str, Any]) -> Quantization:
    """From a name, or a mapping (perhaps as JSON) with one `method` or with one for each component."""
    written = next((settings[key] for key in QUANTIZATION_SETTINGS if settings.get(key)), None)
    if isinstance(written, str) and written.startswith("{"):
        with suppress(ValueError, RecursionError):
            written = json.loads(written)
    if not isinstance(written, dict) or written.keys() & {"method", "quant_method"}:
        return Quantization(_method(written))
    by_component = {str(name): _method(value) for name, value in written.items()}
    return Quantization(by_component.pop("default", None), by_component)


def _method(written: Any) -> Method | None:
    options = written if isinstance(written, dict) else {"method": written}
    name = str(options.get("method") or options.get("quant_method")).lower()
    ignored = options.get("ignored_layers")
    return None if name == "none" else Method(name, tuple(map(str, ignored)) if isinstance(ignored, list) else ())
