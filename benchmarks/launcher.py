"""Times starts, restarts and stops on the real engine, on CPU: warm, cold, and under plain `vllm serve`.

Run it with the engine's interpreter, on a quiet machine: python benchmarks/launcher.py [--short]
"""

import argparse
import contextlib
import http.client
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from omni_launch.machine.shm import SHM, held_inodes

SCRIPTS = Path(sys.executable).parent
QUIET = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "HUMMING_DISABLE_PARALLEL_BUILD": "1",
    "OMP_NUM_THREADS": "1",
}
REQUESTS: dict[str, tuple[str, dict[str, Any]]] = {
    "text": ("/v1/chat/completions", {"messages": [{"role": "user", "content": "hi"}], "max_tokens": 4}),
    "image": ("/v1/images/generations", {"prompt": "a cat", "size": "64x64", "num_inference_steps": 2}),
    "speech": ("/v1/audio/speech", {"input": "Hello there.", "voice": "vivian", "max_new_tokens": 2}),
}
SPEECH_FILE = Path(__file__).parents[1] / "examples" / "qwen3_tts_cpu" / "deploy.yaml"
PLAIN = "vllm serve"
READY = "ready, s"
SERVING_AGAIN = "serving again after a killed stage, s"
STOP = "stop, s"
SETTLE_SECONDS = 15
IDLE_SECONDS = 20


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def http_status(port: int, path: str, body: dict[str, Any] | None = None) -> int | None:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60 if body else 2)) as connection:
        try:
            text = json.dumps(body) if body else None
            connection.request("POST" if body else "GET", path, text, {"Content-Type": "application/json"})
            return connection.getresponse().status
        except OSError:
            return None


def seconds_until(condition: Callable[[], object], since: float, limit: float = 600) -> float:
    while not condition():
        if time.monotonic() - since > limit:
            raise SystemExit(f"Gave up after {limit} s.")
        time.sleep(0.05)
    return time.monotonic() - since


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def cpu_seconds(processes: list[psutil.Process]) -> float:
    """With that of the children they have waited for."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


@dataclass
class Trial:
    """One deployment: `warm`, `cold`, or the very commands that `--dry-run` prints."""

    way: str
    folder: Path
    port: int = field(default_factory=free_port)
    status_port: int = field(default_factory=free_port)
    parents: list[subprocess.Popen[bytes]] = field(default_factory=list)
    processes: set[psutil.Process] = field(default_factory=set)
    shared_memory: set[str] = field(default_factory=set)

    def start(self, arguments: list[str]) -> float:
        """Returns the time until it is ready."""
        (self.folder / "tmp").mkdir()
        env = os.environ | QUIET | {"OMNI_LAUNCH_HOME": str(self.folder / "home"), "TMPDIR": str(self.folder / "tmp")}
        env["TORCHINDUCTOR_CACHE_DIR"] = str(self.folder / "cache")
        serve = [str(SCRIPTS / "omni-launch"), "serve", *arguments, "--platform", "cpu"]
        serve += ["--host", "127.0.0.1", "--port", str(self.port), "--warm" if self.way == "warm" else "--no-warm"]
        commands: list[dict[str, Any]] = [{"argv": [*serve, "--status-port", str(self.status_port)], "env": {}}]
        if self.way == PLAIN:
            dry_run = subprocess.check_output([*serve, "--dry-run", "--format", "json"], env=env)
            commands = json.loads(dry_run)["processes"]
        began = time.monotonic()
        for command in commands:
            program, *rest = command["argv"]
            quiet = subprocess.DEVNULL
            self.parents.append(
                subprocess.Popen([SCRIPTS / program, *rest], env=env | command["env"], stdout=quiet, stderr=quiet)
            )
        return seconds_until(self.became_ready, began)

    def says_ready(self) -> bool:
        probe = (self.port, "/health") if self.way == PLAIN else (self.status_port, "/ready")
        return http_status(*probe) == 200

    def became_ready(self) -> bool:
        if any(parent.poll() is not None for parent in self.parents):
            raise SystemExit(f"This has exited: {[parent.args for parent in self.parents]}")
        return self.says_ready()

    def living(self) -> list[psutil.Process]:
        """Its processes, which are noted with their shared memory for `leftovers`."""
        tops = [psutil.Process(parent.pid) for parent in self.parents if parent.poll() is None]
        self.processes |= {*tops, *(child for top in tops for child in top.children(recursive=True))}
        living = list(filter(is_alive, self.processes))
        held = held_inodes(process.pid for process in living)
        self.shared_memory |= {entry.path for entry in os.scandir(SHM) if entry.inode() in held}
        return living

    def leftovers(self) -> int:
        """Processes, files in shared memory, temporary files and the port, counted together."""
        with socket.socket() as probe:
            port = probe.connect_ex(("127.0.0.1", self.port)) == 0
        files = sum(map(os.path.exists, self.shared_memory)) + len(os.listdir(self.folder / "tmp"))
        return sum(map(is_alive, self.processes)) + files + port

    def close(self) -> None:
        for process in self.living():
            with contextlib.suppress(psutil.Error):
                process.kill()
        for parent in self.parents:
            parent.wait()
        for path in self.shared_memory:
            Path(path).unlink(missing_ok=True)
        shutil.rmtree(self.folder)


Figures = Iterator[tuple[str, float]]


def measure(trial: Trial, kind: str, arguments: list[str], short: bool) -> Figures:
    yield READY, trial.start(arguments)
    processes = trial.living()
    yield "CPU time until ready, s", cpu_seconds(processes)
    yield "memory (PSS), MB", sum(process.memory_full_info().pss for process in processes) / 1e6
    if not answers(trial, kind):
        raise SystemExit(f"The {kind} deployment answered no request.")
    if "split" in arguments and trial.way != PLAIN:
        yield from () if short else measure_idle(trial)
        yield from measure_killed_stage(trial, kind)
    trial.living()
    began = time.monotonic()
    trial.parents[0].terminate()
    trial.parents[0].wait()
    yield STOP, time.monotonic() - began
    yield "left after the stop", trial.leftovers()


def measure_idle(trial: Trial) -> Figures:
    launcher = psutil.Process(trial.parents[0].pid)
    own = [launcher, *(child for child in launcher.children() if "omni_launch.machine.guardian" in child.cmdline())]
    before = cpu_seconds(own)
    time.sleep(IDLE_SECONDS)
    yield "idle launcher and guardian, % of a core", (cpu_seconds(own) - before) / IDLE_SECONDS * 100
    yield "idle launcher and guardian, MB resident", sum(process.memory_info().rss for process in own) / 1e6


def kill_a_stage(trial: Trial) -> float:
    parent = min((each for each in trial.living() if "--headless" in each.cmdline()), key=lambda each: each.pid)
    max(parent.children(), key=lambda child: child.memory_full_info().uss).kill()
    return time.monotonic()


def measure_killed_stage(trial: Trial, kind: str) -> Figures:
    killed = kill_a_stage(trial)
    yield "noticing a killed stage, s", seconds_until(lambda: not trial.says_ready(), killed)
    yield SERVING_AGAIN, seconds_until(lambda: trial.became_ready() and answers(trial, kind), killed)


def answers(trial: Trial, kind: str) -> bool:
    return http_status(trial.port, *REQUESTS[kind]) == 200


def measure_crash(trial: Trial, arguments: list[str]) -> Figures:
    trial.start(arguments)
    killed = kill_a_stage(trial)
    yield "noticing a killed stage, s", seconds_until(lambda: not trial.says_ready(), killed)
    trial.living()
    trial.parents[0].kill()
    killed = time.monotonic()
    seconds_until(lambda: not trial.leftovers() or time.monotonic() - killed > SETTLE_SECONDS, killed)
    yield f"left {SETTLE_SECONDS} s after that and its own SIGKILL", trial.leftovers()


def benchmark(kind: str, model: str, repeats: int, short: bool) -> None:
    # A warm run comes first, and so is the one that fills vLLM's cache of model classes if that is empty.
    runs = [("split", "warm"), ("split", "cold"), ("single", "warm")]
    runs += [] if short else [("single", "cold"), ("split", PLAIN), ("single", PLAIN)]
    base = [model, *(["--deploy-config", str(SPEECH_FILE)] if kind == "speech" else [])]
    figures: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for layout, way in runs * repeats:
        with contextlib.closing(Trial(way, Path(tempfile.mkdtemp()))) as trial:
            for what, value in measure(trial, kind, [*base, "--layout", layout], short):
                figures[layout, way, what].append(value)
    for way in () if short else ("warm", PLAIN):
        with contextlib.closing(Trial(way, Path(tempfile.mkdtemp()))) as trial:
            for what, value in measure_crash(trial, [*base, "--layout", "split"]):
                figures["split", way, what].append(value)

    print(f"\n{kind} (load {os.getloadavg()[1]:.1f}); medians, with their range")
    median = {key: statistics.median(values) for key, values in figures.items()}
    for (layout, way, what), values in figures.items():
        spread = f"  ({min(values):.1f} to {max(values):.1f})" if len(values) > 1 else ""
        print(f"  {layout:<7}{way:<12}{what:<45}{median[layout, way, what]:8.1f}{spread}")
    cold_start = median["split", "cold", READY]
    for what, value, bar in (
        ("warm first start / cold split start", median["split", "warm", READY] / cold_start, 0.7),
        ("serving again / cold split start", median["split", "warm", SERVING_AGAIN] / cold_start, 0.25),
        ("slowest stop, s", max(max(figures[*run, STOP]) for run in runs if run[1] != PLAIN), 3),
    ):
        print(f"  {what:<38}{value:5.2f}  {'meets' if value <= bar else 'MISSES'} the bar of {bar}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="only what the bars need, once; under 5 minutes for text")
    parser.add_argument("--repeats", type=int, help="how often to run each deployment (default: 3, or 1 if short)")
    parser.add_argument("--kind", choices=REQUESTS, default="text", help="the tiny random model (default: text)")
    parser.add_argument("--model", help="a folder from `python -m omni_cpu.checkpoints KIND`; built if left out")
    arguments = parser.parse_args()
    print(f"vllm-omni {version('vllm-omni')} on CPU, {os.cpu_count()} cores", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        model = arguments.model or f"{folder}/tiny-{arguments.kind}"
        if not arguments.model:
            build = [sys.executable, "-m", "omni_cpu.checkpoints", arguments.kind, model]
            subprocess.run(build, check=True, capture_output=True)
        benchmark(arguments.kind, model, arguments.repeats or (1 if arguments.short else 3), arguments.short)


if __name__ == "__main__":
    main()
