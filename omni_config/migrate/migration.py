"""Migrates one file: drafts it, asks the resolver what the target makes of each setting, and acts on the answer."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from omni_config.analysis import Analysis, analyse
from omni_config.edit import Editor
from omni_config.edit.references import written_out
from omni_config.migrate.draft import Draft
from omni_config.migrate.identify import identify
from omni_config.migrate.legacy import RefusedError, read_stages
from omni_config.migrate.remarks import Remark
from omni_config.model.fates import Outcome
from omni_config.model.findings import Finding
from omni_config.model.nodes import Node, Source
from omni_config.model.reasons import Reason
from omni_config.project.deployment import Deployment
from omni_config.releases.release import Release
from omni_config.releases.selection import select_release
from omni_config.resolve.resolution import Resolution
from omni_config.sources.files import load_document
from omni_config.text.wording import listing

_HARMLESS = {
    Reason.UNSET: "empty, which is the same as leaving it out",
    Reason.RECOMPUTED: "the engine works out",
    Reason.REDUNDANT_EDGE: "the registry owns",
}
_LOST = (Reason.NOT_PASSED_ON, Reason.NESTED_PARALLEL, Reason.FIXED_BY_PIPELINE)
_COMMENT = re.compile(r"(?:^|\s)#+\s*(\S.*?)\s*$")


@dataclass(frozen=True)
class Migration:
    text: str
    draft: Draft
    release: Release
    remarks: list[Remark]


def draft_of(text: str, deployment: Deployment, mode: str | None = None) -> Draft:
    inputs = deployment.inputs
    release, _ = select_release(inputs.target, inputs.pipelines)
    root = written_out(text, str(inputs.file), Source("deploy", 0))
    stages = read_stages(root, mode)
    entry, evidence = identify(stages, root.value["stage_args"], deployment, release)
    return Draft(text, root, stages, entry, release, evidence)


def migrate(deployment: Deployment, mode: str | None = None) -> Migration:
    """Raises RefusedError, with places in the legacy file, unless the target's resolver accepts the result."""
    document = load_document(deployment.file or Path(), Source("deploy", 0), deployment.inputs.read)
    old_text = document.text or ""
    draft = draft_of(old_text, deployment, mode)
    resolution = analyse_text(deployment.changed(serve_flags=()), draft.text).resolution
    if not resolution.resolves:
        raise RefusedError([in_legacy_file(f, draft) for f in resolution.ledger.findings if f.severity == "error"])
    editor, remarks = Editor(draft.text), list(draft.remarks)
    for node, fate in resolution.fates():
        if fate.status == "in-force" or fate.reason in (Reason.UNUSED_CONNECTOR, Reason.OTHER_END):
            continue
        remark = _remark(node, fate, draft, resolution)
        if fate.reason in (*_HARMLESS, *_LOST) or (fate.reason is Reason.NO_CHUNKING and not node.value):
            editor.remove(node.path, with_comments=True)
        if remark.node:
            remarks.append(remark)
    remarks += _lost_comments(old_text, editor.text)
    text = editor.text.replace("\n", "\r\n") if "\r\n" in old_text else editor.text
    return Migration(text, draft, resolution.release, remarks)


def analyse_text(deployment: Deployment, text: str) -> Analysis:
    """As if its file held `text`."""
    return analyse(deployment.changed({str(deployment.file): text}))


def in_legacy_file(finding: Finding, draft: Draft) -> Finding:
    """The finding at the place of the legacy file that the setting came from."""
    if finding.file is None:
        return finding
    origin = draft.origin(finding.node.path) if finding.node else None
    line, column = (origin.location.line, origin.location.column) if origin else (None, None)
    return replace(finding, line=line, column=column, node=origin, related=())


def _remark(node: Node, fate: Outcome, draft: Draft, resolution: Resolution) -> Remark:
    origin = draft.origin(node.path)
    if fate.reason in _HARMLESS:
        return Remark("dropped", origin, _HARMLESS[fate.reason])
    if fate.reason is Reason.NO_CHUNKING and not node.value:
        return Remark("dropped", origin, "a single stage has no use for")
    if fate.reason is Reason.FIXED_BY_PIPELINE and _restates(node, resolution):
        return Remark("dropped", origin, "the pipeline fixes")
    if fate.reason in _LOST:
        return Remark(
            "differs" if fate.reason is Reason.FIXED_BY_PIPELINE else "not carried",
            origin,
            f"is dropped: {fate.detail}",
        )
    return Remark("differs", origin, f"is kept, but has no effect: {fate.detail}")


def _restates(node: Node, resolution: Resolution) -> bool:
    stage_id, path = node.address
    if stage_id is None:
        return False
    fixed = resolution.stages[stage_id].topology.sampling_constraints.get(path[-1])
    written = node.plain()
    both_lists = isinstance(written, list) and isinstance(fixed, list)
    return all(item in fixed for item in written) if both_lists else bool(written == fixed)


def _lost_comments(old: str, new: str) -> list[Remark]:
    kept = {match[1] for line in new.splitlines() if (match := _COMMENT.search(line))}
    lines = [
        number
        for number, line in enumerate(old.splitlines(), 1)
        if (match := _COMMENT.search(line)) and match[1] not in kept
    ]
    text = f"the comments on {'lines' if len(lines) > 1 else 'line'} {listing(lines)}, whose settings are gone"
    return [Remark("not carried", None, text)] if lines else []
