"""`omni-config schema`."""

import click

from omni_config.cli.options import pipelines_option, target_option
from omni_config.releases.selection import select_release
from omni_config.schemas import KINDS, schema_text


@click.command("schema")
@click.argument("kind", type=click.Choice(KINDS), default="deploy")
@target_option
@pipelines_option
def command(kind: str, target: str | None, pipelines: tuple[str, ...]) -> None:
    """Print a JSON Schema. That of the deploy file, the default, gives completion in editors.

    \b
    Example:
      omni-config schema deploy > deploy.schema.json
    """
    click.echo(schema_text(kind, select_release(target, pipelines)[0], pipelines), nl=False)
