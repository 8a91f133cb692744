"""Rebuilds a deployment from the release and the arguments that it logged."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from omni_config.analysis import Analysis, analyse
from omni_config.checkpoint.hub import Hub
from omni_config.locate import locate_one
from omni_config.logs.start import Start
from omni_config.model.findings import ConfigError, NamingError
from omni_config.project.deployment import Deployment
from omni_config.releases.release import Release
from omni_config.releases.selection import all_releases


def completed(deployment: Deployment, start: Start) -> Analysis:
    """The log knows best which release ran. It also has the model and the flags, which a deploy file alone lacks."""
    inputs = deployment.inputs
    release = all_releases(inputs.pipelines).get(start.release or "")
    changes: dict[str, Any] = {"target": release.version} if release else {}
    if deployment.command is None and not inputs.serve_flags:
        changes["model"] = inputs.model or start.model
        if release and start.arguments:
            left_out = ("deploy_config",) if inputs.file else ()
            changes["serve_flags"] = _flags(start.arguments, release, left_out)
    return analyse(deployment.changed(**changes))


def rebuilt(start: Start, options: Mapping[str, Any]) -> Analysis | None:
    """None if the log lacks the arguments, or the release is not known. `options` are those of `check`."""
    release = all_releases(options.get("pipelines") or ()).get(options.get("target") or start.release or "")
    if release is None or start.arguments is None or start.model is None:
        return None
    flags = _flags(start.arguments, release)
    try:
        given = {**options, "model": start.model, "target": release.version, "serve_flags": flags, "hub": Hub.offline()}
        analysis = analyse(locate_one([], given))
        # A deploy file that is not on this machine says nothing about the one that was read.
        return None if analysis.lost_files else analysis
    except (ConfigError, NamingError):
        return None


def _flags(arguments: Mapping[str, Any], release: Release, left_out: Sequence[str] = ()) -> list[str]:
    names = [name for name in arguments if name in release.flags and name not in ("model", *left_out)]
    return [word for name in names for word in _words(release.flags[name]["names"], arguments[name])]


def _words(actions: Mapping[str, str], value: Any) -> Iterator[str]:
    """How a flag with these spellings is given this value."""
    if isinstance(value, bool):
        for name, action in actions.items():
            if action == str(value).lower() or (action == "toggle" and name.startswith("--no-") != value):
                yield name
                return
    elif value is not None:
        yield max(actions, key=len)
        for item in value if isinstance(value, list) else [value]:
            yield json.dumps(item, default=str) if isinstance(item, dict) else str(item)
