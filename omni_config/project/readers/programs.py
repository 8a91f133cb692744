"""Looks through wrappers for what a command line really runs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from omni_config.project.command import Command, Program, Surroundings
from omni_config.project.pins import pin_of_image
from omni_config.project.readers.docker_run import read_docker_run
from omni_config.project.readers.slurm import in_job, in_step, split_options
from omni_config.project.words import HOLE, Text, Variables, assignments

# Each runs the command that follows its own options.
_WRAPPER = re.compile(
    r"exec|command|env|nohup|setsid|sudo|doas|time|timeout|nice|ionice|chrt|taskset|numactl|stdbuf|unbuffer|flock"
    r"|srun|salloc|mpirun|mpiexec|uv|uvx|poetry|pdm|pipenv|pipx|pixi|hatch|conda|mamba|micromamba|tini|dumb-init"
    r"|gosu|su-exec|chpst|setpriv|systemd-run|nsys|ncu|py-spy|strace|opentelemetry-instrument|ddtrace-run|dotenv"
    r"|apptainer|singularity|retry|xargs|watch|unshare|catatonit|s6-setuidgid|direnv|doppler|mise"
)
# Any other may change the variables.
_KEEPS_VARIABLES = re.compile(
    r"exec|command|env|nohup|setsid|time|timeout|nice|ionice|chrt|taskset|numactl|stdbuf|unbuffer|flock|srun|salloc|uv"
    r"|uvx|poetry|pdm|pipx|conda|mamba|micromamba|tini|dumb-init|gosu|su-exec|nsys|ncu|py-spy|strace|apptainer|retry"
    r"|singularity|xargs|watch|catatonit|s6-setuidgid|opentelemetry-instrument|ddtrace-run|screen"
)
_SETS_VARIABLES = re.compile(r"--env(-file)?(=.*)?|--clean-?env|--containall|--split-string.*|-S.*")
_CHANGES_FOLDER = re.compile(r"--(chdir|directory|cwd|pwd|wdir|working-directory)(=.*)?|-C.*")
# These run it among other files.
_ELSEWHERE = re.compile(r"ssh|kubectl|oc|enroot|docker|podman|nerdctl|docker-compose")
# These keep the working folder, the variables and the job's GPUs.
_IN_PLACE = ("apptainer", "singularity")
# These also take a whole command line as one word.
_TAKES_A_LINE = re.compile(r"ssh|tmux|screen|su|runuser|flock|pm2")
_SHELL = re.compile(r"(ba|da|a|k|z)?sh")
_PYTHON = re.compile(r"python[\d.]*")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_STARTS_THE_COMMAND = re.compile(r"serve|(.*/)?(python[\d.]*|(ba)?sh|docker|podman|.*\.sh)")
_CLEANS_ENVIRONMENT = ("--cleanenv", "-e", "--containall", "-C")
_PROGRAMS: dict[str, Program] = {"vllm": "vllm", "vllm-omni": "vllm-omni", "omni-launch": "omni-launch"}
_MODULES: dict[str, Program] = {
    "vllm.entrypoints.cli.main": "vllm",
    "vllm.entrypoints.openai.api_server": "vllm_api_server",
    "vllm_omni.entrypoints.cli.main": "vllm-omni",
    "vllm_omni.entrypoints.openai.api_server": "api_server",
    "omni_launch": "omni-launch",
}


class Script(NamedTuple):
    """Shell code that a command runs."""

    text: Text
    arguments: Sequence[Text]
    """From `$0` on."""
    surroundings: Surroundings
    is_file: bool = False


def recognise(words: Sequence[Text], around: Surroundings, given: Text | None = None) -> Command | Script | None:
    """`given` is the command's standard input."""
    is_wrapped = takes_a_line = reads_a_script = False
    words, at = list(words), 0
    while at < len(words):
        word, rest = words[at], words[at + 1 : at + 3]
        name, following = word.value.rpartition("/")[2], [it.value for it in rest]
        at += 1
        if is_wrapped and _ASSIGNMENT.match(word.value) and not (takes_a_line and " " in word.value):
            around = around.with_variables(assignments([word]))
        elif takes_a_line and " " in word.value:
            return Script(word, [], around)
        elif name == "sbatch":
            return _batch_job(words[at:], around, given)
        elif following[:1] == ["serve"] and (name in _PROGRAMS or name == HOLE):
            return _serving(_PROGRAMS.get(name, "vllm"), _start(word, rest[0]), words[at + 1 :], around)
        elif _PYTHON.fullmatch(name) or name == HOLE:
            if command := _module(word, words[at:], around):
                return command
            if name != HOLE and not any(it.endswith(("vllm", "vllm-omni")) for it in following):
                return None
            is_wrapped = True
        elif is_wrapped and word.value == "-m" and (command := _module(word, words[at - 1 :], around)):
            return command
        elif _SHELL.fullmatch(name):
            return _shell(words[at:], around, given)
        elif name in ("docker", "podman", "nerdctl") and (
            following[:1] == ["run"] or following == ["container", "run"]
        ):
            words, around = read_docker_run(words[at + following.index("run") + 1 :], around)
            at, is_wrapped, takes_a_line = 0, False, False
        elif _WRAPPER.fullmatch(name) or _ELSEWHERE.fullmatch(name) or _TAKES_A_LINE.fullmatch(name):
            is_wrapped, takes_a_line = True, bool(_TAKES_A_LINE.fullmatch(name))
            reads_a_script = name == "ssh"
            around = _inside(name, words[at:], around)
            words += [word.as_unknown("$@", may_split=True)] if name == "xargs" else []
        elif script := _script_file(word, words[at:], around, is_run_by_a_shell=False):
            return script
        elif "entrypoint" in name or name.endswith(".sh"):
            is_wrapped, around = True, around.with_unknown_variables()
        elif not is_wrapped or name in ("echo", "printf", "grep", "pgrep", "pkill"):
            return None
    return Script(given, [], around) if given and reads_a_script else None


def _batch_job(words: list[Text], around: Surroundings, given: Text | None) -> Script | None:
    options, rest = split_options(words)
    for before, word in zip([Text(), *options], options, strict=False):
        if before.value == "--wrap" or word.value.startswith("--wrap="):
            given = word if before.value == "--wrap" else word[len("--wrap=") :]
    script = _script_file(rest[0], rest[1:], around, is_run_by_a_shell=True) if rest else None
    script = Script(given, [], around) if given and not rest else script
    return script and script._replace(surroundings=in_job(script.text, options, around))


def _inside(wrapper: str, words: list[Text], around: Surroundings) -> Surroundings:
    """The surroundings that a wrapper gives its command."""
    if _ELSEWHERE.fullmatch(wrapper):
        return Surroundings(around.files.container(), has_own_engine=True)
    if wrapper == "env":
        around = replace(around, environment=_left_by_env(words, around.environment))
    own = [word.value for word in takewhile(lambda it: not _STARTS_THE_COMMAND.fullmatch(it.value), words)]
    if not _KEEPS_VARIABLES.fullmatch(wrapper) or any(map(_SETS_VARIABLES.fullmatch, own)):
        is_preserved = wrapper == "sudo" and own[:1] in (["-E"], ["--preserve-env"])
        around = around if is_preserved else around.with_unknown_variables()
    if wrapper in ("srun", "salloc"):
        around = in_step(split_options(words)[0], around)
    elif any(map(_CHANGES_FOLDER.fullmatch, own)) and wrapper not in ("numactl", "taskset", *_IN_PLACE):
        around = replace(around, files=around.files.in_another_folder())
    if wrapper in _IN_PLACE or any(word.value.startswith("--container-image") for word in words):
        pin = next(filter(None, map(pin_of_image, words)), None)
        around = replace(around, files=around.files.entering_unknown(), pin=pin, vllm=None, has_own_engine=True)
    if wrapper in _IN_PLACE and any(word.value in _CLEANS_ENVIRONMENT for word in words):
        around = replace(around, environment={})
    return around


def _left_by_env(words: list[Text], variables: Variables) -> Variables:
    left, values = dict(variables), (word.value for word in words)
    for value in values:
        if value in ("-", "-i", "--ignore-environment"):
            left.clear()
        elif option := re.fullmatch(r"(?:-u|--unset=?)(.*)", value):
            left.pop(option[1] or next(values, ""), None)
        elif not value.startswith("-"):
            break
    return left


def _start(program: Text, following: Text) -> Text:
    """The word at which the command stands: not the program, if a variable that was set elsewhere names it."""
    first, second = program.location, following.location
    is_in_place = first.file == second.file and (second.line or 0) - (first.line or 0) in (0, 1)
    return program if is_in_place and len(program.pieces) == 1 else following


def _serving(program: Program, named: Text, arguments: list[Text], around: Surroundings) -> Command | None:
    values = {word.value for word in arguments}
    is_plain_vllm = program in ("vllm", "vllm_api_server") and "--omni" not in values
    if is_plain_vllm or any(it == "-h" or it.startswith("--help") for it in values):
        return None
    return Command(program, named.location, tuple(arguments), around)


def _module(python: Text, words: list[Text], around: Surroundings) -> Command | None:
    values = [word.value for word in words[:6]]
    if "-m" not in values[:-1] or (program := _MODULES.get(values[values.index("-m") + 1])) is None:
        return None
    arguments, python = words[values.index("-m") + 2 :], _start(python, words[0])
    if program in ("api_server", "vllm_api_server"):
        return _serving(program, python, arguments, around)
    return _serving(program, python, arguments[1:], around) if arguments and arguments[0].value == "serve" else None


def _shell(words: list[Text], around: Surroundings, given: Text | None) -> Script | None:
    is_inline = is_value = False
    for at, word in enumerate(words):
        if word.value.startswith(("-", "+")):
            letters = "" if word.value.startswith("--") else word.value
            is_inline, is_value = is_inline or "c" in letters, letters.endswith(("o", "O"))
        elif is_value:
            is_value = False
        elif is_inline:
            return Script(word, words[at + 1 :], around)
        else:
            return _script_file(word, words[at + 1 :], around, is_run_by_a_shell=True)
    return Script(given, [], around) if given else None


def _script_file(name: Text, arguments: list[Text], around: Surroundings, *, is_run_by_a_shell: bool) -> Script | None:
    if name.known is None or not (is_run_by_a_shell or "/" in name.value or name.value.endswith(".sh")):
        return None
    places = [name.value] if "/" in name.value else [name.value, f"/usr/local/bin/{name.value}"]
    if (path := next(filter(around.files.is_ours, places), None)) is None:
        return None
    text = around.files.text_of(path)
    if text is None or not (is_run_by_a_shell or path.endswith(".sh") or re.match(r"#!.*\b(ba|da|z)?sh\b", text.value)):
        return None
    return Script(text, [name.holding(around.files.absolute(path)), *arguments], around, is_file=True)
