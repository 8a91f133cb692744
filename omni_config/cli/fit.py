"""`omni-config fit`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from omni_config.analysis import Analysis
from omni_config.checkpoint.headers import Unreadable
from omni_config.cli.fit_layout import check_output, descriptor, way_out, write_layout
from omni_config.cli.fit_probe import probe, probe_options, take_probe_options
from omni_config.cli.inputs import analysis_or_exit, echo_findings
from omni_config.cli.options import TakesServeFlags, input_options, names_argument
from omni_config.edit.output import deliver
from omni_config.memory.choices import given_up
from omni_config.memory.report import Fit, fit_report, unknown_fit
from omni_config.memory.search import Machine, Search, smallest_machines
from omni_config.model.gpus import parse_gpus
from omni_config.model.unknowns import UnknownError
from omni_config.resolve.resolution import Resolution
from omni_config.text.credentials import mask_value
from omni_config.text.wording import printable

if TYPE_CHECKING:
    from omni_config.memory.measured import BesideTheLog

_VERDICTS = {"fits": "fits", "tight": "tight", "does-not-fit": "does not fit", "unknown": "unknown"}


@click.command("fit", cls=TakesServeFlags)
@names_argument
@input_options()
@probe_options
@click.option(
    "--log",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    help="The log of a start of this deployment, whose sizes then take the place of ours; - is standard input.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Search for a layout that fits --gpus, and write it to this file as an overlay; - is standard output.",
)
@click.option(
    "--concurrency",
    metavar="N",
    type=click.IntRange(1, 100_000),
    help="Size that layout's caches and batch limits for N callers, and put idle GPUs to work as replicas.",
)
@click.option("--force", is_flag=True, help="Replace that file even if `fit` did not write it.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    help="Bars and tables for people, or the same figures for programs.",
)
def command(
    names: tuple[str, ...],
    log: str | None,
    output: str | None,
    concurrency: int | None,
    force: bool,
    output_format: str,
    **options: Any,
) -> None:
    """Show whether a model fits the GPUs, or write a layout that does.

    Without --gpus, lists the smallest machines that would do. Exits with 1 if memory is lacking, or the deployment
    cannot start for another reason.

    \b
    Example:
      omni-config fit Qwen/Qwen3-Omni-30B-A3B-Instruct --gpus 2xH100 -o deploy.yaml
    """
    if concurrency and output is None:
        raise click.UsageError("--concurrency is the goal of a layout: give -o too")
    probing = take_probe_options(options)

    def prepared(analysis: Analysis) -> Analysis:
        _insist_on_fittable(analysis)
        if probing:
            probe(analysis.resolution, probing, for_a_search=output is not None or not analysis.resolution.inputs.gpus)
        return analysis

    comparisons: Sequence[BesideTheLog] = ()
    if log is None:
        analysis = prepared(analysis_or_exit(names, options))
    else:
        from omni_config.cli.fit_log import last_start, named_or_logged, with_logged_sizes

        start = last_start(log)
        analysis, comparisons = with_logged_sizes(prepared(named_or_logged(names, options, start)), start)
    if output is not None:
        check_output(analysis.resolution, output, force)
        analysis = write_layout(analysis, output, concurrency)
        if descriptor(output) == 1:
            return
    fit, machines, advice = _judged(analysis)
    if output_format == "json":
        _deliver_json(analysis, fit, machines or (), comparisons, advice)
        echo_findings(analysis.findings)
    else:
        _show(analysis, fit, machines, comparisons, advice)
    if fit.verdict == "does-not-fit" or not analysis.ok:
        raise click.exceptions.Exit(1)


def _insist_on_fittable(analysis: Analysis) -> None:
    resolution = analysis.resolution
    if not resolution.model:
        raise click.UsageError("give the model, as an argument or with --model")
    if resolution.inputs.platform == "cpu":
        raise click.UsageError("the cpu platform has no GPUs to fit")
    if not resolution.resolves:
        echo_findings(analysis.findings)
        raise click.ClickException("nothing can be fitted before the deployment resolves")


def _judged(analysis: Analysis) -> tuple[Fit, list[Machine] | None, str | None]:
    """The report, the machines that would do if none was given, and what to try if it does not fit."""
    resolution, gpus = analysis.resolution, analysis.resolution.inputs.gpus
    try:
        fit = fit_report(resolution, parse_gpus(gpus) if gpus else [])
        if not gpus:
            return fit, _machines(resolution), None
        return fit, None, way_out(analysis) if fit.verdict == "does-not-fit" else None
    except UnknownError as error:
        return unknown_fit(resolution, f"it depends on {error.unknown.quoted}"), None, None


def _machines(resolution: Resolution) -> list[Machine] | None:
    try:
        return list(smallest_machines(Search(resolution)))
    except Unreadable as error:
        click.echo(printable(f"no machine is listed, because {error}"), err=True)
        return None


def _show(
    analysis: Analysis,
    fit: Fit,
    machines: Sequence[Machine] | None,
    comparisons: "Sequence[BesideTheLog]",
    advice: str | None,
) -> None:
    from omni_config.render.console import print_trimmed
    from omni_config.render.fit_text import fit_text

    resolution = analysis.resolution
    assert resolution.pipeline is not None
    title = f"{resolution.model}: {resolution.pipeline.model_type}, vLLM-Omni {resolution.release.version}"
    print_trimmed(fit_text(title, fit, machines, comparisons))
    echo_findings(analysis.findings)
    if fit.verdict is None:
        return
    reasons = [fit.reason] if fit.reason else []
    if fit.verdict != "does-not-fit" and not analysis.ok:
        reasons.append("but the errors above keep it from starting")
    verdict = f"Verdict: {_VERDICTS[fit.verdict]}" + (f" ({'; '.join(reasons)})" if reasons else "")
    click.echo()
    for line in filter(None, (advice, verdict)):
        click.echo(printable(f"{line}."))


def _deliver_json(
    analysis: Analysis,
    fit: Fit,
    machines: Sequence[Machine],
    comparisons: "Sequence[BesideTheLog]",
    advice: str | None,
) -> None:
    resolution = analysis.resolution
    assert resolution.pipeline is not None
    ok: bool | None = analysis.ok and fit.verdict != "does-not-fit"
    if ok and fit.verdict == "unknown" and not fit.gpus:
        ok = None
    document = {
        "fit_version": 1,
        "target": resolution.release.version,
        "pipeline": resolution.pipeline.model_type,
        "model": resolution.model,
        "ok": ok,
        "verdict": fit.verdict,
        "reason": fit.reason or None,
        "advice": advice,
        "stages": list(map(asdict, fit.stages)),
        "gpus": list(map(asdict, fit.gpus)),
        "machines": [{"gpus": it.gpus, "gives_up": given_up(it.layout)} for it in machines],
        "log": [comparison._asdict() for comparison in comparisons],
    }
    deliver(json.dumps(mask_value("", document), indent=2) + "\n", None)
