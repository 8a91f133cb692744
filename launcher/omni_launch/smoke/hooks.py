"""What the supervisor asks of this package, about a deployment that it started itself."""

from collections.abc import Sequence
from http import HTTPStatus

import click

from omni_launch.contracts.errors import LaunchError
from omni_launch.smoke import waves
from omni_launch.smoke.client import SmokeTarget
from omni_launch.smoke.endpoints import Request, request_for


def own_server(url: str, api_key: str | None) -> SmokeTarget:
    # The certificate names the public host, not the address that the launcher listens on.
    return SmokeTarget(url, api_key, verify_tls=False)


def own_request(pipeline: str, outputs: Sequence[str | None]) -> Request | None:
    """None if the pipeline is unknown, so that the server has to be asked what it makes."""
    if not pipeline:
        return None
    request = request_for(pipeline, outputs)
    if request is None:
        gives = ", ".join(filter(None, outputs)) or "nothing"
        raise LaunchError(f"{pipeline} gives {gives}, and smoke requests cover only text, audio, image and video")
    return request


def probe(url: str, *, pipeline: str, outputs: Sequence[str | None], api_key: str | None) -> int | None:
    """Send one request with no time-out. Returns the HTTP status, or None if the connection failed.

    A pipeline that no endpoint covers, or for which none can be found, gives 404.
    """
    try:
        outcome = waves.probe(own_server(url, api_key), own_request(pipeline, outputs), timeout=None)
    except LaunchError:
        return HTTPStatus.NOT_FOUND
    return None if outcome.failure in ("unreachable", "dropped") else outcome.status


def validate(url: str, *, pipeline: str, outputs: Sequence[str | None], api_key: str | None) -> bool:
    """Send one wave and print the report, for `serve --smoke`."""
    try:
        report = waves.run_smoke(own_server(url, api_key), own_request(pipeline, outputs))
    except LaunchError as error:
        click.echo(f"smoke: {error}", err=True)
        return False
    click.echo(report.to_text())
    return report.ok
