"""A deploy file that lays some measured values over a deployment."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from omni_config.analysis import Analysis
from omni_config.memory.choices import Choice
from omni_config.model.settings import NewValue, Overlay
from omni_config.render.layout_file import commented_overlay
from omni_config.text.credentials import mask_argv
from omni_config.text.wording import printable


def overlay(analysis: Analysis, values: Sequence[NewValue], header: Sequence[str], output: Path) -> Overlay:
    resolution = analysis.resolution
    stages = {stage.stage_id: stage for stage in resolution.stages}
    choices = [Choice(stages[it.stage_id], it.key, it.value, printable(it.reason)) for it in values]
    text = "".join(f"# {printable(line)}\n" for line in header) + commented_overlay(resolution, choices, output.parent)
    flags = ["--deploy-config", str(output)]
    # No file beats a flag.
    if beaten := [it for it in choices if (node := it.stage.nodes.get(it.key)) and node.source.kind != "deploy"]:
        typed = resolution.flags.get("stage_overrides") or {}
        overrides: dict[str, dict[str, Any]] = json.loads(typed) if isinstance(typed, str) else dict(typed)
        for stage, key, value, _ in beaten:
            overrides[str(stage.stage_id)] = {**overrides.get(str(stage.stage_id), {}), key: value}
        flags += ["--stage-overrides", json.dumps(overrides)]
    return Overlay(text, shlex.join(mask_argv(flags)))
