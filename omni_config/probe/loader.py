"""The child process that holds the engine's loader, and the caps on it."""

import contextlib
import json
import os
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psutil

from omni_config.checkpoint.headers import Unreadable
from omni_config.sync.interpreter import NoEngine, environment_with

_VARIABLES = {
    "OMNI_LAUNCH_PLATFORM": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "HF_HUB_OFFLINE": "1",
    # Only the thread that began the load leaves big tensors untouched.
    "HF_DEACTIVATE_ASYNC_LOAD": "1",
    "HF_ENABLE_PARALLEL_LOADING": "0",
    "OMP_NUM_THREADS": "1",
}
# The engine finds the CPU platform through these, which an environment without omni-config lacks.
_ENTRY_POINTS = """\
[vllm.platform_plugins]
omni_cpu = omni_cpu:vllm_platform
[vllm_omni.platform_plugins]
omni_cpu = omni_cpu:omni_platform
"""
_LOOK_EVERY_SECONDS = 0.05
_IMPORT_SECONDS = 900


@dataclass(frozen=True)
class Caps:
    """On the load of one stage."""

    seconds: float = 300
    gib: float = 4
    """Of memory in use, with the engine's own code. Address space is what a hollow load lives on, and has no cap."""


class Loader:
    """Starts with the first question, and imports the engine once for all of them."""

    def __init__(self, python: str, scratch: Path, caps: Caps) -> None:
        self._argv, self._scratch, self._caps = [python, "-P", "-m", "omni_cpu.hollow"], scratch, caps
        self._log = scratch / "loader.log"
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._child:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.communicate()

    def load(self, request: dict[str, Any]) -> dict[str, Any]:
        """What omni_cpu.hollow answers. Raises Unreadable if the load fails, and NoEngine if no other can follow."""
        if self._child is None:
            self._child = self._start()
            self._receive(self._child, _IMPORT_SECONDS)
        assert self._child.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            self._child.stdin.write(json.dumps(request, default=str).encode() + b"\n")
        answer = self._receive(self._child, self._caps.seconds)
        if "error" in answer:
            raise Unreadable(answer["error"])
        return answer

    def _start(self) -> subprocess.Popen[bytes]:
        packages = self._scratch / "packages"
        metadata = packages / "omni_cpu-0.dist-info"
        metadata.mkdir(parents=True)
        (metadata / "METADATA").write_text("Name: omni-cpu\nVersion: 0\n")
        (metadata / "entry_points.txt").write_text(_ENTRY_POINTS)
        env = environment_with("omni_cpu", packages) | _VARIABLES | {"TMPDIR": str(self._scratch)}
        with self._log.open("wb") as log:
            pipe = subprocess.PIPE
            return subprocess.Popen(self._argv, 0, stdin=pipe, stdout=pipe, stderr=log, env=env, start_new_session=True)

    def _receive(self, child: subprocess.Popen[bytes], seconds: float) -> dict[str, Any]:
        assert child.stdout is not None
        deadline, line, excess = time.monotonic() + seconds, bytearray(), None
        while not line.endswith(b"\n"):
            if select.select([child.stdout], [], [], _LOOK_EVERY_SECONDS)[0]:
                if not (more := child.stdout.read(2**20)):
                    raise NoEngine(f"the engine's loader ended: {excess or self._last_words()}")
                line += more
            elif excess is None:
                excess = self._enforce_caps(child, seconds if time.monotonic() > deadline else None)
        answer: dict[str, Any] = {"error": excess} if excess else json.loads(line)
        return answer

    def _enforce_caps(self, child: subprocess.Popen[bytes], past_seconds: float | None) -> str | None:
        """Ends the fork that loads, or the child while it imports, and says which cap it passed."""
        template = psutil.Process(child.pid)
        working = template.children(recursive=True) or [template]
        if past_seconds is not None:
            excess = f"it took more than {past_seconds:g} s (--probe-seconds)"
        elif sum(map(_memory_in_use, working)) > self._caps.gib * 2**30:
            excess = f"it took more than {self._caps.gib:g} GiB of memory (--probe-gib)"
        else:
            return None
        for process in working:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        return excess

    def _last_words(self) -> str:
        return (self._log.read_text("utf-8", "replace").strip().splitlines() or ["it said nothing"])[-1]


def _memory_in_use(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0
