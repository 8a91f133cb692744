"""What the programs that a script runs may do to the files that a later command reads."""

import re
from collections.abc import Sequence
from dataclasses import replace

from omni_config.project.filesystem import Filesystem
from omni_config.project.words import Text

_ONLY_READS = re.compile(
    r"[:\[]|echo|printf|test|true|false|cat|ls|grep|head|tail|wc|diff|cmp|stat|date|sleep|wait|kill|pkill|pgrep|ps|which"
    r"|type|command|hash|pwd|hostname|whoami|id|uname|nproc|free|df|du|env|printenv|ulimit|umask|disown|jobs|seq|tr|cut"
    r"|dirname|basename|realpath|readlink|nvidia-smi|rocm-smi|npu-smi|lsof|ss|nc|chmod|chown|mkdir|exec|yamllint"
    r"|omni-config|module|ml|conda|mamba|micromamba|pip3?|apt|apt-get|scontrol|squeue|sha256sum|md5sum|logger|clear"
)
# These make no file but those that their arguments name.
_MAKES_NAMED_FILES = re.compile(
    r"(sed|awk|yq|jq|tee|envsubst|touch|rm|mktemp|uv (pip|sync|venv)|python[\d.]* -(c|m (pip|venv))|curl(?!.* -\w*O)"
    r"|git (rev-parse|log|status|describe)|ray|docker (ps|rm|stop|pull|build|logs|network))(?!\S)"
)
_YAML = (".yaml", ".yml")


def is_well_known(words: Sequence[Text]) -> bool:
    """Whether it is a common program, and so no function of a file that is out of sight."""
    return bool(_ONLY_READS.fullmatch(words[0].value) or _MAKES_NAMED_FILES.match(_start_of(words)))


def after_program(words: Sequence[Text], files: Filesystem) -> Filesystem:
    """A program that is not known to leave files alone may make any, and may change those that it names."""
    name = words[0].value.rpartition("/")[2]
    if _ONLY_READS.fullmatch(name):
        return files
    if files.is_host and not _MAKES_NAMED_FILES.match(_start_of(words)):
        files = replace(files, may_have_grown=True)
    for word in words[-1:] if name in ("cp", "scp", "rsync", "install", "ln") else words[1:]:
        path = word.partition("=")[1] or word
        if path.known and path.value.endswith(_YAML):
            files = files.with_file(path.value, None)
    return files


def after_writing(paths: Sequence[Text], content: Text | None, files: Filesystem) -> Filesystem:
    for path in paths:
        if path.known and not path.value.startswith(("/dev/", "-")) and not path.value.endswith(".log"):
            files = files.with_file(path.value, content)
        elif path.value.endswith(_YAML):
            files = replace(files, may_have_grown=True)
    return files


def _start_of(words: Sequence[Text]) -> str:
    return " ".join([words[0].value.rpartition("/")[2], *(word.value for word in words[1:12])])
