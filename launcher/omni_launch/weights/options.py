"""The `--weights-*` options of `serve`."""

import functools
import math
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from omni_launch.weights.policy import WeightsPolicy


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


_OPTIONS: dict[str, tuple[click.ParamType, str]] = {
    "validation": (
        click.Choice(["metadata", "full"]),
        "`full` checksums the host weight store before any stage starts.",
    ),
    "admission": (click.Choice(["concurrent", "serialized"]), "`serialized` starts one stage at a time on a store."),
    "max_gib": (Amount(), "Refuse to start if the store holds more than this."),
    "registration": (click.Choice(["on", "off"]), "`off` sets pin_cpu_memory: false on diffusion stages."),
    "lock_timeout": (Amount(), "Seconds to wait for admission, or for a lock while checksumming."),
}


def weights_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command's function, which receives them as `weights: WeightsPolicy`."""

    @functools.wraps(command)
    def collect(*args: Any, **options: Any) -> Any:
        policy = WeightsPolicy(**{name: options.pop(f"weights_{name}") for name in _OPTIONS})
        return command(*args, weights=policy, **options)

    for field in reversed(fields(WeightsPolicy)):
        kind, text = _OPTIONS[field.name]
        flag = "--weights-" + field.name.replace("_", "-")
        click.option(flag, type=kind, default=field.default, show_default=True, help=text)(collect)
    return collect
