"""The guides that serve, followed on the real engine."""

import json
import os
import subprocess
import sys

import pytest

from tests.manual import NEED_THE_ENGINE, ROOT, follow

# Whether `tune` finds a gain depends on a quiet machine.
GUIDES = [pytest.param(it, marks=pytest.mark.matrix) if "faster" in it else it for it in NEED_THE_ENGINE]


@pytest.mark.parametrize("name", GUIDES)
def test_guide(name, tmp_path):
    home = {"OMNI_LAUNCH_HOME": str(tmp_path / "state")}

    def launcher(*arguments):
        command = [sys.executable, "-m", "omni_launch", *arguments]
        return subprocess.run(command, env=os.environ | home, capture_output=True, text=True).stdout

    try:
        follow(ROOT / "docs" / "guides" / name, tmp_path, **home)
        assert json.loads(launcher("status", "--format=json"))["state"] == "stopped"
    finally:
        launcher("stop")
