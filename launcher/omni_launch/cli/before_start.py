"""What `serve` and `apply` do on the hosts before any role starts."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from omni_launch.contracts.errors import HostLost, LaunchError
from omni_launch.contracts.host import Host
from omni_launch.contracts.spec import LOCAL_HOST, Deployment
from omni_launch.machine.download import download


def preflight(
    deployment: Deployment,
    hosts: Mapping[str, Host],
    say: Callable[[str], None],
    *,
    thorough: bool,
    replacing: bool = False,
) -> None:
    """Hold the ports, say the doubts of every host, and raise `LaunchError` with all that cannot start."""
    if not deployment.needs.keys() <= hosts.keys():
        raise LaunchError("This needs a host that the run does not have: stop it and serve again.")
    refusals = []
    for name, needs in deployment.needs.items():
        try:
            for doubt in hosts[name].preflight(replace(needs, thorough=thorough, replacing=replacing)):
                say(f"warning: {doubt}" if name == LOCAL_HOST else f"warning: {name}: {doubt}")
        except HostLost:
            raise
        except LaunchError as error:
            refusals.append(str(error))
    if refusals:
        raise LaunchError("\n".join(refusals))


def release_other_ports(deployment: Deployment, hosts: Mapping[str, Host]) -> None:
    for name, needs in deployment.needs.items():
        with suppress(HostLost):  # They went with the host.
            hosts[name].keep_ports(needs)


def download_first(deployment: Deployment, say: Callable[[str], None]) -> None:
    """For a frontend on this machine whose stages would give up waiting for it."""
    has_frontend = any(spec.is_head and spec.host == LOCAL_HOST for spec in deployment.processes)
    if deployment.master and has_frontend and (reason := download(deployment.model)):
        say(f"warning: {deployment.model} could not be downloaded first, so that is left to the engine: {reason}")
