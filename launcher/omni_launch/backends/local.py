"""Runs every role on this machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from omni_config import CheckResult
from omni_launch.contracts.backend import Opened
from omni_launch.contracts.spec import LOCAL_HOST, Lineup
from omni_launch.describe import layout
from omni_launch.describe.layout import LayoutOptions
from omni_launch.machine.local import LocalHost
from omni_launch.machine.ports import HeldPorts


@dataclass(frozen=True)
class LocalBackend:
    options: LayoutOptions
    ports: HeldPorts | None = None
    """Those that are chosen already."""

    def describe(self, checked: CheckResult) -> Lineup:
        return layout.describe(checked, self.options)

    def instructions(self, checked: CheckResult) -> list[str]:
        return []

    @contextmanager
    def open(self, checked: CheckResult, folder: Path, grace: float) -> Iterator[Opened]:
        yield Opened({LOCAL_HOST: LocalHost(folder, grace, self.ports)}, self.describe)
