"""Draining, signals, survivors, and what may and may not be removed."""

import json
import mmap
import re
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import LOCAL_HOST, ProcessSpec
from omni_launch.machine import group, guardian, proc
from omni_launch.machine.group import Group, Trace
from omni_launch.machine.local import LocalHost
from omni_launch.state.runs import Run, claim_run
from omni_launch.supervise.foreground import run_in_foreground
from omni_launch.supervise.supervisor import Supervisor
from omni_live import MARKER_VARIABLE
from tests.engine.deployment import wait_for
from tests.omni_launch.standin.bench import QUICK, Recorder
from tests.omni_launch.standin.clients import client


def send_slow_request(bench, connection):
    bench.set("head.slow")
    connection.request("POST", "/v1/chat/completions", "{}")
    bench.await_file("requests")


@pytest.mark.parametrize("seen_by", ["connection", "gauge"])
def test_stop_reports_not_ready_and_waits_for_work_in_flight(bench, monkeypatch, seen_by):
    monkeypatch.setattr("omni_launch.supervise.watch.endpoint._METRICS_TIMEOUT", 120)
    with bench.supervise(bench.single(), drain=300) as (supervisor, recorder), client(bench) as connection:
        bench.wait("ready")
        bench.set("head.uncounted" if seen_by == "connection" else "head.job")
        if seen_by == "connection":
            send_slow_request(bench, connection)
        supervisor.request_stop()
        wait_for(lambda: recorder.said == ["Waiting up to 300 s for the requests in flight."], "the drain")
        assert supervisor.status.state == "stopping"
        assert not (bench.folder / "head.terminated").exists()
        bench.unset("head.slow", "head.job")
        if seen_by == "connection":
            assert connection.getresponse().status == 200
            connection.close()
        bench.wait("stopped")


def test_idle_keep_alive_client_does_not_hold_up_a_stop(bench):
    bench.set("plugin")
    with bench.supervise(bench.single(), drain=300) as (supervisor, _), client(bench) as connection:
        bench.wait("ready")
        connection.request("POST", "/v1/chat/completions", "{}")
        connection.getresponse().read()
        supervisor.request_stop()
        assert bench.wait("stopped")


def test_drain_is_bounded(bench):
    with bench.supervise(bench.single(), drain=0.2) as (supervisor, _), client(bench) as connection:
        bench.wait("ready")
        send_slow_request(bench, connection)
        supervisor.request_stop()
        assert bench.wait("stopped")


def launch_inheriting(bench, number, disposition, **settings):
    """Otherwise the launcher would inherit the signal as whoever started the tests left it."""
    previous = signal.signal(number, disposition)
    try:
        return bench.launch(bench.single(), **settings)
    finally:
        signal.signal(number, previous)


def test_hangup_stays_ignored_under_nohup(bench):
    launcher = launch_inheriting(bench, signal.SIGHUP, signal.SIG_IGN)
    bench.wait("ready")
    (ignored,) = re.findall(r"SigIgn:\s+(\w+)", Path(f"/proc/{launcher.pid}/status").read_text())
    assert int(ignored, 16) & 1 << (signal.SIGHUP - 1)


@pytest.mark.parametrize(
    ("number", "inherited"),
    [(signal.SIGINT, signal.SIG_DFL), (signal.SIGINT, signal.SIG_IGN), (signal.SIGHUP, signal.SIG_DFL)],
)
def test_second_signal_skips_the_drain_and_the_grace(bench, number, inherited):
    launcher = launch_inheriting(bench, number, inherited, drain=300, grace=300)
    bench.wait("ready")
    bench.set("head.job", "head.linger")
    launcher.send_signal(number)
    bench.wait("stopping")
    launcher.send_signal(signal.SIGTERM)
    assert launcher.wait(30) == 0
    assert bench.leftovers() == []


def test_killed_guardian_is_replaced(bench):
    launcher = bench.launch(bench.single())
    bench.wait("ready")
    (first,) = bench.guardians()
    proc.send_signal(first, proc.stat(first).started, signal.SIGKILL)
    wait_for(lambda: set(bench.guardians()) - {first}, "a new guardian")
    launcher.kill()
    wait_for(lambda: not bench.leftovers(), "the new guardian to clean up")


def test_stop_cleans_up_when_launcher_and_guardian_were_both_killed(bench):
    launcher = bench.launch(bench.split())
    bench.wait("ready")
    bench.await_notice()
    launcher.send_signal(signal.SIGSTOP)
    (pid,) = bench.guardians()
    proc.send_signal(pid, proc.stat(pid).started, signal.SIGKILL)
    launcher.kill()
    launcher.wait()
    assert len(json.loads(bench.cli("status", "--format", "json").stdout)["survivors"]) == 4

    assert bench.cli("stop").exit_code == 0
    assert bench.leftovers() == []


def test_survivors_stay_on_record_until_a_later_stop_ends_them(bench, monkeypatch):
    with monkeypatch.context() as stuck:
        # No test can make a process that SIGKILL cannot end, so the signals are lost instead.
        stuck.setattr(proc, "send_signal", lambda *_: None)
        stuck.setattr(group, "KILL_WAIT", 0.1)
        with bench.supervise(bench.single()):
            bench.wait("ready")
        pids = sorted(pid for pid, _ in bench.processes())
        status = Run("run").status()
        assert (status.state, sorted(status.survivors)) == ("failed", pids)
        with pytest.raises(LaunchError, match="outlived SIGKILL"), claim_run("run", exact=True):
            pytest.fail("a new run must not start beside them")
        # The supervisor ran in this process, which `stop` would wait for.
        stuck.setattr(Run, "launcher", lambda _: None)
        result = bench.cli("stop", "run")
        assert result.exit_code == 1
        assert str(pids[0]) in result.stderr

    monkeypatch.setattr(Run, "launcher", lambda _: None)
    assert bench.cli("stop", "run").exit_code == 0
    assert bench.leftovers() == []


@pytest.mark.parametrize("difference", ["start time", "machine"])
def test_reused_pid_is_never_signalled(tmp_path, difference):
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as stranger:
        started = proc.stat(stranger.pid).started - (difference == "start time")
        path = tmp_path / "ledger-old.json"
        trace = Trace("stage", "marker", str(tmp_path / "gone"), 0, stranger.pid, [[stranger.pid, started]])
        guardian.ProcessLedger(path, 0).save([Group(trace)])
        if difference == "machine":
            path.write_text(path.read_text().replace(proc.machine_id(), "an earlier boot"))

        assert guardian.sweep(path) == []
        assert stranger.poll() is None
        assert not path.exists()
        stranger.kill()


def test_a_process_with_a_roles_variables_does_not_bring_in_the_shell_that_started_it(tmp_path):
    marker = uuid.uuid4().hex
    script = f"sleep 60 & {MARKER_VARIABLE}={marker} sh -c 'echo $$; exec sleep 60' & read line; kill %1"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["bash", "-c", script], start_new_session=True, **pipes) as shell:
        marked = proc.stat(int(shell.stdout.readline()))
        role = Group(Trace("stage", marker, str(tmp_path / "gone"), 0))
        wait_for(lambda: group.Scanner().scan([role], everything=True) or role.advance() or role.members, "a member")
        group.Scanner().scan([role], everything=True)
        role.advance()
        assert [member.pid for member in role.members] == [marked.pid]
        proc.send_signal(marked.pid, marked.started, signal.SIGKILL)


def run_script(tmp_path, script, while_running=lambda: None):
    """Run Python code as a role until it prints, and then stop it by force."""
    host = LocalHost(tmp_path, 0.1)
    preamble = "import mmap, os, signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
    try:
        host.start(ProcessSpec("role", (sys.executable, "-c", f"{preamble}{script}\nprint('up'); time.sleep(60)")))
        assert wait_for(lambda: host.poll(False)["role"].output, "the role")[0] == "up"
        while_running()
    finally:
        assert host.close() == []


def test_resource_tracker_is_left_to_clean_up_and_the_lock_of_its_payload_goes_too(tmp_path):
    payload = Path(f"/dev/shm/request_{uuid.uuid4().hex}")
    lock = payload.with_name(f"shm_{payload.name}_lockfile.lock")
    script = f"""
from multiprocessing import resource_tracker, shared_memory
open({str(lock)!r}, "w").close()
shared_memory.SharedMemory({payload.name!r}, create=True, size=10).close()
while b"resource_tracker" not in open(f"/proc/{{resource_tracker._resource_tracker._pid}}/cmdline", "rb").read()[:150]:
    time.sleep(0.01)
"""
    existed = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(group, "TRACKER_WAIT", 8)  # On a loaded machine, the tracker may still be starting.
        run_script(tmp_path, script, lambda: existed.extend([payload.exists(), lock.exists()]))
    assert existed == [True, True]
    assert (payload.exists(), lock.exists()) == (False, False)


def test_only_its_own_scratch_files_are_removed(tmp_path):
    tag = uuid.uuid4().hex[:8]
    names = ("psm_own", "psm_stranger", "psm_shared", "weights", "shm_stranger")
    own, stranger, shared, weights, lock = (Path(f"/dev/shm/{name}{tag}") for name in names)
    lock, pipe = Path(f"{lock}_lockfile.lock"), Path(f"/dev/shm/omni_shm_wake_{tag}/0_pipe")
    script = f"""
files = [open(path, "w+b") for path in {list(map(str, (own, shared, weights)))}]
[file.truncate(10) for file in files]
maps = [mmap.mmap(file.fileno(), 10) for file in files]
os.mkdir({str(pipe.parent)!r}); os.mkfifo({str(pipe)!r}); os.open({str(pipe)!r}, os.O_RDWR)
"""
    held = []

    def others_appear():
        stranger.touch()
        lock.touch()
        with shared.open("r+b") as file:
            held.append(mmap.mmap(file.fileno(), 10))

    try:
        run_script(tmp_path, script, others_appear)
        assert [path for path in (own, stranger, shared, weights, lock, pipe.parent) if path.exists()] == [
            stranger,
            shared,
            weights,
            lock,
        ]
    finally:
        for path in (own, stranger, shared, weights, lock):
            path.unlink(missing_ok=True)


@pytest.mark.parametrize("ending", ["signal", "error"])
def test_run_can_be_seen_and_ended_while_it_prepares(bench, monkeypatch, ending):
    handlers, recorder = {}, Recorder()
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)

    def prepare():
        assert Run("run").status().state == "starting"
        if ending == "signal":
            handlers[signal.SIGTERM]()
        raise LaunchError("The store is corrupt.")

    with claim_run("run", exact=True) as run:
        supervisor = Supervisor(bench.single(), {LOCAL_HOST: LocalHost(run.folder, 0)}, run, QUICK, recorder)
        code = run_in_foreground(supervisor, run, recorder.say, prepare)

    expected = (0, "stopped", []) if ending == "signal" else (1, "failed", ["Error: run failed: The store is corrupt."])
    assert (code, run.status().state, recorder.said) == expected
    assert bench.processes() == []
