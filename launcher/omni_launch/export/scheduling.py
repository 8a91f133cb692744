"""Reads the options that say where pods may run, in the forms that `kubectl label` and `kubectl taint` take."""

from collections.abc import Sequence

from omni_launch.export.quoting import require_valid


def node_labels(typed: Sequence[str]) -> dict[str, str]:
    pairs = [require_valid("--node-selector", text).partition("=") for text in typed]
    return {key: value for key, _, value in pairs}


def toleration(typed: str) -> dict[str, str]:
    taint, _, effect = require_valid("--toleration", typed).partition(":")
    key, equals, value = taint.partition("=")
    fields = {"key": key, "operator": "Equal", "value": value} if equals else {"key": key, "operator": "Exists"}
    return fields | ({"effect": effect} if effect else {})
