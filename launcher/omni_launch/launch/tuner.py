"""The launcher's side of `tune`. It works here, so that the original settings return whatever becomes of the caller."""

import threading
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from omni_config import CheckResult
from omni_config.model.replicas import devices_used
from omni_config.model.settings import NewValue
from omni_config.text.wording import printable
from omni_launch.contracts.errors import LaunchError
from omni_launch.describe.layout import overrides_flag, plan_of
from omni_launch.launch import own_requests
from omni_launch.launch.applier import Applier
from omni_launch.smoke.report import Report
from omni_launch.smoke.waves import Load
from omni_launch.state.control import Caller
from omni_launch.supervise.supervisor import Supervisor
from omni_launch.supervise.watch.endpoint import requests_in_engine, work_done
from omni_launch.tune.measuring import ROUNDS, FailedRequests, measure
from omni_launch.tune.search import Candidate, Goal, Trial, TrialFigures, best, next_candidate
from omni_launch.tune.summary import before_and_after, figures_text, settings_text

_QUIET_SECONDS = 2


def answer_tune(applier: Applier, supervisor: Supervisor, caller: Caller) -> None:
    with applier.turn(caller):
        _Tuning(applier, supervisor, caller).run()


class _Tuning:
    def __init__(self, applier: Applier, supervisor: Supervisor, caller: Caller) -> None:
        self._applier, self._supervisor, self._caller = applier, supervisor, caller
        self._asked = caller.request
        self._load, self._goal = Load(**self._asked["load"]), Goal(**self._asked["goal"])
        self._original = applier.checked

    def run(self) -> None:
        plan_of(self._original, "`tune`")
        if self._applier.runs_a_plan:
            raise LaunchError("An overlay cannot build on a plan: tune a run that was started from the plan's files.")
        self._refuse_other_traffic()
        self._caller.say(
            f"This loads the server with {self._load.concurrency} callers, for {ROUNDS} rounds of "
            f"{self._load.duration:g} s a trial, and replaces replicas. The original settings return at the end."
        )
        try:
            trials = self._search()
        finally:
            self._restore()
        self._conclude(trials)

    def _refuse_other_traffic(self) -> None:
        endpoint = self._supervisor.lineup.endpoint
        assert endpoint is not None
        if self._asked["despite_traffic"]:
            return
        done = work_done(endpoint)
        self._caller.called_off.wait(_QUIET_SECONDS)
        if requests_in_engine(endpoint) or work_done(endpoint) != done:
            raise LaunchError(
                "The server has other callers, whom the load would slow down and who would blur the figures. "
                "--despite-traffic goes on all the same."
            )

    def _search(self) -> list[Trial]:
        started = time.monotonic()
        self._caller.say(f"[1] {settings_text({})}")
        trials = [Trial({}, self._measure())]
        while candidate := next_candidate(trials, self._goal):
            spent = time.monotonic() - started
            if spent + spent / len(trials) > self._asked["budget"]:
                self._caller.say("Another trial would take longer than --budget allows.")
                break
            self._caller.say(f"[{len(trials) + 1}] {settings_text(candidate)}")
            trials.append(trial := Trial(candidate, self._try(candidate)))
            self._say_verdict(trial, trials)
        return trials

    def _try(self, candidate: Candidate) -> TrialFigures | None:
        try:
            checked = self._checked(candidate)
            for one, other in ((self._applier.checked, checked), (checked, self._original)):
                if not self._asked["allow_downtime"] and (downtime := self._applier.downtime(one, other)):
                    raise LaunchError(f"{downtime} That interrupts service, so it takes --allow-downtime.")
            self._applier.roll(checked, self._caller.called_off)
        except LaunchError as error:
            self._stop_if_called_off()
            self._caller.say(f"    not tried: {error}")
            return None
        try:
            return self._measure()
        except FailedRequests as error:
            self._caller.say(f"    dropped: {error}")
            return None

    def _checked(self, candidate: Candidate) -> CheckResult:
        """Raises `LaunchError` if the check has more to say against it than against the original settings."""
        overrides: dict[int, dict[str, Any]] = {}
        for new in self._new_values(candidate):
            overrides.setdefault(new.stage_id, {})[new.key] = new.value
        flags = [*self._original.inputs.serve_flags, *overrides_flag(self._original.flags, overrides)]
        checked = self._original.again(serve_flags=flags)
        # The candidate's flags are meant to override settings.
        known = {finding.rule for finding in self._original.findings} | {"overridden-setting"}
        for finding in checked.findings:
            if finding.severity == "error" or (finding.severity == "warning" and finding.rule not in known):
                raise LaunchError(printable(finding.message))
        return checked

    def _new_values(self, candidate: Candidate) -> list[NewValue]:
        """A further replica also needs devices, and takes some that no stage uses."""
        stages = plan_of(self._original, "`tune`").stages
        taken = set(devices_used(self._original.replicas))
        values = []
        for (stage_id, key), lift in candidate.items():
            was = "Unset" if lift.was is None else f"Was {lift.was}"
            values.append(NewValue(stage_id, key, lift.value, f"{was}. Measured: {lift.reason}."))
            if key == "num_replicas":
                stage = stages[stage_id]
                needed = (lift.value - stage.num_replicas) * stage.world_size
                spare = [it for it in map(str, range(self._applier.gpu_count(stage_id))) if it not in taken]
                if len(spare) < needed or None in stage.replica_devices:
                    raise LaunchError(f"no GPU is known to be free for another replica of stage {stage_id}")
                devices = ",".join([*map(str, stage.replica_devices), *spare[:needed]])
                values.append(NewValue(stage_id, "devices", devices, "Each further replica has devices of its own."))
                taken.update(spare[:needed])
        return values

    def _measure(self) -> TrialFigures:
        def send(load: Load) -> Report:
            called_off = self._caller.called_off.is_set
            report = own_requests.send(self._supervisor.lineup, self._applier.checked, load, called_off)
            self._stop_if_called_off()
            return report

        measured = measure(send, self._load, despite_traffic=self._asked["despite_traffic"])
        self._caller.say(printable(f"    {figures_text(measured)}"))
        return measured

    def _stop_if_called_off(self) -> None:
        if self._caller.called_off.is_set():
            raise LaunchError("Interrupted.")

    def _say_verdict(self, trial: Trial, trials: list[Trial]) -> None:
        original = trials[0].measurement
        if trial.measurement is None or original is None:
            return
        if objection := self._goal.objection(trial.measurement, original):
            self._caller.say(f"    dropped: {objection}")
        else:
            self._caller.say("    kept" if best(trials, self._goal) is trial else "    no gain beyond the noise")

    def _restore(self) -> None:
        if self._applier.checked is self._original:
            return
        self._caller.say("Returning to the original settings.")
        try:
            self._applier.roll(self._original, threading.Event())
        except LaunchError as error:
            raise LaunchError(f"The original settings could not return: {error}\n`apply` tries again.") from None

    def _conclude(self, trials: list[Trial]) -> None:
        original, leader = trials[0].measurement, best(trials, self._goal)
        assert original is not None
        assert leader.measurement is not None
        if len(trials) > 1 and not any(trial.measurement for trial in trials[1:]):
            raise LaunchError("No other settings could be measured, so nothing was written.")
        if not leader.candidate:
            self._caller.say("Nothing that was tried does better than the original settings, so nothing was written.")
            return
        self._caller.say(f"\n{before_and_after(original, leader.measurement, leader.candidate)}\n")
        header = [
            f"Written by `omni-launch tune` for {self._load.concurrency} callers: "
            f"{leader.measurement.rate:.2f} requests a second, from {original.rate:.2f}."
        ]
        overlay = self._original.overlay(self._new_values(leader.candidate), header, Path(self._asked["output"]))
        self._caller.give(asdict(overlay))
