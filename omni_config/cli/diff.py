"""`omni-config diff`."""

import os
from typing import Any

import click

from omni_config.cli.inputs import echo_findings
from omni_config.cli.options import input_options, wants_color
from omni_config.diff.changes import changes_between
from omni_config.diff.compare import Side, differences_of_plans
from omni_config.diff.formats import as_json, as_markdown, as_text
from omni_config.diff.sides import SideError, named_platforms
from omni_config.locate import locate_one
from omni_config.model.unknowns import note_on
from omni_config.project.deployment import Deployment
from omni_config.project.revisions import Revision
from omni_config.text.wording import listing, printable

_COLORS = {"- ": "red", "+ ": "green"}


@click.command("diff")
@click.argument("a", required=False)
@click.argument("b", required=False)
@input_options()
@click.option("--from-target", metavar="RELEASE", help="The release to resolve A for.  [default: --target]")
@click.option("--to-target", metavar="RELEASE", help="The release to resolve B for.  [default: --target]")
@click.option("--format", "form", type=click.Choice(["text", "json", "markdown"]), default="text", show_default=True)
@click.pass_context
def command(
    ctx: click.Context,
    /,
    a: str | None,
    b: str | None,
    from_target: str | None,
    to_target: str | None,
    form: str,
    **options: Any,
) -> None:
    """Compare what two deploy files resolve to, or every deployment of the repository with a revision.

    A and B are each a file, FILE:LINE, REV:path in git, or a model. A alone is a git revision.
    With one of these, or --model, --from-target and --to-target show what an upgrade changes.
    It also says what has to restart, and which findings the change adds or removes.
    Exits with 0 if the plans are the same, 1 if they differ, and 2 on trouble.

    \b
    Example:
      omni-config diff HEAD:deploy.yaml deploy.yaml
    """
    if b is None and not (from_target or to_target):
        ctx.exit(_since(a or "", form, options))
    try:
        one, other = Side.pair(_side(a, from_target, options), _side(b or a, to_target, options))
    except SideError as error:
        click.echo(str(error), err=True)
        ctx.exit(2)
    changes = changes_between(one, other)
    differences = changes.differences
    _print({"text": as_text, "json": as_json, "markdown": as_markdown}[form](changes), form, is_same=not differences)
    if unknown := [*one.analysis.unknown, *other.analysis.unknown]:
        echo_findings([note_on(unknown)])
    if not differences and (elsewhere := _other_platforms_that_differ(one, other)):
        note = (
            f"note: the plans are the same on {other.plan.platform}, but differ on {listing(elsewhere)}; see --platform"
        )
        click.echo(printable(note), err=True)
    ctx.exit(1 if differences else 0)


def _side(name: str | None, target: str | None, options: dict[str, Any]) -> tuple[str, Deployment]:
    label = name or options["model"] or options["pipeline"]
    if label is None:
        raise click.UsageError("give a file, a model, or --pipeline")
    given = options | {"target": target or options["target"]}
    return label, locate_one([name] if name else [], given, as_served=False).resolvable()


def _since(name: str, form: str, options: dict[str, Any]) -> int:
    from omni_config.diff.repository import changes_since
    from omni_config.diff.repository_formats import changes_as_json, changes_as_markdown, changes_as_text

    usage = "give two files, or one with --from-target and --to-target, or a git revision"
    if not name or ":" in name.partition("{")[0] or os.path.isfile(name):
        raise click.UsageError(usage)
    try:
        revision = Revision.named(name)
    except OSError as error:
        raise click.UsageError(printable(f"{error.strerror}: {usage}")) from None
    since = changes_since(revision, options)
    formats = {"text": changes_as_text, "json": changes_as_json, "markdown": changes_as_markdown}
    _print(formats[form](since), form, is_same=not since.differing)
    return 1 if since.differing else 0


def _print(text: str, form: str, *, is_same: bool) -> None:
    """As with diff(1), no text on standard output means no difference."""
    for line in text.split("\n")[:-1]:
        color = _COLORS.get(line[:2]) if form == "text" and wants_color() else None
        click.echo(click.style(line, fg=color) if color else line, color=wants_color(), err=is_same and form == "text")


def _other_platforms_that_differ(*sides: Side) -> list[str]:
    found = []
    for platform in named_platforms(*(side.resolution for side in sides)):
        try:
            if differences_of_plans(*(Side.of(side.name, side.analysis.again(platform=platform)) for side in sides)):
                found.append(platform)
        except SideError:
            continue
    return found
