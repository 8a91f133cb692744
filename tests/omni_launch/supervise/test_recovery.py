"""What each kind of failure restarts, and when the supervisor gives up."""

import signal
from dataclasses import replace
from types import SimpleNamespace

import pytest

from omni_config.model.occupancy import Demand
from omni_launch.contracts.errors import HostLost, LaunchError
from omni_launch.contracts.policy import StartPolicy
from omni_launch.contracts.spec import LOCAL_HOST, Lineup, ProcessSpec
from omni_launch.machine.local import LocalHost
from omni_launch.state.runs import Run
from tests.engine.deployment import wait_for


def heard(recorder, text):
    return wait_for(lambda: [line for line in recorder.said if text in line], text)


def test_replica_whose_engine_dies_restarts_alone(bench):
    with bench.supervise(bench.split(["a", "b"])) as (_, recorder):
        bench.wait("ready")
        bench.signal("b", "engine")
        bench.wait("ready", b=1)
        assert bench.restarts() == {"head": 0, "a": 0, "b": 1}
    degraded = next(status for status in recorder.statuses if status.state == "degraded")
    assert degraded.reason.startswith("b lost its VLLM::StageEngineCoreProc (pid ")
    assert [role.state for role in degraded.roles] == ["ready", "ready", "failed"]


def test_run_is_degraded_until_the_head_lets_go_of_the_dead_replica(bench):
    with bench.supervise(bench.split()) as (supervisor, _):
        bench.wait("ready")
        bench.set("head.wedged")
        bench.signal("stage", "engine")
        wait_for(lambda: supervisor.status.reason == "the frontend is letting go of a replica", "the new replica")
        bench.unset("head.wedged")
        bench.wait("ready")
        assert bench.restarts() == {"head": 0, "stage": 1}


@pytest.mark.parametrize(
    ("recovery", "wedged", "head_restarts"),
    [("deployment", False, 1), ("replica-if-detached", False, 0), ("replica-if-detached", True, 1)],
)
def test_scope_of_a_restart(bench, recovery, wedged, head_restarts):
    with bench.supervise(bench.split(recovery=recovery), detach_limit=0.2 if wedged else 30):
        bench.wait("ready")
        bench.set(*["head.wedged"] * wedged)
        bench.signal("stage", "engine")
        bench.wait("ready", stage=1, head=head_restarts)
        assert bench.restarts()["head"] == head_restarts


@pytest.mark.parametrize(("layout", "child"), [("single", "engine"), ("split", "coordinator")])
def test_lost_child_of_the_head_is_a_failure(bench, layout, child):
    bench.set("head.hold")  # A fork counts as the coordinator only if it was seen before the head was ready.
    with bench.supervise(getattr(bench, layout)()) as (_, recorder):
        wait_for(lambda: bench.processes("head", child), f"the head's {child}")
        bench.await_notice()
        bench.unset("head.hold")
        bench.wait("ready")
        bench.signal("head", child)
        bench.wait("ready", head=1)
    assert heard(recorder, "head lost its")


def test_stopped_worker_shows_at_once_and_is_forgiven_if_it_resumes(bench):
    with bench.supervise(bench.single(), frozen_limit=60):
        bench.wait("ready")
        bench.signal("head", "engine", signal.SIGSTOP)
        assert bench.wait("degraded").reason == "head is frozen"
        bench.signal("head", "engine", signal.SIGCONT)
        assert bench.wait("ready").roles[0].restarts == 0


def test_helper_process_may_come_and_go(bench):
    with bench.supervise(bench.single()) as (supervisor, recorder):
        bench.wait("ready")
        bench.commit("holds-pipe", "head")
        pid = bench.processes("head", "orphan")[0][0]
        wait_for(lambda: str(pid) in next(Run("run").folder.glob("ledger-*")).read_text(), "the helper on record")
        bench.signal("head", "orphan")
        wait_for(lambda: str(pid) not in next(Run("run").folder.glob("ledger-*")).read_text(), "the helper to go")
        noticed = supervisor.last_tick
        wait_for(lambda: supervisor.last_tick > noticed, "the supervisor's next look")
        assert (supervisor.status.state, recorder.said) == ("ready", [])


@pytest.mark.parametrize(("ailment", "words"), [("unhealthy", "was unhealthy"), ("silent", "left /health unanswered")])
def test_head_that_stays_unwell_is_restarted(bench, monkeypatch, ailment, words):
    with bench.supervise(bench.single(), unhealthy_limit=0.3, silent_limit=0.3) as (_, recorder):
        bench.wait("ready")
        with monkeypatch.context() as impatient:
            impatient.setattr("omni_launch.supervise.watch.endpoint._HEALTH_TIMEOUT", 0.1 if ailment == "silent" else 5)
            bench.set(f"head.{ailment}")
            heard(recorder, f"head {words} for 0.3 s")
        bench.unset(f"head.{ailment}")
        bench.wait("ready", head=1)


def test_giving_up_names_the_failure_that_ended_the_run_and_shows_its_log(bench):
    launcher = bench.launch(bench.split(), max_restarts=1)
    bench.wait("ready")
    bench.commit("exit")
    bench.wait("ready", stage=1)
    bench.commit("crash", "head")

    assert launcher.wait(30) == 1
    ending = bench.output().partition("Error: ")[2]
    assert ending.startswith("run failed: head was killed by SIGSEGV")
    assert "  committing crash\n" in ending
    assert "It gave up after 2 failures" in ending
    status = Run("run").status()
    assert [failure.role for failure in status.failures] == ["stage", "head"]
    assert status.reason == f"head {status.failures[1].cause}"
    assert bench.leftovers() == []


def test_failed_start_names_the_error_that_scrolled_out_of_the_end_of_the_log(bench):
    lines = [
        "(APIServer pid=1) WARNING 01-01 00:00:00 [a.py:1] This can cause errors like `OSError: too many files`",
        "(Stage pid=2) ERROR 01-01 00:00:01 [b.py:2] engine.CacheError: turn off prefix caching",
        *["(APIServer pid=1)   a frame"] * 40,
        "(APIServer pid=1) RuntimeError: See root cause above.",
    ]
    lineup = Lineup((ProcessSpec("head", ("printf", "%s\\n", *lines)),))
    assert bench.launch(lineup, max_restarts=0).wait(30) == 1
    assert "the earliest exception is `engine.CacheError: turn off prefix caching`\n" in bench.output()


def test_backoff_doubles_up_to_its_limit(bench):
    lineup = Lineup((ProcessSpec("quitter", ("true",)),))
    with bench.supervise(lineup, max_restarts=4, first_backoff=0.01, longest_backoff=0.05) as (_, recorder):
        assert bench.wait("failed").roles[0].restarts == 4
    assert [line.split(" in ")[1].split()[0] for line in recorder.said] == ["0.01", "0.02", "0.04", "0.05"]


def test_budget_is_refilled_by_a_stable_spell(bench):
    with bench.supervise(bench.single(), max_restarts=1, stable_after=0):
        for count in range(3):
            bench.wait("ready", head=count)
            bench.commit("exit", "head")
        assert bench.wait("ready", head=3)


def test_missing_program_ends_the_run_without_retries(bench):
    with bench.supervise(Lineup((ProcessSpec("ghost", ("no-such-program",)),))):
        assert bench.wait("failed").reason == "Cannot start ghost: `no-such-program` was not found"
    assert bench.leftovers() == []


def test_roles_that_share_a_device_start_in_turn(bench):
    lineup = bench.split(["a", "b", "c"], devices=("0",))
    head, a, b, c = lineup.processes
    lineup = replace(
        lineup,
        processes=(head, a, b, replace(c, stage_id=1, stages=(1,), devices=("1",), argv=(*c.argv[:-1], "1"))),
    )
    bench.set("a.hold")
    with bench.supervise(lineup) as (supervisor, _):
        wait_for(lambda: supervisor.status.roles[3].state == "ready", "the role on its own device")
        assert [(role.state, role.detail) for role in supervisor.status.roles[1:3]] == [
            ("starting", ""),
            ("waiting", "for a on device 0"),
        ]
        assert bench.processes("b") == []
        bench.unset("a.hold")
        bench.wait("ready")


class Gate(StartPolicy):
    def __init__(self):
        self.answer, self.events = "the store", []

    def try_enter(self, spec):
        if isinstance(self.answer, Exception):
            raise self.answer
        if self.answer is None and spec.stages:
            self.events.append("enter")
        return self.answer

    def leave(self, spec):
        self.events += ["leave"] * len(spec.stages)


def test_gate_is_held_from_each_start_until_ready(bench):
    gate = Gate()
    bench.set("stage.hold")
    with bench.supervise(bench.split(), policy=gate) as (supervisor, _):
        wait_for(lambda: supervisor.status.roles[1].detail == "for the store", "the gate")
        assert bench.processes() == []
        gate.answer = None
        wait_for(lambda: bench.processes("stage", "engine"), "the stage")
        assert gate.events == ["enter"]
        bench.commit("exit")
        bench.unset("stage.hold")
        bench.wait("ready", stage=1)
        assert gate.events == ["enter", "leave"] * 2

        gate.answer = LaunchError("The lock timed out.")
        bench.commit("exit")
        assert bench.wait("failed").reason == "The lock timed out"
    assert bench.leftovers() == []


def test_lost_host_fails_its_roles(bench):
    class Flaky(LocalHost):
        lost = False

        def poll(self, steady):
            if self.lost:
                self.lost = False
                self.close()
                raise HostLost("the node died")
            return super().poll(steady)

    head, stage = bench.split().processes
    hosts = {LOCAL_HOST: LocalHost(Run("run").folder, 0.3), "far": Flaky(Run("run").folder, 0.3)}
    with bench.supervise(replace(bench.split(), processes=(head, replace(stage, host="far"))), hosts=hosts) as (_, log):
        bench.wait("ready")
        hosts["far"].lost = True
        bench.wait("ready", stage=1)
    assert heard(log, "stage lost its host, far: the node died")


def test_headless_stage_rejoins_each_new_frontend_without_spending_its_budget(bench):
    whole = bench.split()
    frontend = replace(whole, processes=whole.processes[:1], external_stages={0: "replica"})
    bench.launch(replace(whole, processes=whole.processes[1:], endpoint=None), "stage", max_restarts=1)
    assert bench.wait("starting", "stage").url is None
    bench.launch(frontend, "frontend")
    for count in range(3):
        bench.wait("ready", "frontend", head=count)
        bench.wait("ready", "stage", stage=count)
        if count < 2:
            bench.signal("head", "leader")


@pytest.mark.parametrize(("recovery", "restarts"), [("replica", 0), ("deployment", 1)])
def test_lone_frontend_restarts_for_a_dead_stage_only_if_that_cannot_reattach(bench, recovery, restarts):
    whole = bench.split()
    stage = replace(whole, processes=whole.processes[1:], endpoint=None)
    frontend = replace(whole, processes=whole.processes[:1], external_stages={0: recovery})
    first = bench.launch(stage, "stage")
    with bench.supervise(frontend, unhealthy_limit=0.05):
        bench.wait("ready")
        first.terminate()
        bench.wait("degraded", head=restarts)
        first.wait(30)
        bench.launch(stage, "stage")
        assert bench.wait("ready").roles[0].restarts == restarts


def test_probe_finds_a_wedged_head(bench):
    from omni_launch.launch.own_requests import probe

    lineup = bench.split()
    sent = []
    bench.set("plugin")

    def send():
        sent.append(settings.patience)
        return probe(replace(lineup, pipeline="causal_lm", outputs=("text",)), None)

    # Impatient only around the fault, so that a slow answer on a busy machine is not taken for one.
    settings = SimpleNamespace(send=send, interval=0.05, patience=300)
    with bench.supervise(lineup, probe=settings) as (_, recorder):
        wait_for(lambda: len(sent) > 2, "some probes")
        assert recorder.said == []
        settings.patience = 0.5
        wait_for(lambda: sent.count(0.5) > 1 or recorder.said, "an impatient probe")
        bench.set("head.slow")
        heard(recorder, "head left a probe request unanswered for 0.5 s while its stages were idle")
        settings.patience = 300
        bench.unset("head.slow")
        bench.wait("ready", head=1, stage=1)


def test_stages_of_separate_launchers_load_on_a_device_in_turn(bench):
    whole = bench.split(("first", "second"), devices=("0",), demand=Demand(0))
    head, first, second = whole.processes

    def detail(name):
        return bench.wait("starting", name).roles[0].detail

    bench.set("first.hold")
    bench.launch(replace(whole, processes=(first,), endpoint=None), "first")
    wait_for(lambda: detail("first") == "for its frontend", "the first stage to wait")
    bench.launch(replace(whole, processes=(head,), external_stages={0: "replica"}), "frontend")
    wait_for(lambda: bench.processes("first"), "the first stage to load")
    bench.launch(replace(whole, processes=(second,), endpoint=None), "second")
    wait_for(lambda: detail("second") == "for another launcher's stage on device 0", "the second stage to wait")
    assert bench.processes("second") == []

    bench.unset("first.hold")
    for name in ("first", "second", "frontend"):
        bench.wait("ready", name)
