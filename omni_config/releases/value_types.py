"""Converts values by a key's JSON Schema, as leniently as the engine's pydantic models do."""

import json
import operator
from collections.abc import Mapping
from functools import cache
from typing import Any

from omni_config.text.credentials import Secret, credentials_in, marked
from omni_config.text.wording import listing

_CORE_TYPES = {"integer": "int", "number": "float", "string": "str", "boolean": "bool", "null": "none"}
_JSON_TYPES = {int: "integer", float: "number", str: "string", bool: "boolean", type(None): "null"}
_JSON_TYPES |= {list: "array", dict: "object"}
_BOUNDS = {"minimum": "ge", "exclusiveMinimum": "gt", "maximum": "le", "exclusiveMaximum": "lt"}
_BOUND_WORDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}
_TYPE_WORDS = {
    "integer": "a whole number",
    "number": "a number",
    "string": "text",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "null",
}


def convert(value: Any, schema: Mapping[str, Any]) -> Any:
    """The value that the engine would hold. Raises ValueError if it would refuse it."""
    if _is_right_as_written(value, schema):
        return value
    try:
        converted = _validator(json.dumps(schema)).validate_python(value)
    except ValueError:
        raise ValueError(describe(schema)) from None
    # pydantic turns a `Secret` into plain text, which would then be shown.
    secrets = {it.value for it in credentials_in("", value) if isinstance(it.value, Secret)}
    return marked(converted, secrets) if secrets else converted


def describe(schema: Mapping[str, Any]) -> str:
    """What a schema accepts, in words."""
    if "anyOf" in schema:
        return listing([describe(option) for option in schema["anyOf"]], "or")
    if "enum" in schema:
        return listing([f"`{choice}`" for choice in schema["enum"]], "or")
    words = _TYPE_WORDS.get(schema.get("type", ""), "any value")
    bounds = [f"{word} {schema[name]:g}" for name, word in _BOUND_WORDS.items() if name in schema]
    if schema.get("items"):
        return f"a list whose items are each {describe(schema['items'])}"
    return f"{words} that is {listing(bounds)}" if bounds else words


def choices(schema: Mapping[str, Any]) -> list[str]:
    return [str(choice) for option in schema.get("anyOf", [schema]) for choice in option.get("enum", [])]


def _is_right_as_written(value: Any, schema: Mapping[str, Any]) -> bool:
    """True of nearly every value, which spares nearly every check the import of pydantic's core."""
    if "anyOf" in schema:
        return any(_is_right_as_written(value, option) for option in schema["anyOf"])
    if "enum" in schema:
        return isinstance(value, str) and value in schema["enum"]
    if "type" not in schema or schema["type"] != _JSON_TYPES.get(type(value)):
        return "type" not in schema
    if isinstance(value, list):
        return all(_is_right_as_written(item, schema.get("items", {})) for item in value)
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_right_as_written(value[key], _of_values(schema)) for key in value)
    return all(getattr(operator, short)(value, schema[name]) for name, short in _BOUNDS.items() if name in schema)


def _of_values(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    values = schema.get("additionalProperties")
    return values if isinstance(values, dict) else {}


@cache
def _validator(schema_json: str) -> Any:
    from pydantic_core import SchemaValidator

    return SchemaValidator(_core_schema(json.loads(schema_json)))


def _core_schema(schema: Mapping[str, Any]) -> Any:
    kind = schema.get("type")
    if "anyOf" in schema:
        return {"type": "union", "choices": [_core_schema(option) for option in schema["anyOf"]]}
    if "enum" in schema:
        return {"type": "literal", "expected": schema["enum"]}
    if kind == "array":
        return {"type": "list", "items_schema": _core_schema(schema.get("items", {}))}
    if kind == "object":
        return {"type": "dict", "keys_schema": {"type": "str"}, "values_schema": _core_schema(_of_values(schema))}
    if kind not in _CORE_TYPES:
        return {"type": "any"}
    bounds = {short: schema[name] for name, short in _BOUNDS.items() if name in schema}
    return {"type": _CORE_TYPES[kind], "strict": schema.get("x-strict", False), **bounds}
