"""Starts launchers on stand-in engines, steers them, and checks what they leave behind."""

import os
import pickle
import shlex
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from click.testing import CliRunner

from omni_launch.cli import main
from omni_launch.contracts.spec import LOCAL_HOST, HeadEndpoint, Lineup, ProcessSpec
from omni_launch.machine import proc
from omni_launch.machine.local import LocalHost
from omni_launch.state.runs import Run, claim_run
from omni_launch.supervise.supervisor import Supervisor
from omni_launch.supervise.timing import Timing
from tests.engine.deployment import free_port, wait_for

HERE = Path(__file__).parent
ENGINE = (sys.executable, "-IS", str(HERE / "engine.py"))
QUICK = Timing(grace=0.3, first_backoff=0.1, busy_tick=0.02, steady_tick=0.02, health_interval=0.05)


class Recorder:
    """A `Listener` that keeps all it hears."""

    def __init__(self):
        self.said, self.statuses = [], []
        self.say, self.show = self.said.append, self.statuses.append

    def tick(self):
        pass

    def output(self, role, lines):
        pass


class Bench:
    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.port, self.master_port = free_port(), free_port()
        self.launchers = []
        self.temp = folder / "tmp"
        self.temp.mkdir()
        monkeypatch.setenv("OMNI_LAUNCH_HOME", str(folder / "home"))
        monkeypatch.setenv("STANDIN_DIR", str(folder))
        monkeypatch.setenv("OMNI_LAUNCH_DEVICE_LOCKS", str(folder))
        monkeypatch.setenv("TMPDIR", str(self.temp))
        monkeypatch.setattr("tempfile.tempdir", str(self.temp))

    # Deployments

    def single(self):
        server = ProcessSpec("head", (*ENGINE, "--port", str(self.port)), is_head=True, stages=(0,))
        return Lineup((server,), HeadEndpoint("127.0.0.1", self.port))

    def split(self, names=("stage",), **fields):
        joining = ("--omni-master-port", str(self.master_port), "--stage-id")
        argv = (*ENGINE, "--port", str(self.port), *joining, "none")
        head = ProcessSpec("head", argv, {"STANDIN_REPLICAS": str(len(names))}, is_head=True)
        fields = {"stage_id": 0, "stages": (0,), "recovery": "replica"} | fields
        argv = (*ENGINE, "--headless", *joining, "0")
        replicas = [ProcessSpec(name, argv, {"STANDIN_ROLE": name}, **fields) for name in names]
        return Lineup((head, *replicas), HeadEndpoint("127.0.0.1", self.port), ("127.0.0.1", self.master_port))

    # Launchers

    def launch(self, lineup, name="run", **settings):
        """The supervisor in a process of its own."""
        description = self.folder / f"{name}.pickle"
        description.write_bytes(pickle.dumps((name, lineup, replace(QUICK, **settings))))
        return self._spawn([sys.executable, HERE / "launcher.py", description], name)

    def serve(self, *arguments, name="run", env=None, **streams):
        """The real `omni-launch serve`, with the stand-in as its `vllm`."""
        program = self.folder / "bin" / "vllm"
        if not program.exists():
            program.parent.mkdir()
            program.write_text(f'#!/bin/sh\nexec {shlex.join(ENGINE)} "$@"\n')
            program.chmod(0o755)
        env = {**os.environ, "PATH": f"{program.parent}:{os.environ['PATH']}", **(env or {})}
        return self._spawn([sys.executable, "-m", "omni_launch", "serve", *map(str, arguments)], name, env, **streams)

    @contextmanager
    def supervise(self, lineup, *, hosts=None, policy=None, **settings):
        """The supervisor in a thread, for tests that reach inside. Yields it with its `Recorder`."""
        settings, recorder = replace(QUICK, **settings), Recorder()
        with claim_run("run", exact=True) as run:
            hosts = hosts or {LOCAL_HOST: LocalHost(run.folder, settings.grace)}
            supervisor = Supervisor(lineup, hosts, run, settings, recorder, policy=policy)
            supervisor.open()
            thread = threading.Thread(target=supervisor.run)
            thread.start()
            try:
                yield supervisor, recorder
            finally:
                supervisor.request_stop()
                supervisor.request_stop()
                thread.join()

    def _spawn(self, command, name, env=None, **streams):
        with (self.folder / f"{name}.out").open("a") as output:
            self.launchers.append(subprocess.Popen(command, env=env, **{"stdout": output, "stderr": output} | streams))
        return self.launchers[-1]

    def cli(self, *arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    def output(self, name="run"):
        return (self.folder / f"{name}.out").read_text()

    # Steering

    def set(self, *switches):
        for switch in switches:
            (self.folder / switch).touch()

    def unset(self, *switches):
        for switch in switches:
            (self.folder / switch).unlink(missing_ok=True)

    def await_file(self, name):
        wait_for((self.folder / name).exists, name)

    def await_notice(self):
        """Unlike an engine, a stand-in can start, make its files and die within one tick of the supervisor."""

        def noticed():
            with suppress(FileNotFoundError):
                ledgers = "".join(path.read_text() for path in self.folder.glob("home/runs/*/ledger-*"))
                files = [path for path in self.lines("shm") if os.path.exists(path)]
                children = self.processes(what="engine") + self.processes(what="coordinator")
                pids = [f" {pid}," for pid, started in children if proc.is_alive(pid, started)]
                return all(each in ledgers for each in files + pids)

        wait_for(noticed, "the launcher to notice the roles' children and files")

    def commit(self, fault, role="stage"):
        self.await_notice()
        (self.folder / "next").write_text(fault)
        order = (self.folder / "next").rename(self.folder / f"{role}.fault")
        wait_for(lambda: not order.exists(), f"{role} to commit {fault}")

    def processes(self, role=None, what=None):
        """Pid and start time of each process that there has been, oldest first."""
        rows = [line.split() for line in self.lines("processes")]
        return [(int(row[0]), int(row[1])) for row in rows if role in (None, row[2]) and what in (None, row[3])]

    def signal(self, role, what, number=signal.SIGKILL, *, noticed=True):
        if noticed:
            self.await_notice()
        proc.send_signal(*self.processes(role, what)[-1], number)

    # Watching

    def wait(self, state, name="run", **restarts):
        """Until the run is in this state, with at least so many restarts of these roles."""

        def reached():
            status = Run(name).status() if Run(name).exists() else None
            counts = {role.name: role.restarts for role in status.roles} if status else {}
            enough = all(counts.get(role, -1) >= count for role, count in restarts.items())
            return status if status and status.state == state and enough else None

        return wait_for(reached, f"{name} to be {state} with restarts {restarts}")

    def restarts(self, name="run"):
        return {role.name: role.restarts for role in Run(name).status().roles}

    def leftovers(self):
        left = [f"process {pid}" for pid, started in self.processes() if proc.is_alive(pid, started)]
        left += [path for path in self.lines("shm") if os.path.exists(path)]
        left += map(str, [*self.temp.iterdir(), *self.folder.glob("home/runs/*/ledger-*")])
        for port in (self.port, self.master_port):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    left.append(f"port {port}")
        return left + [f"guardian {pid}" for pid in self.guardians()]

    def guardians(self):
        return [pid for pid in proc.all_pids() if f"{self.folder}/home/".encode() in proc.read(f"{pid}/cmdline")]

    def close(self):
        for launcher in self.launchers:
            launcher.kill()
            launcher.wait()
        for process in self.processes():
            proc.send_signal(*process, signal.SIGKILL)
        for path in self.lines("shm"):
            Path(path).unlink(missing_ok=True)
        for path in self.folder.glob("*.out"):
            print(path.read_text())  # Shown if the test fails.

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []
