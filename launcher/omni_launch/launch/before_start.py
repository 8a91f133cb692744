"""What `serve` and `apply` do on the hosts before any role starts."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from omni_launch.contracts.errors import HostLost, LaunchError
from omni_launch.contracts.host import Host
from omni_launch.contracts.spec import LOCAL_HOST, Lineup
from omni_launch.machine.download import download


def preflight(
    lineup: Lineup,
    hosts: Mapping[str, Host],
    say: Callable[[str], None],
    *,
    thorough: bool,
    replacing: bool = False,
) -> None:
    """Hold the ports, say the doubts of every host, and raise `LaunchError` with all that cannot start."""
    if not lineup.needs.keys() <= hosts.keys():
        raise LaunchError("This needs a host that the run does not have: stop it and serve again.")
    refusals = []
    for name, needs in lineup.needs.items():
        try:
            for doubt in hosts[name].preflight(replace(needs, thorough=thorough, replacing=replacing)):
                say(f"warning: {doubt}" if name == LOCAL_HOST else f"warning: {name}: {doubt}")
        except HostLost:
            raise
        except LaunchError as error:
            refusals.append(str(error))
    if refusals:
        raise LaunchError("\n".join(refusals))


def release_other_ports(lineup: Lineup, hosts: Mapping[str, Host]) -> None:
    for name, needs in lineup.needs.items():
        with suppress(HostLost):  # They went with the host.
            hosts[name].keep_ports(needs)


def download_first(lineup: Lineup, say: Callable[[str], None]) -> None:
    """For a frontend on this machine whose stages would give up waiting for it."""
    has_frontend = any(spec.is_head and spec.host == LOCAL_HOST for spec in lineup.processes)
    if lineup.master and has_frontend and (reason := download(lineup.model)):
        say(f"warning: {lineup.model} could not be downloaded first, so that is left to the engine: {reason}")
