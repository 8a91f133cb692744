"""Turns a command that a reader found into the inputs of the resolver."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from omni_config.model.command_line import Argument, Call
from omni_config.model.gpus import parse_gpus
from omni_config.model.launcher_options import LauncherOptions
from omni_config.model.nodes import Unknown
from omni_config.model.unknowns import UnknownNode
from omni_config.project.command import Command
from omni_config.project.deployment import Deployment
from omni_config.project.filesystem import Filesystem
from omni_config.project.pins import Pin
from omni_config.project.readers.devices import visible_gpus
from omni_config.project.readers.launcher_options import split_options
from omni_config.project.words import Text
from omni_config.resolve.inputs import PLATFORMS, Inputs
from omni_config.text.credential_names import is_credential

_PLATFORM_OF_VARIABLE = {"ASCEND_RT_VISIBLE_DEVICES": "npu", "HIP_VISIBLE_DEVICES": "rocm", "ZE_AFFINITY_MASK": "xpu"}
# The resolver itself deals with a deploy file that is out of sight, since it may be a bundled one.
_OTHER_FILE_FLAGS = ("--config", "--strategy-config", "--forced-aligner-config")
_MODEL_FILES = ("config.json", "model_index.json", "params.json")


def deployment_of(command: Command, base: Deployment) -> Deployment:
    """`base` has the options and settings, which apply where the command says nothing."""
    around, words = command.surroundings, _withheld(command.arguments)
    own, unknown, pin = dict[str, Any](), list[Unknown](), around.pin
    if command.program == "omni-launch":
        options, words = split_options(words)
        own, unknown = _launcher_inputs(options, around.files, base.inputs)
        if target := options.get("--target", [Text()])[-1].known:
            pin = Pin(target, options["--target"][-1].location)
    elif command.call is not None:
        own, words = {"call": _with_files_found(command.call, around.files)}, []
    implied = (platform for name, platform in _PLATFORM_OF_VARIABLE.items() if name in around.environment)
    gpus = visible_gpus(around.environment, around.gpus)
    environment = {name: it if is_credential(name) else it.withheld() for name, it in around.environment.items()}
    inputs = Inputs(
        platform=around.platform or next(implied, base.inputs.platform),
        target=base.inputs.target,
        gpus=_as_many(base.inputs.gpus, gpus.number) if gpus and base.inputs.gpus else base.inputs.gpus,
        pipelines=base.inputs.pipelines,
        serve_flags=tuple(_arguments(words, around.files)),
        read=around.files.reader(),
        hub=base.inputs.hub,
        environment={name: it.known for name, it in environment.items()},
        gpu_count=gpus,
        unknown=tuple(unknown),
    )
    named = {os.path.abspath(piece.file) for word in command.arguments for piece in word.pieces if piece.file}
    return replace(
        base,
        place=(*command.callers, command.place)[0],
        inputs=replace(inputs, **own),
        command=command,
        pin=pin,
        consulted=base.consulted | named,
    )


def _withheld(words: Sequence[Text]) -> list[Text]:
    """After a flag such as `--api-key`, a credential is masked for the flag's name."""
    kept, flag = [], ""
    for word in words:
        flag = word.value.partition("=")[0] if word.value.startswith("-") else flag
        kept.append(word if is_credential(flag) else word.withheld())
        flag = "" if "=" in word.value else flag
    return kept


def _arguments(words: Sequence[Text], files: Filesystem) -> list[Argument]:
    arguments = []
    for before, word in zip([Text(), *words], words, strict=False):
        name, inline = word.partition("=") if word.value.startswith("--") else (before, word)
        text, unknown = word.shown, next(iter(word.unknown), None)
        if inline and inline.known and not inline.value.startswith("-"):
            found = files.find(inline.value) if "/" in inline.value or inline is word else None
            if name.value.replace("_", "-") in _OTHER_FILE_FLAGS and files.find(inline.value) is None:
                unknown = inline.value
            elif isinstance(found, str) and _is_a_model(found, files):
                text = text.removesuffix(inline.value) + files.tree.label(found)
        arguments.append(Argument(text, word.location, unknown, word.is_optional))
    return arguments


def _argument(word: Text) -> Argument:
    return Argument(word.shown, word.location, next(iter(word.unknown), None), word.is_optional)


def _is_a_model(folder: str, files: Filesystem) -> bool:
    return any(files.tree.exists(os.path.join(folder, name)) for name in _MODEL_FILES)


def _with_files_found(call: Call, files: Filesystem) -> Call:
    keywords = dict(call.keywords)
    for name, node in call.keywords.items():
        if isinstance(path := node.as_written(), str):
            if name == "model" and isinstance(found := files.find(path), str) and _is_a_model(found, files):
                keywords[name] = node.holding(files.tree.label(found))
            elif f"--{name}".replace("_", "-") in _OTHER_FILE_FLAGS and files.find(path) is None:
                keywords[name] = UnknownNode(
                    Unknown((name,), path, node.location), node.location, node.source, node.path
                )
    return call._replace(keywords=keywords)


def _as_many(gpus: str, count: int) -> str:
    """`--gpus` then says only of what kind they are."""
    kind = re.sub(r"^\s*\d+\s*[xX]", "", gpus.split(",")[0])
    return f"{count}x{kind}" if count else gpus


def _launcher_inputs(
    options: dict[str, list[Text]], files: Filesystem, base: Inputs
) -> tuple[dict[str, Any], list[Unknown]]:
    last = {flag: _argument(values[-1]) for flag, values in options.items()}
    inputs: dict[str, Any] = {"launched": True, "launcher_options": LauncherOptions(last)}
    unknown = []
    for flag, values in options.items():
        name, value = flag.removeprefix("--").replace("-", "_"), values[-1]
        folders = [files.find(it.value) for it in values] if name == "pipelines" else []
        if name not in ("plan", "platform", "pipeline", "pipelines", "gpus", "place", "on_host", "backend", "layout"):
            continue
        if name == "plan" or not all(it.known for it in values) or not all(isinstance(it, str) for it in folders):
            unknown.append(Unknown((name,), f"{flag} {value.shown}", value.location))
            if name == "backend":
                inputs["gpu_count"] = None
        elif name == "pipelines":
            inputs[name] = (*base.pipelines, *folders)
        elif name == "place":
            inputs[name] = tuple(it.value for it in values)
        elif name == "backend" and value.value == "ray":
            inputs["gpu_count"] = None
        elif name in ("platform", "pipeline", "gpus") and _is_valid(name, value.value):
            inputs[name] = value.value
    return inputs, unknown


def _is_valid(option: str, value: str) -> bool:
    try:
        return bool(parse_gpus(value)) if option == "gpus" else option != "platform" or value.lower() in PLATFORMS
    except ValueError:
        return False
