"""Tensors that take no memory. The system gives a page only when it is touched, and nothing here touches a big one."""

import math
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

LARGEST_REAL = 2**14
"""Tensors up to this many elements are computed, since constructors read values out of them."""

DEVICE = torch.device("cpu", 0)
"""Stands for the accelerator. Its index tells it from the plain `cpu` that a model names to keep a part on the host."""

ON_DEVICE = "on the device"

_FILLERS = {"zeros", "ones", "full", "rand", "randn"}
_TOUCH_NOTHING = ("empty", "new_empty", "set_", "resize", "_unsafe_view")

_marks: WeakKeyDictionary[Any, frozenset[str]] = WeakKeyDictionary()


def marks_of(tensor: Any) -> frozenset[str]:
    """The checkpoint's tensors that went into this one, and ON_DEVICE if it was made or moved there."""
    return _marks.get(tensor.untyped_storage(), frozenset()) if tensor.layout == torch.strided else frozenset()


def mark(tensor: Any, marks: Iterable[str]) -> None:
    if tensor.layout == torch.strided:
        _marks[tensor.untyped_storage()] = marks_of(tensor).union(marks)


class Hollow(TorchDispatchMode):
    """Within it, an operation on a big tensor works out only the shape of its result."""

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if operation.is_view:
            return operation(*args, **kwargs)
        inputs = _tensors_in((args, kwargs))
        result = _result(operation, args, kwargs, inputs)
        marks = {it for tensor in inputs for it in marks_of(tensor)}
        if kwargs.get("device") == DEVICE:
            marks.add(ON_DEVICE)
        if marks:
            for tensor in _tensors_in(result):
                mark(tensor, marks)
        return result


def _tensors_in(value: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _result(operation: Any, args: Any, kwargs: dict[str, Any], inputs: list[Any]) -> Any:
    name = operation.overloadpacket.__name__
    if name in _FILLERS and math.prod(args[0]) > LARGEST_REAL:
        sample = operation([1], *args[1:], **kwargs)
        return sample.new_empty(args[0])
    is_big = any(tensor.numel() > LARGEST_REAL for tensor in inputs)
    if not is_big or name.startswith(_TOUCH_NOTHING) or any(tensor.is_meta for tensor in inputs):
        return operation(*args, **kwargs)
    if name.endswith("_") and operation.namespace == "aten" and torch.Tag.inplace_view not in operation.tags:
        return args[0]
    if torch.Tag.inplace_view in operation.tags or operation.namespace != "aten":
        return operation(*args, **kwargs)
    try:
        shapes = _on_meta(operation, args, kwargs)
    except (NotImplementedError, RuntimeError):
        # Its result depends on the values. The cap on memory is the guard here.
        return operation(*args, **kwargs)
    return tree_map_only(torch.Tensor, lambda shape: _like(shape, kwargs.get("device") or "cpu"), shapes)


def _on_meta(operation: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    args, kwargs = tree_map_only(torch.Tensor, lambda tensor: _like(tensor, "meta"), (args, kwargs))
    if "device" in kwargs:
        kwargs["device"] = torch.device("meta")
    return operation(*args, **kwargs)


def _like(tensor: Any, device: Any) -> Any:
    result = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)
    return result if result.is_meta or result.numel() > LARGEST_REAL else result.zero_()
