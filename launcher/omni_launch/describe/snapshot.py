"""Has every start run from the texts that were checked, whatever becomes of the user's files."""

import os
from dataclasses import replace

import yaml

from omni_config import CheckResult
from omni_config.model.keys import FILE_FLAGS
from omni_launch.contracts.spec import Lineup, ProcessSpec, temp_path
from omni_launch.describe.private_flags import with_private_flags

# `--config` is not among them, because its flags are spelled out for each process.
_FILE_FLAGS = (*FILE_FLAGS, "strategy_config", "forced_aligner_config")


def as_started(lineup: Lineup, checked: CheckResult) -> Lineup:
    """What a host is given: the described processes, with the checked files and no credential in their arguments."""
    return with_private_flags(with_checked_files(lineup, checked), checked)


def with_checked_files(lineup: Lineup, checked: CheckResult) -> Lineup:
    """The same processes, with their file flags pointing at copies in each one's temporary folder."""
    processes = lineup.processes
    paths = {name: os.path.abspath(path) for name in _FILE_FLAGS if (path := checked.flags.get(name))}
    for flag in checked.flags.written:
        if flag.dest in paths and paths[flag.dest] in checked.texts:
            chain = _deploy_chain(checked, paths, flag.dest) if flag.dest in FILE_FLAGS else [paths[flag.dest]]
            files = _copies(flag.dest, chain, checked)
            tokens = (f"--{flag.dest.replace('_', '-')}", temp_path(next(iter(files))))
            processes = tuple(_redirected(spec, flag.tokens, tokens, files) for spec in processes)
    return replace(lineup, processes=processes)


def _deploy_chain(checked: CheckResult, paths: dict[str, str], flag: str) -> list[str]:
    """The deploy file and its bases, which the check read one after another."""
    read = list(checked.texts)
    first, *later = read[read.index(paths[flag]) :]
    return [first, *(path for path in later if path not in paths.values())]


def _copies(label: str, chain: list[str], checked: CheckResult) -> dict[str, str]:
    names = [f"{label}-{depth}.yaml" for depth in range(len(chain))]
    texts = [_with_base(checked.texts[path], base) for path, base in zip(chain, names[1:], strict=False)]
    return dict(zip(names, [*texts, checked.texts[chain[-1]]], strict=True))


def _with_base(text: str, base: str) -> str:
    """Edits the nodes and not the values, so that the engine reads every other scalar as it would have."""
    root = yaml.compose(text, yaml.SafeLoader)
    assert isinstance(root, yaml.MappingNode)
    key, value = (yaml.ScalarNode("tag:yaml.org,2002:str", word) for word in ("base_config", base))
    root.value = [(key, value), *(pair for pair in root.value if pair[0].value != key.value)]
    return str(yaml.serialize(root, allow_unicode=True))


def _redirected(spec: ProcessSpec, old: tuple[str, ...], new: tuple[str, ...], files: dict[str, str]) -> ProcessSpec:
    for at in range(len(spec.argv)):
        if spec.argv[at : at + len(old)] == old:
            return replace(spec, argv=(*spec.argv[:at], *new, *spec.argv[at + len(old) :]), files=spec.files | files)
    return spec
