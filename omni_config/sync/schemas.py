"""Turns the engine's type annotations into small JSON Schemas, without any of its prose."""

import dataclasses
import enum
import inspect
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any

_SCALARS: dict[Any, str] = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def schema_of(annotation: Any, metadata: Sequence[Any] = ()) -> dict[str, Any]:
    """An empty schema stands for any value."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return schema_of(arguments[0], [*metadata, *arguments[1:]])
    if origin in (typing.Union, types.UnionType):
        return _union([schema_of(option, metadata) for option in arguments if _can_be_written(option)])
    if origin is typing.Literal:
        return {"enum": [choice for choice in arguments if choice is not None]}
    if annotation in _SCALARS:
        return {"type": _SCALARS[annotation], **_constraints(annotation, metadata)}
    container = origin or annotation
    if container in (list, tuple, set, frozenset, Sequence):
        items = schema_of(arguments[0]) if arguments and (container is not tuple or ... in arguments) else {}
        return {"type": "array", **({"items": items} if items else {})}
    if container in (dict, Mapping):
        values = schema_of(arguments[1]) if arguments else {}
        return {"type": "object", **({"additionalProperties": values} if values else {})}
    if inspect.isclass(annotation) and issubclass(annotation, enum.Enum):
        return {"enum": [member.value for member in annotation]}
    if dataclasses.is_dataclass(annotation):
        # Nested configs convert their values in code, so only their keys can be known.
        return {"type": "object", "propertyNames": {"enum": field_names(annotation)}}
    return {}


def field_names(cls: Any) -> list[str]:
    return sorted(field.name for field in dataclasses.fields(cls) if field.init)


def describe_fields(cls: Any) -> dict[str, dict[str, Any]]:
    """The schema, and the default if it is a plain one, of each field of a dataclass or struct."""
    if hasattr(cls, "__pydantic_fields__"):
        fields = {name: (it.annotation, it.metadata, it.default) for name, it in cls.__pydantic_fields__.items()}
    elif dataclasses.is_dataclass(cls):
        hints = _type_hints(cls)
        fields = {it.name: (hints.get(it.name), (), it.default) for it in dataclasses.fields(cls) if it.init}
    else:
        hints, parameters = _type_hints(cls), inspect.signature(cls).parameters
        fields = {name: (hints.get(name), (), parameter.default) for name, parameter in parameters.items()}
    return {
        name: {"schema": schema_of(annotation, metadata)}
        | ({"default": default} if type(default) in (bool, int, float, str) else {})
        for name, (annotation, metadata, default) in sorted(fields.items())
    }


def _type_hints(cls: Any) -> dict[str, Any]:
    hints = {}
    for base in reversed(cls.__mro__):
        for name, annotation in inspect.get_annotations(base).items():
            # One at a time, because some name types that the engine imports only for its type checker.
            holder = type("Holder", (), {"__annotations__": {name: annotation}, "__module__": base.__module__})
            try:
                hints[name] = typing.get_type_hints(holder)[name]
            except (NameError, TypeError, AttributeError):
                hints[name] = Any
    return hints


def _can_be_written(option: Any) -> bool:
    """Whether a file or flag can give this arm of a union. Null is left out: the engine takes it as unset."""
    is_object = inspect.isclass(option) and option not in (Any, object) and not schema_of(option)
    return not (option is type(None) or is_object or typing.get_origin(option) is type)


def _union(options: list[dict[str, Any]]) -> dict[str, Any]:
    distinct = [option for index, option in enumerate(options) if option not in options[:index]]
    if not distinct or {} in distinct:
        return {}
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _constraints(annotation: Any, metadata: Sequence[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for item in metadata:
        if getattr(item, "strict", False):
            found["x-strict"] = True
        if annotation in (int, float):
            found |= {name: getattr(item, short) for short, name in _BOUNDS.items() if hasattr(item, short)}
            found |= _constraints(annotation, getattr(item, "metadata", ()))
    return found
