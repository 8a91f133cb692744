"""What `serve --dry-run` prints."""

import json
import shlex
from typing import Any

from omni_config import mask_argv, mask_env
from omni_launch.contracts.spec import Lineup


def _masked(lineup: Lineup) -> list[dict[str, Any]]:
    return [
        {"name": spec.name, "host": spec.host, "argv": mask_argv(spec.argv), "env": mask_env(spec.env)}
        for spec in lineup.processes
    ]


def as_json(lineup: Lineup) -> str:
    return json.dumps({"processes": _masked(lineup)}, indent=2)


def as_text(lineup: Lineup) -> str:
    blocks = []
    for process in _masked(lineup):
        lines = [f"{name}={shlex.quote(value)}" for name, value in process["env"].items()]
        command = " \\\n  ".join([*lines, shlex.join(process["argv"])])
        blocks.append(f"# {process['name']} on {process['host']}\n{command}")
    if any(spec.files for spec in lineup.processes):
        blocks.append(
            "# $TMPDIR/deploy.yaml is the plan's deploy file, which `omni-config render --format deploy` prints."
        )
    return "\n\n".join(blocks)
