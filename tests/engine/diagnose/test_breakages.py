"""Breaks the real engine, and diagnoses what it prints. tests/omni_config/diagnosis replays these logs."""

import os
import signal

import psutil
import pytest

import omni_config
from tests.engine.deployment import deployment, wait_for
from tests.engine.diagnose.breakages import BREAKAGES, copy_of
from tests.engine.models import tiny
from tests.omni_config.diagnosis.expected import assert_as_expected


@pytest.mark.matrix
@pytest.mark.parametrize("name", BREAKAGES)
def test_a_plain_server(name, tmp_path):
    if name == "small-shared-memory" and os.geteuid() != 0:
        pytest.skip("mounting a small /dev/shm needs root")
    BREAKAGES[name](tmp_path)
    log = tmp_path / "engine.log"
    assert_as_expected(name, omni_config.diagnose([log]), log.read_bytes().decode())


def test_the_launcher_names_the_stage_and_the_signal():
    with deployment(tiny("text")) as served:
        children = psutil.Process(served.role("server")["pid"]).children(recursive=True)
        next(it for it in children if "StageEngineCoreProc" in " ".join(it.cmdline())).send_signal(signal.SIGKILL)
        (failure,) = wait_for(lambda: served.status()["failures"], "the failure")
    assert "stage 0 died while serving: a process was killed by SIGKILL" in failure["cause"]


def test_the_launcher_does_not_repeat_a_start_that_cannot_succeed(tmp_path):
    model = copy_of("text", tmp_path)
    config = model / "config.json"
    config.write_text(config.read_text().replace('"num_hidden_layers": 2', '"num_hidden_layers": 3'))
    with deployment(model, "--max-restarts", 3, wait=False) as served:
        status = served.wait_state("failed")
    assert (status["roles"][0]["restarts"], len(status["failures"])) == (0, 1)
    assert "stage 0 failed to start: the tensors of " in status["reason"]
