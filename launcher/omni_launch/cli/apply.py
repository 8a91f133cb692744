"""The `apply` command. The run's launcher does the work, since only it holds the checked files and the credentials."""

import os
from functools import partial

import click

from omni_launch.cli.shared_options import to_stderr
from omni_launch.state.operations import ask_launcher
from omni_launch.state.runs import find_run


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[NAME] [VLLM_SERVE_FLAGS]...")
@click.option("--name", metavar="NAME", help="The run, as an option.")
@click.option("--without", metavar="FLAG", multiple=True, help="Take this flag off the run's command line.")
@click.option("--plan", "plan_file", metavar="FILE", help="Another plan, for a run that was started from one.")
@click.option("--allow-downtime", is_flag=True, help="Go ahead even if the change interrupts service.")
@click.option("--dry-run", is_flag=True, help="Show the difference and the steps, and change nothing.")
def apply(
    words: tuple[str, ...],
    name: str | None,
    without: tuple[str, ...],
    plan_file: str | None,
    allow_downtime: bool,
    dry_run: bool,
) -> None:
    """Check a run's files again and bring the changes in, without failing a request.

    A flag of `vllm serve` is added to the run's command line, or replaces the one of that name. Exits 1, with the
    old settings in force, if the check or a new replica fails. Ctrl-C undoes the steps taken so far.

    \b
    Example:
      omni-launch apply tts --max-num-seqs 16 --dry-run
    """
    if name is None and words and not words[0].startswith("-"):
        name, words = words[0], words[1:]
    run = find_run(name)
    run.require_going()
    request = {
        "command": "apply",
        "flags": words,
        "without": without,
        "plan_file": plan_file and os.path.abspath(plan_file),
        "folder": os.getcwd(),
        "allow_downtime": allow_downtime,
        "dry_run": dry_run,
    }
    say = partial(click.echo, color=False if "NO_COLOR" in os.environ else None)
    notice = "Calling it off. The launcher sees that through, even after another Ctrl-C."
    ask_launcher(run, request, say, on_call_off=lambda: to_stderr(notice))
