"""Runs `omni-launch serve` on the real engine for a test."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import psutil

from omni_cpu import PLATFORM_VARIABLE
from tests.engine import plugins, preloaded

LAUNCH = [sys.executable, "-m", "omni_launch"]
START_TIMEOUT = 400


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def other_server(port):
    """Somebody else's server, which answers every GET with 200. Yields the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield asked
        finally:
            server.shutdown()


def wait_for(condition, what, timeout=120):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what} after {timeout} s"
        time.sleep(0.05)
    return result


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Served:
    """One launcher, with a state folder of its own."""

    def __init__(self, arguments, home, *, name="test", port=None, env=None, own_imports=False):
        self.name, self.home, self.port = name, Path(home), port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {**os.environ, **plugins.environment(), "OMNI_LAUNCH_HOME": str(home), **(env or {})}
        self.env.pop("PYTEST_CURRENT_TEST", None)  # Libraries behave differently under it.
        self.own_imports = own_imports
        self.command = [*LAUNCH, "serve", *map(str, arguments), "--name", name]
        if "--headless" not in self.command:
            self.command += ["--host", "127.0.0.1", "--port", str(self.port)]
        self.process = None

    def start(self):
        with (self.home / "launcher.out").open("a") as output:
            if shared := self._warm_variables():
                self.process = preloaded.Launcher(self.command[len(LAUNCH) :], self.env, shared, output)
            else:
                self.process = subprocess.Popen(self.command, env=self.env, stdout=output, stderr=subprocess.STDOUT)

    def _warm_variables(self):
        """The variables of its roles, if they can be forked from the test session's imports."""
        if self.own_imports or {"--no-warm", "--backend"} & set(self.command):
            return None
        dry_run = subprocess.run([*self.command, "--dry-run", "--format", "json"], env=self.env, capture_output=True)
        variables = json.loads(dry_run.stdout)["processes"][0]["env"] if dry_run.returncode == 0 else {}
        return variables if variables.get(PLATFORM_VARIABLE) == "cpu" else None

    def output(self):
        """What the launcher has printed."""
        return (self.home / "launcher.out").read_text()

    def cli(self, *arguments, timeout=START_TIMEOUT):
        """Run another omni-launch command against this run's state folder."""
        command = [*LAUNCH, *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=timeout)

    def status(self):
        """The run's last published status, read without starting a process; None until this launcher has written."""
        path = self.home / "runs" / self.name / "state.json"
        record = json.loads(path.read_text()) if path.exists() else None
        return record["status"] if record and record["launcher"]["pid"] == self.process.pid else None

    def role(self, name):
        return next(role for role in self.status()["roles"] if role["name"] == name)

    def logs(self, role):
        path = self.home / "runs" / self.name / "logs" / f"{role}.log"
        return path.read_text() if path.exists() else ""

    def cold_starts(self):
        """The lines in which the launcher or a role says that a warm start was refused."""
        text = self.output() + "".join(self.logs(role["name"]) for role in self.status()["roles"])
        return [line for line in text.splitlines() if "starts cold" in line]

    def wait_state(self, *states, timeout=START_TIMEOUT):
        def reached():
            exited = self.process.poll() is not None
            status = self.status()
            if status and status["state"] in states:
                return status
            assert not exited, f"the launcher exited with {self.process.returncode}"
            return None

        return wait_for(reached, " or ".join(states), timeout)

    def post(self, path, body, timeout=120):
        return httpx.post(self.url + path, json=body, timeout=timeout, trust_env=False)

    def stop(self):
        """Stop it as a user would, and return the launcher's exit code."""
        if self.process.poll() is None:
            self.process.terminate()
        return self.process.wait(timeout=90)

    def close(self):
        """Leave nothing behind, as quickly as can be."""
        deadline = time.monotonic() + 30
        while self.process.poll() is None and time.monotonic() < deadline:
            self.process.terminate()  # The second signal skips the drain and the grace.
            time.sleep(0.2)
        self.process.kill()
        self.process.wait()
        if list((self.home / "runs" / self.name).glob("ledger-*.json")):
            self.cli("stop", self.name)

    def report(self):
        print(f"--- {' '.join(self.command)}\n{self.output()}", file=sys.stderr)
        for path in sorted((self.home / "runs" / self.name / "logs").glob("*.log")):
            print(f"--- {path.name}", *path.read_text().splitlines()[-80:], sep="\n", file=sys.stderr)


@contextmanager
def deployment(*arguments, wait=True, name="test", port=None, env=None, own_imports=False):
    """Serve with these arguments on a free loopback port, and yield a `Served` once it is ready.

    It serves on CPU unless the arguments name a platform or a plan, and fails at the first fault unless they
    name a restart policy. The engine is imported once for all such deployments of a test session, unless
    `own_imports` leaves that to this launcher.
    """
    arguments = list(arguments)
    if not {"--platform", "--plan"} & set(arguments):
        arguments += ["--platform", "cpu"]
    if not {"--restart", "--max-restarts"} & set(arguments):
        arguments += ["--restart", "never"]
    with tempfile.TemporaryDirectory(prefix="omni-test-") as home:
        served = Served(arguments, home, name=name, port=port, env=env, own_imports=own_imports)
        served.start()
        try:
            if wait:
                served.wait_state("ready")
            yield served
        except BaseException:
            served.report()
            raise
        finally:
            served.close()
