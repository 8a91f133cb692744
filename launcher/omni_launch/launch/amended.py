"""A run's command line with the flags of an `apply` worked in."""

import os
from collections.abc import Sequence
from dataclasses import replace

from omni_config import CheckResult, ServeFlags
from omni_launch.contracts.errors import LaunchError
from omni_launch.launch.request import ServeRequest


def amended(
    request: ServeRequest,
    running: CheckResult,
    flags: Sequence[str],
    without: Sequence[str],
    plan: str | None,
    folder: str,
) -> ServeRequest:
    """`folder` is where the flags were typed."""
    if plan and not request.plan_file:
        raise LaunchError("This run was not started from a plan: edit its files, or give flags.")

    def parsed(tokens: Sequence[str]) -> ServeFlags:
        assert running.release is not None
        return ServeFlags.parse(tokens, running.release.version, request.pipelines)

    # The parser would spell a `--config` file out, and a later `apply` could then not read it again.
    old_config, old_tokens = _split_config(request.serve_flags)
    new_config, new_tokens = _split_config([_anchored(token, folder) for token in flags])
    old, new = parsed(old_tokens), parsed(new_tokens)
    if new.model and not any(token.partition("=")[0] == "--model" for token in new_tokens):
        raise LaunchError("A word belongs to no flag: the run's name comes first, and another model takes --model.")
    removed = set()
    for flag in (f"--{name.lstrip('-')}" for name in without):
        names = {each.node.path[0] for each in parsed([flag]).written} & old.nodes.keys()
        if flag == "--config" and old_config:
            old_config = []
        elif not names:
            raise LaunchError(f"--without {flag}: the run's command line has no such flag.")
        removed |= names
    kept = old.without(*new.nodes, *map(str, removed))
    model = _anchored(new.model, folder, is_model=True) if new.model else old.model
    tokens = [*filter(None, [model]), *(new_config or old_config), *kept, *new.without()]
    return replace(request, serve_flags=tokens, plan_file=plan or request.plan_file)


def _split_config(tokens: Sequence[str]) -> tuple[list[str], list[str]]:
    if "--config" not in tokens[:-1]:
        return [], list(tokens)
    at = tokens.index("--config")
    return list(tokens[at : at + 2]), [*tokens[:at], *tokens[at + 2 :]]


def _anchored(token: str, folder: str, *, is_model: bool = False) -> str:
    """The launcher has a working directory of its own, in which a relative path would name another file."""
    flag, equals, value = token.partition("=") if token.startswith("--") else ("", "", token)
    path = os.path.join(folder, value)
    is_path = (is_model or "." in value or "/" in value) and os.path.exists(path)
    return f"{flag}{equals}{os.path.abspath(path)}" if is_path and folder != os.getcwd() else token
