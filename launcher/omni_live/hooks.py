"""Finding and wrapping the engine's private names."""

import functools
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

Hook = Callable[..., Any]
"""Takes the result of the engine's function and then its positional arguments, and gives the result to return."""


class MissingHook(Exception):
    """The installed release has no such name."""


def install(hooks: dict[str, Hook]) -> None:
    """Run each hook after the function named `module:Class.method` or `module:function`. Installs all or none."""
    targets = [(owner_and_name(path), hook) for path, hook in hooks.items()]
    for (owner, name), hook in targets:
        setattr(owner, name, _followed_by(getattr(owner, name), hook))


def owner_and_name(path: str) -> tuple[Any, str]:
    module, _, dotted = path.partition(":")
    owner, _, name = dotted.rpartition(".")
    try:
        resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise MissingHook(dotted) from error
    return resolve_name(f"{module}:{owner}"), name


def _followed_by(function: Callable[..., Any], hook: Hook) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        return hook(function(*arguments, **keywords), *arguments)

    return wrapper
