"""How the supervisor behaves. All times are in seconds."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class ProbeSettings:
    send: Callable[[], int | None]
    """Makes one request, for as long as it takes; gives the HTTP status, or None if the connection broke."""
    interval: float
    patience: float
    """How long the stages may be idle while a probe is unanswered."""


@dataclass(frozen=True)
class Timing:
    grace: float = 10
    drain: float = 30
    max_restarts: int = 3
    probe: ProbeSettings | None = None

    first_backoff: float = 1
    longest_backoff: float = 30
    stable_after: float = 300
    """This long ready, and earlier failures are forgiven."""
    busy_tick: float = 0.1
    steady_tick: float = 0.5
    health_interval: float = 1
    frozen_limit: float = 5
    unhealthy_limit: float = 10
    silent_limit: float = 120
    """Longer than the limit for an unhealthy answer, because a busy event loop is also silent."""
    detach_limit: float = 5
    """For a replica that can wedge the head: one that shuts down in order is detached within two seconds."""
    idle_loading: float = 30
    """A loading role that is idle for this long lets other launchers load on its devices."""
    release_limit: float = 30
    """For the head to let go of a replica when the plugin tells it to."""
    margin: float = 60
    """Added to the engine's own time-outs, so that those come first and explain themselves."""
