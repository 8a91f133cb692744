"""Fills in what each stage takes of a GPU. A description only names the stage, because this reads the checkpoint."""

from collections.abc import Mapping
from dataclasses import replace

from omni_config import CheckResult
from omni_config.model.gpus import parse_gpus
from omni_config.model.occupancy import GIB
from omni_launch.contracts.host import Host
from omni_launch.contracts.spec import Lineup, Needs, ProcessSpec


def with_demands(lineup: Lineup, checked: CheckResult, hosts: Mapping[str, Host]) -> Lineup:
    """`--gpus` stands in for a driver that does not tell the sizes."""
    if checked.plan is None or checked.inputs.platform == "cpu":
        return lineup
    demands = checked.demands()
    given = [size * GIB for size in parse_gpus(checked.inputs.gpus)] if checked.inputs.gpus else []
    sizes = {name: host.gpu_sizes() or given for name, host in hosts.items()}

    def measured(spec: ProcessSpec) -> ProcessSpec:
        if spec.demand is None:
            return spec
        known = {str(index): size for index, size in enumerate(sizes.get(spec.host, ())) if size}
        device_bytes = {device: known[device] for device in spec.devices if device in known}
        return replace(spec, demand=demands[spec.demand.stage_id], device_bytes=device_bytes)

    def filled(needs: Needs) -> Needs:
        by_device = {device: tuple(demands[it.stage_id] for it in ranks) for device, ranks in needs.demands.items()}
        return replace(needs, demands=by_device)

    needs = {host: filled(of_host) for host, of_host in lineup.needs.items()}
    return replace(lineup, processes=tuple(map(measured, lineup.processes)), needs=needs)
