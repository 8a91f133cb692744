"""`omni-config check`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from omni_config.analysis import Analysis, analyse, at_home, without_repeats
from omni_config.cli.options import TakesServeFlags, input_options, place_option, reader_for, wants_color
from omni_config.locate import Located, locate
from omni_config.model.findings import Finding, NamingError
from omni_config.model.nodes import Location
from omni_config.releases.flag_parser import ServeFlags
from omni_config.report import machine
from omni_config.report.annotated import format_findings, summary
from omni_config.resolve.inputs import ALL_PLATFORMS
from omni_config.text.masking import harmless
from omni_config.text.wording import counted, listing

_MOST_SKIPPED_NAMED = 5


@click.command("check", cls=TakesServeFlags)
@click.argument("names", metavar="[FILE[:LINE]|DIR|-|MODEL ...]", nargs=-1, type=click.Path(readable=False))
@input_options(ALL_PLATFORMS)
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
    names: tuple[str, ...],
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

    Checks deploy files, the serve commands in scripts, Dockerfiles, Compose files, Kubernetes manifests, systemd units,
    GitHub workflows and Python files, the folders that hold them, or just a model and flags. With none of these, it
    checks the current folder.
    Exits with 1 if there is an error, and with 2 on bad usage or if there is nothing to check.

    \b
    Examples:
      omni-config check . --strict
      omni-config check --model Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice -- --max-num-seqs 8
    """
    if (unsafe_fixes or diff) and not fix:
        raise click.UsageError(f"{'--diff' if diff else '--unsafe-fixes'} needs --fix")
    if diff and form != "text":
        raise click.UsageError("--diff prints a diff, so it takes no --format")
    if only_list and (fix or form not in ("text", "json")):
        raise click.UsageError("--list takes no --fix, and of the formats only text and json")
    if from_hook:
        options["serve_flags"], appended = _files_among_flags(options["serve_flags"])
        names += appended
    read = reader_for(names)
    located = locate(names, options, read=read, have_changed=from_hook)
    if not from_hook:
        _mention_skipped(located)
        if not located.deployments and not located.notes:
            raise NamingError(
                f"there is no deploy file in {listing(names or ['the current folder'])}, and no serve command"
            )
    unreadable = [it for it in located.notes if it.severity == "error"]
    if only_list:
        from omni_config.lint.listing import list_as_json, list_as_text

        click.echo((list_as_json if form == "json" else list_as_text)(list(map(analyse, located.deployments))))
        if unreadable:
            click.echo(format_findings(unreadable, read=read), err=True)
        click.get_current_context().exit(int(bool(unreadable)))
    fix_code = 0
    if fix:
        from omni_config.cli.check_fix import fix_files

        fix_code = fix_files(located.deploy_files(), unsafe=unsafe_fixes, diff=diff)
        located = locate(names, options, read=read, have_changed=from_hook)
    analyses = list(map(analyse, located.deployments))
    if not diff:
        _print(analyses, form, located)
    failed = unreadable or any(_fails(analysis, strict) for analysis in analyses)
    click.get_current_context().exit(fix_code or int(bool(failed)))


def _files_among_flags(words: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The serve flags, and the file names that pre-commit has appended to them."""
    end = len(words)
    while end and os.path.isfile(words[end - 1]):
        end -= 1
    last = words[end - 1] if end else ""
    if last.startswith("-") and "=" not in last:
        lacks_its_value = any(finding.fault == "value" for finding in ServeFlags.parse([last]).findings)
        end = end + 1 if lacks_its_value else end
    return tuple(words[:end]), tuple(words[end:])


def _mention_skipped(located: Located) -> None:
    found = located.found
    for folder in located.project.tree.unreadable:
        click.echo(harmless(f"skipped the folder {folder}, which cannot be read"), err=True)
    if found.skipped:
        is_one = len(found.skipped) == 1
        what = "it is not a deploy file, and has" if is_one else "they are not deploy files, and have"
        click.echo(harmless(f"skipped {_some_of(found.skipped)}: {what} no serve command"), err=True)
    if found.unfilled:
        click.echo(harmless(f"skipped {_some_of(found.unfilled)}, which `envsubst` has yet to fill in"), err=True)
    if found.templates:
        advice = "check the rendered chart with `helm template CHART | omni-config check -`"
        click.echo(harmless(f"skipped {_some_of(found.templates)}, which Helm has yet to render: {advice}"), err=True)


def _some_of(paths: Sequence[Path | Location]) -> str:
    names = [str(path) for path in paths[:_MOST_SKIPPED_NAMED]]
    if len(paths) > len(names):
        names.append(f"{len(paths) - len(names)} more")
    return listing(names)


def _print(analyses: Sequence[Analysis], form: str, located: Located) -> None:
    found, tree = located.found, located.project.tree
    # A code review shows nothing that is not in a file.
    needs_files = form in ("sarif", "github")
    placed = [
        at_home(it, analysis.deployment) if needs_files else it for analysis in analyses for it in analysis.findings
    ]
    findings = without_repeats([*placed, *located.notes])
    if not needs_files:
        findings = _with_each_note_once(findings)
    if form == "json":
        click.echo(
            machine.format_json(findings, [str(path) for path in (*found.skipped, *found.templates, *found.unfilled)])
        )
    elif form == "sarif":
        from omni_config.lint.sarif import format_sarif

        click.echo(format_sarif(findings, tree.top))
    elif form == "github":
        click.echo(machine.format_github(findings, tree.top), nl=bool(findings))
    else:
        if findings:
            click.echo(format_findings(findings, wants_color(), tree.read) + "\n", color=True)
        files = {os.path.abspath(path) for path in (*found.files, *(it.file for it in located.deployments)) if path}
        click.echo(summary(findings) + (f" in {counted(len(files), 'file')}" if files else ""))


def _with_each_note_once(findings: Sequence[Finding]) -> list[Finding]:
    """A note that is about no setting reads the same for many deployments, so the first names the others."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        is_general = finding.severity == "note" and finding.node is None
        groups.setdefault((finding.rule, finding.message) if is_general else id(finding), []).append(finding)
    said = []
    for first, *others in groups.values():
        if places := [Location(it.file, it.line) for it in others if it.file]:
            also = f"the same holds at {_some_of(places)}"
            first = replace(first, help=f"{first.help}; {also}" if first.help else also)
        said.append(first)
    return said


def _fails(analysis: Analysis, strict: bool | None) -> bool:
    is_strict = analysis.deployment.settings.strict if strict is None else strict
    return not analysis.ok or (is_strict and any(it.severity == "warning" for it in analysis.findings))
