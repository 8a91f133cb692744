"""Decides what vLLM finds when it looks for Triton, so that a GPU in the host makes no difference.

Model Runner V2 does its bookkeeping and sampling in Triton kernels, which Triton's interpreter can run on CPU.
"""

from typing import Any

import triton.language as tl
from triton.backends import Backend, backends
from triton.language.extra import libdevice


def configure(interpret: bool) -> None:
    """vLLM keeps its kernels only if exactly one driver is active, and otherwise takes its PyTorch paths."""
    backends.clear()
    if interpret:
        backends["interpreter"] = Backend(compiler=None, driver=_InterpreterDriver)
        # The sampler's only call into the GPU's maths library, which the interpreter lacks.
        libdevice.log1p = _log1p


class _InterpreterDriver:
    @staticmethod
    def is_active() -> bool:
        return True

    def __init__(self) -> None:
        raise RuntimeError("Triton's interpreter has no device to query")


def _log1p(x: Any) -> Any:
    return tl.log(x.to(tl.float64) + 1.0).to(x.dtype)
