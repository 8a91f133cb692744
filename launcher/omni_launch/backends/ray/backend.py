"""Runs the roles on a Ray cluster. Describing them needs no Ray."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from omni_config import CheckResult
from omni_launch.backends.ray.job import RayJob
from omni_launch.contracts.backend import Opened
from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import Lineup
from omni_launch.describe.layout import LayoutOptions


@dataclass(frozen=True)
class RayBackend:
    options: LayoutOptions
    cluster: str | None = None
    wait: float | None = None

    def describe(self, checked: CheckResult) -> Lineup:
        return RayJob.of(checked, self.options).preview()

    def instructions(self, checked: CheckResult) -> list[str]:
        return []

    @contextmanager
    def open(self, checked: CheckResult, folder: Path, grace: float) -> Iterator[Opened]:
        self.describe(checked)  # Mistakes in the flags need no cluster to show.
        if find_spec("ray") is None:
            raise LaunchError("--backend ray needs Ray: run `pip install '.[ray]'` in omni-config's folder.")
        from omni_launch.backends.ray.opening import grow, open_ray, shrink

        job = RayJob.of(checked, self.options)
        with open_ray(job, self.cluster, self.wait, grace) as (hosts, master):
            yield Opened(
                hosts,
                describe=lambda later: RayJob.of(later, self.options).describe(*master),
                grow=lambda later: grow(RayJob.of(later, self.options), hosts),
                shrink=lambda later: shrink(RayJob.of(later, self.options), hosts),
            )
