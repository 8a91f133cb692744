"""`omni-config init`."""

import os
from typing import Any

import click

from omni_config.analysis import analyse
from omni_config.cli.inputs import analysis_or_exit, echo_findings
from omni_config.cli.options import input_options
from omni_config.edit.output import deliver, descriptor_of
from omni_config.locate import locate_one
from omni_config.model.findings import ConfigError
from omni_config.project.deployment import Deployment
from omni_config.releases.release import Registry
from omni_config.render.starter import starting_file
from omni_config.text.wording import printable


@click.command("init")
@click.argument("name", metavar="[MODEL|FILE[:LINE]]", required=False, type=click.Path(readable=False))
@input_options()
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="The file to write.  [default: standard output]")
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
def command(name: str | None, output: str | None, force: bool, **options: Any) -> None:
    """Write a self-contained deploy file to start from.

    MODEL is a hub id, a folder or a pipeline's key, and FILE stands for the model that it serves.
    The result holds the release's defaults for that model.

    \b
    Example:
      omni-config init Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice -o deploy.yaml
    """
    if output and output != "-" and os.path.isfile(output) and descriptor_of(output) is None and not force:
        raise click.ClickException(f"{printable(str(output))} exists; --force replaces it")
    deployment = _model_alone(name, options)
    model = printable(str(deployment.inputs.model or deployment.inputs.pipeline or name))
    try:
        text = starting_file(deployment)
    except ConfigError as error:
        echo_findings(error.findings)
        raise click.ClickException(f"there is no deploy file to write for {model}") from None
    if text is None:
        raise click.ClickException(
            f"vLLM-Omni {analyse(deployment).resolution.release.version} ignores deploy files for {model}, a diffusion "
            "model without a registry entry; set it up with flags, and check them with "
            "`omni-config check --model MODEL -- FLAGS`"
        )
    deliver(text, output)
    if output not in (None, "-"):
        click.echo(f"wrote {printable(str(output))}", err=True)


def _model_alone(name: str | None, options: dict[str, Any]) -> Deployment:
    names = [] if name is None else [name]
    if name is not None and not os.path.isfile(name) and not os.path.isfile(name.rpartition(":")[0]):
        if options["model"] not in (None, name):
            raise click.UsageError("give the model as an argument or with --model, not both")
        project = analyse(locate_one([], options).resolvable()).resolution
        registry = Registry(project.release, project.inputs.platform, project.inputs.pipelines)
        is_key = options["pipeline"] is None and not os.path.exists(name) and name in registry
        names, options = [], options | {"pipeline" if is_key else "model": name}
    analysis = analysis_or_exit(names, options)
    resolution = analysis.resolution
    if not names:
        return analysis.deployment
    pipeline = resolution.pipeline.model_type if resolution.pipeline else None
    return Deployment.of(resolution.inputs).changed(
        file=None, serve_flags=(), model=resolution.model, pipeline=pipeline
    )
