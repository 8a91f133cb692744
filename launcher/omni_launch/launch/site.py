"""The hosts of a run, and what `serve` and `apply` both do there before any role starts."""

import json
import os
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from omni_config import CheckResult, credential_values
from omni_config.model.gpus import parse_gpus
from omni_config.model.occupancy import GIB
from omni_launch.contracts.backend import Opened
from omni_launch.contracts.errors import HostLost, LaunchError
from omni_launch.contracts.host import Host
from omni_launch.contracts.policy import StartPolicy
from omni_launch.contracts.spec import LOCAL_HOST, Lineup, Needs, ProcessSpec
from omni_launch.describe.identity import with_identity
from omni_launch.describe.snapshot import as_started
from omni_launch.machine.download import download


class Site:
    def __init__(self, opened: Opened, policy: StartPolicy, *, thorough: bool) -> None:
        self.opened = opened
        self.thorough = thorough
        """Whether the preflight looks at packages, GPUs and shared memory too."""
        self._policy = policy
        self._token = uuid.uuid4().hex

    def lineup(self, checked: CheckResult) -> Lineup:
        """What the hosts are given to run."""
        identified = with_identity(self.opened.describe(checked), checked, self._token, os.environ)
        return with_demands(as_started(identified, checked), checked, self.opened.hosts)

    def preflight(self, lineup: Lineup, say: Callable[[str], None], *, replacing: bool = False) -> None:
        """Hold the ports, say the doubts of every host, and raise `LaunchError` with all that cannot start."""
        hosts = self.opened.hosts
        if not lineup.needs.keys() <= hosts.keys():
            raise LaunchError("This needs a host that the run does not have: stop it and serve again.")
        refusals = []
        for name, needs in lineup.needs.items():
            try:
                for doubt in hosts[name].preflight(replace(needs, thorough=self.thorough, replacing=replacing)):
                    say(f"warning: {doubt}" if name == LOCAL_HOST else f"warning: {name}: {doubt}")
            except HostLost:
                raise
            except LaunchError as error:
                refusals.append(str(error))
        if refusals:
            raise LaunchError("\n".join(refusals))

    def release_other_ports(self, lineup: Lineup) -> None:
        for name, needs in lineup.needs.items():
            with suppress(HostLost):  # They went with the host.
                self.opened.hosts[name].keep_ports(needs)

    def prepare(self, lineup: Lineup, checked: CheckResult, say: Callable[[str], None]) -> None:
        """What comes before a start of everything, and may take minutes."""
        self._policy.prepare(checked, say, lineup.processes)
        # The stages would give up waiting for a frontend that downloads the model itself.
        has_frontend = any(spec.is_head and spec.host == LOCAL_HOST for spec in lineup.processes)
        if lineup.master and has_frontend and (reason := download(lineup.model)):
            say(f"warning: {lineup.model} could not be downloaded first, so that is left to the engine: {reason}")


def with_demands(lineup: Lineup, checked: CheckResult, hosts: Mapping[str, Host]) -> Lineup:
    """Adds what each replica asks of its GPUs. `--gpus` stands in for a driver that does not tell their sizes."""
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


def secrets_in(lineup: Lineup, checked: CheckResult) -> set[str]:
    """What the logs of the run must not show."""
    deploy = checked.plan.deploy if checked.plan else {}
    secrets = set(credential_values(["--deploy", json.dumps(deploy, default=str)], os.environ))
    secrets.update(credential_values([lineup.model, *checked.flags.without()], {}))
    for spec in lineup.processes:
        secrets.update(credential_values(spec.argv, spec.env))
    return secrets
