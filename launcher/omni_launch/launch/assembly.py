"""Assembles the supervisor of a checked deployment, and runs it."""

import json
import os
import sys
import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial

import click

from omni_config import CheckResult, credential_values
from omni_launch.contracts.backend import Backend, Opened
from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.policy import StartPolicy
from omni_launch.contracts.spec import Lineup, Port
from omni_launch.describe.identity import with_identity
from omni_launch.describe.snapshot import as_started
from omni_launch.launch.applier import Applier
from omni_launch.launch.before_start import download_first, preflight, release_other_ports
from omni_launch.launch.last_applied import LastApplied
from omni_launch.launch.lineup import with_demands
from omni_launch.launch.own_requests import SmokeDisplay, call_smoke
from omni_launch.launch.request import ServeRequest
from omni_launch.machine.ports import HeldPorts
from omni_launch.state.runs import Run, claim_run, default_name
from omni_launch.supervise.foreground import run_in_foreground
from omni_launch.supervise.supervisor import Supervisor
from omni_launch.supervise.timing import ProbeSettings, Timing


@dataclass(frozen=True)
class RunOptions:
    name: str | None
    restart: str
    max_restarts: int
    drain: float
    grace: float
    probe_interval: float
    probe_timeout: float
    status_port: int | None
    status_host: str
    echo_logs: bool
    no_preflight: bool
    smoke: bool
    forget_applied: bool


def launch(
    request: ServeRequest, checked: CheckResult, backend: Backend, policy: StartPolicy, options: RunOptions
) -> int:
    """Run until stopped and return the exit code."""
    preview = backend.describe(checked)
    if not sys.platform.startswith("linux"):
        raise LaunchError("vLLM-Omni runs on Linux only; --dry-run works anywhere.")
    if preview.endpoint is None and (options.smoke or options.probe_interval):
        raise LaunchError("A headless stage takes no requests: give --smoke and --probe-interval to its frontend.")
    role = preview.processes[0].name if "stage_id" in checked.flags else None
    name = default_name(preview.model, role) if options.name is None else options.name
    with ExitStack() as stack:
        run = stack.enter_context(claim_run(name, exact=options.name is not None))
        last_applied = LastApplied(run, checked)
        if not options.forget_applied:
            last_applied.hold_start(partial(click.echo, err=True), unnumbered=None if options.name else name)
        opened = stack.enter_context(backend.open(checked, run.folder, options.grace))
        opened = _identified(opened)
        lineup = as_started(opened.describe(checked), checked)
        lineup = with_demands(lineup, checked, opened.hosts)
        display = stack.enter_context(closing(SmokeDisplay(echo_logs=options.echo_logs)))
        preflight(lineup, opened.hosts, display.say, thorough=not options.no_preflight)
        release_other_ports(lineup, opened.hosts)
        supervisor: Supervisor = Supervisor(
            lineup,
            opened.hosts,
            run,
            _settings(options, lambda: call_smoke("probe", applier.checked.flags, supervisor.lineup)),
            display,
            policy=policy,
            secrets=_secrets(checked, lineup),
        )
        applier: Applier = Applier(
            request, checked, opened, policy, supervisor, _secrets, last_applied, not options.no_preflight
        )
        run.handlers["apply"] = applier.answer
        if options.status_port:
            from omni_launch.supervise.status_port import serve_status

            own_ports = stack.enter_context(closing(HeldPorts()))
            own_ports.hold(Port(options.status_host, options.status_port, "--status-port"))
            stack.enter_context(serve_status(options.status_host, options.status_port, supervisor))
        if options.smoke:
            display.arm(partial(call_smoke, "validate", checked.flags, lineup), supervisor.request_stop)
        display.say(_opening_line(run, checked, lineup))

        def prepare() -> None:
            if options.forget_applied:
                last_applied.forget()
            policy.prepare(checked, display.say, lineup.processes)
            download_first(lineup, display.say)

        code = run_in_foreground(supervisor, run, display.say, prepare)
    return code or int(options.smoke and not display.passed)


def _identified(opened: Opened) -> Opened:
    token = uuid.uuid4().hex
    return replace(opened, describe=lambda each: with_identity(opened.describe(each), each, token, os.environ))


def _opening_line(run: Run, checked: CheckResult, lineup: Lineup) -> str:
    assert checked.release is not None
    return (
        f"Starting {run.name}: {lineup.pipeline or 'an unknown pipeline'} on {checked.inputs.platform}, "
        f"vllm-omni {checked.release.version}. `omni-launch logs {run.name} -f` follows the engine."
    )


def _settings(options: RunOptions, send: Callable[[], int | None]) -> Timing:
    return Timing(
        grace=options.grace,
        drain=options.drain,
        max_restarts=0 if options.restart == "never" else options.max_restarts,
        probe=ProbeSettings(send, options.probe_interval, options.probe_timeout) if options.probe_interval else None,
    )


def _secrets(checked: CheckResult, lineup: Lineup) -> set[str]:
    deploy = checked.plan.deploy if checked.plan else {}
    secrets = set(credential_values(["--deploy", json.dumps(deploy, default=str)], os.environ))
    secrets.update(credential_values([lineup.model, *checked.flags.without()], {}))
    for spec in lineup.processes:
        secrets.update(credential_values(spec.argv, spec.env))
    return secrets
