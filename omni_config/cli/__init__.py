"""The `omni-config` command."""

import importlib
import io
import sys
from typing import Any

import click

from omni_config.model.findings import ConfigError, NamingError
from omni_config.report import format_findings
from omni_config.text.full_disk import full_disk_reported
from omni_config.text.masking import harmless
from omni_config.text.usage_errors import masked_usage_errors

_COMMANDS = (
    "check",
    "render",
    "explain",
    "fit",
    "diagnose",
    "diff",
    "merge",
    "migrate",
    "init",
    "pipelines",
    "rules",
    "schema",
    "server",
    "sync",
)


class _Commands(click.Group):
    """Imports only the command that is run, which is most of what keeps a check fast."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"omni_config.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            with masked_usage_errors(), full_disk_reported():
                return super().invoke(ctx)
        except NamingError as error:
            click.echo(harmless(f"error: {error.findings[0].message}"), err=True)
            ctx.exit(2)
        except ConfigError as error:
            click.echo(format_findings(error.findings), err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="omni-config")
def main() -> None:
    """Show what a vLLM-Omni deployment will really run, without a GPU and without the engine."""
