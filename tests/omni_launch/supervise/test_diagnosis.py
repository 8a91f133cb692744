"""What the launcher says of a failure, and what it does with one that cannot pass."""

import json
import re
import subprocess
import sys
from datetime import datetime

from omni_launch.contracts.spec import Lineup, ProcessSpec
from omni_launch.state.runs import Run
from omni_launch.supervise.status_port import metrics_page
from tests.omni_config.diagnosis.logs import RECORDED

PARENT = """
import multiprocessing, os, time
from omni_live.deaths import announce_deaths

announce_deaths()
killed, stopped = (multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,)) for _ in range(2))
killed.start(), stopped.start()
os.kill(killed.pid, 9), stopped.terminate()
killed.join(), stopped.join()
print(killed.pid)
"""


def replaying(name):
    return Lineup((ProcessSpec("server", ("cat", str(RECORDED / f"{name}.log"))),))


def counted_restarts(status):
    return dict(re.findall(r'restarts_total{role="(\w+)".* (\d+)\.0', metrics_page(status).decode()))


def test_a_start_that_cannot_succeed_is_not_repeated(bench):
    assert bench.launch(replaying("no-weights"), max_restarts=3).wait(30) == 1
    assert bench.restarts() == {"server": 0}
    assert "server exited with code 0: stage 0 failed to start: the folder of /srv/tiny-text" in bench.output()
    assert "What to do: download the model again" in bench.output()


def test_one_that_may_pass_is_repeated_and_the_failures_outlive_the_launcher(bench):
    assert bench.launch(replaying("port-in-use"), max_restarts=1).wait(30) == 1
    with bench.supervise(bench.single()):
        bench.wait("ready")
        failures = json.loads(bench.cli("status", "--format", "json").stdout)["failures"]
        shown = bench.cli("status").stdout
    assert [list(failure) for failure in failures] == [["time", "role", "cause", "help"]] * 2
    assert datetime.fromisoformat(failures[0]["time"]).tzinfo is not None
    assert shown.count("its port is already in use") == 2
    assert f"What to do: {failures[1]['help']}" in shown


def test_a_recovered_failure_names_the_signal_and_only_it_counts_as_a_restart(bench):
    with bench.supervise(bench.split(["a", "b"])):
        bench.wait("ready")
        bench.signal("b", "engine")
        (failure,) = bench.wait("ready", b=1).failures
        for role in ("a", "b"):
            assert bench.cli("restart", role).exit_code == 0
        assert bench.restarts() == {"head": 0, "a": 1, "b": 2}
        assert counted_restarts(Run("run").status()) == {"head": "0", "a": "0", "b": "1"}
    assert failure.role == "b"
    assert "died while serving: a process was killed by SIGKILL" in failure.cause


def test_the_plugin_tells_of_a_killed_child_and_not_of_one_that_its_parent_stopped():
    parent = subprocess.run([sys.executable, "-c", PARENT], capture_output=True, text=True, check=True)
    assert parent.stderr == f"[omni-launch] process {parent.stdout.strip()} was killed by SIGKILL\n"
