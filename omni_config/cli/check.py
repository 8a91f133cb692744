"""`omni-config check`."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from omni_config.cli.options import TakesServeFlags, input_options, wants_color
from omni_config.cli.place_option import place_option
from omni_config.lint.commands import at_home
from omni_config.lint.repository import Results, check_together, without_repeats
from omni_config.model import limits
from omni_config.model.findings import Finding
from omni_config.model.hub_ids import model_advice
from omni_config.project.deployment import Deployment
from omni_config.project.deployments import Project
from omni_config.project.discovery import Found, search
from omni_config.project.kinds import STDIN, YAML_SUFFIXES
from omni_config.project.tree import Tree
from omni_config.releases.selection import known_releases
from omni_config.report import machine
from omni_config.report.annotated import format_findings, summary
from omni_config.resolve.inputs import ALL_PLATFORMS
from omni_config.sources.files import Reader, read_disk, reader_with
from omni_config.text.masking import harmless
from omni_config.text.wording import closest, counted, did_you_mean, listing, shown_path

_MOST_SKIPPED_NAMED = 5


@click.command("check", cls=TakesServeFlags)
@click.argument("paths", metavar="[FILE|DIR|- ...]", nargs=-1, type=click.Path(path_type=Path, readable=False))
@input_options(ALL_PLATFORMS, default_platform=None)
@place_option
@click.option(
    "--format", "form", type=click.Choice(["text", "json", "github", "sarif"]), default="text", show_default=True
)
@click.option("--list", "only_list", is_flag=True, help="Name the deployments, and check none.")
@click.option("--strict/--no-strict", default=None, help="Fail on warnings too.")
@click.option("--fix", is_flag=True, help="Apply the fixes that leave the plan as it is.")
@click.option("--unsafe-fixes", is_flag=True, help="With --fix, also apply those that change the plan.")
@click.option("--diff", is_flag=True, help="With --fix, print the edits and write nothing.")
@click.option("--from-hook", is_flag=True, help="The files have changed: check the deployments that read them, if any.")
def command(
    paths: tuple[Path, ...],
    form: str,
    only_list: bool,
    strict: bool | None,
    fix: bool,
    unsafe_fixes: bool,
    diff: bool,
    from_hook: bool,
    **options: Any,
) -> None:
    """Find what cannot start, and what has no effect.

    Checks deploy files, the serve commands in scripts, Dockerfiles, Compose files, Kubernetes manifests and systemd
    units, the folders that hold them, or just a model and flags. With none of these, it checks the current folder.
    Exits with 1 if there is an error, and with 2 on bad usage or if there is nothing to check.
    """
    if (unsafe_fixes or diff) and not fix:
        raise click.UsageError(f"{'--diff' if diff else '--unsafe-fixes'} needs --fix")
    if diff and form != "text":
        raise click.UsageError("--diff prints a diff, so it takes no --format")
    if only_list and (fix or form not in ("text", "json")):
        raise click.UsageError("--list takes no --fix, and of the formats only text and json")
    if from_hook:
        from omni_config.cli.check_hook import files_among_flags

        options["serve_flags"], appended = files_among_flags(options["serve_flags"])
        paths += appended
    given = {name: value for name, value in options.items() if value not in (None, ())}
    project, found, deployments = _find(paths, given, from_hook)
    unreadable = [it for it in project.notes if it.severity == "error"]
    if only_list:
        from omni_config.lint.listing import list_as_json, list_as_text

        click.echo((list_as_json if form == "json" else list_as_text)(deployments))
        if unreadable:
            click.echo(format_findings(unreadable, read=project.tree.read), err=True)
        click.get_current_context().exit(int(bool(unreadable)))
    fix_code = 0
    if fix:
        from omni_config.cli.check_fix import fix_files

        fix_code = fix_files(found.files, deployments, project, unsafe=unsafe_fixes, diff=diff)
        deployments = [replace(deployment) for deployment in deployments]  # Without what was resolved before.
    results = check_together(deployments, project)
    if not diff:
        _print(results, form, found, project)
    failed = any(_fails(findings, it.settings.strict if strict is None else strict) for it, findings in results.items())
    click.get_current_context().exit(fix_code or int(failed or bool(unreadable)))


def _find(paths: Sequence[Path], given: dict[str, Any], from_hook: bool) -> tuple[Project, Found, list[Deployment]]:
    start = next((path for path in paths if str(path) not in ("-", "/dev/stdin") and not from_hook), Path())
    is_piped = any(str(path) == "-" for path in paths)
    project = Project(Tree.around(start, _with_standard_input() if is_piped else read_disk), given)
    if from_hook:
        from omni_config.cli.check_hook import affected_by

        return project, *affected_by(paths, project)
    if not paths and not given.keys().isdisjoint({"model", "pipeline", "serve_flags"}):
        return project, Found(), [project.alone(None)]
    named = [Path(STDIN) if str(path) == "-" else _existing(path) for path in paths] or [Path()]
    found = search(named, project.tree, project.finder)
    deployments = project.gather(found)
    holding = {file for it in deployments for file in it.files} | {
        os.path.abspath(it.file or "") for it in project.notes
    }
    idle = [path for path, _ in found.holders if os.path.abspath(path) not in holding]
    found.skipped = [path for path in found.skipped if os.path.abspath(path) not in holding]
    found.skipped += [path for path in idle if path in named or path.suffix in YAML_SUFFIXES]
    _mention_skipped(found, project.tree)
    if not deployments and not project.notes:
        _stop(f"there is no deploy file in {listing(named if paths else ['the current folder'])}, and no serve command")
    return project, found, deployments


def _with_standard_input() -> Reader:
    content = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
    if not content.strip():
        _stop("standard input is empty")
    return reader_with({STDIN: content})


def _stop(problem: str) -> None:
    click.echo(harmless(f"error: {problem}"), err=True)
    click.get_current_context().exit(2)


def _existing(path: Path) -> Path:
    if not os.path.lexists(path):
        # Like the engine, take a bare name for one of its own files.
        bundled = {name for release in known_releases().values() for name in release.bundled}
        if str(path) not in bundled:
            advice = did_you_mean(closest(f"{path}.yaml", bundled) or closest(path, bundled))
            advice = f"did you mean `{path}.yaml`?" if f"{path}.yaml" in bundled else advice
            advice = advice if path.parent == Path() else model_advice(str(path))
            _stop(f"`{shown_path(path)}` does not exist" + (f"; {advice}" if advice else ""))
    return path


def _mention_skipped(found: Found, tree: Tree) -> None:
    for folder in tree.unreadable:
        click.echo(harmless(f"skipped the folder {folder}, which cannot be read"), err=True)
    if found.skipped:
        is_one = len(found.skipped) == 1
        what = "it is not a deploy file, and has" if is_one else "they are not deploy files, and have"
        click.echo(harmless(f"skipped {_some_of(found.skipped)}: {what} no serve command"), err=True)
    if found.templates:
        advice = "check the rendered chart with `helm template CHART | omni-config check -`"
        click.echo(harmless(f"skipped {_some_of(found.templates)}, which Helm has yet to render: {advice}"), err=True)


def _some_of(paths: Sequence[Path]) -> str:
    names = [str(path) for path in paths[:_MOST_SKIPPED_NAMED]]
    return listing(names + [f"{len(paths) - len(names)} more"] * (len(paths) > len(names)))


def _print(results: Results, form: str, found: Found, project: Project) -> None:
    # A code review shows nothing that is not in a file.
    needs_files = form in ("sarif", "github")
    placed = [at_home(finding, it) if needs_files else finding for it, own in results.items() for finding in own]
    findings = without_repeats([*placed, *project.notes])
    if form == "json":
        click.echo(machine.format_json(findings, [str(path) for path in (*found.skipped, *found.templates)]))
    elif form == "sarif":
        from omni_config.lint.sarif import format_sarif

        click.echo(format_sarif(findings, project.tree.top))
    elif form == "github":
        click.echo(machine.format_github(findings, project.tree.top), nl=bool(findings))
    else:
        if findings:
            click.echo(format_findings(findings, wants_color(), project.tree.read) + "\n", color=True)
        files = {os.path.abspath(path) for path in (*found.files, *(it.file for it in results)) if path}
        click.echo(summary(findings) + (f" in {counted(len(files), 'file')}" if files else ""))


def _fails(findings: Sequence[Finding], strict: bool) -> bool:
    return any(it.severity == "error" or (strict and it.severity == "warning") for it in findings)
