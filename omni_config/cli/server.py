"""`omni-config server`."""

from importlib.util import find_spec

import click


@click.command("server")
# VS Code's client adds this by itself.
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)
def command() -> None:
    """Serve an editor over the Language Server Protocol.

    The editor starts this command, and talks to it over standard input and output.

    \b
    Example:
      omni-config server --stdio
    """
    if find_spec("pygls") is None:
        raise click.UsageError("the language server needs the extra `lsp`: pip install 'omni-config[lsp]'")
    from omni_config.lsp.server import serve

    serve()
