"""`omni-config render`."""

from collections.abc import Callable
from typing import Any

import click

from omni_config.cli.inputs import analysis_or_exit, echo_findings
from omni_config.cli.options import TakesServeFlags, input_options, names_argument, place_option
from omni_config.render.deploy_file import deploy_file
from omni_config.text.yaml_output import to_yaml

_FORMATS: dict[str, Callable[[Any], str]] = {
    "json": lambda resolution: resolution.plan.to_json(),
    "yaml": lambda resolution: to_yaml(resolution.plan.stored_form()),
    "deploy": deploy_file,
}


@click.command("render", cls=TakesServeFlags)
@names_argument
@input_options()
@place_option
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", *_FORMATS]),
    default="text",
    help="The plan for people (text) or programs (json, yaml), or one self-contained deploy file.",
)
def command(names: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Show what a deployment will really run.

    FILE is a deploy file, or a script or manifest with the LINE of one of its commands.
    Findings go to standard error. Exits with 1 if one is an error, even when there is a plan to show.

    \b
    Example:
      omni-config render serve.sh:12
    """
    analysis = analysis_or_exit(names, options)
    resolution = analysis.resolution
    if resolution.plan is not None and output_format == "text":
        from omni_config.render.console import print_trimmed
        from omni_config.render.plan_text import plan_text

        print_trimmed(plan_text(analysis))
    elif resolution.plan is not None:
        click.echo(_FORMATS[output_format](resolution), nl=False)
    echo_findings(analysis.findings)
    if resolution.plan is None or not analysis.ok:
        raise click.exceptions.Exit(1)
