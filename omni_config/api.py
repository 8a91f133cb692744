"""The functions that programs call."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from omni_config.checkpoint import hub
from omni_config.model.findings import ConfigError, Finding, refusal
from omni_config.model.gpus import parse_gpus
from omni_config.model.nodes import Location
from omni_config.model.occupancy import Demand
from omni_config.model.placement import Placement, Route
from omni_config.model.plan import Plan
from omni_config.model.replicas import Replica
from omni_config.model.settings import Setting
from omni_config.releases.flag_parser import ServeFlags, parse_flags
from omni_config.releases.release import Release
from omni_config.releases.selection import select_release
from omni_config.resolve.inputs import Inputs
from omni_config.resolve.resolution import Resolution
from omni_config.resolve.resolver import resolve
from omni_config.sources.files import reader_with


@dataclass(frozen=True)
class CheckResult:
    findings: list[Finding]
    plan: Plan | None
    """None if the engine's resolver would refuse the inputs, or the pipeline is unknown."""
    inputs: Inputs = field(default_factory=Inputs, compare=False, repr=False)
    """What `check` was given."""
    flags: ServeFlags = field(default_factory=ServeFlags, compare=False, repr=False)
    release: Release | None = field(default=None, compare=False, repr=False)
    """Always there if the plan is."""
    replicas: tuple[Replica, ...] = field(default=(), compare=False, repr=False)
    routes: tuple[Route, ...] = field(default=(), compare=False, repr=False)
    placement: Placement | None = field(default=None, compare=False, repr=False)
    texts: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """Each deploy, strategy, aligner and `--config` file that was read, by its absolute path."""
    settings: Mapping[int, Sequence[Setting]] = field(default_factory=dict, compare=False, repr=False)
    """What each stage is given and what becomes of it, by stage id."""
    demands: Callable[[], Mapping[int, Demand]] = field(default=dict, compare=False, repr=False)
    """What one rank of each stage takes of a GPU. A function, because it reads the checkpoint's headers."""

    @property
    def ok(self) -> bool:
        """Whether there is no error."""
        return not any(finding.severity == "error" for finding in self.findings)

    @property
    def plan_flags(self) -> ServeFlags:
        """The flags that go with the plan's own deploy file: its `serve_args`."""
        if self.plan is None or self.release is None:
            return ServeFlags()
        return parse_flags(self.plan.serve_args, self.release, self.inputs.read)

    def again(self, *, texts: Mapping[str, str] | None = None, **changes: Any) -> "CheckResult":
        """Check the kept files, whatever is on the disk by now. `texts` replace some; `changes` are as for `check`."""
        return _check(replace(self.inputs, **changes), {**self.texts, **(texts or {})})


def compile_plan(
    file: str | Path | None = None,
    *,
    model: str | None = None,
    pipeline: str | None = None,
    platform: str = "cuda",
    target: str | None = None,
    gpus: str | None = None,
    pipelines: Sequence[str | Path] = (),
    serve_flags: Sequence[str] = (),
    place: Sequence[str] = (),
) -> Plan:
    """What the engine would run. Raises ConfigError if its resolver would refuse, or the pipeline is unknown."""
    hub.start_afresh()
    run = _resolve(Inputs(file, model, pipeline, platform, target, gpus, pipelines, serve_flags, place))
    if run.plan is None:
        raise ConfigError(run.ledger.findings)
    return run.plan


def check(
    file: str | Path | None = None,
    *,
    model: str | None = None,
    pipeline: str | None = None,
    platform: str = "cuda",
    target: str | None = None,
    gpus: str | None = None,
    pipelines: Sequence[str | Path] = (),
    serve_flags: Sequence[str] = (),
    place: Sequence[str] = (),
    launched: bool = False,
    guess: bool = True,
    texts: Mapping[str, str] | None = None,
) -> CheckResult:
    """Everything that is wrong with a deployment. Bad input is a finding, never an exception.

    `launched` says that `omni-launch` runs it. `texts`, by path, are read in place of those files.
    Without `guess`, no pipeline is taken from a name alone.
    """
    hub.start_afresh()
    inputs = Inputs(file, model, pipeline, platform, target, gpus, pipelines, serve_flags, place, launched=launched)
    return _check(replace(inputs, guess=guess), texts or {})


def release_switches(target: str | None = None, pipelines: Sequence[str | Path] = ()) -> Mapping[str, Any]:
    """The named behaviours that differ between releases."""
    return select_release(target, pipelines)[0].switches._asdict()


def _check(inputs: Inputs, given: Mapping[str, str]) -> CheckResult:
    from omni_config.rules import run_rules

    texts: dict[str, str] = {}
    read = reader_with(dict(given.items()), inputs.read)

    def read_and_keep(path: Path) -> bytes:
        name = os.path.abspath(path)
        content = texts[name].encode() if name in texts else read(path)
        with suppress(UnicodeDecodeError):
            texts[name] = content.decode()
        return content

    try:
        run = _resolve(replace(inputs, read=read_and_keep))
        findings = run_rules(run)
    except ConfigError as error:
        return CheckResult(error.findings, None, inputs)
    layout = run.replicas, run.routes, run.placement
    settings = {stage.stage_id: run.settings(stage) for stage in run.stages}
    demands = partial(_demands, run)
    return CheckResult(findings, run.plan, inputs, run.flags, run.release, *layout, texts, settings, demands)


def _demands(resolution: Resolution) -> dict[int, Demand]:
    from omni_config.memory.budget import demands

    hub.start_afresh()
    return demands(resolution)


def _resolve(inputs: Inputs) -> Resolution:
    try:
        if inputs.gpus is not None:
            parse_gpus(inputs.gpus)
    except ValueError as error:
        raise refusal(Location(flag="--gpus"), "invalid-flag-value", str(error)) from None
    return resolve(inputs)
