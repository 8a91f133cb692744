"""`omni-config sync`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import click

from omni_config.sync.interpreter import NoEngine, environment_with, installed_release


@click.command("sync")
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    default="pipelines",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Gets a folder named after the release.",
)
@click.option("--python", default=sys.executable, help="The engine's interpreter.  [default: this one]")
def command(output: Path, python: str) -> None:
    """Extract pipelines, keys and flags from an installed vLLM-Omni.

    Other commands use the result when they are given `--pipelines DIR`.

    \b
    Example:
      omni-config sync --python /opt/engine/bin/python -o releases
    """
    try:
        installed_release(python)
    except NoEngine as error:
        raise click.UsageError(str(error)) from None

    click.echo("Importing the engine...", err=True)
    with tempfile.TemporaryDirectory() as path:
        environment = environment_with("omni_config", Path(path))
        argv = [python, "-P", "-m", "omni_config.sync.extract", str(output)]
        done = subprocess.run(argv, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        cause = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        raise click.ClickException(f"nothing was written, because this engine could not be read: {cause}")
    click.echo(f"Wrote {done.stdout.splitlines()[-1]}; use it with --pipelines {output}")
