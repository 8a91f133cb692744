"""`omni-config merge`."""

from typing import Any

import click

from omni_config.cli.options import input_options
from omni_config.diff.sides import SideError
from omni_config.edit.output import deliver
from omni_config.locate import locate_file
from omni_config.merge.merger import merge


@click.command("merge")
@click.argument("base")
@click.argument("ours")
@click.argument("theirs")
@input_options()
@click.option("-o", "--output", metavar="OUT", help="Where to write the result.  [default: standard output]")
@click.option("--path", metavar="FILE", help="The file's real path, from which bases and the pipeline are found.")
@click.pass_context
def command(
    ctx: click.Context, /, base: str, ours: str, theirs: str, output: str | None, path: str | None, **options: Any
) -> None:
    """Merge the changes of THEIRS into OURS, and check that those of both sides keep their effect.

    Where git's merge of the text is right, that is the result; the report goes to standard error. Exits with 0 if
    the merge is clean, 1 if the result has conflict markers, and 2 on trouble, when nothing is written.

    \b
    As a git merge driver:
      git config merge.omni-config.driver 'omni-config merge %O %A %B --path %P -o %A'
      echo 'deploy/*.yaml merge=omni-config' >> .gitattributes

    \b
    Example:
      omni-config merge base.yaml ours.yaml theirs.yaml -o merged.yaml
    """
    try:
        result = merge([base, ours, theirs], locate_file(path or ours, options), path)
    except SideError as error:
        click.echo(str(error), err=True)
        ctx.exit(2)
    deliver(result.text, output, [ours, theirs])
    click.echo(result.report(), err=True)
    ctx.exit(1 if result.conflicts else 0)
