"""The actor: a `LocalHost` on a Ray node."""

import os
import signal
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata

import ray

from omni_launch.contracts.errors import LaunchError
from omni_launch.machine import guardian
from omni_launch.machine.local import LocalHost
from omni_launch.state.runs import home

ACTOR_VARIABLES = {
    # Ray would SIGKILL the actor's children, and among them the guardian that stops all the rest.
    "RAY_kill_child_processes_on_worker_exit": "false",
    # Older releases hide every device from an actor that has reserved none.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}

_DEVICE_VARIABLES = {"GPU": ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"), "NPU": ("ASCEND_RT_VISIBLE_DEVICES",)}
_PACKAGES = ("omni-config", "vllm-omni")
_ABANDONED_AFTER = 24 * 3600


@dataclass(frozen=True)
class NodeFacts:
    address: str
    hostname: str
    releases: dict[str, str]


def installed_releases() -> dict[str, str]:
    releases = {}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            releases[package] = metadata.version(package).partition("+")[0]
    return releases


def visible_devices(kinds: list[str]) -> dict[str, str]:
    """The variables in which Ray tells this worker its devices."""
    return {name: os.environ[name] for kind in kinds for name in _DEVICE_VARIABLES[kind] if name in os.environ}


class NodeHost(LocalHost):
    def __init__(self, key: str, grace: float) -> None:
        """`key` is the same for every actor that takes over from a dead one."""
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # The raylet ignores it, which would lose the exit codes.
        self._folder = home() / "ray" / key
        for folder in (home(), self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._forget_abandoned_runs()
        # A dead actor's roles may still hold their ports and GPUs.
        for path in self._folder.glob(guardian.LEDGER_PATTERN):
            if survivors := guardian.sweep(path):
                raise LaunchError(f"processes {', '.join(map(str, survivors))} outlived SIGKILL")
        super().__init__(self._folder, grace)

    def facts(self) -> NodeFacts:
        return NodeFacts(ray.util.get_node_ip_address(), socket.gethostname(), installed_releases())

    def devices(self) -> dict[str, str]:
        return visible_devices(list(_DEVICE_VARIABLES))

    def has_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def close(self) -> list[int]:
        survivors = super().close()
        with suppress(OSError):
            self._folder.rmdir()
        return survivors

    def _forget_abandoned_runs(self) -> None:
        """A killed launcher leaves its folder here, empty."""
        for folder in self._folder.parent.iterdir():
            with suppress(OSError):
                if folder != self._folder and time.time() - folder.stat().st_mtime > _ABANDONED_AFTER:
                    folder.rmdir()
