"""The arguments that the server prints as it starts."""

import ast
import warnings
from contextlib import suppress
from typing import Any


def logged_arguments(text: str) -> dict[str, Any] | None:
    """They are the `repr` of a dictionary. A value that is no plain data is left out, and nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    if not isinstance(tree, ast.Dict):
        return None
    arguments = {}
    for key, value in zip(tree.keys, tree.values, strict=True):
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            with suppress(ValueError, TypeError, RecursionError):
                arguments[key.value] = ast.literal_eval(value)
    return arguments
