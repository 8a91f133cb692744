"""`omni-config sync`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

import omni_config

# Extraction only imports the engine, which would otherwise report usage and start background compilers.
_QUIET_ENGINE = {
    "DO_NOT_TRACK": "1",
    "HUMMING_DISABLE_PARALLEL_BUILD": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
}
_HAS_ENGINE = "import importlib.util, sys; sys.exit(importlib.util.find_spec('vllm_omni') is None)"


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
    """
    try:
        has_engine = subprocess.run([python, "-c", _HAS_ENGINE], capture_output=True).returncode == 0
    except OSError as error:
        raise click.BadParameter(f"cannot run {python}: {error.strerror}", param_hint="--python") from None
    if not has_engine:
        raise click.UsageError(f"{python} has no vllm-omni; install it, or name the engine's interpreter with --python")

    click.echo("Importing the engine...", err=True)
    # The engine's environment may lack omni-config, and must see no other package of this one.
    with tempfile.TemporaryDirectory() as path:
        (Path(path) / "omni_config").symlink_to(Path(omni_config.__file__).resolve().parent)
        search_path = os.pathsep.join(filter(None, [path, os.environ.get("PYTHONPATH")]))
        environment = os.environ | _QUIET_ENGINE | {"PYTHONPATH": search_path}
        argv = [python, "-P", "-m", "omni_config.sync.extract", str(output)]
        done = subprocess.run(argv, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        cause = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        raise click.ClickException(f"nothing was written, because this engine could not be read: {cause}")
    click.echo(f"Wrote {done.stdout.splitlines()[-1]}; use it with --pipelines {output}")
