"""The `export` command."""

import os
from typing import Any

import click

from omni_launch.cli.engine_help import TakesEngineFlags
from omni_launch.cli.shared_options import Seconds, input_options, take, to_stderr
from omni_launch.supervise.timing import Timing


@click.group()
def export() -> None:
    """Print a deployment in the form that another system runs.

    \b
    Example:
      omni-launch export kubernetes Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice --image example.com/omni:1
    """


@export.command(cls=TakesEngineFlags, context_settings={"ignore_unknown_options": True, "show_default": True})
@click.argument("serve_flags", nargs=-1, type=click.UNPROCESSED, metavar="MODEL [VLLM_SERVE_FLAGS]...")
@click.option("--image", required=True, metavar="IMAGE", help="A container image with the engine and omni-config.")
@input_options
@click.option(
    "--layout",
    type=click.Choice(["single", "split"]),
    default="split",
    help="One pod, or a frontend and a pod for each group of stages.",
)
@click.option(
    "--share-frontend/--no-share-frontend",
    default=None,
    help="Run the frontend in the first group's pod, on its GPUs.  [default: if it needs a GPU]",
)
@click.option("--name", metavar="NAME", help="The name of the Service, and the others' prefix.  [default: the model's]")
@click.option("--namespace", metavar="NAME", help="[default: the one it is applied to]")
@click.option("--secret", metavar="NAME", help="The Secret that holds the credentials.  [default: as --name]")
@click.option("--gpu-resource", metavar="NAME", help="[default: nvidia.com/gpu, or amd.com/gpu on rocm]")
@click.option("--model-cache", metavar="CLAIM", help="A PersistentVolumeClaim that keeps the downloaded models.")
@click.option(
    "--model-cache-access",
    type=click.Choice(["ReadWriteMany", "ReadWriteOnce"]),
    help="That claim's access mode. ReadWriteOnce keeps all pods on one node.",
)
@click.option("--model-cache-size", metavar="SIZE", help="Give each pod a claim of its own, such as 200Gi.")
@click.option("--node-selector", metavar="KEY=VALUE", multiple=True, help="A label of the nodes with the GPUs.")
@click.option("--toleration", metavar="KEY[=VALUE][:EFFECT]", multiple=True, help="A taint of those nodes.")
@click.option("--image-pull-secret", metavar="NAME", multiple=True, help="A Secret for the image's registry.")
@click.option("--disruption-budget", is_flag=True, help="Let no drain of a node evict a pod that serves.")
@click.option("--pod-monitor", is_flag=True, help="Add a PodMonitor for the Prometheus Operator.")
@click.option("--cpu-request", metavar="CORES", help="The CPU that each pod reserves, such as 8.")
@click.option("--memory-request", metavar="SIZE", help="The memory that each pod reserves, such as 32Gi.")
@click.option("--recreate", is_flag=True, help="Stop the old pod before its successor starts, to need no spare GPU.")
@click.option("--drain", type=Seconds(), default=Timing.drain, help="How long to wait for requests in flight.")
@click.option("--grace", type=Seconds(), default=Timing.grace, help="The time between SIGTERM and SIGKILL.")
@click.option("--probe-interval", type=Seconds(), default=0, help="Send a real request this often; 0 for never.")
def kubernetes(serve_flags: tuple[str, ...], **options: Any) -> None:
    """Check a deployment and print its Kubernetes manifests.

    Takes every flag of `vllm serve --omni` beside its own.

    \b
    Example:
      omni-launch export kubernetes Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice --image example.com/omni:1
    """
    if not serve_flags and options["plan_file"] is None:
        raise click.UsageError("Give a MODEL or --plan.")

    from omni_launch.export.application import ExportOptions
    from omni_launch.export.image import release_to_check
    from omni_launch.export.manifests import manifests
    from omni_launch.export.quoting import manifest_yaml
    from omni_launch.export.workloads import arrange
    from omni_launch.launch.request import ServeRequest

    options["target"] = release_to_check(options["image"], options["target"])
    as_dry_run = {"--layout": options["layout"], "--dry-run": ""}
    request = take(ServeRequest, options, serve_flags=serve_flags, launcher_options=as_dry_run)
    with request.cleanup:
        application = arrange(request.check(to_stderr), ExportOptions(**options), os.environ)
    click.echo(manifest_yaml(manifests(application)), nl=False)
    for warning in application.warnings:
        click.echo(warning, err=True)
    for note in application.notes:
        click.echo(f"note: {note}", err=True)
