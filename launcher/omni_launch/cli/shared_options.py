"""Options that several commands share."""

import math
import os
import sys
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar, cast

import click

from omni_config.model.launcher_options import MOST_SECONDS

Command = TypeVar("Command", bound=Callable[..., Any])

Options = TypeVar("Options")


class Seconds(click.FloatRange):
    name = "seconds"

    def __init__(self, *, above_zero: bool = False) -> None:
        super().__init__(min=0, min_open=above_zero)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds = float(super().convert(value, param, ctx))
        if math.isnan(seconds):
            self.fail(f"{value} is not a number of seconds.", param, ctx)
        if seconds > MOST_SECONDS:
            self.fail(f"{value} is more than the limit of {MOST_SECONDS} seconds.", param, ctx)
        return seconds

    def _describe_range(self) -> str:
        return "above 0" if self.min_open else "0 or more"


class Amount(click.FloatRange):
    """A finite number that is not negative."""

    name = "number"

    def __init__(self) -> None:
        super().__init__(min=0)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = float(super().convert(value, param, ctx))
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def to_stderr(text: str) -> None:
    click.echo(text, err=True, color=sys.stderr.isatty() and "NO_COLOR" not in os.environ)


def take(kind: type[Options], options: dict[str, Any], **given: Any) -> Options:
    """Make a dataclass of the options that are named like its fields, and remove them."""
    names = [field.name for field in fields(cast(Any, kind)) if field.name in options]
    return kind(**{name: options.pop(name) for name in names}, **given)


def with_options(command: Command, *options: Callable[[Command], Command]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def input_options(command: Command) -> Command:
    """The fields of `ServeRequest`."""
    return with_options(
        command,
        click.option(
            "--plan",
            "plan_file",
            metavar="FILE",
            help="Check and run a plan from `omni-config render --format json`, with any further flags.",
        ),
        click.option(
            "--platform",
            metavar="NAME",
            help="cuda, rocm, npu, xpu, musa, or cpu to serve without a GPU.  [default: as `serve` finds, or cuda]",
        ),
        click.option("--pipeline", metavar="KEY", help="The pipeline, if the model or the deploy file does not tell."),
        click.option("--pipelines", metavar="DIR", multiple=True, help="A folder of your own pipeline entries."),
        click.option("--target", metavar="RELEASE", help="The vllm-omni release.  [default: the installed one]"),
        click.option("--gpus", metavar="NxGIB", help="Check against these GPUs, such as 2x80."),
        click.option(
            "--place",
            multiple=True,
            metavar="STAGES=HOST",
            help="Put stages on a host, as in 1,2=host-b or frontend=host-c. Device ids are then local to it.",
        ),
    )


format_option = click.option(
    "--format", "output_format", type=click.Choice(["text", "json"]), default="text", show_default=True
)
