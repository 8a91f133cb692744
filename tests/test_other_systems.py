"""What works on any laptop does without the parts of Python that only some systems have."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
MODEL = "Qwen/Qwen3-TTS-12Hz-1.7B-Base"
AS_ON_WINDOWS = """
import os, runpy, signal, socket, subprocess, sys, yaml, psutil, click
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios"]))
for holder, names in {
    os: "chown fchmod getuid geteuid killpg setsid sysconf pidfd_open sched_getaffinity statvfs O_NOFOLLOW O_PATH",
    signal: "SIGHUP SIGKILL SIGCONT SIGCHLD",
    socket: "AF_UNIX AF_NETLINK",
    yaml: "CSafeLoader CSafeDumper",
}.items():
    for name in names.split():
        vars(holder).pop(name, None)
from importlib import import_module
import_module(sys.argv.pop(1)).main()
"""


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["omni_config.cli", "check", "--fix", "a.yaml"], "removed a.yaml:2"),
        (["omni_launch.cli", "serve", MODEL, "--dry-run", "--layout=split"], "--headless"),
    ],
)
def test_without_the_parts_that_windows_lacks(tmp_path, arguments, said):
    (tmp_path / "a.yaml").write_text("pipeline: voxcpm2\ndtype: null\nstages: [{stage_id: 0}]\n")
    argv = [sys.executable, "-c", AS_ON_WINDOWS, *arguments]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert said in done.stdout + done.stderr


def test_our_own_yaml_parses_without_libyaml():
    files = [*ROOT.glob("pipelines/*.yaml"), *ROOT.glob("omni_config/**/*.yaml")]
    assert all(yaml.load(file.read_bytes(), yaml.SafeLoader) for file in files)
