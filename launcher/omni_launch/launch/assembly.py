"""Assembles the supervisor of a checked deployment, and runs it."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from functools import partial

from omni_config import CheckResult
from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import Lineup, Port
from omni_launch.launch import own_requests
from omni_launch.launch.applier import Applier
from omni_launch.launch.choices import Choices
from omni_launch.launch.last_applied import LastApplied
from omni_launch.launch.site import Site, secrets_in
from omni_launch.launch.tuner import answer_tune
from omni_launch.machine.ports import HeldPorts
from omni_launch.smoke.waves import Load
from omni_launch.state.runs import Run, claim_run, default_name
from omni_launch.supervise.fleet import Listener
from omni_launch.supervise.foreground import run_in_foreground
from omni_launch.supervise.supervisor import Supervisor
from omni_launch.supervise.timing import ProbeSettings, Timing


def launch(choices: Choices, listener: Listener, show_report: Callable[[str], None]) -> int:
    """Run until stopped and return the exit code. `show_report` gets the report of `--smoke`."""
    options, checked, preview = choices.options, choices.checked, choices.preview
    if not sys.platform.startswith("linux"):
        raise LaunchError("vLLM-Omni runs on Linux only; --dry-run works anywhere.")
    role = preview.processes[0].name if "stage_id" in checked.flags else None
    name = default_name(preview.model, role) if options.name is None else options.name
    with ExitStack() as stack:
        run = stack.enter_context(claim_run(name, exact=options.name is not None))
        last_applied = LastApplied(run, checked)
        if not options.forget_applied:
            last_applied.hold_start(listener.say, unnumbered=None if options.name else name)
        opened = stack.enter_context(choices.backend.open(checked, run.folder, choices.grace))
        site = Site(opened, choices.policy, thorough=not options.no_preflight)
        lineup = site.lineup(checked)
        site.preflight(lineup, listener.say)
        site.release_other_ports(lineup)

        def probe() -> int | None:
            return own_requests.probe(supervisor.lineup, own_requests.api_key_in(applier.checked.flags))

        def prepare() -> None:
            if options.forget_applied:
                last_applied.forget()
            site.prepare(lineup, checked, listener.say)

        timing, secrets = _timing(choices, probe), secrets_in(lineup, checked)
        supervisor = Supervisor(lineup, opened.hosts, run, timing, listener, policy=choices.policy, secrets=secrets)
        applier = Applier(choices.request, checked, site, supervisor, last_applied)
        # In a roll-out, a role may run either the old settings or the new.
        supervisor.fleet.checked = lambda: None if supervisor.dispatcher.rollout else applier.checked
        run.handlers["apply"] = applier.answer
        run.handlers["tune"] = partial(answer_tune, applier, supervisor)
        run.handlers["limits"] = lambda caller: caller.give(
            [asdict(it) for it in own_requests.limits_in(applier.checked)]
        )
        if options.status_port:
            stack.enter_context(_status_port(options.status_host, options.status_port, supervisor))
        passed = _smoke_once_ready(supervisor, checked, listener.say, show_report) if options.smoke else None
        listener.say(_opening_line(run, checked, lineup))
        code = run_in_foreground(supervisor, run, listener.say, prepare)
    return 1 if passed and not passed.is_set() else code


def _timing(choices: Choices, probe: Callable[[], int | None]) -> Timing:
    options = choices.options
    return Timing(
        grace=choices.grace,
        drain=options.drain,
        max_restarts=0 if options.restart == "never" else options.max_restarts,
        probe=ProbeSettings(probe, options.probe_interval, options.probe_timeout) if options.probe_interval else None,
    )


@contextmanager
def _status_port(address: str, number: int, supervisor: Supervisor) -> Iterator[None]:
    from omni_launch.supervise.status_port import serve_status

    with closing(HeldPorts()) as ports:
        ports.hold(Port(address, number, "--status-port"))
        with serve_status(address, number, supervisor):
            yield


def _smoke_once_ready(
    supervisor: Supervisor, checked: CheckResult, say: Callable[[str], None], show_report: Callable[[str], None]
) -> threading.Event:
    """Sends one wave and then stops the run. The event is set if every request succeeded."""
    passed = threading.Event()

    def test() -> None:
        while supervisor.status.state != "ready":
            if supervisor.status.ended:
                return
            time.sleep(supervisor.timing.busy_tick)
        try:
            report = own_requests.send(supervisor.lineup, checked, Load())
            show_report(report.to_text())
            if report.ok:
                passed.set()
        except LaunchError as error:
            say(f"smoke: {error}")
        finally:
            supervisor.request_stop()

    threading.Thread(target=test, daemon=True).start()
    return passed


def _opening_line(run: Run, checked: CheckResult, lineup: Lineup) -> str:
    assert checked.release is not None
    return (
        f"Starting {run.name}: {lineup.pipeline or 'an unknown pipeline'} on {checked.inputs.platform}, "
        f"vllm-omni {checked.release.version}. `omni-launch logs {run.name} -f` follows the engine."
    )
