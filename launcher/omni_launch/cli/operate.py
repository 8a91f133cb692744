"""The commands that look at and act on runs: `status`, `logs`, `stop` and `restart`."""

import json
import time
from dataclasses import asdict

import click

from omni_config.text.masking import harmless
from omni_launch.cli.display import role_table
from omni_launch.cli.shared_options import format_option, to_stderr
from omni_launch.contracts.errors import LaunchError
from omni_launch.state.logs import LogReader, stamped
from omni_launch.state.operations import find_role, restart_role, stop_runs
from omni_launch.state.record import Status
from omni_launch.state.runs import Run, all_runs, find_run, likely_runs

_FOLLOW_INTERVAL = 0.2
_SHOWN_FAILURES = 5

_name_option = click.option("--name", "name_option", metavar="NAME", help="The run, as an option.")


@click.command()
@click.argument("name", required=False)
@click.option("--all", "everything", is_flag=True, help='Every run on record; as JSON, {"runs": [...]}.')
@format_option
def status(name: str | None, everything: bool, output_format: str) -> None:
    """Show the state of a run and its roles.

    NAME may be left out when only one run is going.

    \b
    Example:
      omni-launch status tts --format json
    """
    if name and everything:
        raise click.UsageError("Give either NAME or --all.")
    if everything:
        runs = all_runs()
    elif name is None and output_format == "text":
        runs = likely_runs() or [find_run(None)]
    else:
        runs = [find_run(name)]
    statuses = _readable_statuses(runs) if everything or len(runs) > 1 else [runs[0].status()]
    if output_format == "json":
        documents = [asdict(each) for each in statuses]
        click.echo(json.dumps({"runs": documents} if everything else documents[0], indent=2))
        return
    for index, each in enumerate(statuses):
        if index:
            click.echo()
        _print_status(each)


def _readable_statuses(runs: list[Run]) -> list[Status]:
    """One damaged record must not hide the other runs."""
    statuses = []
    for run in runs:
        try:
            statuses.append(run.status())
        except LaunchError as error:
            click.echo(f"warning: {error}", err=True)
    return statuses


def _print_status(status: Status) -> None:
    from rich.console import Console

    where = f" at {status.url}" if status.url and not status.ended else ""
    where += f" on {status.elsewhere}" if status.elsewhere else ""
    click.echo(f"{status.name}: {status.state}{where}" + (f" ({status.reason})" if status.reason else ""))
    console = Console()
    console.width = console.width if console.is_terminal else 200
    console.print(role_table(status))
    for failure in status.failures[-_SHOWN_FAILURES:]:
        click.echo(harmless(f"{failure.time}  {failure.role} {failure.cause}"))
    if status.failures and (help := status.failures[-1].help):
        click.echo(harmless(f"What to do: {help}"))
    if status.survivors:
        click.echo(
            f"Still running: {', '.join(map(str, status.survivors))}. `omni-launch stop {status.name}` ends them."
        )


@click.command()
@click.argument("words", nargs=-1, metavar="[NAME] [ROLE]")
@_name_option
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends.")
@click.option("-n", "--tail", type=click.IntRange(min=0), help="Start with only the last N lines of each role.")
@click.option("-p", "--previous", count=True, help="The start before the last, and why it ended. -pp goes two back.")
def logs(words: tuple[str, ...], name_option: str | None, follow: bool, tail: int | None, previous: int) -> None:
    """Print the log of one role, or of all.

    \b
    Example:
      omni-launch logs tts stage-0 --previous
    """
    if len(words) == 1 and name_option is None and words[0] in [run.name for run in all_runs()]:
        name_option, words = words[0], ()
    if previous:
        if follow:
            raise click.UsageError("An earlier start has ended, so --follow does not go with --previous.")
        _print_earlier_start(_run_of(words, name_option), words[-1] if words else None, previous, tail)
        return
    run = _run_of(words, name_option)
    role = find_role(run.status(), words[-1]) if words else None
    readers: dict[str, LogReader] = {}
    while True:
        now = run.status()
        ended = not follow or now.ended
        names = [role.name] if role else [each.name for each in now.roles]  # `apply` may add roles.
        for name in names:
            reader = readers.setdefault(name, LogReader(run.log_path(name)))
            _print_new_lines(reader, f"{name} | " if len(names) > 1 else "", tail)
        if ended:
            return
        tail = None
        time.sleep(_FOLLOW_INTERVAL)


def _print_new_lines(reader: LogReader, prefix: str, tail: int | None) -> None:
    lines = list(reader.new_lines())
    if lines := lines if tail is None else lines[max(0, len(lines) - tail) :]:
        click.echo("\n".join(prefix + line for line in lines))


def _print_earlier_start(run: Run, role: str | None, back: int, tail: int | None) -> None:
    starts = run.earlier_starts()
    if back > len(starts):
        raise LaunchError(f"Run {run.name} has no start that far back: {len(starts)} earlier ones are kept.")
    paths, ending = starts[back - 1].logs, starts[back - 1].ending
    if role and role not in paths:
        raise LaunchError(f"That start of {run.name} has no log of {role}; it has: {', '.join(paths) or 'none'}.")
    names = [role] if role else list(paths)
    for name in names:
        _print_new_lines(LogReader(paths[name]), f"{name} | " if len(names) > 1 else "", tail)
    if ending:
        click.echo(
            stamped(f"{run.name} {ending.state}" + (f": {ending.reason}." if ending.reason else "."), ending.last_heard)
        )


@click.command()
@click.argument("name", required=False)
def stop(name: str | None) -> None:
    """Stop a run and wait until nothing of it is left.

    Also ends what a killed launcher has left. Exits 1 if a process outlives SIGKILL.

    \b
    Example:
      omni-launch stop tts
    """
    runs = stop_runs(name)
    click.echo(f"{runs[0].name} has stopped." if len(runs) == 1 else "No run is going.")


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="[NAME] ROLE")
@_name_option
@click.option("--no-wait", is_flag=True, help="Return without waiting until the run is ready again.")
def restart(words: tuple[str, ...], name_option: str | None, no_wait: bool) -> None:
    """Restart a role after its requests in flight, and wait until it is ready.

    A new replica starts before the old one is retired, if both fit. Restarting the frontend restarts everything.

    \b
    Example:
      omni-launch restart tts stage-1
    """
    restart_role(_run_of(words, name_option), words[-1], to_stderr, wait=not no_wait)
    if not no_wait:
        click.echo(f"{words[-1]} is ready again.")


def _run_of(words: tuple[str, ...], name: str | None) -> Run:
    if len(words) > (1 if name else 2):
        raise click.UsageError("Give at most one run and one role.")
    return find_run(words[0] if len(words) == 2 else name)
