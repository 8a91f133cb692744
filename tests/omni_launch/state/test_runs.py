"""A run whose state folder is gone, full, or shared with another host."""

import errno
import fcntl
import json
import os
import shutil
from dataclasses import asdict

import pytest

from omni_launch.contracts.errors import LaunchError
from omni_launch.machine import proc
from omni_launch.state import runs
from omni_launch.state.logs import LogReader
from omni_launch.state.record import RoleStatus, Status
from omni_launch.state.runs import Run, claim_run
from tests.engine.deployment import wait_for


@pytest.mark.parametrize("for_good", [False, True])
def test_run_whose_folder_is_deleted_recovers_and_can_be_found_and_stopped(bench, for_good):
    launcher = bench.launch(bench.split())
    bench.wait("ready")
    bench.await_notice()  # While the ledger that shows it is still there.
    (bench.folder / "home").rename(bench.folder / "deleted")
    if for_good:
        (bench.folder / "home").write_text("A file, so that the folder cannot be made again.")

    bench.signal("stage", "engine", noticed=False)
    bench.wait("ready", stage=1)
    assert bench.cli("status").stdout.startswith("run: ready")
    assert bench.cli("restart", "stage").exit_code == 0
    assert ("started as pid" in bench.cli("logs", "stage").stdout) != for_good
    if not for_good:
        with pytest.raises(LaunchError, match="run is still going"), claim_run("run", exact=True):
            pass
    assert bench.cli("stop").stdout == "run has stopped.\n"
    assert (launcher.wait(120), bench.leftovers()) == (0, [])
    assert bench.output().count("Cannot record") == for_good


def test_name_stays_taken_before_a_deleted_folder_is_back(bench):
    with claim_run("run", exact=True):
        shutil.rmtree(bench.folder / "home")
        with claim_run("run", exact=False) as second:
            assert second.name == "run-2"


def test_status_stays_true_on_a_full_disk(bench, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with bench.supervise(bench.single()) as (_, recorder):
        bench.wait("ready")
        monkeypatch.setattr(runs, "write_json", refuse)
        bench.commit("exit", "head")
        bench.wait("ready", head=1)
        assert sum("No space left on device" in line for line in recorder.said) == 1


@pytest.fixture
def far(bench):
    """The folder of a run as a launcher on another host keeps it."""
    run = Run("far")
    run.folder.mkdir(parents=True)
    status = Status("far", "ready", "http://127.0.0.1:8000", [RoleStatus("server", None, "ready", 7, 0)], serving=True)
    launcher = {"pid": os.getpid(), "started": 1, "machine": "another boot", "host": "gpu-7"}
    record = {"state_version": 1, "launcher": launcher, "status": asdict(status), "notes": {}}
    (run.folder / "state.json").write_text(json.dumps(record))
    (run.folder / "ledger-1.json").write_text('{"ledger_version": 1, "machine": "another boot", "grace": 1}')
    (run.folder / "lock").touch()
    return run.folder


@pytest.mark.parametrize("sign_of_life", ["heartbeat", "lock"])
def test_live_run_on_another_host_is_shown_as_such_and_left_alone(bench, far, sign_of_life):
    before = {path: path.read_bytes() for path in far.iterdir()}
    with (far / "lock").open() as lock:
        if sign_of_life == "lock":
            os.utime(far / "state.json", (0, 0))
            fcntl.flock(lock, fcntl.LOCK_EX)
        assert bench.cli("status").stdout.startswith("far: ready at http://127.0.0.1:8000 on gpu-7\n")
        assert json.loads(bench.cli("status", "--format", "json").stdout)["elsewhere"] == "gpu-7"
        for command in (["stop"], ["stop", "far"], ["restart", "server"], ["apply"]):
            result = bench.cli(*command)
            assert (result.exit_code, result.stderr) == (
                1,
                "Error: Run far is going on gpu-7: give the command there.\n",
            )
        with pytest.raises(LaunchError, match="still going on gpu-7"), claim_run("far", exact=True):
            pass
        with claim_run("far", exact=False) as run:
            assert run.name == "far-2"
    assert {path: path.read_bytes() for path in far.iterdir()} == before


def test_run_whose_host_has_long_been_silent_has_failed_and_frees_its_name(bench, far):
    os.utime(far / "state.json", (0, 0))
    assert bench.cli("status").stdout.startswith("far: failed (its launcher on gpu-7 has gone)")
    with claim_run("far", exact=True) as run:
        assert run.name == "far"


@pytest.mark.parametrize("after_a_reboot", [False, True])
def test_container_that_returns_under_a_new_host_name_has_its_name_at_once(bench, far, after_a_reboot):
    record = json.loads((far / "state.json").read_text())
    if not after_a_reboot:
        record["launcher"]["machine"] = f"{proc.machine_id()}0"
    elif proc.is_on_own_disk(far):
        record["launcher"]["on_own_disk"] = True
    else:
        pytest.skip("the temporary folder is not on a local disk")
    (far / "state.json").write_text(json.dumps(record))
    (far / "logs").mkdir()
    with (far / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert Run("far").elsewhere() == "gpu-7"
    with claim_run("far", exact=True) as run:
        run.clear()
        assert run.earlier_starts()[0].ending.reason == "its launcher on gpu-7 has gone"


def test_launcher_keeps_its_record_fresh(bench, monkeypatch):
    monkeypatch.setattr("omni_launch.supervise.reporter.HEARTBEAT_SECONDS", 0.05)
    with bench.supervise(bench.single()):
        bench.wait("ready")
        os.utime(path := Run("run").folder / "state.json", (0, 0))
        wait_for(lambda: path.stat().st_mtime, "a heartbeat")


def test_a_damaged_record_hides_no_other_run_and_stops_no_clean_up(bench):
    launcher = bench.launch(bench.single())
    bench.wait("ready")
    launcher.terminate()
    launcher.wait()
    damaged = Run("damaged").folder
    damaged.mkdir()
    (damaged / "state.json").touch()

    listed = bench.cli("status", "--all", "--format=json")
    assert [run["name"] for run in json.loads(listed.stdout)["runs"]] == ["run"]
    assert "Cannot read the state of run damaged" in listed.stderr
    assert bench.cli("status").stdout.startswith("run: stopped")
    (damaged / "ledger-left.json").write_text('{"ledger_version": 1, "machine": "", "roles": [], "grace": 0}')
    stopped = bench.cli("stop")
    assert (stopped.exit_code, "Cannot read the state of run damaged" in stopped.stderr) == (1, True)
    assert not (damaged / "ledger-left.json").exists()


def test_a_log_that_cannot_be_read_is_an_error(tmp_path):
    with pytest.raises(LaunchError, match="Cannot read"):
        list(LogReader(tmp_path).new_lines())
