"""The launcher's side of `apply`: check, compare, plan, and hand the steps to the supervisor."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from omni_config import CheckResult, compare
from omni_config.model.gpus import parse_gpus
from omni_config.model.restart import Restart
from omni_config.text.wording import listing
from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import LOCAL_HOST, Lineup
from omni_launch.launch.amended import amended
from omni_launch.launch.choices import with_chosen_port
from omni_launch.launch.last_applied import LastApplied
from omni_launch.launch.request import CheckFailed, ServeRequest
from omni_launch.launch.site import Site, secrets_in
from omni_launch.launch.this_machine import check_against_own_gpus
from omni_launch.state.control import Caller
from omni_launch.supervise.rollout import ChangeJob
from omni_launch.supervise.steps import Step, plan_steps
from omni_launch.supervise.supervisor import Supervisor

_NEEDS_CONSENT = ", so it takes --allow-downtime."


def _unsaid(text: str) -> None:
    pass


class Applier:
    def __init__(
        self, request: ServeRequest, checked: CheckResult, site: Site, supervisor: Supervisor, last_applied: LastApplied
    ) -> None:
        self.checked = checked
        """What is in force."""
        self._request = request
        self._site = site
        self._supervisor = supervisor
        self._last_applied = last_applied
        self._turn = threading.Lock()

    @contextmanager
    def turn(self, caller: Caller) -> Iterator[None]:
        """One change at a time, so that each is planned against what the last one left."""
        if not self._turn.acquire(blocking=False):
            caller.say("Waiting for another `apply` or `tune` to finish.")
            while not self._turn.acquire(timeout=0.1):
                if caller.called_off.is_set():
                    raise LaunchError("Interrupted.")
        try:
            running = self._supervisor.lineup
            if running.external_stages or running.endpoint is None:
                raise LaunchError(
                    "This launcher runs only a part of the deployment, so it cannot change the whole: "
                    "`omni-launch stop` it on each host, and serve again with the new settings."
                )
            yield
        finally:
            self._site.release_other_ports(self._supervisor.lineup)
            self._turn.release()

    def answer(self, caller: Caller) -> None:
        with self.turn(caller):
            self._apply(caller)

    def downtime(self, old: CheckResult, new: CheckResult) -> str | None:
        """Why that change would interrupt service, if it would."""
        return self._plan(self._site.lineup(old), self._site.lineup(new), compare(old, new).restart)[1]

    def roll(self, checked: CheckResult, called_off: threading.Event) -> None:
        """A passing change: it is made without a word, and a restart of the launcher does not miss it."""
        target = self._site.lineup(checked)
        steps, _ = self._plan(self._supervisor.lineup, target, compare(self.checked, checked).restart)
        self._preflight(checked, target, _unsaid)
        self._carry_out(ChangeJob(_unsaid, target, steps, cancelled=called_off), checked)
        self.checked = checked

    @property
    def runs_a_plan(self) -> bool:
        return self._request.plan_file is not None

    def gpu_count(self, stage_id: int) -> int:
        """On the host of that stage; 0 if that is not known."""
        host = next(spec.host for spec in self._supervisor.lineup.processes if stage_id in spec.stages)
        given = self.checked.inputs.gpus
        return len(self._site.opened.hosts[host].gpu_sizes() or (parse_gpus(given) if given else ()))

    def _apply(self, caller: Caller) -> None:
        asked, running = caller.request, self._supervisor.lineup
        flags = with_chosen_port(asked["flags"], self._site.opened.hosts[running.processes[0].host].choose_port)
        request = amended(self._request, self.checked, flags, asked["without"], asked["plan_file"], asked["folder"])
        try:
            checked = request.check(caller.say)
        except CheckFailed:
            raise LaunchError("The check failed, so nothing was changed.") from None
        target = self._site.lineup(checked)
        if target.external_stages or target.endpoint is None:
            raise LaunchError("--stage-id would leave a part of the deployment to others: stop it and serve again.")
        found = compare(self.checked, checked, ("running", "new"))
        steps, downtime = self._plan(running, target, found.restart)
        caller.say(found.text or "The settings mean the same as those that are running.")
        if found.text:
            lines = (
                ["Restart everything"] if steps is None else list(map(str, steps)) or ["Keep every process as it is"]
            )
            caller.say("\n".join(["", "Steps:", *(f"  {number}. {line}" for number, line in enumerate(lines, 1)), ""]))
            self._preflight(checked, target, caller.say)
        if downtime and (asked["dry_run"] or asked["allow_downtime"]):
            caller.say(f"{downtime} That interrupts service" + ("." if asked["allow_downtime"] else _NEEDS_CONSENT))
        elif downtime:
            raise LaunchError(f"{downtime} That interrupts service{_NEEDS_CONSENT} Nothing was changed.")
        if asked["dry_run"]:
            return
        with self._last_applied.applying(self.checked, checked, caller.say):
            self._carry_out(ChangeJob(caller.say, target, steps, cancelled=caller.called_off), checked)
        self._request, self.checked = request, checked
        if found.text:
            if asked["flags"] or asked["without"] or asked["plan_file"]:
                caller.say("A restart of the launcher takes its old command line, so make this change there too.")
            caller.say("The change is applied.")

    def _preflight(self, checked: CheckResult, target: Lineup, say: Callable[[str], None]) -> None:
        try:
            if self._site.thorough and list(target.needs) == [LOCAL_HOST]:
                check_against_own_gpus(checked, say)
            self._site.preflight(target, say, replacing=True)
        except LaunchError as error:
            raise LaunchError(f"{error}\nNothing was changed.") from None

    def _plan(self, running: Lineup, target: Lineup, restart: Restart) -> tuple[list[Step] | None, str | None]:
        """The steps, or None to restart everything, and why that interrupts service if it does."""
        if restart.extent == "nothing":
            return [], None
        if restart.extent == "everything":
            return None, restart.reason
        steps = plan_steps(running.processes, target.processes, frozenset(restart.replaced))
        if steps and self._supervisor.unsteered:
            return None, f"Everything has to restart, because {self._supervisor.unsteered}."
        if lone := [step.old for step in steps if step.interrupts and step.old]:
            reason = f"There is no room for a second replica beside {listing(spec.name for spec in lone)}"
            if not all(spec.device_bytes for spec in lone):
                reason = f"The sizes of the GPUs are unknown, since `serve` got no --gpus. {reason}"
            return steps, f"{reason}, which has to stop first."
        return steps, None

    def _carry_out(self, change: ChangeJob, checked: CheckResult) -> None:
        self._supervisor.reporter.mask(secrets_in(change.target, checked))
        in_force = self.checked
        try:
            self._site.opened.grow(checked)
            if change.steps is None:
                self._site.prepare(change.target, checked, change.say)
            self._supervisor.dispatcher.submit(change)
            change.finished.wait()
            if change.error:
                raise LaunchError(change.error)
            in_force = checked
        finally:
            self._site.opened.shrink(in_force)
