"""Retiring and dropping replicas through the plugin, and the way without it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from omni_config.model.occupancy import Demand
from omni_launch.supervise.rollout import RestartJob
from omni_launch.supervise.status_port import serve_status
from omni_launch.supervise.timing import ProbeSettings
from tests.engine.deployment import free_port, wait_for
from tests.omni_launch.standin.clients import post, steady_load


@pytest.fixture(autouse=True)
def plugin(bench):
    bench.set("plugin")


def restart(supervisor, name):
    supervisor.dispatcher.submit(job := RestartJob(lambda _: None, name))
    return job


def finish(job):
    assert job.finished.wait(120)
    return job.error


@pytest.mark.parametrize(("names", "devices", "states"), [("a", (), {"ready"}), ("ab", ("0",), {"ready", "degraded"})])
def test_restart_fails_no_request(bench, names, devices, states):
    """New one first where it fits beside the old, and otherwise while another replica serves."""
    with bench.supervise(bench.split(names, devices=devices, demand=Demand(0, 0.9))) as (supervisor, recorder):
        bench.wait("ready")
        recorder.statuses.clear()
        with steady_load(bench) as answers:
            assert finish(restart(supervisor, "a")) is None
            bench.wait("ready", a=1)
        assert set(answers) == {200}
        assert {(status.state, status.serving) for status in recorder.statuses} == {(state, True) for state in states}
        old, new = bench.processes("a", "leader")
        assert bench.lines("dropped") == [f"{old[0]} alive"]
        assert [role.pid for role in supervisor.status.roles if role.name == "a"] == [new[0]]
    assert bench.leftovers() == []


@pytest.mark.parametrize(("drain", "status"), [(300, 200), (0.1, 500)])
def test_old_replica_finishes_its_requests_within_the_drain(bench, drain, status):
    with bench.supervise(bench.split(), drain=drain) as (supervisor, _), ThreadPoolExecutor() as pool:
        bench.wait("ready")
        bench.set("head.slow")
        answer = pool.submit(post, bench)
        bench.await_file("requests")
        job = restart(supervisor, "stage")
        if status == 200:
            wait_for(lambda: supervisor.status.roles[1].detail.endswith("is stopping"), "the old one to retire")
            assert (bench.lines("dropped"), job.finished.is_set()) == ([], False)
        else:
            finish(job)
        bench.unset("head.slow")
        assert (answer.result(), finish(job)) == (status, None)


def test_a_run_is_not_ready_before_its_head_can_route(bench):
    bench.set("head.unlisted")
    with bench.supervise(bench.split()) as (supervisor, _):
        wait_for(lambda: supervisor._head and supervisor._head._first_healthy_serial, "the head's port")
        asked = supervisor._head.serial
        wait_for(lambda: supervisor._head.news.get("serial", 0) > asked + 3, "more answers from the plugin")
        assert supervisor.status.state == "starting"
        bench.unset("head.unlisted")
        bench.wait("ready")


def test_replacement_that_fails_leaves_the_old_one_and_the_restart_budget(bench):
    bench.launch(bench.split(), max_restarts=0)
    before = bench.wait("ready")
    bench.set("stage.doomed")
    result = bench.cli("restart", "stage")
    assert result.exit_code == 1
    assert "The new stage exited with code 1" in result.stderr
    assert "ValueError: these settings do not load" in result.stderr
    assert bench.wait("ready").roles == before.roles


def test_dead_replica_is_dropped_at_once_and_serving_stays_up_while_another_lives(bench):
    port = free_port()

    def codes():
        paths = ("serving", "ready")
        return [
            httpx.get(f"http://127.0.0.1:{port}/{path}", trust_env=False, timeout=120).status_code for path in paths
        ]

    # Without the plugin, this kind of replica would take the frontend with it.
    lineup = bench.split("ab", recovery="deployment")
    bench.set("a.hold")
    with bench.supervise(lineup) as (supervisor, _), serve_status("127.0.0.1", port, supervisor):
        assert codes() == [503, 503]
        bench.unset("a.hold")
        bench.wait("ready")
        assert codes() == [200, 200]

        bench.set("a.hold", "b.hold")
        bench.signal("a", "engine")
        wait_for(lambda: bench.lines("dropped"), "the drop")
        bench.wait("degraded", a=1)
        assert (codes(), post(bench)) == ([200, 503], 200)

        bench.signal("b", "engine")
        bench.wait("degraded", b=1)
        assert codes() == [503, 503]
        bench.unset("a.hold", "b.hold")
        bench.wait("ready")
        assert (codes(), bench.restarts()) == ([200, 200], {"head": 0, "a": 1, "b": 1})


def test_replica_that_dies_while_it_loads_again_restarts_alone(bench):
    with bench.supervise(bench.split()):
        bench.wait("ready")
        bench.set("stage.hold")
        bench.signal("stage", "engine")
        wait_for(lambda: len(bench.processes("stage", "engine")) == 2, "the second start")
        bench.commit("exit")
        bench.unset("stage.hold")
        bench.wait("ready", stage=2)
        assert bench.restarts()["head"] == 0


def test_frontend_that_does_not_let_go_is_restarted(bench):
    with bench.supervise(bench.split(), release_limit=0.2):
        bench.wait("ready")
        bench.set("head.wedged")
        bench.signal("stage", "engine")
        assert bench.wait("ready", head=1)


@pytest.mark.parametrize(
    ("switch", "reason"),
    [("head.hookless", "lacks what the omni_live plugin hooks into (StagePool._affinity)"), (None, "does not run")],
)
def test_without_the_hooks_it_says_so_and_restarts_the_plain_way(bench, switch, reason):
    bench.set(switch) if switch else bench.unset("plugin")
    with bench.supervise(bench.split()) as (supervisor, recorder):
        bench.wait("ready")
        assert [reason in line for line in recorder.said] == [True]
        assert finish(restart(supervisor, "stage")) is None
        bench.wait("ready", stage=1)
        assert (bench.restarts()["head"], bench.lines("dropped")) == (0, [])


@pytest.mark.parametrize("told_by", ["plugin", "log"])
def test_probe_leaves_a_sleeping_engine_alone(bench, told_by):
    asleep, sent = threading.Event(), []

    def send():
        sent.append(1)
        return 500 if asleep.is_set() else 200

    bench.unset(*["plugin"] * (told_by == "log"))
    with bench.supervise(bench.single(), probe=ProbeSettings(send, 0.001, 60)) as (supervisor, _):
        wait_for(lambda: sent, "a probe")
        post(bench, "/v1/omni/sleep")
        wait_for(lambda: not supervisor.status.serving, "the launcher to notice")
        asleep.set()
        for _ in range(20):
            tick = supervisor.last_tick
            wait_for(lambda tick=tick: supervisor.last_tick != tick, "a tick")
        assert (supervisor.status.state, bench.restarts()) == ("ready", {"head": 0})

        # Awake, the same answers are a verdict.
        post(bench, "/v1/omni/wakeup")
        wait_for(lambda: bench.restarts()["head"], "the verdict")
