"""The file that `fit -o` writes: only what a layout changes, each setting under its reason."""

import json
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from omni_config.memory.choices import Choice
from omni_config.memory.search import takes_only_flags
from omni_config.model.nodes import KeyPath, Node, Source
from omni_config.project.deployment import Deployment
from omni_config.releases.selection import installed_version
from omni_config.render.deploy_file import variable_references
from omni_config.resolve.resolution import Resolution
from omni_config.sources.files import parse_document
from omni_config.text.credentials import with_replaced
from omni_config.text.wording import printable
from omni_config.text.yaml_output import Interpolation, deploy_yaml

SIGNATURE = "# Written by `omni-config fit`"
_REPLACED_WHOLE = ("runtime", "parallel_config")
_NESTED = (*_REPLACED_WHOLE, "engine_extras")

Reasons = dict[KeyPath, str]


def layout_file(resolution: Resolution, choices: Sequence[Choice], losses: Sequence[str], folder: Path) -> str:
    """The text for a file in `folder`."""
    only_flags = takes_only_flags(resolution)
    # No flag places such a stage in a release that ignores `--stage-overrides` for it.
    is_unplaceable = only_flags and not resolution.release.switches.typed_stages
    masks = [value for _, key, value, _ in choices if is_unplaceable and key == "devices"]
    flags = [choice for choice in choices if not masks or choice.key != "devices"]
    values, reasons = _as_flags(flags) if only_flags else _as_deploy_file(resolution, choices, folder)
    machine = f"--gpus {resolution.inputs.gpus}, vLLM-Omni {resolution.release.version} on {resolution.inputs.platform}"
    header = [
        f"{SIGNATURE} for {resolution.model} with {machine}.",
        f"# Pass it with {'--config' if only_flags else '--deploy-config'}. Its figures are estimates.",
        *(f"# Let the server see only the GPUs {mask}, as with CUDA_VISIBLE_DEVICES={mask}." for mask in masks),
        *(f"# Gave up {loss}." for loss in losses),
    ]
    if not choices:
        header.append("# The deployment fits as it is.")
    return "".join(f"{printable(line)}\n" for line in header) + _commented(deploy_yaml(values), reasons)


def commented_overlay(resolution: Resolution, choices: Sequence[Choice], folder: Path) -> str:
    """A deploy file in `folder` that changes these settings and no others."""
    values, reasons = _as_deploy_file(resolution, choices, folder)
    return _commented(deploy_yaml(values), reasons)


def _as_flags(choices: Sequence[Choice]) -> tuple[dict[str, Any], Reasons]:
    values, reasons = {}, {}
    for _, key, value, reason in choices:
        flag = "stage-overrides" if key == "devices" else key.replace("_", "-")
        values[flag] = json.dumps({"0": {key: value}}) if key == "devices" else value
        reasons[flag,] = reason
    return values, reasons


def _as_deploy_file(resolution: Resolution, choices: Sequence[Choice], folder: Path) -> tuple[dict[str, Any], Reasons]:
    base = _base(resolution, folder)
    if base is not None:
        values: dict[str, Any] = {"base_config": base}
        # Nothing else tells `check` which pipeline the overlay is for.
        if "pipeline" not in resolution.merged and resolution.pipeline and not resolution.is_generic:
            values["pipeline"] = resolution.pipeline.model_type
    elif resolution.is_generic:
        values = {"stages": [{"stage_id": 0}]}
    else:
        from omni_config.render.starter import starting_values

        # The engine finds no bundled file by name in `base_config`, so its values are written out.
        file = resolution.inputs.file or resolution.flags.get("deploy_config")
        values = starting_values(
            Deployment.of(resolution.inputs).changed(file=file, model=resolution.model, serve_flags=())
        )
    reasons = {}
    for stage, key, value, reason in choices:
        winner = stage.nodes.get(key) if base is not None else None
        # Only the spelling and section that win today are sure to win again.
        is_on_the_stage = winner and winner.source.kind == "deploy" and winner.address[0] is not None
        path = winner.path if winner and is_on_the_stage else _path_in(values, stage.stage_id, key)
        if resolution.release.must_nest(key, stage.topology.kind) and "parallel_config" not in path:
            nested = (it for it in stage.nodes.values() if it.source.kind == "deploy" and "parallel_config" in it.path)
            winner = next(nested, None) if base is not None else None
            path = (*(winner.path[:-1] if winner else ("stages", stage.stage_id, "parallel_config")), key)
        holder = _holder(values, path)
        if path[-2] in _REPLACED_WHOLE and not holder and winner:
            holder |= _written(resolution, winner)
        holder[path[-1]], reasons[path] = value, reason
    return values, reasons


def _path_in(values: dict[str, Any], stage_id: int, key: str) -> KeyPath:
    """Where written-out values have the key already, since a nested spelling wins over the plain one."""
    entry = _holder(values, ("stages", stage_id, key))
    nested = [name for name in _NESTED if key in (entry.get(name) or ())]
    return ("stages", stage_id, *nested[:1], key)


def _base(resolution: Resolution, folder: Path) -> str | None:
    """The path of the file to build on; None if it is a bundled one, and that release is not installed here."""
    if not resolution.documents:
        return None
    file = resolution.documents[0]
    if file.text is not None:
        return file.file if os.path.isabs(file.file) else os.path.relpath(file.file, os.path.realpath(folder))
    # Finding the package does not import it.
    engine = find_spec("vllm_omni") if installed_version() == resolution.release.version else None
    path = engine and Path(str(engine.origin)).with_name("deploy") / file.file.removesuffix(" (bundled)")
    return str(path) if path and path.is_file() else None


def _holder(values: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    """The mapping that holds the last key of `path`, made if it is missing."""
    holder: Any = values
    for step in path[:-1]:
        if isinstance(holder, dict):
            holder = holder.setdefault(step, [] if step == "stages" else {})
        elif entry := next((entry for entry in holder if entry["stage_id"] == step), None):
            holder = entry
        else:
            holder.append({"stage_id": step})
            holder = holder[-1]
    return holder  # type: ignore[no-any-return]


def _written(resolution: Resolution, node: Node) -> dict[str, Any]:
    """The mapping that the node stands in, with what its variables give left as references."""
    roots = [document.root for document in resolution.documents]
    parent = next((it for root in roots for it in _descendants(root) if node in it.children()), None)
    if parent is None:
        return {}
    references = {
        setting.path[len(parent.path) :]: Interpolation(reference)
        for setting, reference in variable_references(resolution)
        if setting in _descendants(parent)
    }
    return dict(with_replaced(parent.plain(), references))


def _descendants(node: Node) -> list[Node]:
    return [node, *(it for child in node.children() for it in _descendants(child))]


def _commented(text: str, reasons: Reasons) -> str:
    root = parse_document(text, "", Source("deploy", 0), interpolated=False).root
    comments = {it.location.line: reasons[it.path] for it in root.settings() if it.path in reasons}
    lines = []
    for number, line in enumerate(text.splitlines(), 1):
        if number in comments:
            lines.append(f"{' ' * (len(line) - len(line.lstrip()))}# {comments[number]}")
        lines.append(line)
    return "\n".join(lines) + "\n"
