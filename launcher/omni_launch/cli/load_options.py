"""The options that `smoke` and `tune` share: what to send."""

import json
import math
from collections.abc import Callable
from typing import Any

import click

from omni_launch.smoke.bodies import read_bodies
from omni_launch.smoke.waves import DEFAULT_TIMEOUT_S

CONCURRENCY = click.IntRange(1, 1000)


def positive_seconds(context: click.Context, option: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise click.BadParameter("expected a number of seconds above 0")
    return seconds


def _extra(context: click.Context, option: click.Parameter, text: str) -> dict[str, Any]:
    try:
        fields = json.loads(text)
        json.dumps(fields, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise click.BadParameter("""expected a JSON object such as '{"voice": "ryan"}'""")
    return fields


def _bodies(context: click.Context, option: click.Parameter, path: str | None) -> list[dict[str, Any]]:
    return [] if path is None else read_bodies(path)


def request_options(command: Callable[..., None]) -> Callable[..., None]:
    """They are named as the fields of `Load` are."""
    options = [
        click.option(
            "--requests", "bodies", metavar="FILE", callback=_bodies, help="Your own request bodies, as JSON Lines."
        ),
        click.option(
            "--extra", default="{}", metavar="JSON", callback=_extra, help="Request fields; null removes one."
        ),
        click.option(
            "--timeout", type=float, default=DEFAULT_TIMEOUT_S, callback=positive_seconds, help="Seconds a request."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command
