"""Writes YAML that means the same to the engine's loader."""

import re
from typing import Any

import yaml

# Text that PyYAML would leave bare, but that the engine reads as a number or people read as a list.
_NEEDS_QUOTES = re.compile(r"[-+]?[0-9][0-9_.,]*([eE][-+]?[0-9]+)?")
_INTERPOLATION = re.compile(r"(\\*)\$\{")


class Interpolation(str):
    """Text that the engine is to resolve, and that is therefore written as it is."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if _NEEDS_QUOTES.fullmatch(text) else None)


def _list(dumper: _Dumper, items: list[Any]) -> yaml.Node:
    is_flat = not any(isinstance(item, dict | list) for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_flat)


_Dumper.add_representer(str, _text)
_Dumper.add_multi_representer(str, _text)
_Dumper.add_representer(list, _list)


def to_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def deploy_yaml(value: Any) -> str:
    """Like `to_yaml`, with `${` escaped so that resolved values are not interpolated a second time."""
    return to_yaml(escaped(value))


def escaped(value: Any) -> Any:
    if isinstance(value, Interpolation):
        return str(value)
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escaped(item) for item in value]
    return _INTERPOLATION.sub(lambda match: match[1] * 2 + "\\${", value) if isinstance(value, str) else value
