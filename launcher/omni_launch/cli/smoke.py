"""The `smoke` command."""

import json
from typing import Any
from urllib.parse import urlsplit

import click

from omni_config.text.help_pages import OptionsBySubject
from omni_launch.cli.load_options import CONCURRENCY, positive_seconds, request_options
from omni_launch.contracts.errors import LaunchError
from omni_launch.launch.own_requests import target_of_run
from omni_launch.smoke.bottleneck import StageLimits
from omni_launch.smoke.client import SmokeError, SmokeTarget
from omni_launch.smoke.endpoints import ENDPOINTS, Request
from omni_launch.smoke.waves import DEFAULT_CONCURRENCY, Load, run_smoke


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


@click.command("smoke", cls=OptionsBySubject, context_settings={"show_default": True})
@click.argument("name", required=False)
@click.option("--url", callback=_url, help="Test the server at this URL, whoever started it.")
@click.option("--endpoint", type=click.Choice(list(ENDPOINTS)), help="[default: from the pipeline's output]")
@click.option("--concurrency", type=CONCURRENCY, default=DEFAULT_CONCURRENCY, help="Requests at once.")
@click.option("--waves", type=click.IntRange(min=1), default=1, help="How many waves, one after another.")
@click.option("--duration", type=float, metavar="SECONDS", callback=positive_seconds, help="A steady load, not waves.")
@click.option("--stream", is_flag=True, help="Ask for streamed answers (chat and speech).")
@request_options
@click.option("--api-key", envvar="VLLM_API_KEY", show_envvar=True, callback=_api_key, help="The server's key.")
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text")
def smoke(
    name: str | None,
    url: str | None,
    endpoint: str | None,
    api_key: str | None,
    output_format: str,
    **options: Any,
) -> None:
    """Send requests to a running deployment, check every answer, and name the slow stage.

    Exits 1 if any request fails or hangs.

    \b
    Example:
      omni-launch smoke tts --concurrency 10 --duration 30 --stream
    """
    if name and url:
        raise click.UsageError("give either NAME or --url, not both")
    if options["duration"] and options["waves"] > 1:
        raise click.UsageError("give either --waves or --duration, not both")
    if url:
        server, request, limits = (
            SmokeTarget(url, api_key),
            Request(endpoint) if endpoint else None,
            list[StageLimits](),
        )
    else:
        server, request, limits = target_of_run(name, api_key, endpoint)
    try:
        report = run_smoke(server, request, Load(**options), limits)
    except SmokeError as error:
        if output_format == "json":
            failure = {"smoke_version": 1, "ok": False, "url": server.shown_url, "error": str(error)}
            click.echo(json.dumps(failure, indent=2))
        raise LaunchError(f"{server.shown_url}: {error}") from None
    if options["stream"] and not report.request.stream:
        click.echo(f"note: the {report.request.endpoint} endpoint does not stream", err=True)
    click.echo(report.to_json() if output_format == "json" else report.to_text())
    if any(result.status == 401 for result in report.results):
        click.echo("help: give the server's key with --api-key or VLLM_API_KEY", err=True)
    if not report.ok:
        raise click.exceptions.Exit(1)
