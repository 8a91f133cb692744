"""The `serve` command."""

import os
import sys
from contextlib import closing
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from omni_config.model.launcher_options import CHOICES, LauncherOptions
from omni_launch.cli.engine_help import TakesEngineFlags
from omni_launch.cli.shared_options import Amount, Seconds, format_option, input_options, take, to_stderr
from omni_launch.launch.options import RunOptions
from omni_launch.supervise.timing import Timing
from omni_launch.weights.start_policy import WeightsPolicy

if TYPE_CHECKING:
    from omni_launch.launch.choices import Choices


@click.command(cls=TakesEngineFlags, context_settings={"ignore_unknown_options": True, "show_default": True})
@click.argument("serve_flags", nargs=-1, type=click.UNPROCESSED, metavar="MODEL [VLLM_SERVE_FLAGS]...")
@input_options
@click.option(
    "--layout",
    type=click.Choice(CHOICES["--layout"]),
    help="One `vllm serve`, or a frontend and one process for each replica.  [default: single]",
)
@click.option("--name", metavar="NAME", help="The run's name.  [default: the model's, with a number if that is in use]")
@click.option(
    "--restart",
    type=click.Choice(CHOICES["--restart"]),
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
@click.option(
    "--weights-validation",
    "validation",
    type=click.Choice(CHOICES["--weights-validation"]),
    default=WeightsPolicy.validation,
    help="`full` checksums the host weight store before any stage starts.",
)
@click.option(
    "--weights-admission",
    "admission",
    type=click.Choice(CHOICES["--weights-admission"]),
    default=WeightsPolicy.admission,
    help="`serialized` starts one stage at a time on a store.",
)
@click.option("--weights-max-gib", "max_gib", type=Amount(), help="Refuse to start if the store holds more than this.")
@click.option(
    "--weights-registration",
    "registration",
    type=click.Choice(CHOICES["--weights-registration"]),
    default=WeightsPolicy.registration,
    help="`off` sets pin_cpu_memory: false on diffusion stages.",
)
@click.option(
    "--weights-lock-timeout",
    "lock_timeout",
    type=Amount(),
    default=WeightsPolicy.lock_timeout,
    help="Seconds to wait for admission, or for a lock while checksumming.",
)
@click.option("--on-host", metavar="HOST", help="Run what --place gives to this host.")
@click.option("--own-address", metavar="ADDRESS", help="With --on-host: where other stages reach this host's.")
@click.option("--backend", type=click.Choice(CHOICES["--backend"]), default="local", help="Where the roles run.")
@click.option("--ray-cluster", metavar="ADDRESS", help="Ray's head, as HOST:PORT.  [default: this machine's]")
@click.option("--ray-wait", type=Seconds(), help="Wait this long for a busy or growing cluster.")
@click.option("--dry-run", is_flag=True, help="Print the processes and start nothing. Needs no engine.")
@format_option
def serve(serve_flags: tuple[str, ...], secrets_from_env: bool, output_format: str, **given: Any) -> None:
    """Check a deployment, run it on vLLM-Omni and supervise it in the foreground.

    Takes every flag of `vllm serve --omni` beside its own. `--help=all` lists them, and `--help=WORD` those with
    that word in their name. `--port 0` picks a free port. Exits with 0 after a requested stop,
    1 after a failed check or run, and 2 for bad usage.

    \b
    Example:
      omni-launch serve Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice --name tts --layout split --port 8091
    """
    if not serve_flags and given["plan_file"] is None:
        raise click.UsageError("Give a MODEL or --plan.")
    options = take(RunOptions, given, command_line=sys.argv[1:])
    typed = _typed_options(click.get_current_context())
    for _, misuse in LauncherOptions(typed).misuses():
        raise click.UsageError(f"{misuse}.")

    from omni_launch.cli.display import Display
    from omni_launch.launch.assembly import launch
    from omni_launch.launch.choices import choose
    from omni_launch.launch.request import ServeRequest

    if secrets_from_env:
        from omni_launch.export.secrets import filled_in

        serve_flags = filled_in(serve_flags, os.environ)
    request = take(ServeRequest, given, serve_flags=serve_flags, launcher_options=typed)
    with request.cleanup, choose(request, options, take(WeightsPolicy, given), to_stderr) as choices:
        if options.dry_run:
            _print_dry_run(choices, output_format)
            return
        with closing(Display(echo_logs=options.echo_logs)) as display:
            sys.exit(launch(choices, display, click.echo))


def _typed_options(context: click.Context) -> dict[str, str]:
    """Those that are no fields of `ServeRequest`, which gives its own to the check."""
    from omni_launch.launch.request import ServeRequest

    own = {field.name for field in fields(ServeRequest)}
    return {
        option.opts[0]: str(context.params[option.name])
        for option in context.command.params
        if option.name and option.name not in own
        if context.get_parameter_source(option.name) == ParameterSource.COMMANDLINE
    }


def _print_dry_run(choices: "Choices", output_format: str) -> None:
    from omni_launch.cli.dry_run import as_json, as_text

    if output_format == "json":
        click.echo(as_json(choices.preview))
    else:
        lines = [as_text(choices.preview), *choices.backend.instructions(choices.checked)]
        click.echo(os.fsencode("\n".join(lines)))  # As bytes, because a path need not be valid UTF-8.
