"""A real Ray cluster whose nodes are machines of their own, and launchers on it."""

import json
import re
import secrets
import shlex
import signal
from contextlib import contextmanager, suppress

import psutil

from tests.engine.cache import CACHE_HOME
from tests.engine.deployment import START_TIMEOUT, wait_for
from tests.omni_launch.standin.bench import ENGINE

_NOT_OURS = re.compile(r"^ray[:-]|/ray/(core|dashboard|autoscaler|_private)/| -m ray\.|sys\.stdin\.read")
_SMALL = ("--object-store-memory", 80_000_000, "--disable-usage-stats")
# Ray's own default takes half a minute to call a node dead.
_QUICK_DEATH = {"RAY_health_check_period_ms": "1000", "RAY_health_check_timeout_ms": "2000"}


def _without_probes(folder):
    """With usage stats off, a head still reports that, and asks clouds' metadata servers unless it has this file."""
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(folder),
        "XDG_CACHE_HOME": str(CACHE_HOME),
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    }


class Cluster:
    """The head has 1 CPU and 1 GPU and its worker 2 of each. The GPUs exist only in Ray's books."""

    def __init__(self, network):
        self.network = network
        self._env = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16), "RAY_ADDRESS": ""}
        self._env |= {"RAY_TMPDIR": "/run/tmp", "STANDIN_DIR": "/run/standin", "STANDIN_REPLICAS": "2", **_QUICK_DEATH}
        self._env |= _without_probes(network.folder)
        self._standin = network.folder / "vllm"
        self._standin.write_text(f'#!/bin/sh\nexec {shlex.join(ENGINE)} "$@"\n')
        self._standin.chmod(0o755)
        self.nodes = []
        self.head = self._node("node-a", "--head", "--include-dashboard=false", "--num-cpus=1", "--num-gpus=1")
        self.address = f"{self.head.address}:6379"
        self.worker = self.add_worker("node-b", CUDA_VISIBLE_DEVICES="6,7")

    def machine(self, name, **env):
        return self.network.add(name, **self._env, **env)

    def add_worker(self, name, **env):
        return self._node(name, f"--address={self.address}", "--num-cpus=2", "--num-gpus=2", **env)

    def _node(self, name, *options, **env):
        node = self.machine(name, **env)
        self.use_engine(node, real=False)
        started = node.start("ray", "start", f"--node-ip-address={node.address}", *_SMALL, *options)
        assert started.wait(START_TIMEOUT) == 0, node.log()
        self.nodes.append(node)
        return node

    def use_engine(self, node, *, real):
        """Only this node's view of the environment changes."""
        vllm = '"$(command -v vllm)"'
        node.shell(f"umount {vllm}" if real else f"mkdir -p /run/standin; mount --bind '{self._standin}' {vllm}")

    def kill(self, node):
        self.nodes.remove(node)
        node.kill()

    def serve(self, *arguments, name="test"):
        # The tests share a name, and one of them applies an API key.
        return ["omni-launch", "serve", *arguments, "--backend", "ray", "--name", name, "--forget-applied"]

    def cli(self, *arguments):
        return self.head.run("omni-launch", *arguments)

    @contextmanager
    def launched(self, *arguments, env=None):
        self.head.path("/run/home/runs/test/state.json").unlink(missing_ok=True)
        launcher = Launcher(self.head, self.serve(*arguments, "--ray-cluster", self.address), env)
        try:
            yield launcher
        finally:
            if launcher.process.poll() is None:
                self.head.signal(launcher.process, signal.SIGTERM)
                launcher.process.wait(120)
            print(launcher.output())  # Shown if the test fails.
            for path in self.head.path("/run/home/runs/test/logs").glob("*.log"):
                print(f"--- {path.name}", *path.read_text().splitlines()[-40:], sep="\n")

    def leftovers(self):
        """Whatever is on a node and is not Ray's own."""
        left = []
        for node in self.nodes:
            for process in node.processes():
                with suppress(psutil.Error):
                    title = " ".join(process.cmdline())
                    if not _NOT_OURS.search(title) or "NodeHost" in title:
                        left.append(f"{node.name}: {title}")
            for folder, pattern in (("/dev/shm", "psm_*"), ("/run/tmp", "omni-*"), ("/run/home/ray", "*/*")):
                left += [f"{node.name}: {path.name}" for path in node.path(folder).glob(pattern)]
        return left

    def await_clean(self):
        with suppress(AssertionError):
            wait_for(lambda: not self.leftovers(), "the nodes to be clean", 40)
        assert not (left := self.leftovers()), left


class Launcher:
    def __init__(self, machine, command, env):
        self._machine = machine
        self._earlier_output = len(machine.log())
        self.process = machine.start(*command, env=env)

    def output(self):
        return self._machine.log()[self._earlier_output :]

    def status(self):
        path = self._machine.path("/run/home/runs/test/state.json")
        return json.loads(path.read_text())["status"] if path.exists() else {"state": None, "roles": []}

    def role(self, name):
        return next(role for role in self.status()["roles"] if role["name"] == name)

    def wait(self, state, **restarts):
        """Until the run is in this state, with at least so many restarts of these roles."""

        def reached():
            exited, status = self.process.poll() is not None, self.status()
            counts = {role["name"].replace("-", "_"): role["restarts"] for role in status["roles"]}
            if status["state"] == state and all(counts[role] >= count for role, count in restarts.items()):
                return status
            assert not exited, f"the launcher exited with {self.process.returncode}"
            return None

        return wait_for(reached, state, START_TIMEOUT)


def process_titled(node, text):
    def titled(process):
        with suppress(psutil.Error):
            return text in " ".join(process.cmdline())

    return next(filter(titled, node.processes()))
