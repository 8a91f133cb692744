"""`omni-config fit --log`."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import click

from omni_config.analysis import Analysis
from omni_config.checkpoint.hub import Hub
from omni_config.cli.inputs import analysis_or_exit
from omni_config.diagnosis.rebuilding import rebuilt
from omni_config.logs.files import open_log
from omni_config.logs.reader import read_starts
from omni_config.logs.start import Start
from omni_config.memory.measured import BesideTheLog, has_sizes, logged
from omni_config.model.gpus import parse_gpus
from omni_config.model.hub_ids import is_hub_id
from omni_config.model.unknowns import unless_unknown
from omni_config.text.masking import harmless
from omni_config.text.wording import printable


def last_start(path: str) -> Start:
    """The last that logged any size."""
    with open_log(path) as (_, log):
        found = deque((start for start in read_starts(log) if has_sizes(start)), maxlen=1)
    if not found:
        raise click.UsageError(
            f"{printable(path)} holds no size of weights or of a KV cache; the engine logs them at the level INFO"
        )
    return found[0]


def named_or_logged(names: Sequence[str], options: Mapping[str, Any], start: Start) -> Analysis:
    """Where nothing is named, the deployment is the one that the log tells of."""
    if names or options["model"] or options["serve_flags"]:
        return analysis_or_exit(names, options)
    if analysis := rebuilt(start, options):
        # A diagnosis stays off the network, but the headers may be on the hub alone.
        return analysis.again(hub=Hub())
    return analysis_or_exit(names, {**options, "model": start.model})


def with_logged_sizes(analysis: Analysis, start: Start) -> tuple[Analysis, Sequence[BesideTheLog]]:
    resolution, gpus = analysis.resolution, analysis.resolution.inputs.gpus
    theirs, ours = start.model, str(resolution.model)
    if theirs and theirs.lower() != ours.lower():
        difference = f"the log is of {theirs}, not of {ours}"
        if is_hub_id(theirs) and is_hub_id(ours):
            raise click.UsageError(harmless(difference))
        click.echo(harmless(f"note: {difference}; the two are taken to be one model"), err=True)
    with unless_unknown():
        found = logged(start, resolution, parse_gpus(gpus) if gpus else [])
        for remark in found.remarks:
            click.echo(printable(f"note: {remark}"), err=True)
        return analysis.again(measured=found.measurements), found.comparisons
    return analysis, ()
