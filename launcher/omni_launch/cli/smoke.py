"""The `smoke` command."""

import json
import math
from typing import Any
from urllib.parse import urlsplit

import click

from omni_launch.contracts.errors import LaunchError
from omni_launch.launch.own_requests import target_of_run
from omni_launch.smoke.client import SmokeError, SmokeTarget
from omni_launch.smoke.endpoints import ENDPOINTS, Request
from omni_launch.smoke.waves import DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT_S, run_smoke


def _url(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    import httpx

    if text is None or text.startswith("unix:/"):
        return text
    url = text if "://" in text else f"http://{text}"
    try:
        httpx.URL(url)
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.query
    except (ValueError, httpx.InvalidURL):
        is_valid = False
    if not is_valid:
        raise click.BadParameter("expected a base URL such as http://localhost:8000")
    return url


def _api_key(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    key = (text or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise click.BadParameter("an HTTP header takes only printable ASCII characters")
    return key or None


def _extra(context: click.Context, option: click.Parameter, text: str) -> dict[str, Any]:
    try:
        fields = json.loads(text)
        json.dumps(fields, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise click.BadParameter("""expected a JSON object such as '{"voice": "ryan"}'""")
    return fields


def _timeout(context: click.Context, option: click.Parameter, seconds: float) -> float:
    if not 0 < seconds < math.inf:
        raise click.BadParameter("expected a number of seconds above 0")
    return seconds


@click.command("smoke", context_settings={"show_default": True})
@click.argument("name", required=False)
@click.option("--url", callback=_url, help="Test the server at this URL, whoever started it.")
@click.option("--endpoint", type=click.Choice(list(ENDPOINTS)), help="[default: from the pipeline's output]")
@click.option("--concurrency", type=click.IntRange(1, 1000), default=DEFAULT_CONCURRENCY, help="Requests a wave.")
@click.option("--waves", type=click.IntRange(min=1), default=1, help="How many waves, one after another.")
@click.option("--stream", is_flag=True, help="Ask for streamed answers (chat and speech).")
@click.option("--timeout", type=float, default=DEFAULT_TIMEOUT_S, callback=_timeout, help="Seconds a request.")
@click.option("--api-key", envvar="VLLM_API_KEY", show_envvar=True, callback=_api_key, help="The server's key.")
@click.option("--extra", default="{}", metavar="JSON", callback=_extra, help="Request fields; null removes one.")
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text")
def smoke(
    name: str | None,
    url: str | None,
    endpoint: str | None,
    api_key: str | None,
    output_format: str,
    **options: Any,
) -> None:
    """Send waves of requests to a running deployment and check every answer.

    Exits 1 if any request fails or hangs.
    """
    if name and url:
        raise click.UsageError("give either NAME or --url, not both")
    if url:
        server, request = SmokeTarget(url, api_key), Request(endpoint) if endpoint else None
    else:
        server, request = target_of_run(name, api_key, endpoint)
    try:
        report = run_smoke(server, request, **options)
    except SmokeError as error:
        if output_format == "json":
            failure = {"smoke_version": 1, "ok": False, "url": server.shown_url, "error": str(error)}
            click.echo(json.dumps(failure, indent=2))
        raise LaunchError(f"{server.shown_url}: {error}") from None
    if options["stream"] and not report.request.stream:
        click.echo(f"note: the {report.request.endpoint} endpoint does not stream", err=True)
    click.echo(report.to_json() if output_format == "json" else report.to_text())
    if any(outcome.status == 401 for outcome in report.outcomes):
        click.echo("help: give the server's key with --api-key or VLLM_API_KEY", err=True)
    if not report.ok:
        raise click.exceptions.Exit(1)
