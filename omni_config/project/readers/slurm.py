"""The GPUs that Slurm gives a job, by the rules of sbatch(1) and srun(1)."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from omni_config.model.command_line import GpuCount
from omni_config.model.nodes import Location
from omni_config.project.command import Surroundings
from omni_config.project.words import HOLE, Text, split_words

# sbatch reads no directive after the first command.
_HEAD = re.compile(r"(?:[ \t]*(?:#.*)?\n)*")
_DIRECTIVE = re.compile(r"(?m)^#SBATCH[ \t]([^#\n]*)")
_SHORT_NAMES = {"-G": "--gpus", "-N": "--nodes", "-D": "--chdir"}
_SWITCH = re.compile(
    r"-[EhHIkKlOQsuvVWXZ]+|--(parsable|wait|hold|quiet|verbose|requeue|no-[\w-]+|exclusive|overcommit|oversubscribe|pty"
    r"|contiguous|spread-job|test-only|use-min-nodes|ignore-pbs|reboot|nice|get-user-env|propagate|overlap|exact|label"
    r"|unbuffered|kill-on-bad-exit|preserve-env|immediate|container-(writable|readonly|remap-root|mount-home))"
)
_VARIABLES = {"SBATCH_GRES": "--gres", "SBATCH_GPUS": "--gpus", "SBATCH_GPUS_PER_NODE": "--gpus-per-node"}
_TYPE_AND_COUNT = r"(?:[A-Za-z][\w.-]*:)?(\d{1,3})"
_COUNTS = {"--gres": f"gpu:{_TYPE_AND_COUNT}", "--gpus": _TYPE_AND_COUNT, "--gpus-per-node": _TYPE_AND_COUNT}
# Any other option that has a say in the GPUs, any abbreviation of one, and the parts of a heterogeneous job.
_MAY_CHANGE_THE_COUNT = re.compile(rf"--(g|gp|gr|gre|gpu|gpus-.*|tres-.*|exclusive|ntasks-per-gpu)|:|hetjob|.*{HOLE}.*")


class _SlurmOption(NamedTuple):
    text: Text
    place: Location


def split_options(words: Sequence[Text]) -> tuple[list[Text], list[Text]]:
    """Slurm's own words, and the rest from the script or the program on."""
    at = 0
    while at < len(words) and (words[at].value.startswith("-") or words[at].value == ":" or _is_options(words[at:])):
        at += 2 if _takes_the_next(words[at].value) else 1
    return list(words[:at]), list(words[at:])


def in_job(script: Text, options: Sequence[Text], around: Surroundings) -> Surroundings:
    """The command line wins over the environment, and that over the `#SBATCH` lines."""
    head = _HEAD.match(script.value)
    lines = _DIRECTIVE.finditer(script.value, 0, head.end() if head else 0)
    settings = dict(_settings([word for line in lines for word in split_words(script.part(line, 1))]))
    for variable, name in _VARIABLES.items():
        if value := around.environment.get(variable):
            settings[name] = _SlurmOption(value, value.location)
    return _with_settings(settings | dict(_settings(options)), around)


def in_step(options: Sequence[Text], around: Surroundings) -> Surroundings:
    return _with_settings(dict(_settings(options)), around)


def _is_options(words: Sequence[Text]) -> bool:
    """Whether an unknown word stands for options, and not for the program."""
    return words[0].value == HOLE and len(words) > 1 and words[1].value not in ("serve", "-m")


def _takes_the_next(word: str) -> bool:
    return bool(re.fullmatch(r"-\w|--[\w-]+", word)) and not _SWITCH.fullmatch(word)


def _settings(words: Sequence[Text]) -> Iterator[tuple[str, _SlurmOption]]:
    remaining = iter(words)
    for word in remaining:
        name, value = (word[:2], word[2:]) if re.match(r"-\w.", word.value) else word.partition("=")
        value = next(remaining, Text()) if _takes_the_next(word.value) else value or Text()
        value = value.as_unknown() if word.is_optional else value
        yield _SHORT_NAMES.get(name.value, name.value), _SlurmOption(value, word.location)


def _with_settings(settings: dict[str, _SlurmOption], around: Surroundings) -> Surroundings:
    if "--chdir" in settings:
        around = replace(around, files=around.files.entering(settings["--chdir"].text))
    elif any(name in ("--ch", "--chd", "--chdi") for name in settings):
        around = replace(around, files=around.files.in_another_folder())
    if "--export-file" in settings or ("--export" in settings and settings["--export"].text.value != "ALL"):
        around = around.with_unknown_variables()
    requests = {name: value for name, value in settings.items() if name in _COUNTS}
    is_open = any(_MAY_CHANGE_THE_COUNT.fullmatch(name) for name in settings if name not in _COUNTS)
    if not requests and not is_open:
        return around
    # Slurm sets this one itself.
    environment = {name: it for name, it in around.environment.items() if name != "CUDA_VISIBLE_DEVICES"}
    # `--gpus` counts those of all nodes together.
    is_open |= "--gpus" in requests and "--nodes" in settings and settings["--nodes"].text.value != "1"
    counts = [_count(name, value) for name, value in requests.items()]
    is_sure = not is_open and len({it and it.number for it in counts}) == 1
    return replace(around, environment=environment, gpus=counts[0] if is_sure else None)


def _count(name: str, option: _SlurmOption) -> GpuCount | None:
    match = re.fullmatch(_COUNTS[name], option.text.value)
    return GpuCount(int(match[1]), option.place, f"{name}={match[0]}") if match else None
