"""`omni-config fit -o`, and what `fit` advises where memory is lacking."""

import os
from dataclasses import replace
from itertools import islice
from pathlib import Path

import click

from omni_config.analysis import Analysis
from omni_config.checkpoint.headers import Unreadable
from omni_config.cli.inputs import echo_findings
from omni_config.edit.output import deliver, descriptor_of
from omni_config.memory.choices import choices, given_up
from omni_config.memory.search import (
    MOST_GPUS,
    Search,
    quantized_layout,
    smallest_machine,
    smallest_machines,
    takes_only_flags,
)
from omni_config.model.findings import Finding
from omni_config.model.gpus import parse_gpus
from omni_config.model.unknowns import UnknownError
from omni_config.render.layout_file import SIGNATURE, layout_file
from omni_config.resolve.resolution import Resolution
from omni_config.sources.files import Reader, read_disk
from omni_config.text.wording import listing, printable

_MOST_LAYOUTS_TRIED = 20


def descriptor(output: str) -> int | None:
    """None for a file that has a name and a folder of its own."""
    return 1 if output == "-" else descriptor_of(output)


def check_output(resolution: Resolution, output: str, force: bool) -> None:
    if resolution.inputs.gpus is None:
        raise click.UsageError("-o needs the machine: give --gpus")
    if descriptor(output) is not None:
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


def write_layout(analysis: Analysis, output: str, callers: int | None) -> Analysis:
    """Writes the best layout that passes the rules, and gives the deployment with it."""
    try:
        return _write(analysis, Search(analysis.resolution, callers), output)
    except Unreadable as error:
        raise click.ClickException(printable(f"nothing was written, because {error}")) from None
    except UnknownError as error:
        echo_findings(analysis.findings)
        reason = f"the layout depends on {error.unknown.quoted}"
        raise click.ClickException(printable(f"nothing was written, because {reason}")) from None


def way_out(analysis: Analysis) -> str | None:
    """Sentences, without the last full stop, for a deployment that does not fit as it is."""
    resolution = analysis.resolution
    try:
        search = Search(resolution)
    except Unreadable:
        return None
    layout = next(search.layouts(parse_gpus(str(resolution.inputs.gpus))), None)
    if layout is None:
        return f"No {_too_small(search, resolution)}"
    kinds = dict.fromkeys(loss.partition(":")[0] for loss in given_up(layout))
    price = f", at the cost of {listing(kinds)}" if kinds else ""
    return f"This layout does not fit these GPUs, but another does{price}: add `-o layout.yaml` to write it"


def _write(analysis: Analysis, search: Search, output: str) -> Analysis:
    resolution, is_file = analysis.resolution, descriptor(output) is None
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
    reason = "layout mends that" if faults else _too_small(search, resolution)
    raise click.ClickException(f"nothing was written, because no {printable(reason)}")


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
    """To follow the word `no`."""
    gpus = str(resolution.inputs.gpus)
    if smallest := smallest_machine(search):
        reason = f"layout fits {gpus}. The smallest machine that could start it is {smallest.gpus}"
        if alike := next(smallest_machines(search, (f"{max(parse_gpus(gpus)):g}",)), None):
            reason += f"; of these GPUs it takes {alike.gpus}"
    else:
        reason = (
            f"layout fits {gpus}, nor up to {MOST_GPUS} of any common card; `fit` changes nothing that a flag fixes"
        )
    layout = quantized_layout(resolution, search, parse_gpus(gpus))
    if layout is None:
        return reason
    stages = [setup.option.stage for setup in layout.setups if "quantization" in setup.option.changes]
    how = "add `-- --quantization fp8`"
    if len(resolution.stages) > 1:
        how = f"set `quantization: fp8` on {listing(stage.label for stage in stages)}"
    return (
        f"{reason}. A layout would fit these GPUs with 8-bit weights. That changes the outputs, so compare their "
        f"quality, and GPUs older than the L4 gain no speed from it. To accept that, {how} and ask again"
    )
