"""`omni-config diagnose`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from omni_config.analysis import Analysis
from omni_config.checkpoint.hub import Hub
from omni_config.cli.options import TakesServeFlags, input_options, wants_color
from omni_config.diagnosis.findings import Diagnosis
from omni_config.diagnosis.logs import diagnose_logs
from omni_config.diagnosis.rebuilding import completed, rebuilt
from omni_config.locate import locate_one
from omni_config.logs.start import Start
from omni_config.report import machine
from omni_config.report.annotated import format_findings, summary


@click.command("diagnose", cls=TakesServeFlags)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True))
@click.option(
    "--deployment",
    "-d",
    metavar="FILE[:LINE]|DIR",
    help="The deploy file, script or manifest that was served.  [default: what the log says of it]",
)
@input_options()
@click.option(
    "--format", "form", type=click.Choice(["text", "json", "github", "sarif"]), default="text", show_default=True
)
def command(logs: tuple[str, ...], deployment: str | None, form: str, **options: Any) -> None:
    """Find out from the engine's log why it failed, and what to change.

    Reads what `vllm serve --omni` printed, also as Docker, Compose, kubectl or journalctl show it; `-` is standard
    input. Exits with 1 if the log shows a failure, with 0 if it does not, and with 2 on bad usage.

    \b
    Example:
      docker logs tts 2>&1 | omni-config diagnose -
    """
    diagnoses = diagnose_logs(dict.fromkeys(logs), _deployment_of(deployment, options))
    _print(diagnoses, form)
    click.get_current_context().exit(int(any(it.finding.severity == "error" for it in diagnoses)))


def _deployment_of(name: str | None, options: Mapping[str, Any]) -> Callable[[Start], Analysis | None]:
    if name is None and not (options["model"] or options["pipeline"] or options["serve_flags"]):
        return lambda start: rebuilt(start, options)
    named = locate_one([name] if name else [], {**options, "hub": Hub.offline()})
    return lambda start: completed(named, start)


def _print(diagnoses: Sequence[Diagnosis], form: str) -> None:
    findings = [diagnosis.finding for diagnosis in diagnoses]
    if form == "json":
        click.echo(machine.format_json(findings))
    elif form == "sarif":
        from omni_config.lint.sarif import format_sarif

        click.echo(format_sarif(findings, "."))
    elif form == "github":
        click.echo(machine.format_github(findings), nl=bool(findings))
    elif findings:
        excerpts: dict[str, dict[int, str]] = {}
        for diagnosis in diagnoses:
            excerpts.setdefault(diagnosis.finding.file or "", {}).update(diagnosis.quoted)
        click.echo(format_findings(findings, wants_color(), excerpts=excerpts) + "\n", color=True)
        click.echo(summary(findings))
    else:
        click.echo("the log shows no failure")
