"""Chooses what the user has left open: the ports, the grace, warm starts and the backend."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from omni_config import CheckResult, ServeFlags
from omni_launch.backends.by_hand import ByHandBackend
from omni_launch.backends.local import LocalBackend
from omni_launch.backends.ray.backend import RayBackend
from omni_launch.contracts.backend import Backend
from omni_launch.contracts.policy import StartPolicy
from omni_launch.contracts.spec import LOCAL_HOST, Lineup
from omni_launch.describe.layout import DEFAULT_PORT, LayoutOptions, plan_of
from omni_launch.launch.options import RunOptions
from omni_launch.launch.request import ServeRequest
from omni_launch.launch.this_machine import check_against_own_gpus, check_here
from omni_launch.machine.ports import HeldPorts, looks_free
from omni_launch.weights.start_policy import WeightsPolicy

SHORT_GRACE = 1.0
"""Draining is what protects requests, and the launcher removes what a killed engine leaves on this machine."""
LONG_GRACE = 10.0

_OUTSIDE_SETTINGS = ("profiler_config", "kv_transfer_config", "ec_transfer_config", "ray_address")
_BACKEND_SETTINGS = ("distributed_executor_backend", "worker_backend")
# Below the range from which the kernel hands out ports to clients.
_MASTER_PORTS = range(26000, 30000)


@dataclass(frozen=True)
class Choices:
    """All that a launch needs, before it has a name or a host."""

    request: ServeRequest
    options: RunOptions
    checked: CheckResult
    backend: Backend
    preview: Lineup
    """What a dry run prints."""
    policy: StartPolicy
    grace: float


@contextmanager
def choose(
    request: ServeRequest, options: RunOptions, policy: WeightsPolicy, say: Callable[[str], None]
) -> Iterator[Choices]:
    """The chosen ports are held for as long as this lasts."""
    shapes_stages = policy != WeightsPolicy()
    needs_stages = options.layout == "split" or bool(request.place) or options.backend == "ray" or shapes_stages
    with closing(HeldPorts()) as ports:
        request = replace(request, serve_flags=with_chosen_port(request.serve_flags, ports.choose))
        request, checked = check_here(request, say, will_run=not options.dry_run, needs_stages=needs_stages)
        if shapes_stages:
            plan_of(checked, "A --weights option")
        on_cpu = checked.inputs.platform == "cpu"
        if options.warm and not on_cpu:
            say("Warm starts have not been tried on a real GPU driver.")
        layout = LayoutOptions(
            split=None if options.layout is None else options.layout == "split",
            master_port=_master_port(checked.flags, options, ports),
            environ=os.environ,
            self_contained=request.self_contained,
            policy=policy,
            warm=on_cpu if options.warm is None else options.warm,
        )
        backend = _backend(checked, options, layout, ports)
        preview = backend.describe(checked)
        for warning in preview.warnings:
            say(warning)
        if list(preview.needs) == [LOCAL_HOST] and not (options.dry_run or options.no_preflight):
            check_against_own_gpus(checked, say)
        grace = default_grace(checked) if options.grace is None else options.grace
        yield Choices(request, options, checked, backend, preview, policy, grace)


def with_chosen_port(serve_flags: Sequence[str], choose: Callable[[str], int]) -> list[str]:
    """Turn `--port 0` into a free port, which the engine would otherwise keep to itself."""
    tokens = [part for token in serve_flags for part in (("--port", "0") if token == "--port=0" else (token,))]
    for index, token in enumerate(tokens[:-1]):
        if (token, tokens[index + 1]) == ("--port", "0"):
            tokens[index + 1] = str(choose("--port"))
    return tokens


def _master_port(flags: ServeFlags, options: RunOptions, held: HeldPorts) -> int:
    """It follows from the HTTP port, so that a dry run, which holds nothing, tells the truth."""
    http_port = flags.get("port") or DEFAULT_PORT
    ports = [_MASTER_PORTS[(http_port + step) % len(_MASTER_PORTS)] for step in range(100)]
    ports = [port for port in ports if port not in (http_port, options.status_port)]
    if options.dry_run:
        return next(filter(looks_free, ports), ports[0])
    return held.choose("--omni-master-port", ports)


def _backend(checked: CheckResult, options: RunOptions, layout: LayoutOptions, ports: HeldPorts) -> Backend:
    if options.backend == "ray":
        ports.close()  # The frontend's node holds them, and may be this machine.
        return RayBackend(layout, options.ray_cluster, options.ray_wait)
    if options.on_host is not None or (checked.placement and "stage_id" not in checked.flags):
        return ByHandBackend(layout, options.on_host, options.own_address, options.command_line, ports)
    return LocalBackend(layout, ports)


def default_grace(checked: CheckResult) -> float:
    """Long where the engine has work to finish outside its processes: a trace to write, actors or a server to leave."""
    plan = checked.plan
    if plan is None:
        return LONG_GRACE
    flags = {name: checked.flags.get(name) for name in (*_OUTSIDE_SETTINGS, *_BACKEND_SETTINGS)}
    outside = (
        plan.deploy.get("cuda_mps")
        or any(edge.transport not in (None, "SharedMemoryConnector") for edge in plan.edges)
        or any(map(_reaches_outside, [flags, *(stage.engine_args for stage in plan.stages)]))
    )
    return LONG_GRACE if outside else SHORT_GRACE


def _reaches_outside(settings: Mapping[str, Any]) -> bool:
    return any(map(settings.get, _OUTSIDE_SETTINGS)) or "ray" in map(settings.get, _BACKEND_SETTINGS)
