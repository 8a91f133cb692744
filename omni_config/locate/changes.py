"""The deployments that a commit touches."""

import os
from collections.abc import Sequence
from pathlib import Path

from omni_config.analysis import analyse
from omni_config.locate.discovery import Found, search
from omni_config.locate.project import Project
from omni_config.project.deployment import Deployment
from omni_config.project.revisions import git


def affected_by(paths: Sequence[Path], project: Project) -> tuple[Found, list[Deployment]]:
    tree = project.tree
    changed = {os.path.abspath(path) for path in paths} | _removed(tree.root)
    changed |= {file for path in paths if os.path.isdir(path) for file in tree.walk(os.path.abspath(path))}
    present = [path for path in paths if os.path.exists(path)]
    found = search([*present, project.root], tree, project.finder, as_found=True)
    lost = {os.path.basename(path) for path in changed if not os.path.exists(path)}
    analyses = map(analyse, project.gather(found))
    deployments = [it.deployment for it in analyses if it.files & changed or it.lost_files & lost]
    return found.among(changed), deployments


def _removed(root: str) -> set[str]:
    """pre-commit names no file that was deleted, and only the new name of one that was renamed."""
    ends = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    change = f"{ends[0]}...{ends[1]}" if all(ends) else "HEAD"
    try:
        names = git("diff", "--name-only", "-z", "--no-renames", "--diff-filter=D", "--end-of-options", change, "--")
    except OSError:
        return set()
    return {os.path.join(root, os.fsdecode(name)) for name in names.split(b"\0") if name}
