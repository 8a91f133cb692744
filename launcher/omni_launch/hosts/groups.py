"""Prepares a plan for a scheduler, which picks the machines and hands each group its own devices."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from omni_config import Plan, format_findings
from omni_config.placement import devices_used, inseparable_groups, place, stages_by_host
from omni_config.plan import StagePlan


def grouped(plan: Plan, name: Callable[[int, Sequence[StagePlan]], str], *, split: bool) -> Plan:
    """The plan with each inseparable group on a host of its own, unless the user has placed it."""
    if plan.placement:
        return plan
    groups = inseparable_groups(plan) if split else [plan.stages]
    placed, findings = place(
        plan,
        [
            f"{','.join(str(stage.stage_id) for stage in group)}={name(index, group)}"
            for index, group in enumerate(groups)
        ],
    )
    if warnings := [finding for finding in findings if finding.severity != "note"]:
        print(format_findings(warnings).rstrip("\n"), file=sys.stderr)
    return placed


def renumbered(plan: Plan) -> tuple[Plan, dict[int, dict[str, Any]]]:
    """A placed plan whose hosts use devices 0, 1, ... without gaps, and the stage overrides that say so."""
    changed: dict[int, StagePlan] = {}
    for stages in stages_by_host(plan).values():
        numbers = {device: str(index) for index, device in enumerate(devices_used(stages))}
        for stage in stages:
            replicas = [devices and _translate(devices, numbers) for devices in stage.replica_devices]
            if replicas != stage.replica_devices:
                pool = ",".join(filter(None, replicas))
                changed[stage.stage_id] = stage.model_copy(update={"devices": pool, "replica_devices": replicas})
    return (
        plan.model_copy(update={"stages": [changed.get(stage.stage_id, stage) for stage in plan.stages]}),
        {stage_id: {"devices": stage.devices} for stage_id, stage in changed.items()},
    )


def device_count(plan: Plan, stages: Sequence[StagePlan]) -> int:
    return 0 if plan.platform == "cpu" else len(devices_used(stages))


def _translate(devices: str, numbers: dict[str, str]) -> str:
    return ",".join(numbers.get(device.strip(), device.strip()) for device in devices.split(","))
