"""Resolves `${...}` with OmegaConf, as the engine does."""

import os
import pickle
import re
import subprocess
import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from omni_config.model import limits
from omni_config.model.findings import refusal
from omni_config.model.nodes import Location, Node, Unknown, assign_paths
from omni_config.model.unknowns import UnknownNode
from omni_config.text.credentials import credentials_in, is_credential, marked, secrets_in
from omni_config.text.wording import printable, shorten

_WORKER = Path(__file__).with_name("interpolation_worker.py")
_WALL_SECONDS = 60


def interpolate(root: Node, environment: Mapping[str, str | None] | None = None) -> None:
    """Replace each interpolation under `root` by its value.

    With an `environment`, which adds to our own, a setting that needs an unset variable becomes unknown.
    """
    holders = _holders(root, ())
    if not holders:
        return
    # References can multiply a small file without bound, and only a process can be held to a budget.
    request = pickle.dumps(
        (root.plain(), list(holders), limits.FILE_BYTES, environment if environment is None else dict(environment))
    )
    try:
        answer = _ask_worker(request, frozenset(os.environ.items()))
    except subprocess.SubprocessError:
        message = "the interpolations exceed the limit on expansion: 2 MiB, and one second to resolve"
        raise refusal(next(iter(holders.values())), "limit-exceeded", message) from None
    values, unset, failure = pickle.loads(answer)
    if failure is not None:
        node = holders.get(failure[0]) or next(iter(holders.values()))
        # The parser quotes the text that it stumbles over.
        cause = "it is malformed" if is_credential(node.name) and "not found" not in failure[1] else failure[1]
        message = f"the interpolation in `{node.name}` cannot be resolved: {shorten(printable(cause), 160)}"
        raise refusal(node, "unresolved-interpolation", message, _advice(node.value), fault="interpolation")
    referenced = {name for node in holders.values() for name in re.findall(r"[\w-]+", node.value)}
    _mark_referenced(root, referenced, False)
    for node, value in zip(holders.values(), values, strict=True):
        node.value = Node.of(value, node.location, node.source).value
        node.text = None
    assign_paths(root)
    variables = {**os.environ, **(environment or {})}
    in_reach = [root.plain(), {name: variables[name] for name in referenced & variables.keys()}]
    carried = {str(it.value) for it in credentials_in("", in_reach) if referenced.intersection(it.route[-1:])}
    for node, value in zip(holders.values(), marked(values, secrets_in("", in_reach), carried), strict=True):
        node.value = Node.of(value, node.location, node.source, node.path).value
    for route, variable in unset.items():
        make_unknown(root, route, f"${{oc.env:{variable}}}", holders[route].location)


def make_unknown(root: Node, route: tuple[Any, ...], shown: str, place: Location) -> None:
    """An item of a list is no setting of its own, so it takes the list with it."""
    holder, key, node = root, route[0], root
    for step in route:
        if node.is_mapping:
            holder, key = node, step
        node = node.value[step]
        if node.unknown:
            return
    setting = holder.value[key]
    unknown = Unknown(tuple(map(str, setting.path)), shown, place)
    holder.value[key] = UnknownNode(unknown, setting.location, setting.source, setting.path)
    holder.value[key].shared = setting.shared


@lru_cache(maxsize=64)
def _ask_worker(request: bytes, environment: frozenset[tuple[str, str]]) -> bytes:
    """Cached, because a merge or a fix resolves the same text many times."""
    argv = [sys.executable, "-P", str(_WORKER)]
    return subprocess.run(
        argv, input=request, env=dict(environment), capture_output=True, timeout=_WALL_SECONDS, check=True
    ).stdout


def _holders(node: Node, route: tuple[Any, ...]) -> dict[tuple[Any, ...], Node]:
    if isinstance(node.value, str):
        return {route: node} if "${" in node.value else {}
    steps = node.value.items() if node.is_mapping else enumerate(node.children())
    return {found: holder for step, child in steps for found, holder in _holders(child, (*route, step)).items()}


def _mark_referenced(node: Node, names: set[str], inside: bool) -> None:
    for child in node.children():
        named = inside or str(child.path[-1]) in names
        child.shared = child.shared or named
        _mark_referenced(child, names, named)


def _advice(text: str) -> str:
    if variable := re.search(r"\$\{([A-Z][A-Z0-9_]*)(:-[^}]*)?\}", text):
        return f"an environment variable is written `${{oc.env:{variable[1]},default}}`"
    return "a reference sees only its own file, not a base; write `\\${` for the literal characters"
