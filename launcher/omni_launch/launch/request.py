"""Checks what the user gave: a command line, or a saved plan."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from omni_config import CheckResult, ConfigError, Plan, check, format_findings, load_plan, supply_credentials
from omni_config.model.placement import Placement
from omni_config.text.yaml_output import to_yaml
from omni_launch.contracts.errors import LaunchError


class CheckFailed(LaunchError):
    """The findings have been said already."""


@dataclass(frozen=True)
class ServeRequest:
    """The engine's flags and the options of `input_options`, as typed."""

    serve_flags: Sequence[str]
    plan_file: str | None = None
    pipeline: str | None = None
    pipelines: Sequence[str] = ()
    platform: str | None = None
    target: str | None = None
    gpus: str | None = None
    place: Sequence[str] = ()
    launcher_options: Mapping[str, str] | None = None
    """The command's other options, for the rules to judge."""
    guess: bool = True
    """Whether a name may stand in for a model that cannot be read. A wrong guess could refuse what works."""
    cleanup: ExitStack = field(default_factory=ExitStack, compare=False)
    """Removes what its checks have written. Close it when their results are no longer used."""

    @property
    def self_contained(self) -> bool:
        """Whether the engine needs the plan's own deploy file, because the flags do not say it all."""
        return self.plan_file is not None or self.pipeline is not None

    def check(self, say: Callable[[str], None], *, is_certain: bool = True) -> CheckResult:
        """Reads the files afresh and says the findings, in colour. Raises `LaunchError` for a certain error."""
        try:
            checked = self._check() if self.plan_file is None else self._check_saved(load_plan(self.plan_file))
        except ConfigError as error:
            checked = CheckResult(error.findings, None)
        # The warnings about a plan were shown when it was rendered.
        is_old_news = self.plan_file is not None and len(self.serve_flags) <= 1 and checked.ok
        if checked.findings and not is_old_news:
            say(format_findings(checked.findings, color=True).rstrip("\n"))
        if not checked.ok:
            # Only a command line that the launcher does not rewrite can be handed on with its faults.
            is_rewritten = self.self_contained or "stage_id" in checked.flags or "headless" in checked.flags
            is_refused = any(finding.fault == "launcher-option" for finding in checked.findings)
            if is_certain or is_rewritten or is_refused or checked.release is None:
                raise CheckFailed("The check failed, so nothing was started.")
            say(f"These errors hold for vllm-omni {checked.release.version}, so the installed one is left to judge.")
        return checked

    def _check(self, *leading: str, **changes: Any) -> CheckResult:
        given = {name: getattr(self, name) for name in ("pipeline", "pipelines", "target", "gpus", "place", "guess")}
        given["platform"] = self.platform or "cuda"
        flags = list(self.serve_flags)
        if leading or "--omni" not in flags:
            # Between the two, it also ends a list of values that would swallow a typed model.
            before, after = ([token for token in part if token != "--omni"] for part in (leading, flags))
            flags = [*before, "--omni", *after]
        return check(serve_flags=flags, launched=True, launcher_options=self.launcher_options, **given | changes)

    def _check_saved(self, saved: Plan) -> CheckResult:
        """Checked afresh: the file may have been edited, and further flags may have been typed."""
        fixed = LaunchError(
            f"The plan fixes the deploy file, the pipeline ({saved.pipeline}) and the platform ({saved.platform}): "
            "render another to change them."
        )
        if self.pipeline not in (None, saved.pipeline) or (self.platform or saved.platform).lower() != saved.platform:
            raise fixed
        saved = supply_credentials(saved, os.environ, self.serve_flags)
        deploy_file = os.path.abspath(f"{self.plan_file}.deploy.yaml") if saved.deploy else None
        place = Placement(saved.placement, saved.frontend_host).specs() if saved.frontend_host else []
        checked = self._check(
            *(["--model", saved.model] if saved.model else []),
            *(["--deploy-config", deploy_file] if deploy_file else []),
            *saved.serve_args,
            texts={deploy_file: saved.deploy_yaml()} if deploy_file else {},
            pipeline=None,
            pipelines=[*self.pipelines, *_entry_folders(saved, self.cleanup)],
            platform=saved.platform,
            target=self.target or saved.target,
            place=self.place or place,
        )
        if checked.release and checked.flags.get("deploy_config") != deploy_file:
            raise fixed
        return checked


def _entry_folders(saved: Plan, cleanup: ExitStack) -> list[str]:
    """A plan's own pipeline entry, where every later check finds it too."""
    if not saved.pipeline_entry:
        return []
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="omni-launch-entry-", ignore_cleanup_errors=True))
    Path(folder, "entry.yaml").write_text(to_yaml(saved.pipeline_entry), encoding="utf-8")
    return [folder]
