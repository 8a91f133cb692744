"""Joins a Ray cluster and reserves a placement group in it."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ray

from omni_config.model.launcher_options import host_and_port
from omni_launch.backends.ray.resources import Bundle, RayNode, inventory, shortages, why_pending
from omni_launch.contracts.errors import LaunchError

_CONNECT_SECONDS = 5
_JOIN_SECONDS = 45
_JOIN_ADVICE = "The launcher has to run on one of its nodes: `ray start --address ADDRESS --num-cpus 0` makes this one."
_DEFAULT_WAIT = 20.0
_PREFERENCE_SECONDS = 3.0
# Ray gives each node one unit of a resource named after its address.
_NODE_SHARE = 0.001


@contextmanager
def joined(address: str | None) -> Iterator[None]:
    address = address or os.environ.get("RAY_ADDRESS") or "auto"
    if address != "auto":
        _require_listener(address)
    errors: list[Exception] = []

    def join() -> None:
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:
            errors.append(error)

    # Ray retries a head that does not answer for many minutes, and has no argument to bound that.
    thread = threading.Thread(target=join, daemon=True)
    thread.start()
    thread.join(_JOIN_SECONDS)
    where = "this machine's Ray cluster" if address == "auto" else f"the Ray cluster at {address}"
    if thread.is_alive():
        raise LaunchError(f"Cannot join {where}: no answer in {_JOIN_SECONDS} s.\n{_JOIN_ADVICE}")
    if errors and address == "auto" and "Could not find any running Ray instance" in str(errors[0]):
        raise LaunchError("No Ray cluster runs here: start one with `ray start`, or name one with --ray-cluster.")
    if errors:
        raise LaunchError(f"Cannot join {where}: {str(errors[0]).strip()}")
    try:
        yield
    finally:
        ray.shutdown()


def live_nodes() -> list[RayNode]:
    return [
        RayNode(node["NodeManagerAddress"], node["NodeManagerHostname"], node["Resources"])
        for node in ray.nodes()
        if node["Alive"]
    ]


def own_address() -> str:
    node_id = ray.get_runtime_context().get_node_id()
    return next((str(node["NodeManagerAddress"]) for node in ray.nodes() if node["NodeID"] == node_id), "")


@contextmanager
def reserved(bundles: Sequence[Bundle], wait: float | None, say: Callable[[str], None]) -> Iterator[Any]:
    """Ray also releases the group when the launcher dies."""
    group = _with_frontend_here(bundles) or _anywhere(bundles, wait, say)
    try:
        yield group
    finally:
        ray.util.remove_placement_group(group)


def _with_frontend_here(bundles: Sequence[Bundle]) -> Any:
    """The URL is least surprising on the machine where the command was typed."""
    if bundles[0].node:
        return None
    preferred = [replace(bundles[0], node=own_address()), *bundles[1:]]
    return None if shortages(preferred, live_nodes()) else request(preferred, _PREFERENCE_SECONDS)


def _anywhere(bundles: Sequence[Bundle], wait: float | None, say: Callable[[str], None]) -> Any:
    seconds = _DEFAULT_WAIT if wait is None else wait
    deadline = time.monotonic() + seconds
    if wait is None and (problems := shortages(bundles, live_nodes())):
        raise _too_small(problems, bundles)

    def problems_now() -> list[str]:
        return why_pending(bundles, live_nodes(), ray.available_resources())

    def announce() -> None:
        say(f"Waiting up to {seconds:g} s for the Ray cluster: {'; '.join(problems_now())}.")

    # A bundle can be tied to a node only once that has joined.
    pinned = [bundle for bundle in bundles if bundle.node]
    if shortages(pinned, live_nodes()):
        announce()
        while problems := shortages(pinned, live_nodes()):
            if time.monotonic() >= deadline:
                raise _too_small(problems, bundles)
            time.sleep(1)
    group = request(bundles, _PREFERENCE_SECONDS, deadline, announce)
    if group is None:
        raise _too_small(problems_now(), bundles)
    return group


def request(
    bundles: Sequence[Bundle], patience: float, deadline: float = 0, announce: Callable[[], None] | None = None
) -> Any:
    """The granted group, or None. It stays pending until the deadline, which is what makes an autoscaler act."""
    nodes = live_nodes()
    group = ray.util.placement_group([_ray_bundle(bundle, nodes) for bundle in bundles], strategy="PACK")
    granted = group.wait(patience)
    if not granted and announce and time.monotonic() < deadline:
        announce()
        while not granted and time.monotonic() < deadline:
            granted = group.wait(1)
    if not granted:
        ray.util.remove_placement_group(group)
    return group if granted else None


def _ray_bundle(bundle: Bundle, nodes: Sequence[RayNode]) -> dict[str, float]:
    resources: dict[str, float] = dict(bundle.resources)
    if bundle.node:
        address = next((node.address for node in nodes if node.is_called(bundle.node)), bundle.node)
        resources[f"node:{address}"] = _NODE_SHARE
    return resources


def _too_small(problems: Sequence[str], bundles: Sequence[Bundle]) -> LaunchError:
    lines = ["The Ray cluster has no room for this deployment:", *(f"  {problem}" for problem in problems)]
    remedy = "Add nodes or ask for less; --ray-wait SECONDS waits for a cluster that is busy or can grow."
    return LaunchError("\n".join([*lines, f"{inventory(live_nodes(), bundles)}.", remedy]))


def _require_listener(address: str) -> None:
    # The check has seen --ray-cluster, but not RAY_ADDRESS.
    if (head := host_and_port(address)) is None:
        raise LaunchError(f"`{address}` does not name a Ray cluster: give its head as HOST:PORT, as in 10.0.0.1:6379.")
    try:
        socket.create_connection(head, _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise LaunchError(f"Cannot reach the Ray cluster at {address} (--ray-cluster): {reason}.") from None
