"""The options that name a deployment's inputs, shared by the commands."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from omni_config.model import limits
from omni_config.model.gpus import parse_gpus
from omni_config.project.kinds import STDIN
from omni_config.resolve.inputs import PLATFORMS
from omni_config.sources.files import Reader, read_disk, reader_with
from omni_config.text.help_pages import OptionsBySubject

Function = TypeVar("Function", bound=Callable[..., Any])


class TakesServeFlags(OptionsBySubject):
    """Hands whatever follows `--` to the callback as `serve_flags`, untouched."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:at])
        ctx.params["serve_flags"] = tuple(args[at + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- SERVE_FLAGS]"]


def _check_gpus(ctx: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    try:
        if text is not None:
            parse_gpus(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return text


target_option = click.option(
    "--target",
    metavar="RELEASE",
    help="The vLLM-Omni release.  [default: the pinned one, else the installed one, else the newest stable]",
)
pipelines_option = click.option(
    "--pipelines",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, file_okay=False),
    help="A folder with pipeline entries of your own, or releases from `sync`.",
)
place_option = click.option(
    "--place",
    multiple=True,
    metavar="STAGES=HOST",
    help="Put stages on a host, as in 1,2=host-b or frontend=host-c. Device ids are then local to it. Repeatable.",
)
names_argument = click.argument(
    "names", metavar="[FILE[:LINE]] [MODEL]", nargs=-1, type=click.Path(readable=False, allow_dash=True)
)


def input_options(*more_platforms: str) -> Callable[[Function], Function]:
    """Gives `model`, `pipeline`, `platform`, `target`, `gpus` and `pipelines`, named as in `Inputs`."""
    options = [
        click.option("--model", metavar="ID_OR_DIR", help="The model, from which the pipeline is detected."),
        click.option("--pipeline", metavar="KEY", help="The pipeline, if the file names none."),
        click.option(
            "--platform",
            type=click.Choice([*PLATFORMS, *more_platforms], case_sensitive=False),
            help="The platform to resolve for.  [default: the project's, else cuda]",
        ),
        target_option,
        click.option(
            "--gpus",
            metavar="GPUS",
            callback=_check_gpus,
            help="The machine's GPUs: sizes in GiB (2x80,1x24), cards (2xH100), or auto to ask the NVIDIA driver.",
        ),
        pipelines_option,
    ]

    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def reader_for(names: Sequence[str]) -> Reader:
    """It sees standard input too, if one of the names is `-`."""
    if "-" not in names:
        return read_disk
    content = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
    if not content.strip():
        raise click.UsageError("standard input is empty")
    return reader_with({STDIN: content})


def wants_color(*, err: bool = False) -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stderr if err else sys.stdout).isatty()
