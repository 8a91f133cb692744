"""`omni-config check --fix`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from omni_config import edit
from omni_config.lint.fixing import fix_file, unified_diff
from omni_config.project.deployment import Deployment
from omni_config.project.deployments import Project
from omni_config.resolve.inputs import Inputs
from omni_config.sources.files import read_disk
from omni_config.text.masking import harmless
from omni_config.text.wording import counted


def fix_files(
    files: Sequence[Path], checked: Sequence[Deployment], project: Project, *, unsafe: bool, diff: bool
) -> int:
    """The exit code: 2 if a file could not be written. Scripts and manifests are never edited."""
    code = 0
    for file in filter(os.path.isfile, files):
        path, own = os.path.abspath(file), project.alone(file)
        users = [it for it in checked if path in it.files and os.path.abspath(it.file or "") != path]
        users = list({it.place: it for it in (*project.users_of(file), *users)}.values())
        dependants = [_as_deploy_file(user) for user in users]
        ignored = own.settings.ignored_rules(file)
        fixed = fix_file(_as_served(own, users), ignored, dependants, unsafe=unsafe)
        if fixed and fixed.held_back:
            reason = "a fix could change what runs in another file, command or platform that uses it"
            click.echo(harmless(f"left {counted(fixed.held_back, 'finding')} in {file}: {reason}"), err=True)
        if fixed is None or not fixed.count:
            continue
        outcome = f"{'would fix' if diff else 'fixed'} {counted(fixed.count, 'finding')} in {file}"
        removed = []
        if diff:
            click.echo("\n".join(unified_diff(fixed, str(file))))
        else:
            try:
                edit.write_atomically(file, fixed.after)
            except OSError as error:
                code, outcome = 2, f"error: cannot write {file}: {str(error.strerror).lower()}"
            else:
                removed = fixed.removed(str(file))
        click.echo("\n".join([harmless(outcome), *removed]), err=True)
    return code


def _as_served(own: Deployment, users: Sequence[Deployment]) -> Inputs:
    """With the model and release of a command that uses the file. A fix needs every value, so nothing is unknown."""
    inputs = replace(own.inputs, environment=None)
    user = next((it for it in users if it.command), None)
    if user is None:
        return inputs
    model = inputs.model or user.resolution.model
    return replace(inputs, model=model, target=user.inputs.target, target_stands_in=user.inputs.target_stands_in)


def _as_deploy_file(user: Deployment) -> Inputs:
    """A command has its own names for the files, by which it would not see an edit."""
    run = user.resolution
    if user.command is None or not run.documents or run.documents[0].text is None:
        return user.inputs
    flags = run.flags.without("deploy_config")
    return replace(user.inputs, file=run.documents[0].file, model=run.model, serve_flags=flags, read=read_disk)
