"""The `serve` command."""

import os
import sys
from contextlib import closing
from typing import Any

import click

from omni_launch.cli import backend_options
from omni_launch.cli import weight_options as weights
from omni_launch.cli.backend_options import BackendOptions
from omni_launch.cli.shared_options import Seconds, format_option, input_options, take
from omni_launch.contracts.spec import LOCAL_HOST
from omni_launch.supervise.timing import Timing


@click.command(context_settings={"ignore_unknown_options": True, "show_default": True})
@click.argument("serve_flags", nargs=-1, type=click.UNPROCESSED, metavar="MODEL [VLLM_SERVE_FLAGS]...")
@input_options
@click.option(
    "--layout",
    type=click.Choice(["single", "split"]),
    help="One `vllm serve`, or a frontend and one process for each replica.  [default: single]",
)
@click.option("--name", metavar="NAME", help="The run's name.  [default: the model's, with a number if that is in use]")
@click.option(
    "--restart",
    type=click.Choice(["on-failure", "never"]),
    default="on-failure",
    help="Whether to restart a role that fails.",
)
@click.option(
    "--max-restarts",
    type=click.IntRange(min=0),
    default=Timing.max_restarts,
    help="Give up after this many restarts in a row.",
)
@click.option("--drain", type=Seconds(), default=Timing.drain, help="How long to wait for requests in flight.")
@click.option(
    "--grace",
    type=Seconds(),
    help="The time between SIGTERM and SIGKILL.  [default: 1, or 10 where the engine cleans up outside its processes]",
)
@click.option(
    "--warm/--no-warm",
    default=None,
    help="Import the engine once and fork its processes. Untried on GPUs.  [default: on cpu only]",
)
@click.option("--probe-interval", type=Seconds(), default=0, help="Send a real request this often; 0 for never.")
@click.option(
    "--probe-timeout",
    type=Seconds(above_zero=True),
    default=60,
    help="Restart when a probe is unanswered and the stages are idle for this long.",
)
@click.option(
    "--status-port", type=click.IntRange(1, 65535), help="Serve /serving, /ready, /live, /status and /metrics."
)
@click.option("--status-host", metavar="ADDRESS", default="127.0.0.1", help="The address of --status-port.")
@click.option("--echo-logs", is_flag=True, help="Copy the roles' logs to standard output, as containers expect.")
@click.option("--no-preflight", is_flag=True, help="Skip the checks of packages, GPUs and /dev/shm.")
@click.option("--smoke", is_flag=True, help="Start, send test requests, stop; exit 1 unless all succeed.")
@click.option("--forget-applied", is_flag=True, help="Start even with less protection than was last applied.")
@click.option("--secrets-from-env", is_flag=True, help="Read a value written $(OMNI_SECRET_X) from that variable.")
@weights.serve_options
@backend_options.serve_options
@click.option("--dry-run", is_flag=True, help="Print the processes and start nothing. Needs no engine.")
@format_option
def serve(
    serve_flags: tuple[str, ...],
    layout: str | None,
    grace: float | None,
    warm: bool | None,
    secrets_from_env: bool,
    dry_run: bool,
    output_format: str,
    **options: Any,
) -> None:
    """Check a deployment, run it on vLLM-Omni and supervise it in the foreground.

    Takes every flag of `vllm serve --omni` beside its own; `--port 0` picks a free port. Exits with 0 after a
    requested stop, 1 after a failed check or run, and 2 for bad usage.
    """
    if not serve_flags and options["plan_file"] is None:
        raise click.UsageError("Give a MODEL or --plan.")
    if output_format != "text" and not dry_run:
        raise click.UsageError("--format goes with --dry-run; `omni-launch status --format json` describes a run.")

    where = take(BackendOptions, options)
    policy = weights.start_policy(**{name: options.pop(name) for name in list(options) if name.startswith("weights_")})

    from omni_launch.cli.dry_run import as_json, as_text
    from omni_launch.describe.grace import default_grace
    from omni_launch.describe.layout import LayoutOptions, plan_of
    from omni_launch.launch.assembly import RunOptions, launch
    from omni_launch.launch.choices import choose_master_port, with_chosen_port
    from omni_launch.launch.request import ServeRequest
    from omni_launch.launch.this_machine import check_against_own_gpus, check_here
    from omni_launch.machine.ports import HeldPorts

    if secrets_from_env:
        from omni_launch.export.secrets import filled_in

        serve_flags = filled_in(serve_flags, os.environ)
    shapes_stages = policy != weights.start_policy()
    needs_stages = layout == "split" or bool(options["place"]) or where.backend == "ray" or shapes_stages
    ports = click.get_current_context().with_resource(closing(HeldPorts()))
    request = take(ServeRequest, options, serve_flags=with_chosen_port(serve_flags, ports.choose))
    request, checked = check_here(request, will_run=not dry_run, needs_stages=needs_stages)
    if shapes_stages:
        plan_of(checked, "A --weights option")
    on_cpu = checked.inputs.platform == "cpu"
    if warm and not on_cpu:
        click.echo("Warm starts have not been tried on a real GPU driver.", err=True)
    choices = LayoutOptions(
        split=None if layout is None else layout == "split",
        master_port=choose_master_port(checked.flags, options["status_port"], None if dry_run else ports),
        environ=os.environ,
        self_contained=request.self_contained,
        policy=policy,
        warm=on_cpu if warm is None else warm,
    )
    backend = where.choose(checked, choices, ports)
    lineup = backend.describe(checked)
    for warning in lineup.warnings:
        click.echo(warning, err=True)
    if not dry_run:
        if list(lineup.needs) == [LOCAL_HOST] and not options["no_preflight"]:
            check_against_own_gpus(checked)
        grace = default_grace(checked) if grace is None else grace
        sys.exit(launch(request, checked, backend, policy, RunOptions(grace=grace, **options)))
    elif output_format == "json":
        click.echo(as_json(lineup))
    else:
        # As bytes, because a path need not be valid UTF-8.
        click.echo(os.fsencode("\n".join([as_text(lineup), *backend.instructions(checked)])))
