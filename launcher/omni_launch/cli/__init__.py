"""The `omni-launch` command."""

import os
import signal
import sys
from importlib import import_module
from typing import Any, ClassVar

import click

from omni_config.text.credential_spans import mask_prose
from omni_config.text.help_pages import CommandsByTask
from omni_config.text.usage_errors import masked_usage_errors
from omni_launch.contracts.errors import LaunchError

# Loaded on use: `status` should not wait for the compiler.
_COMMANDS = {
    "serve": "omni_launch.cli.serve",
    "status": "omni_launch.cli.operate",
    "logs": "omni_launch.cli.operate",
    "stop": "omni_launch.cli.operate",
    "restart": "omni_launch.cli.operate",
    "apply": "omni_launch.cli.apply",
    "smoke": "omni_launch.cli.smoke",
    "tune": "omni_launch.cli.tune",
    "weights": "omni_launch.cli.weights",
    "export": "omni_launch.cli.export",
}
_NEED_LINUX = ("status", "logs", "stop", "restart", "apply", "weights")


class _LaunchCommands(CommandsByTask):
    tasks: ClassVar = {
        "Serve": ("serve", "apply", "restart", "stop"),
        "Why did it fail": ("status", "logs"),
        "Why is it slow": ("smoke", "tune"),
        "Clusters and the weight store": ("export", "weights"),
    }

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(_COMMANDS[cmd_name]), cmd_name) if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with masked_usage_errors():
                return super().invoke(ctx)
        except LaunchError as error:
            raise click.ClickException(mask_prose(str(error))) from None


@click.group(cls=_LaunchCommands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="omni-config", prog_name="omni-launch")
def main() -> None:
    """Run a checked deployment on vLLM-Omni, supervise it, and leave nothing behind."""
    if click.get_current_context().invoked_subcommand in _NEED_LINUX and not sys.platform.startswith("linux"):
        raise click.ClickException("vLLM-Omni runs on Linux only, so there are no runs here.")
    if os.getpid() == 1:  # The kernel drops a container's SIGTERM until there is a handler.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
