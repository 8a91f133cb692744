"""From a job to hosts that the supervisor can use."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from omni_config.text.wording import listing
from omni_launch.backends.ray import cluster
from omni_launch.backends.ray.job import RayJob
from omni_launch.backends.ray.node import installed_releases
from omni_launch.backends.ray.remote_host import RayHost
from omni_launch.backends.ray.resources import Bundle, amounts
from omni_launch.contracts.errors import HostLost, LaunchError
from omni_launch.contracts.spec import HeadEndpoint
from omni_launch.describe.per_host import is_loopback


@contextmanager
def open_ray(
    job: RayJob, address: str | None, wait: float | None, grace: float
) -> Iterator[tuple[dict[str, RayHost], tuple[str, int]]]:
    """The hosts, and the frontend's address with a master port that is free there."""
    with cluster.joined(address), ray_hosts(job.bundles, wait, grace) as hosts:
        frontend = hosts[job.bundles[0].name]
        _require_model(job, hosts)
        candidates = range(job.options.master_port, job.options.master_port + 100)
        master = frontend.address, frontend.choose_port("--omni-master-port", candidates)
        lineup = job.describe(*master)
        assert lineup.endpoint is not None
        _require_reachable(lineup.endpoint, frontend.address)
        for host in hosts.values():
            # As long as the engine waits for a replica, so that the loss is not taken for a fault of the frontend.
            host.silence_limit = lineup.heartbeat_timeout
        yield hosts, master


def grow(job: RayJob, hosts: dict[str, RayHost]) -> None:
    """Make the hosts of a running job fit this one."""
    if [bundle.name for bundle in job.bundles] != list(hosts):
        raise LaunchError("The change groups the stages onto other Ray nodes: stop the run and serve again.")
    _require_model(job, hosts)
    for bundle in job.bundles:
        try:
            hosts[bundle.name].grow(bundle.resources)
        except HostLost as error:
            raise LaunchError(
                f"{error}, and a stage's replicas share a node. Nothing was changed: "
                "make room there, or stop the run and serve again so that Ray places it afresh."
            ) from None


def shrink(job: RayJob, hosts: dict[str, RayHost]) -> None:
    for bundle in job.bundles:
        hosts[bundle.name].shrink(bundle.resources)


@contextmanager
def ray_hosts(bundles: Sequence[Bundle], wait: float | None, grace: float) -> Iterator[dict[str, RayHost]]:
    with cluster.reserved(bundles, wait, _say) as group, ExitStack() as stack:
        hosts = {bundle.name: RayHost(group, index, bundle, grace) for index, bundle in enumerate(bundles)}
        for host in hosts.values():
            stack.callback(_close, host)
        for bundle in bundles:
            _greet(hosts[bundle.name], bundle)
        yield hosts


def _greet(host: RayHost, bundle: Bundle) -> None:
    roles = listing(bundle.roles)
    try:
        facts = host.greet()
    except HostLost as error:
        raise LaunchError(
            f"Cannot use the Ray node for {roles}: {error}.\n"
            "On every node, run `ray start` from an environment that holds omni-config and the engine."
        ) from None
    for package, release in installed_releases().items():
        if facts.releases.get(package) != release:
            raise LaunchError(
                f"Ray node {facts.address} has {package} {facts.releases.get(package, 'missing')} "
                f"and this was checked with {release}: install the same release on every node."
            )
    _say(f"Reserved {amounts(bundle.resources)} on Ray node {facts.address} ({facts.hostname}) for {roles}.")


def _require_model(job: RayJob, hosts: dict[str, RayHost]) -> None:
    for host in hosts.values():
        if job.model_folder and not host.has_folder(job.model_folder):
            raise LaunchError(f"Ray node {host.address} has no folder {job.model_folder}: every node needs the model.")


def _require_reachable(endpoint: HeadEndpoint, frontend_address: str) -> None:
    if (endpoint.uds or is_loopback(endpoint.host)) and frontend_address != cluster.own_address():
        raise LaunchError(
            f"The frontend is on Ray node {frontend_address}, so the launcher could not watch it at {endpoint.url}: "
            f"drop {'--uds' if endpoint.uds else '--host'}, or run the launcher on that node."
        )


def _close(host: RayHost) -> None:
    with suppress(HostLost):
        host.close()


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
