"""`omni-config explain`."""

from typing import Any

import click

from omni_config.cli.inputs import analysis_or_exit, echo_findings
from omni_config.cli.options import TakesServeFlags, input_options, names_argument
from omni_config.render.console import print_trimmed
from omni_config.render.explanation import explanation, known_keys, parse_key
from omni_config.text.meanings import meanings
from omni_config.text.wording import closest, did_you_mean, printable


@click.command("explain", cls=TakesServeFlags)
@click.argument("key")
@names_argument
@input_options()
@click.option("--stage", metavar="N", help="Only this stage.")
def command(key: str, names: tuple[str, ...], stage: str | None, **options: Any) -> None:
    """Show what a setting does, which of its values wins, and why each other one loses.

    KEY is a name such as max_num_seqs, or a dotted path such as default_sampling_params.temperature.
    Exits with 1 if the deployment has an error.

    \b
    Example:
      omni-config explain max_num_seqs deploy.yaml --stage 0
    """
    analysis = analysis_or_exit(names, options)
    resolution = analysis.resolution
    # Warnings about other settings are beside the point.
    echo_findings([it for it in analysis.findings if it.severity == "error" or it.node is None])
    if resolution.pipeline is None:
        raise click.exceptions.Exit(1)
    stage_in_key, path = parse_key(key)
    stage = stage if stage is not None else stage_in_key
    if stage is not None and stage not in map(str, resolution.pipeline.stage_ids):
        raise click.BadParameter(f"the pipeline has {resolution.stage_list()}", param_hint="--stage")
    known = known_keys(resolution)
    if path[-1] not in known:
        advice = did_you_mean(closest(path[-1], known)) or "nothing in the inputs has that name"
        raise click.BadParameter(printable(f"the engine has no setting `{key}`; {advice}"), param_hint="KEY")
    if meaning := meanings().get(path[-1]):
        click.echo(f"{path[-1]}: {meaning}\n")
    print_trimmed(explanation(analysis, path, None if stage is None else int(stage)))
    if not analysis.ok:
        raise click.exceptions.Exit(1)
