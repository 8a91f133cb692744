"""The report of a migration: the file's remarks, the flags as the target takes them, and what is still wrong."""

import shlex
from collections.abc import Iterator

from omni_config.migrate.legacy_flags import rewrite_flags
from omni_config.migrate.migration import Migration, analyse_text
from omni_config.migrate.remarks import Remark, format_remarks
from omni_config.model.reasons import Reason
from omni_config.project.deployment import Deployment
from omni_config.resolve.resolution import Resolution
from omni_config.text.credentials import mask_argv
from omni_config.text.masking import mask_line
from omni_config.text.wording import printable

_UNNAMED = "DEPLOY.yaml"


def summarise(migration: Migration, deployment: Deployment, output: str | None) -> str:
    inputs = deployment.inputs
    draft, remarks = migration.draft, list(migration.remarks)
    flags: list[str] = []
    file = output or _UNNAMED
    if inputs.serve_flags:
        flags, changes = rewrite_flags(inputs.serve_flags, file, migration.release)
        remarks += changes
    analysis = analyse_text(deployment.changed(file=file, serve_flags=flags), migration.text)
    remarks += _changed_by_flags(analysis.resolution, migration)
    title = f"Migrated {inputs.file} to {draft.pipeline} for vllm-omni {migration.release.version}"
    lines = [printable(f"{title}; the pipeline was found from {draft.evidence}."), format_remarks(remarks)]
    if analysis.errors:
        lines += ["", "Still to mend (`omni-config check` has the details):"]
        lines += [printable(mask_line(f"  {finding.message}")) for finding in analysis.errors]
    if flags:
        lines += ["", "Serve flags:", printable(f"  {shlex.join(mask_argv(flags))}")]
    return "\n".join(lines)


def _changed_by_flags(resolution: Resolution, migration: Migration) -> Iterator[Remark]:
    for node, fate in resolution.fates():
        if fate.reason is Reason.FLAG and fate.by and len(fate.by.path) == 1 and node.source.kind == "deploy":
            text = f"used to beat `{fate.by.name}`, and now the flag wins"
            yield Remark("differs", migration.draft.origin(node.path), text)
        elif node.source.kind == "flag" and fate.status == "ignored":
            yield Remark("differs", None, f"`{node.name}` has no effect: {fate.detail}")
