"""Several machines on one: each has its own address, host name, processes, /dev/shm and /run.

Their bridge lies in a namespace too and has no route out, so nothing in them can reach the real machine's network.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.engine.deployment import wait_for

_AS_USER = os.geteuid() != 0
_IP = shutil.which("ip") or shutil.which("ip", path="/usr/sbin:/sbin")
# It reaps orphans, and it ends with the test's process, which takes everything in its namespace along.
_INIT = "import signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN); print(flush=True); sys.stdin.read()"
_CLIENT = """
import json, sys, urllib.error, urllib.request
url, body, headers = json.load(sys.stdin)
headers["Content-Type"] = "application/json"
request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
try:
    response = urllib.request.urlopen(request, timeout=120)
except urllib.error.HTTPError as error:
    response = error
except OSError:
    sys.exit(print(0))
sys.stdout.buffer.write(b"%d\\n" % response.status + response.read())
"""


def unavailable(reason):
    """Skip, except in CI, where a test that quietly stopped running would go unnoticed."""
    if os.environ.get("CI", "").lower() in ("1", "true"):
        pytest.fail(reason)
    pytest.skip(reason)


def _enter(pid, *kinds):
    user = ["--user", "--preserve-credentials"] if _AS_USER else []
    return ["nsenter", "--target", str(pid), *user, *kinds]


def _hold(command):
    process = subprocess.Popen(
        [*command, sys.executable, "-ISc", _INIT], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    if not process.stdout.readline():
        unavailable(f"cannot make namespaces here: {process.communicate()[1].decode().strip()}")
    return process


class Network:
    def __init__(self, folder):
        if not (_IP and shutil.which("unshare") and shutil.which("nsenter")):
            unavailable("network namespaces need `ip` (iproute2), `unshare` and `nsenter` (util-linux)")
        self.folder = folder
        self.machines = []
        self.hosts_file = folder / "hosts"
        self._names = {"localhost": "127.0.0.1"}
        self._switch = _hold(["unshare", *(["--map-root-user"] if _AS_USER else []), "--net"])
        self.inside = _enter(self._switch.pid, "--net")
        self.ip("link add bridge0 type bridge", "link set bridge0 up")

    def ip(self, *commands):
        done = subprocess.run(
            [*self.inside, _IP, "-batch", "-"], input="\n".join(commands).encode(), capture_output=True
        )
        if done.returncode:
            unavailable(f"cannot wire network namespaces here: {done.stderr.decode().strip()}")

    def add(self, name, **env):
        self.machines.append(Machine(self, name, len(self.machines) + 1, env))
        return self.machines[-1]

    def publish(self, name, address):
        """Give a name an address on every machine, or withdraw it with None."""
        self._names[name] = address
        self.hosts_file.write_text("".join(f"{ip} {host}\n" for host, ip in self._names.items() if ip))

    def close(self):
        for machine in self.machines:
            machine.kill()
        self._switch.communicate()


class Machine:
    def __init__(self, network, name, number, env):
        self.name, self.address = name, f"10.77.0.{number}"
        self._log = network.folder / f"{name}-{number}.log"
        self._started = []
        own = ["--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--mount-proc"]
        self._holder = _hold([*network.inside, "unshare", *own])
        (self._init,) = psutil.Process(self._holder.pid).children()
        self._pid_namespace = os.readlink(f"/proc/{self._init.pid}/ns/pid")
        self.env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        self.env |= {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "TMPDIR": "/run/tmp",
            "OMNI_LAUNCH_HOME": "/run/home",
            "HF_HUB_OFFLINE": "1",
            "VLLM_HOST_IP": self.address,
            **env,
        }
        network.publish(name, self.address)
        network.ip(
            f"link add port{number} type veth peer name eth0 netns {self._init.pid}",
            f"link set port{number} master bridge0 up",
        )
        self.shell(
            f"hostname {name}",
            "mount -t tmpfs none /dev/shm",
            "mount -t tmpfs none /run",
            "mkdir /run/tmp",
            f"mount --bind '{network.hosts_file}' /etc/hosts",
            f"{_IP} link set lo up",
            f"{_IP} address add {self.address}/24 dev eth0",
            f"{_IP} link set eth0 up",
        )

    def _inside(self, command):
        kinds = ["--net", "--mount", "--pid", "--uts", "--ipc", f"--wdns={os.getcwd()}"]
        return [*_enter(self._init.pid, *kinds), *map(str, command)]

    def run(self, *command, timeout=180, env=None, **options):
        options = {"text": True, "capture_output": True} | options
        return subprocess.run(self._inside(command), env=self.env | (env or {}), timeout=timeout, **options)

    def shell(self, *lines):
        done = self.run("sh", "-ec", "\n".join(lines))
        assert done.returncode == 0, done.stderr

    def start(self, *command, env=None):
        """Run in the background, with the output in `log()`."""
        with self._log.open("a") as log:
            started = subprocess.Popen(
                self._inside(command), env=self.env | (env or {}), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._started.append(started)
        return started

    def signal(self, started, number):
        """What `start` returns is nsenter, which passes no signal on."""
        wait_for(psutil.Process(started.pid).children, "the command to start")[0].send_signal(number)

    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def path(self, path):
        """One of its files, as seen from outside."""
        return Path(f"/proc/{self._init.pid}/root{path}")

    def request(self, url, body=None, **headers):
        """The status, 0 if nothing answers, and the body."""
        question = json.dumps([url, body, headers]).encode()
        status, _, content = self.run(sys.executable, "-ISc", _CLIENT, input=question, text=False).stdout.partition(
            b"\n"
        )
        return int(status), content

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if os.readlink(f"/proc/{process.pid}/ns/pid") == self._pid_namespace and process.cmdline():
                    found.append(process)
        return found

    def kill(self):
        """Like pulling its plug."""
        with suppress(psutil.NoSuchProcess):
            self._init.kill()
        for started in self._started:
            started.wait()
        if self._holder.returncode is None:
            self._holder.communicate()


@contextmanager
def network(folder):
    made = Network(folder)
    try:
        yield made
    finally:
        made.close()
