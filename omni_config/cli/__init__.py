"""The `omni-config` command."""

import importlib
import io
import sys
from typing import Any, ClassVar

import click

from omni_config.model.findings import ConfigError, NamingError
from omni_config.report import format_findings
from omni_config.text.full_disk import full_disk_reported
from omni_config.text.help_pages import CommandsByTask
from omni_config.text.masking import harmless
from omni_config.text.usage_errors import masked_usage_errors


class _Commands(CommandsByTask):
    """Imports only the command that is run, which is most of what keeps a check fast."""

    tasks: ClassVar = {
        "Will it start and fit": ("check", "fit", "render", "explain"),
        "Why did it fail": ("diagnose",),
        "Write and change deploy files": ("init", "diff", "merge", "migrate"),
        "Look things up": ("rules", "pipelines", "schema"),
        "Editors and other releases": ("server", "sync"),
    }

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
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
