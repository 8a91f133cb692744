"""What other commands ask of a running supervisor."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from omni_launch.contracts.spec import Lineup
from omni_launch.supervise.steps import Step


@dataclass
class Job:
    """Made in another thread, which waits for `finished`."""

    say: Callable[[str], None]
    """Must not block."""
    cancelled: threading.Event = field(default_factory=threading.Event, kw_only=True)
    finished: threading.Event = field(default_factory=threading.Event, kw_only=True)
    error: str | None = field(default=None, kw_only=True)


@dataclass
class RestartJob(Job):
    roles: Sequence[str]


@dataclass
class ChangeJob(Job):
    target: Lineup
    steps: Sequence[Step] | None
    """None to restart everything."""
