"""What `serve` needs from a way of running a deployment: on this machine, host by host, or on a cluster."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from omni_config import CheckResult
from omni_launch.contracts.host import Host
from omni_launch.contracts.spec import Lineup


@dataclass(frozen=True)
class Opened:
    hosts: Mapping[str, Host]
    """By the names that the descriptions use."""
    describe: Callable[[CheckResult], Lineup]
    """What to run on them. Pure, and with every choice fixed, so a later check gets the same ports and addresses."""
    grow: Callable[[CheckResult], None] = lambda _: None
    """Reserve what a changed deployment needs beyond what is held, or raise `LaunchError`."""
    shrink: Callable[[CheckResult], None] = lambda _: None
    """Give back what `grow` has reserved and this deployment does not need."""


class Backend(Protocol):
    """Holds the user's choices. Any call may raise `LaunchError`."""

    def describe(self, checked: CheckResult) -> Lineup:
        """What `--dry-run` prints. Pure: it needs no engine and no host."""

    def instructions(self, checked: CheckResult) -> list[str]:
        """The lines that follow a dry run, where the user has to start something by hand."""

    def open(self, checked: CheckResult, folder: Path, grace: float) -> AbstractContextManager[Opened]:
        """Get hold of the hosts, and start nothing on them. `folder` is the run's own."""
