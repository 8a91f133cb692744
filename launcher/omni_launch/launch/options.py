"""The options of `serve` that say how to run a deployment, as typed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class RunOptions:
    layout: Literal["single", "split"] | None
    name: str | None
    restart: Literal["on-failure", "never"]
    max_restarts: int
    drain: float
    grace: float | None
    warm: bool | None
    probe_interval: float
    probe_timeout: float
    status_port: int | None
    status_host: str
    echo_logs: bool
    no_preflight: bool
    smoke: bool
    forget_applied: bool
    backend: Literal["local", "ray"]
    on_host: str | None
    own_address: str | None
    ray_cluster: str | None
    ray_wait: float | None
    dry_run: bool
    command_line: Sequence[str]
    """What follows `omni-launch`, which a dry run repeats for each host."""
