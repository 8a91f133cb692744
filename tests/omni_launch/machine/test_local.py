"""What `LocalHost` and its guardian do without a disk, with a long TMPDIR, and as process 1."""

import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from omni_launch.contracts.spec import temp_path
from omni_launch.machine import guardian, proc
from omni_launch.machine.group import Group, Trace
from omni_launch.machine.local import LocalHost
from omni_live import MARKER_VARIABLE
from tests.engine.deployment import is_alive, wait_for
from tests.omni_launch.machine.roles import Roles

BIND = """
import socket, tempfile, uuid
socket.socket(socket.AF_UNIX).bind(f"{os.environ.get('VLLM_RPC_BASE_PATH', tempfile.gettempdir())}/{uuid.uuid4()}")
print(tempfile.gettempdir())
"""
# It starts a role that ignores SIGTERM, where no ledger can be written, and goes on polling.
HOLDER = """
import sys, time
from pathlib import Path
from omni_launch.contracts.spec import ProcessSpec
from omni_launch.machine import templates
from omni_launch.machine.local import LocalHost
templates.COMMAND = (sys.executable, sys.argv[2])
host = LocalHost(Path(sys.argv[1]), 0.1)
code = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print('up'); time.sleep(60)"
env = {"STANDIN_IMPORTS": ""}
spec = ProcessSpec("role", (sys.executable, "-c", code), env, template_env=env)
while host.prepare(spec):
    time.sleep(0.05)
host.start(spec)
while True:
    if host.poll(False)["role"].output:
        print("up", flush=True)
    time.sleep(0.05)
"""


def use_temp_folder(monkeypatch, folder):
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))


def test_the_engines_sockets_fit_under_a_long_temporary_folder(roles, tmp_path, monkeypatch):
    (tmp_path / ("long" * 20)).mkdir()
    use_temp_folder(monkeypatch, tmp_path / ("long" * 20))
    role = roles.run(BIND)
    assert role.latest.exit_code == 0, role.output
    roles.host.close()
    assert not Path(role.output[0]).exists()


@pytest.mark.parametrize("sign", ["flag", "file", "daemon"])
def test_a_role_can_find_the_weight_cache_daemon(roles, tmp_path, monkeypatch, sign):
    (shared := tmp_path / "tmp").mkdir()
    use_temp_folder(monkeypatch, shared)
    if sign == "daemon":
        (shared / f"vllm_weight_cache_{os.getuid()}").mkdir()
    arguments = ["--load-format", "ipc_cache"] if sign == "flag" else []
    role = roles.run(BIND, *arguments, files={"deploy.yaml": "load_format: ipc_cache"} if sign == "file" else {})
    assert role.output == [str(shared)]
    roles.host.close()
    assert [path for path in shared.rglob("*") if path.is_socket()] == []


def test_a_role_starts_when_the_state_and_temporary_folders_have_gone(tmp_path, monkeypatch):
    use_temp_folder(monkeypatch, "/nonexistent")
    roles = Roles(LocalHost(tmp_path / "gone", 0.1))
    role = roles.run("print(open(sys.argv[1]).read())", temp_path("deploy.yaml"), files={"deploy.yaml": "checked"})
    assert (role.output, roles.host.close()) == (["checked"], [])


def test_a_deleted_ledger_is_written_again(roles, tmp_path):
    role = roles.start("time.sleep(60)")
    shutil.rmtree(tmp_path / "state")
    roles.wait(lambda: True)
    (tmp_path / "state").mkdir()
    roles.wait(lambda: guardian.recorded_pids(tmp_path / "state") == [role.pid])


def test_the_guardian_needs_no_ledger_on_disk(tmp_path):
    command = [sys.executable, "-c", HOLDER, tmp_path / "gone", Path(__file__).with_name("standin_template.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"up\n"
            family = psutil.Process(holder.pid).children(recursive=True)
            folders = {each.environ()["TMPDIR"] for each in family if "OMNI_LAUNCH_ROLE_ID" in each.environ()}
        finally:
            holder.kill()
    assert (len(family), len(folders)) == (4, 2)  # The guardian, the template, the role and the role's template.
    wait_for(lambda: not any(map(is_alive, family)), "the guardian to end them")
    assert not any(map(os.path.exists, folders))


def test_the_guardians_command_still_sweeps_a_file_of_version_1(tmp_path):
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as role:
        (folder := tmp_path / "role").mkdir()
        trace = {"role": "stage-0", "marker": "m", "temp_dir": str(folder), "created": time.time(), "leader": role.pid}
        trace |= {"processes": [[role.pid, proc.stat(role.pid).started]], "shm_files": {}, "unix_socket": None}
        path = tmp_path / "ledger-old.json"
        path.write_text(json.dumps({"ledger_version": 1, "machine": proc.machine_id(), "grace": 5, "roles": [trace]}))
        subprocess.run([sys.executable, "-m", "omni_launch.machine.guardian", path], input=b"", check=True)
        assert role.poll() == -signal.SIGTERM
    assert (path.exists(), folder.exists()) == (False, False)


def test_as_process_1_it_reaps_orphans_and_drains(bench, monkeypatch):
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    namespace = ["unshare", *user, "--pid", "--fork", "--mount-proc", "--kill-child"]
    if not shutil.which("unshare") or subprocess.run([*namespace, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a PID namespace here")
    spawn = bench._spawn
    monkeypatch.setattr(bench, "_spawn", lambda command, name: spawn([*namespace, *command], name))
    outside = bench.launch(bench.single(), drain=300)
    try:
        wait_for(lambda: "is ready" in bench.output(), "the run to be ready")
        (launcher,) = psutil.Process(outside.pid).children()
        assert re.search(rb"^NSpid:.*\t1$", proc.read(f"{launcher.pid}/status"), re.MULTILINE)

        # As from `docker exec`: it belongs to no role, and its parent leaves it behind.
        enter = ["nsenter", "--target", str(launcher.pid), "--pid", *(["--user", "--preserve-credentials"] * len(user))]
        subprocess.run([*enter, "sh", "-c", "sleep 60 &"], check=True, stdout=subprocess.DEVNULL)
        (orphan,) = wait_for(lambda: [each for each in launcher.children() if each.name() == "sleep"], "the orphan")
        orphan.kill()
        wait_for(lambda: not orphan.is_running(), "the orphan to be reaped")

        with closing(http.client.HTTPConnection("127.0.0.1", bench.port, timeout=60)) as client:
            bench.set("head.slow")
            client.request("POST", "/v1/chat/completions", "{}")
            bench.await_file("requests")
            launcher.terminate()
            wait_for(lambda: "requests in flight" in bench.output(), "the drain")
            assert not (bench.folder / "head.terminated").exists()
            bench.unset("head.slow")
            assert client.getresponse().status == 200
        assert outside.wait(60) == 0
    finally:
        # These pids are the namespace's, and would name other processes out here.
        (bench.folder / "processes").unlink(missing_ok=True)


def test_a_marker_condemns_its_bearer_and_not_the_session_that_it_is_in(tmp_path):
    marker = uuid.uuid4().hex
    script = f"{MARKER_VARIABLE}={marker} sleep 600 >&- & echo $!; sleep 600 >&- & echo $!"
    started = subprocess.run(["sh", "-c", script], start_new_session=True, stdout=subprocess.PIPE, check=True)
    marked, stranger = (psutil.Process(int(pid)) for pid in started.stdout.split())
    try:
        wait_for(lambda: marked.name() == "sleep", "the marked process")
        assert guardian.stop_groups([Group(Trace("stage-0", marker, str(tmp_path / "none"), time.time()))], 1) == []
        assert (is_alive(marked), is_alive(stranger)) == (False, True)
    finally:
        for process in filter(is_alive, (marked, stranger)):
            process.kill()
