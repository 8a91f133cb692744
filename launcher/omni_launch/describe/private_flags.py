"""Keeps credentials out of the process list, which every user of a machine can read."""

import re
from dataclasses import replace

import yaml

from omni_config import CheckResult, ServeFlags, mask_argv
from omni_config.text.credentials import json_object
from omni_launch.contracts.spec import Lineup, ProcessSpec, temp_path

FLAGS_FILE = "flags.yaml"


def with_private_flags(lineup: Lineup, checked: CheckResult) -> Lineup:
    """The same processes, with each flag that holds a credential moved to a `--config` file that only they can read."""
    return replace(lineup, processes=tuple(_moved(spec, checked) for spec in lineup.processes))


def _moved(spec: ProcessSpec, checked: CheckResult) -> ProcessSpec:
    assert checked.release is not None
    program, command, model, *arguments = spec.argv
    flags = ServeFlags.parse([model, *arguments], checked.release.version, checked.inputs.pipelines)
    written = [(flag.dest or flag.node.name, flag.tokens) for flag in flags.written]
    # The command line beats the file, so all uses of a flag have to move together.
    private = {name for name, tokens in written if _holds_credential(tokens)} | _json_from_a_file(checked)
    moved: dict[str, list[str]] = {"model": ["--model", model]} if _holds_credential((model,)) else {}
    kept = [] if moved else [model]
    for name, tokens in written:
        if name in private:
            moved.setdefault(name, []).extend(tokens)
        else:
            kept += tokens
    if not moved:
        return spec
    # The engine spells `KEY: [A, B]` out as `--KEY A B`, and `KEY: true` as `--KEY`.
    entries = {_key(name, first): rest or True for name, (first, *rest) in moved.items()}
    argv = (program, command, *kept, "--config", temp_path(FLAGS_FILE))
    return replace(spec, argv=argv, files=spec.files | {FLAGS_FILE: yaml.safe_dump(entries, sort_keys=False)})


def _key(name: str, token: str) -> str:
    """A file has no short flags."""
    return token[2:] if token.startswith("--") else re.sub("^[^.=]+", name, token)


def _holds_credential(tokens: tuple[str, ...]) -> bool:
    return mask_argv(tokens) != list(tokens)


def _json_from_a_file(checked: CheckResult) -> set[str]:
    """Such a value can hold a password under any name, and the user chose to keep it in a file."""
    return {
        flag.dest or flag.node.name
        for flag in checked.flags.written
        if flag.node.location.file is not None and any(map(json_object, flag.tokens))
    }
