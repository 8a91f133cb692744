"""Every fault at every phase, on real processes. Each case ends with no process, port or file left."""

from dataclasses import replace

import pytest

from omni_launch.state.runs import Run
from tests.engine.deployment import wait_for

FAILURES = ["exit", "crash", "hang", "sigstop"]
NUISANCES = ["ignore-sigterm", "holds-pipe", "leaves-group"]
PHASES = ["start", "serve", "restart", "stop"]


def reach(bench, phase, lineup, **settings):
    """Start a launcher and bring its stage to the phase, where it stays until released."""
    if phase == "start":
        bench.set("stage.hold")
    launcher = bench.launch(lineup, **settings | ({"grace": 300} if phase == "stop" else {}))
    if phase == "start":
        wait_for(lambda: bench.processes("stage", "engine") and bench.processes("head", "coordinator"), "the roles")
        return launcher
    bench.wait("ready")
    if phase == "restart":
        bench.set("stage.hold")
        bench.signal("stage", "engine")
        wait_for(lambda: len(bench.processes("stage", "engine")) >= 2, "the second start")
        bench.wait("degraded", stage=1)
    elif phase == "stop":
        bench.set("stage.linger")
        launcher.terminate()
        bench.await_file("stage.terminated")
    return launcher


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("fault", FAILURES + NUISANCES)
def test_fault(bench, fault, phase):
    lineup, settings = bench.split(), {"frozen_limit": 0.2, "max_restarts": 10}
    if fault == "hang":
        settings["unhealthy_limit"] = 0.3
    if fault == "hang" and phase in ("start", "restart"):
        # A sound start that a busy machine holds up for as long is restarted too, which the test allows.
        lineup = replace(lineup, init_timeout=0)
        settings |= {"margin": 2, "max_restarts": 100, "longest_backoff": 0.1}
    launcher = reach(bench, phase, lineup, **settings)
    before = bench.restarts()["stage"]

    bench.commit(fault)

    if phase != "stop":
        bench.unset("stage.hold")
        bench.wait("ready", stage=before + (fault in FAILURES))
        if fault in NUISANCES:
            assert bench.restarts()["stage"] == before
        launcher.terminate()
    elif fault == "hang" or fault in NUISANCES:
        launcher.terminate()  # These would sit out the grace, which a second signal ends.
    else:
        bench.unset("stage.linger")
    assert launcher.wait(30) == 0
    assert bench.leftovers() == []
    assert Run("run").status().state == "stopped"


@pytest.mark.parametrize("phase", PHASES)
def test_killed_launcher(bench, phase):
    launcher = reach(bench, phase, bench.split())
    bench.commit("leaves-group")

    launcher.kill()
    launcher.wait()

    wait_for(lambda: not bench.leftovers(), "the guardian to clean up")
    status = Run("run").status()
    assert (status.state, status.reason, status.survivors) == ("failed", "the launcher was killed", [])
    assert [(role.state, role.pid) for role in status.roles] == [("stopped", None)] * 2


def test_same_command_starts_at_once_after_the_launcher_is_killed(bench):
    first = reach(bench, "serve", bench.split())
    old = bench.processes()
    bench.commit("hang", "head")
    first.kill()
    first.wait()

    second = bench.launch(bench.split())

    assert not {role.pid for role in bench.wait("ready").roles} & {pid for pid, _ in old}
    assert bench.restarts() == {"head": 0, "stage": 0}
    second.terminate()
    assert second.wait(30) == 0
    assert bench.leftovers() == []


@pytest.mark.parametrize("fault", ["exit", "crash", "sigstop"])
def test_fault_of_the_head_restarts_everything_on_the_same_port(bench, fault):
    launcher = reach(bench, "serve", bench.split(), frozen_limit=0.2)

    bench.commit(fault, "head")

    bench.wait("ready", head=1, stage=1)
    launcher.terminate()
    assert launcher.wait(30) == 0
    assert bench.leftovers() == []
