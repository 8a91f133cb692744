"""What we read of a script is what bash does, or unknown."""

import os
import subprocess
from random import Random

import pytest

from omni_config.project.readers.any_file import read_commands
from omni_config.project.tree import Tree
from tests.omni_config.project.readers.awkward_scripts import OTHER_FILES, awkward_script
from tests.omni_config.project.readers.real_tools import SCALE, allows, needs
from tests.omni_config.project.readers.shown import shown

pytestmark = needs("bash")

WATCHED = ("A", "B", "C", "CUDA_VISIBLE_DEVICES")
STAND_IN = r"""#!/bin/sh
shift
printf '%s\0' "$PWD" "${A-<unset>}" "${B-<unset>}" "${C-<unset>}" "${CUDA_VISIBLE_DEVICES-<unset>}" "$@" >> "$LOG"
printf '\1' >> "$LOG"
"""
# One bash runs them all, each in a subshell.
DRIVER = (
    "for it in $(seq 0 $1); do (ulimit -t 5; cd $it && export LOG=$PWD/log && set -- && unset it && . ./main.sh); done"
)

ORDINARY = {
    "locals": 'A=1; f() { local A=$1; B=$A; }; f 2; vllm serve m --omni "$A" "$B"',
    "prefix": "export A=1; f() { vllm serve m --omni $A; }; A=2 f; vllm serve n --omni $A",
    "strict mode": "set -euo pipefail; IFS=$'\\n\\t'; A='p q'; L=(--x 'r s'); vllm serve m --omni $A \"${L[@]}\"",
    "saved IFS": "OLD=$IFS; IFS=,; IFS=$OLD; A='1,2 3'; IFS=, read -ra L <<< $A; vllm serve m --omni $A",
    "source": "set -- p; source ./lib.sh q; vllm serve m --omni $B $1",
    "options": "A=1; while [ $# -gt 0 ]; do case $1 in -a) A=$2; shift;; *) B=$1;; esac; shift; done\n"
    "vllm serve m --omni $A",
    "getopts": "A=1; while getopts a: it; do case $it in a) A=$OPTARG;; esac; done; vllm serve m --omni $A",
    "guards": 'A=2; die() { exit 1; }; [ "$A" -ge 1 ] || die; [[ $A =~ ^[0-9]+$ ]] || die; vllm serve m --omni $A',
    "filled in": 'A=; if [ -z "$A" ]; then A=4; fi; [ -n "$U" ] && A=$U; vllm serve m --omni $A',
    "chain": "cd sub && export A=1 && B=2; pushd .. >/dev/null; popd >/dev/null; vllm serve m --omni $A $B",
    "waiting": "A=1; for i in 1 2; do grep -q x /dev/null && break; ((B++)); done; vllm serve m --omni $A",
    "activation": 'A=1; source venv/bin/activate; eval "$(conda shell.bash hook)"; vllm serve m --omni $A',
    "json": 'A=4; vllm serve m --omni "{\\"0\\": {\\"n\\": $A}}" "${U:-{\\"a\\":1\\}}" \'{"b": \'$A\'}\'',
    "arguments": 'f() { vllm serve m --omni "${2:-80}"; }; f "$(echo a b)" 81',
}


def run_both(scripts, folder, monkeypatch):
    """For each script, the commands that we read and the calls that bash made."""
    for number, script in enumerate(scripts):
        (folder / str(number) / "sub").mkdir(parents=True)
        for name, text in {"main.sh": script, **OTHER_FILES}.items():
            (folder / str(number) / name).write_text(text)
    read = []
    for number, script in enumerate(scripts):
        monkeypatch.chdir(root := folder / str(number))
        read.append(read_commands("script", str(root / "main.sh"), script.encode(), Tree(str(root))))
    (folder / "bin").mkdir()
    (folder / "bin/vllm").write_text(STAND_IN)
    (folder / "bin/vllm").chmod(0o755)
    environment = {"PATH": os.pathsep.join([str(folder / "bin"), os.defpath]), "HOME": str(folder)}
    argv = ["bash", "-c", DRIVER, "bash", str(len(scripts) - 1)]
    subprocess.run(argv, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    for number, commands in enumerate(read):
        log = folder / str(number) / "log"
        yield commands, [it.split("\0")[:-1] for it in (log.read_text() if log.exists() else "").split("\1")[:-1]]


def agrees(command, call):
    folder, values, arguments = call[0], call[1:5], call[5:]
    environment, files = command.surroundings.environment, command.surroundings.files
    # A variable that we do not list may come from outside, and no rule builds on its absence.
    listed = [(environment[name], value) for name, value in zip(WATCHED, values, strict=True) if name in environment]
    return (
        allows(command.arguments, arguments)
        and all(ours.unknown or ours.value == value for ours, value in listed)
        and (not files.is_complete or files.folders[0] in (folder, "/(another folder)"))
    )


def test_awkward_scripts_are_read_rightly_or_as_unknown(tmp_path, monkeypatch):
    scripts = [awkward_script(Random(seed)) for seed in range(300 * SCALE)]
    wrong, calls_made, words = [], 0, []
    for script, (commands, calls) in zip(scripts, run_both(scripts, tmp_path, monkeypatch), strict=True):
        calls_made += len(calls)
        words += [word for it in commands for word in it.arguments[2:]]
        for call in calls:
            ours = [it for it in commands if it.arguments[0].value == call[5]]
            # A script that is run from an unknown folder is not followed.
            if (ours or call[5] != "inner") and not any(agrees(it, call) for it in ours):
                read = [(shown(it), it.surroundings.environment, it.surroundings.files.folders) for it in ours]
                wrong.append(f"{script}bash: {call}\nwe:   {read}\n")
    assert not wrong, f"{len(wrong)} calls differ, such as:\n" + "\n".join(sorted(wrong, key=len)[:8])
    assert calls_made > len(scripts)
    assert sum(not (it.unknown or it.is_optional) for it in words) > len(words) / 3


def test_ordinary_scripts_are_read_in_full(tmp_path, monkeypatch):
    results = run_both(list(ORDINARY.values()), tmp_path, monkeypatch)
    ours, theirs = {}, {}
    for name, (commands, calls) in zip(ORDINARY, results, strict=True):
        ours[name] = [(it.surroundings.files.folders[0], [word.known for word in it.arguments]) for it in commands]
        theirs[name] = [(call[0], call[5:]) for call in calls]
    assert ours == theirs


@pytest.mark.parametrize(("words", "is_allowed"), [(["a", "b"], True), (["a"], False), (["a", "b", "c"], False)])
def test_the_comparison_tells_a_difference(commands, words, is_allowed):
    (command,) = commands("a.sh", 'vllm serve --omni a "$(date)"')
    assert allows(command.arguments[1:], words) == is_allowed
