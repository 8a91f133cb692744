"""The `weights` commands."""

import functools
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from omni_launch.cli.shared_options import Amount
from omni_launch.weights.clean import clean
from omni_launch.weights.folders import NoStore, WeightsError, format_size
from omni_launch.weights.status import status
from omni_launch.weights.store import Store

Report = dict[str, Any]


@click.group(context_settings={"show_default": True})
def weights() -> None:
    """Inspect and maintain a host weight store (host_weight_runtime_root). Needs the engine.

    \b
    Example:
      omni-launch weights status /var/lib/omni-weights
    """


def _store_command(
    name: str, as_text: Callable[[Report], list[str]]
) -> Callable[[Callable[..., Report]], click.Command]:
    """Make a command of a function that returns a report. It exits 1 if the report's `ok` is false."""

    def register(make_report: Callable[..., Report]) -> click.Command:
        @weights.command(name, epilog=f"Example: omni-launch weights {name} /var/lib/omni-weights")
        @click.argument("root", type=click.Path(path_type=Path, readable=False))
        @click.option("--lock-timeout", type=Amount(), default=10.0, help="Seconds to wait for any one lock.")
        @click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text")
        @functools.wraps(make_report)
        def command(root: Path, output_format: str, **options: Any) -> None:
            try:
                report = {"weights_version": 1, "root": str(root), **make_report(root, **options)}
            except NoStore as error:
                raise click.BadParameter(str(error), param_hint="ROOT") from None
            except OSError as error:
                raise WeightsError(f"cannot use the store at {root}: {error}") from None
            click.echo(json.dumps(report, indent=2) if output_format == "json" else "\n".join(as_text(report)))
            if not report.get("ok", True):
                raise click.exceptions.Exit(1)

        return command

    return register


def _table(header: Sequence[str], rows: Sequence[Sequence[str | None]]) -> list[str]:
    cells = [header, *([_printable(cell or "-") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells] if rows else []


def _printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)


def _total(items: list[Report], field: str, value: str) -> str:
    sizes = [item["size_bytes"] for item in items if item[field] == value]
    return f"{len(sizes)} {value}" + (f" ({format_size(sum(sizes))})" if sizes else "")


def _status_text(report: Report) -> list[str]:
    entries = report["entries"]
    rows = [
        (each["state"], each["key"], format_size(each["size_bytes"]), each["activity"], each["model"], each["reason"])
        for each in entries
    ]
    used, free = format_size(report["size_bytes"]), format_size(report["free_bytes"])
    return [
        f"{report['root']}: {used} on {report['filesystem']}, {free} free",
        *_table(("STATE", "KEY", "SIZE", "ACTIVITY", "MODEL", "REASON"), rows),
        ", ".join(_total(entries, "state", state) for state in ("ready", "denied", "quarantined", "temporary")),
        *(f"warning: {problem}" for problem in report["problems"]),
    ]


@_store_command("status", _status_text)
def _status(root: Path, lock_timeout: float) -> Report:
    """List ready, denied, quarantined and temporary entries. Changes nothing."""
    return status(Store(root, lock_timeout, read_only=True))


def _verify_text(report: Report) -> list[str]:
    verdicts = report["artifacts"]
    lines = [f"{each['result']}: {each['key']}: {each['message']}" for each in verdicts if each["result"] != "ok"]
    lines.append(", ".join(_total(verdicts, "result", result) for result in ("ok", "corrupt", "denied", "unchecked")))
    if not report["deny"] and any(each["result"] == "corrupt" for each in verdicts):
        lines.append("help: run again with --deny to keep stages from loading the corrupt artifacts")
    return lines


@_store_command("verify", _verify_text)
@click.option("--deny", is_flag=True, help="Mark corrupt artifacts, so that the engine rebuilds them.")
def _verify(root: Path, lock_timeout: float, deny: bool) -> Report:
    """Checksum every artifact. Exits 1 unless all are sound."""
    from omni_launch.weights.progress import ReadProgress
    from omni_launch.weights.verify import verify

    store = Store(root, lock_timeout)
    with ReadProgress() as progress:
        verdicts = verify(store, deny=deny, progress=progress)
    is_sound = all(verdict.result == "ok" for verdict in verdicts)
    return {"ok": is_sound, "deny": deny, "artifacts": [asdict(verdict) for verdict in verdicts]}


def _clean_text(report: Report) -> list[str]:
    entries = report["entries"]
    rows = [(each["action"], format_size(each["size_bytes"]), each["path"], each["message"]) for each in entries]
    actions = ("would-remove" if report["dry_run"] else "removed", "kept", "failed")
    totals = ", ".join(_total(entries, "action", action) for action in actions)
    return [*_table(("ACTION", "SIZE", "PATH", "WHY"), rows), totals if entries else "nothing to clean"]


@_store_command("clean", _clean_text)
@click.option("--dry-run", is_flag=True, help="List what would be removed, and change nothing.")
def _clean(root: Path, lock_timeout: float, dry_run: bool) -> Report:
    """Remove quarantined entries and the temporary folders of dead builders."""
    results = clean(Store(root, lock_timeout, read_only=dry_run))
    is_ok = all(result.action != "failed" for result in results)
    return {"ok": is_ok, "dry_run": dry_run, "entries": [asdict(result) for result in results]}


def _retention_text(report: Report) -> list[str]:
    rows = [
        (
            way,
            format_size(report[way]["growth_bytes"]),
            f"{report[way]['bytes_per_read']} B",
            f"{report[way]['seconds']} s",
        )
        for way in ("cached", "repeated")
    ]
    return [
        f"{report['reads']} reads of the {report['tensors']} tensors in {report['key']}",
        f"torch {report['torch']}, safetensors {report['safetensors']}",
        *_table(("READS", "PRIVATE GROWTH", "PER READ", "TIME"), rows),
    ]


@_store_command("retention", _retention_text)
@click.option("--artifact", default="", metavar="KEY", help="A key, or its start.  [default: the first ready one]")
@click.option("--reads", type=click.IntRange(min=1), default=50_000, help="Tensor reads for each way of reading.")
def _retention(root: Path, lock_timeout: float, artifact: str, reads: int) -> Report:
    """Compare private memory growth over repeated tensor reads with cached reuse. Only reports."""
    from omni_launch.weights.retention import retention

    return retention(Store(root, lock_timeout, read_only=True), artifact, reads)
