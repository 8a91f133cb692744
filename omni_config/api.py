"""The functions that programs call."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from omni_config.analysis import Analysis, analyse
from omni_config.checkpoint.hub import Hub
from omni_config.locate import locate_one
from omni_config.model.findings import ConfigError, Finding, refusal
from omni_config.model.launcher_options import LauncherOptions
from omni_config.model.occupancy import Demand
from omni_config.model.placement import Placement, Route
from omni_config.model.plan import Plan
from omni_config.model.replicas import Replica
from omni_config.model.settings import NewValue, Overlay, Setting
from omni_config.model.unknowns import UnknownError
from omni_config.project.deployment import Deployment
from omni_config.releases.flag_parser import ServeFlags, parse_flags
from omni_config.releases.release import Release
from omni_config.releases.selection import select_release
from omni_config.resolve.inputs import Inputs
from omni_config.sources.files import reader_with

if TYPE_CHECKING:
    from omni_config.diagnosis.findings import Diagnosis


@dataclass(frozen=True)
class CheckResult:
    findings: list[Finding]
    plan: Plan | None
    """None if the engine's resolver would refuse the inputs, or the pipeline is unknown."""
    inputs: Inputs = field(default_factory=Inputs, compare=False, repr=False)
    """What `check` was given, completed from the project."""
    flags: ServeFlags = field(default_factory=ServeFlags, compare=False, repr=False)
    release: Release | None = field(default=None, compare=False, repr=False)
    """Always there if the plan is."""
    replicas: tuple[Replica, ...] = field(default=(), compare=False, repr=False)
    """Like the next two, empty where it depends on a value that is known only at run time."""
    routes: tuple[Route, ...] = field(default=(), compare=False, repr=False)
    placement: Placement | None = field(default=None, compare=False, repr=False)
    texts: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """Each deploy, strategy, aligner and `--config` file that was read, by its absolute path."""
    settings: Mapping[int, Sequence[Setting]] = field(default_factory=dict, compare=False, repr=False)
    """What each stage is given and what becomes of it, by stage id."""
    demands: Callable[[], Mapping[int, Demand]] = field(default=dict, compare=False, repr=False)
    """What one rank of each stage takes of a GPU. A function, because it reads the checkpoint's headers."""
    analysis: Analysis | None = field(default=None, compare=False, repr=False)
    """The whole record. Always there if the release is."""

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

    def overlay(self, values: Sequence[NewValue], header: Sequence[str], output: Path) -> Overlay:
        """A deploy file, to be written to `output`, that gives this deployment those values."""
        from omni_config.render.overlay import overlay

        assert self.analysis is not None
        return overlay(self.analysis, values, header, output)

    def again(self, *, texts: Mapping[str, str] | None = None, **changes: Any) -> "CheckResult":
        """Check the kept files, whatever is on the disk by now. `texts` replace some; `changes` are as for `check`."""
        analysis = self.analysis or analyse(Deployment.of(self.inputs))
        return _presented(analysis.again(texts, **changes))


def compile_plan(
    file: str | Path | None = None,
    *,
    model: str | None = None,
    pipeline: str | None = None,
    platform: str | None = None,
    target: str | None = None,
    gpus: str | None = None,
    pipelines: Sequence[str | Path] = (),
    serve_flags: Sequence[str] = (),
    place: Sequence[str] = (),
    **keywords: Any,
) -> Plan:
    """What the engine would run. Raises ConfigError if its resolver would refuse, or the pipeline is unknown.

    `keywords` are those of `Omni(...)`, in the place of `serve_flags`.
    """
    options = _options(model, pipeline, platform, target, gpus, pipelines, serve_flags, place)
    analysis = analyse(locate_one([] if file is None else [file], options | _as_a_call(keywords, serve_flags)))
    if analysis.resolution.plan is None:
        raise ConfigError(analysis.errors or analysis.findings)
    return analysis.resolution.plan


def check(
    file: str | Path | None = None,
    *,
    model: str | None = None,
    pipeline: str | None = None,
    platform: str | None = None,
    target: str | None = None,
    gpus: str | None = None,
    pipelines: Sequence[str | Path] = (),
    serve_flags: Sequence[str] = (),
    place: Sequence[str] = (),
    launched: bool = False,
    guess: bool = True,
    texts: Mapping[str, str] | None = None,
    launcher_options: Mapping[str, str] | None = None,
    **keywords: Any,
) -> CheckResult:
    """Everything that is wrong with a deployment. Bad input is a finding, never an exception.

    `launched` says that `omni-launch` runs it. `texts`, by path, are read in place of those files.
    Without `guess`, no pipeline is taken from a name alone.
    `launcher_options` are the further options of its `omni-launch serve` command, such as `{"--layout": "split"}`.
    `keywords` are those of `Omni(...)`, in the place of `serve_flags`.
    """
    options = _options(model, pipeline, platform, target, gpus, pipelines, serve_flags, place)
    options |= {"launched": launched, "guess": guess}
    if launcher_options is not None:
        options |= {"launched": True, "launcher_options": LauncherOptions(launcher_options)}
    try:
        options |= _as_a_call(keywords, serve_flags)
        deployment = locate_one([] if file is None else [file], options, read=reader_with(dict((texts or {}).items())))
    except ConfigError as error:
        return CheckResult(error.findings, None)
    return _presented(analyse(deployment))


def diagnose(logs: Iterable[str | Path | TextIO], checked: CheckResult | None = None) -> "list[Diagnosis]":
    """Why the engine failed, from its logs as paths or open files; the root cause comes first.

    `checked` is the deployment that wrote them, which is otherwise rebuilt from the logs. Raises ConfigError for a
    log that cannot be read, or is none of the engine's.
    """
    from omni_config.diagnosis.logs import diagnose_logs
    from omni_config.diagnosis.rebuilding import rebuilt

    analysis = checked.analysis if checked else None
    return diagnose_logs(logs, lambda start: analysis or rebuilt(start, {}))


def release_switches(target: str | None = None, pipelines: Sequence[str | Path] = ()) -> Mapping[str, Any]:
    """The named behaviours that differ between releases."""
    return select_release(target, pipelines)[0].switches._asdict()


def _options(*values: object) -> dict[str, Any]:
    names = ("model", "pipeline", "platform", "target", "gpus", "pipelines", "serve_flags", "place")
    return dict(zip(names, values, strict=True))


def _as_a_call(keywords: Mapping[str, Any], serve_flags: Sequence[str]) -> dict[str, Any]:
    if not keywords:
        return {}
    if serve_flags:
        message = f"give `serve_flags` or the keywords of `Omni(...)`, such as `{next(iter(keywords))}`, but not both"
        raise refusal(None, "conflicting-flags", message)
    from omni_config.releases.keywords import call_with

    return {"call": call_with(keywords)}


def _presented(analysis: Analysis) -> CheckResult:
    try:
        resolution, findings = analysis.resolution, analysis.findings
    except ConfigError as error:
        return CheckResult(error.findings, None, analysis.deployment.inputs)
    return CheckResult(
        findings,
        resolution.plan,
        inputs=resolution.inputs,
        flags=resolution.flags,
        release=resolution.release,
        replicas=_or_else(lambda: resolution.replicas, ()),
        routes=_or_else(lambda: resolution.routes, ()),
        placement=_or_else(lambda: resolution.placement, None),
        texts=analysis.texts,
        settings={stage.stage_id: analysis.settings(stage) for stage in resolution.stages},
        demands=partial(_demands, analysis),
        analysis=analysis,
    )


def _or_else(read: Callable[[], Any], empty: Any) -> Any:
    try:
        return read()
    except UnknownError:
        return empty


def _demands(analysis: Analysis) -> dict[int, Demand]:
    from omni_config.memory.budget import demands

    # The check may have used its time for the hub up.
    return demands(analysis.again(hub=Hub()).resolution)
