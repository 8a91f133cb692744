"""What a plan asks of a Ray cluster, and its process descriptions there. Needs no Ray."""

import os
from dataclasses import dataclass, replace

from omni_config import CheckResult
from omni_launch.backends.ray.resources import Bundle
from omni_launch.contracts.spec import Lineup
from omni_launch.describe import layout
from omni_launch.describe.groups import device_count, grouped, new_warnings, portable
from omni_launch.describe.layout import LayoutOptions
from omni_launch.describe.variables import travelling


@dataclass(frozen=True)
class RayJob:
    placed: CheckResult
    """With each host's devices counted from 0."""
    options: LayoutOptions
    bundles: tuple[Bundle, ...]
    """One for each host, the frontend's first."""
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, checked: CheckResult, options: LayoutOptions) -> "RayJob":
        in_groups = grouped(checked, lambda index, _: f"ray-{index}", split=options.split is not False)
        placed = portable(in_groups)
        bundles = _bundles(placed, pinned=checked.placement is not None)
        return cls(placed, replace(options, self_contained=True), bundles, new_warnings(checked, in_groups))

    @property
    def model_folder(self) -> str | None:
        """The model, if it is a folder and so has to be one on every node."""
        model = self.placed.flags.model
        return model if model and os.path.isabs(model) else None

    def preview(self) -> Lineup:
        """Which node takes the frontend is known only once Ray has answered."""
        host = self.bundles[0]
        return self.describe(host.node or f"<{host.name}>", self.options.master_port)

    def describe(self, frontend_address: str, master_port: int) -> Lineup:
        options = replace(
            self.options,
            master_address=frontend_address if len(self.bundles) > 1 else "127.0.0.1",
            master_port=master_port,
            head_address=frontend_address,
        )
        lineup = layout.describe(self.placed, options)
        shared = travelling(options.environ)
        processes = tuple(spec.with_defaults(shared) for spec in lineup.processes)
        return replace(lineup, processes=processes, warnings=lineup.warnings + self.warnings)


def _bundles(placed: CheckResult, *, pinned: bool) -> tuple[Bundle, ...]:
    assert placed.placement is not None
    bundles = []
    for host, stages in placed.placement.stages_by_host().items():
        resources = {"CPU": max(1, sum(replica.host == host for replica in placed.replicas))}
        if devices := device_count(placed, host):
            resources["NPU" if placed.inputs.platform == "npu" else "GPU"] = devices
        roles = [f"stage {stage}" for stage in stages]
        if host == placed.placement.frontend:
            roles.insert(0, "the frontend")
        bundles.append(Bundle(host, tuple(roles), resources, host if pinned else None))
    return tuple(bundles)
