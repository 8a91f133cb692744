"""The `tune` command. The run's launcher does the work, as for `apply`."""

import os
from dataclasses import asdict
from typing import Any

import click

from omni_config.model.settings import Overlay
from omni_config.text.help_pages import OptionsBySubject
from omni_config.text.wording import printable
from omni_launch.cli.load_options import CONCURRENCY, positive_seconds, request_options
from omni_launch.cli.shared_options import to_stderr
from omni_launch.smoke.waves import Load
from omni_launch.state.operations import ask_launcher
from omni_launch.state.runs import find_run
from omni_launch.tune.output import require_new, write_overlay
from omni_launch.tune.search import Goal

_SECONDS: dict[str, Any] = {"type": float, "metavar": "SECONDS", "callback": positive_seconds}


@click.command(cls=OptionsBySubject, context_settings={"show_default": True})
@click.argument("name", required=False)
@click.option("--concurrency", type=CONCURRENCY, required=True, help="How many callers to tune for.")
@click.option("-o", "--output", metavar="FILE", required=True, help="Where to write the better settings.")
@request_options
@click.option("--duration", default=10, **_SECONDS, help="The length of each of a trial's two rounds.")
@click.option("--budget", default=1800, **_SECONDS, help="Begin no trial that would end later than this.")
@click.option("--max-first-output", **_SECONDS, help="Accept no longer wait for the first audio or token.")
@click.option("--max-gap", **_SECONDS, help="Accept no longer gap in the audio.")
@click.option("--allow-downtime", is_flag=True, help="Also try the changes that interrupt service.")
@click.option("--despite-traffic", is_flag=True, help="Go on although the server has other callers.")
def tune(
    name: str | None,
    output: str,
    budget: float,
    max_first_output: float | None,
    max_gap: float | None,
    allow_downtime: bool,
    despite_traffic: bool,
    **load: Any,
) -> None:
    """Find the limits that hold a run back, and write better ones.

    It loads the server, lifts the limit that the figures name, and measures again. The run is left on its original
    settings, also after Ctrl-C.

    \b
    Example:
      omni-launch tune tts --concurrency 16 -o tuned.yaml
    """
    run = find_run(name)
    run.require_going()
    require_new(output)
    request = {
        "command": "tune",
        "load": asdict(Load(stream=True, **load)),
        "goal": asdict(Goal(load["concurrency"], max_first_output, max_gap)),
        "output": os.path.abspath(output),
        "budget": budget,
        "allow_downtime": allow_downtime,
        "despite_traffic": despite_traffic,
    }
    notice = "Calling it off. The launcher returns to the original settings, even after another Ctrl-C."
    if result := ask_launcher(run, request, click.echo, on_call_off=lambda: to_stderr(notice)):
        overlay = Overlay(**result)
        write_overlay(output, overlay.text)
        click.echo(printable(f"Wrote {output}. To use it: omni-launch apply {run.name} {overlay.flags}"))
