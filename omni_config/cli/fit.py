"""`omni-config fit`."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any

import click

from omni_config.analysis import Analysis
from omni_config.checkpoint.headers import Unknown
from omni_config.cli.inputs import analysis_or_exit, echo_findings
from omni_config.cli.options import TakesServeFlags, input_options, names_argument
from omni_config.edit.output import deliver, descriptor_of
from omni_config.memory.choices import choices, given_up
from omni_config.memory.report import GpuFit, StageFit, fit_report, unknown_fit
from omni_config.memory.search import MOST_GPUS, Machine, Search, smallest_machine, smallest_machines
from omni_config.model.findings import Finding
from omni_config.model.gpus import parse_gpus
from omni_config.model.unknowns import UnknownError
from omni_config.render.layout_file import SIGNATURE, layout_file, takes_only_flags
from omni_config.resolve.resolution import Resolution
from omni_config.sources.files import Reader, read_disk
from omni_config.text.credentials import mask_value
from omni_config.text.wording import printable

_MOST_LAYOUTS_TRIED = 20


@click.command("fit", cls=TakesServeFlags)
@names_argument
@input_options()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Search for a layout that fits --gpus, and write it to this file as an overlay; - is standard output.",
)
@click.option("--force", is_flag=True, help="Replace that file even if `fit` did not write it.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    help="Bars and tables for people, or the same figures for programs.",
)
def command(names: tuple[str, ...], output: str | None, force: bool, output_format: str, **options: Any) -> None:
    """Show whether a model fits the GPUs, or write a layout that does.

    Without --gpus, lists the smallest machines that would do. Exits with 1 if the deployment cannot start.
    """
    analysis = analysis_or_exit(names, options)
    resolution = analysis.resolution
    if not resolution.model:
        raise click.UsageError("give the model, as an argument or with --model")
    if resolution.inputs.platform == "cpu":
        raise click.UsageError("the cpu platform has no GPUs to fit")
    if output is not None:
        _check_output(resolution, output, force)
    if not resolution.resolves:
        echo_findings(analysis.findings)
        raise click.ClickException("nothing can be fitted before the deployment resolves")
    if output is not None:
        try:
            analysis = _write_layout(analysis, output)
        except UnknownError as error:
            echo_findings(analysis.findings)
            raise click.ClickException(
                f"nothing was written, because the layout depends on {error.unknown.quoted}"
            ) from None
    if output is not None and _descriptor(output) == 1:
        return
    try:
        _show(analysis.resolution, analysis.findings, output_format)
    except UnknownError as error:
        _show_unknown(analysis, f"it depends on {error.unknown.quoted}", output_format)
    echo_findings(analysis.findings)
    if not analysis.ok:
        raise click.exceptions.Exit(1)


def _show(resolution: Resolution, findings: Sequence[Finding], output_format: str) -> None:
    assert resolution.pipeline is not None
    gpus_given, pipeline, target = resolution.inputs.gpus, resolution.pipeline.model_type, resolution.release.version
    stages, gpus = fit_report(resolution, parse_gpus(gpus_given) if gpus_given else [])
    machines: list[Machine] | None = None
    if not gpus_given:
        try:
            machines = list(smallest_machines(Search(resolution)))
        except Unknown as error:
            click.echo(printable(f"no machine is listed, because {error}"), err=True)
    if output_format == "json":
        _deliver_json(resolution, all(it.severity != "error" for it in findings), stages, gpus, machines or ())
        return
    from omni_config.render.console import print_trimmed
    from omni_config.render.fit_text import fit_text

    print_trimmed(fit_text(f"{resolution.model}: {pipeline}, vLLM-Omni {target}", stages, gpus, machines))


def _show_unknown(analysis: Analysis, reason: str, output_format: str) -> None:
    resolution = analysis.resolution
    if output_format == "text":
        click.echo(printable(f"Whether {resolution.model} fits is unknown: {reason}."))
        return
    stages = [unknown_fit(stage, reason) for stage in resolution.stages]
    _deliver_json(resolution, None if analysis.ok else False, stages, [], [])


def _deliver_json(
    resolution: Resolution,
    ok: bool | None,
    stages: Sequence[StageFit],
    gpus: Sequence[GpuFit],
    machines: Sequence[Machine],
) -> None:
    assert resolution.pipeline is not None
    document = {
        "fit_version": 1,
        "target": resolution.release.version,
        "pipeline": resolution.pipeline.model_type,
        "model": resolution.model,
        "ok": ok,
        "stages": list(map(asdict, stages)),
        "gpus": list(map(asdict, gpus)),
        "machines": [{"gpus": it.gpus, "gives_up": given_up(it.layout)} for it in machines],
    }
    deliver(json.dumps(mask_value("", document), indent=2) + "\n", None)


def _descriptor(output: str) -> int | None:
    """None for a file that has a name and a folder of its own."""
    return 1 if output == "-" else descriptor_of(output)


def _check_output(resolution: Resolution, output: str, force: bool) -> None:
    if resolution.inputs.gpus is None:
        raise click.UsageError("-o needs the machine: give --gpus")
    if _descriptor(output) is not None:
        return
    if takes_only_flags(resolution) and not output.endswith((".yaml", ".yml")):
        raise click.UsageError("this model takes its layout through `--config`, which needs a name that ends in .yaml")
    if not os.path.isfile(output):
        return
    inputs = [it.file for it in (*resolution.documents, *resolution.other_documents) if it.text is not None]
    if any(os.path.exists(file) and os.path.samefile(file, output) for file in inputs):
        raise click.UsageError(f"the layout builds on {printable(output)}, and so needs another name")
    try:
        is_ours = SIGNATURE.encode() in resolution.inputs.read(Path(output)).partition(b"\n")[0]
    except OSError:
        is_ours = False
    if not (force or is_ours or os.path.getsize(output) == 0):
        raise click.ClickException(f"{printable(output)} exists; --force replaces it")


def _write_layout(analysis: Analysis, output: str) -> Analysis:
    """Writes the best layout that passes the rules, and gives the deployment with it."""
    resolution = analysis.resolution
    try:
        search = Search(resolution)
    except Unknown as error:
        raise click.ClickException(printable(f"nothing was written, because {error}")) from None
    is_file = _descriptor(output) is None
    path = Path(output if is_file else "layout-to-check.yaml")
    faults: list[Finding] = []
    for layout in islice(search.layouts(parse_gpus(str(resolution.inputs.gpus))), _MOST_LAYOUTS_TRIED):
        text = layout_file(resolution, choices(layout, resolution), given_up(layout), path.parent)
        result = _with_file(analysis, path, text)
        # The search leaves more room than the rules ask for, so any warning comes from the inputs.
        if found := result.errors:
            # They may point into a file that will never exist.
            faults = faults or [
                replace(it, file=None, line=None, related=()) if it.file == str(path) else it for it in found
            ]
            continue
        deliver(text, output, [document.file for document in resolution.documents])
        for loss in given_up(layout):
            click.echo(f"gave up {loss}", err=True)
        if is_file:
            option = "--config (to `check`, after `--`)" if takes_only_flags(resolution) else "--deploy-config"
            click.echo(f"wrote {printable(output)}; pass it with {option}", err=True)
        return result
    echo_findings(faults)
    reason = "no layout mends that" if faults else _too_small(search, resolution)
    raise click.ClickException(f"nothing was written, because {printable(reason)}")


def _with_file(analysis: Analysis, path: Path, text: str) -> Analysis:
    resolution, texts = analysis.resolution, {str(path): text}
    flags = list(resolution.inputs.serve_flags)
    if takes_only_flags(resolution):
        return analysis.again(texts, serve_flags=[*flags, "--config", str(path)])
    if "deploy_config" in resolution.flags:
        flags += ["--deploy-config", str(path)]
    # A command has its own names for the files, and the layout names its base as the repository does.
    return analysis.again(texts, file=path, serve_flags=flags, read=_with_disk(resolution.inputs.read))


def _with_disk(read: Reader) -> Reader:
    def read_either(path: Path) -> bytes:
        try:
            return read(path)
        except OSError:
            return read_disk(path)

    return read_either


def _too_small(search: Search, resolution: Resolution) -> str:
    reason = f"no layout fits {resolution.inputs.gpus}"
    if not (smallest := smallest_machine(search)):
        return f"{reason}, nor up to {MOST_GPUS} of any common card; `fit` changes no setting that a flag fixes"
    reason += f". The smallest machine that could start it is {smallest.gpus}"
    largest = max(parse_gpus(str(resolution.inputs.gpus)))
    alike = next(smallest_machines(search, (f"{largest:g}",)), None)
    return f"{reason}; of these GPUs it takes {alike.gpus}" if alike else reason
