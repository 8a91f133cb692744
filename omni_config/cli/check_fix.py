"""`omni-config check --fix`."""

import os
from collections.abc import Sequence

import click

from omni_config import edit
from omni_config.lint.fixing import fix_file, unified_diff
from omni_config.project.deployment import Deployment
from omni_config.text.masking import harmless
from omni_config.text.wording import counted


def fix_files(deploy_files: Sequence[Deployment], *, unsafe: bool, diff: bool) -> int:
    """The exit code: 2 if a file could not be written. Scripts and manifests are never edited."""
    code = 0
    for deployment in deploy_files:
        file = deployment.file
        if file is None or not os.path.isfile(file):
            continue
        fixed = fix_file(deployment, unsafe=unsafe)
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
