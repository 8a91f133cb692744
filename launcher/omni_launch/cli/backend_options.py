"""The options of `serve` that say on which machines its roles run, and the backend that they choose."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import click

from omni_launch.cli.shared_options import Command, Seconds, with_options
from omni_launch.contracts.errors import LaunchError

if TYPE_CHECKING:
    from omni_config import CheckResult
    from omni_launch.contracts.backend import Backend
    from omni_launch.describe.layout import LayoutOptions
    from omni_launch.machine.ports import HeldPorts


def serve_options(command: Command) -> Command:
    """The fields of `BackendOptions`."""
    return with_options(
        command,
        click.option("--on-host", metavar="HOST", help="Run what --place gives to this host."),
        click.option("--own-address", metavar="ADDRESS", help="With --on-host: where other stages reach this host's."),
        click.option("--backend", type=click.Choice(["local", "ray"]), default="local", help="Where the roles run."),
        click.option("--ray-cluster", metavar="ADDRESS", help="Ray's head, as HOST:PORT.  [default: this machine's]"),
        click.option("--ray-wait", type=Seconds(), help="Wait this long for a busy or growing cluster."),
    )


@dataclass(frozen=True)
class BackendOptions:
    backend: Literal["local", "ray"]
    on_host: str | None
    own_address: str | None
    ray_cluster: str | None
    ray_wait: float | None

    def __post_init__(self) -> None:
        if self.own_address is not None and self.on_host is None:
            raise click.UsageError("--own-address goes with --on-host.")
        if self.backend == "ray":
            if self.on_host is not None:
                raise click.UsageError("--backend ray starts the roles of every host, so it takes no --on-host.")
        elif (self.ray_cluster, self.ray_wait) != (None, None):
            raise click.UsageError("--ray-cluster and --ray-wait go with --backend ray.")

    def choose(self, checked: "CheckResult", options: "LayoutOptions", ports: "HeldPorts") -> "Backend":
        from omni_launch.backends.by_hand import ByHandBackend
        from omni_launch.backends.local import LocalBackend
        from omni_launch.backends.ray.backend import RayBackend

        if self.backend == "ray":
            _refuse_stage_id(checked, "--backend ray")
            ports.close()  # The frontend's node holds them, and may be this machine.
            return RayBackend(options, self.ray_cluster, self.ray_wait)
        if self.on_host is not None:
            _refuse_stage_id(checked, "--on-host")
        if self.on_host is not None or (checked.placement and "stage_id" not in checked.flags):
            return ByHandBackend(options, self.on_host, self.own_address, sys.argv[1:], ports)
        return LocalBackend(options, ports)


def _refuse_stage_id(checked: "CheckResult", option: str) -> None:
    if "stage_id" in checked.flags:
        raise LaunchError(f"{option} chooses the roles and so does --stage-id: use only one of them.")
