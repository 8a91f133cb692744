"""`omni-config migrate`."""

from dataclasses import replace
from typing import Any

import click

from omni_config.analysis import analyse
from omni_config.cli.options import TakesServeFlags, input_options, names_argument, wants_color
from omni_config.edit.output import deliver, descriptor_of
from omni_config.locate import locate_file, locate_one
from omni_config.migrate.legacy import RefusedError
from omni_config.migrate.legacy_flags import named_file
from omni_config.migrate.migration import migrate
from omni_config.migrate.summary import summarise
from omni_config.migrate.upgrade import upgrade
from omni_config.project.deployment import Deployment
from omni_config.releases.selection import default_release, select_release, sorts_before
from omni_config.report import format_findings


@click.command("migrate", cls=TakesServeFlags)
@names_argument
@input_options()
@click.option("-o", "--output", metavar="OUT", help="Where to write the deploy file.  [default: standard output]")
@click.option("--mode", metavar="NAME", help="For a file with `modes`: the mode whose stages to migrate.")
@click.option("--from", "since", metavar="VERSION", help="The release that a deploy file was written for.")
@click.option("--bundled", metavar="NAME", help="With --from: the file that it is a copy of.  [default: the closest]")
@click.pass_context
def command(
    ctx: click.Context,
    /,
    names: tuple[str, ...],
    output: str | None,
    mode: str | None,
    since: str | None,
    bundled: str | None,
    **options: Any,
) -> None:
    """Bring a legacy `stage_args` file, or a deploy file of another release, to the target.

    FILE may be a script or a manifest, whose command then gives the file and the flags.
    With --from, your edits of a bundled file are put on the target's values for that file.
    Whatever is dropped or changed is listed on standard error, followed by the SERVE_FLAGS as the target takes them.
    Exits with 0 if the file was migrated, 1 if it cannot be, and 2 if it cannot be read or written.

    \b
    Example:
      omni-config migrate old.yaml --target 0.30.0 -o deploy.yaml
    """
    if bundled and not since:
        raise click.UsageError("--bundled needs --from")
    if since and (mode or options["serve_flags"]):
        raise click.UsageError("--mode and serve flags are for legacy files, which take no --from")
    deployment = _file_to_migrate(names, options, since)
    new_file = output if output and output != "-" and descriptor_of(output) is None else None
    try:
        if since:
            upgraded = upgrade(deployment, since, new_file, bundled)
            text, report = upgraded.text, upgraded.report()
        else:
            migration = migrate(deployment, mode)
            text, report = migration.text, summarise(migration, deployment, new_file)
    except RefusedError as error:
        click.echo(format_findings(error.findings, wants_color(err=True)), err=True)
        ctx.exit(1)
    deliver(text, output, [str(deployment.file)])
    click.echo(report, err=True)


def _file_to_migrate(names: tuple[str, ...], options: dict[str, Any], since: str | None) -> Deployment:
    deployment = locate_one(names, options, as_served=False)
    named = named_file(deployment.inputs.serve_flags)
    if deployment.command is not None:
        files = deployment.command.surroundings.files
        path = files.find(named) if named else None
        if not isinstance(path, str):
            raise click.UsageError("that command names no deploy file of this repository")
        given: dict[str, Any] = {"model": options["model"] or analyse(deployment).resolution.model}
        if since is None:
            given["serve_flags"] = deployment.inputs.serve_flags
        deployment = locate_file(files.tree.label(path), options | given)
    elif deployment.file is None:
        if named is None:
            raise click.UsageError("give the file, as FILE or with `-- --stage-configs-path FILE`")
        deployment = locate_file(named, options | {"model": options["model"] or next(iter(names), None)})
    return _for_the_destination(deployment, since)


def _for_the_destination(deployment: Deployment, since: str | None) -> Deployment:
    """A pin may name the release that the file is leaving, and then the newest stable one is meant."""
    if deployment.pin is None:
        return deployment.resolvable()
    pinned = select_release(deployment.inputs.target, deployment.inputs.pipelines)[0]
    is_left = pinned.names_only or (since is not None and not sorts_before(since, pinned.version))
    newest = default_release(deployment.inputs.pipelines).version
    if is_left and sorts_before(pinned.version, newest):
        return deployment.changed(target=newest)
    return replace(deployment, pin=None)
