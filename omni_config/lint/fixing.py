"""Applies the fixes that findings offer. A safe fix is kept only if it is seen to change no plan."""

import contextlib
import difflib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from omni_config.analysis import analyse, platforms_of
from omni_config.edit import EditError, Editor, path_to
from omni_config.model.findings import Fix
from omni_config.model.keys import FILE_FLAGS
from omni_config.model.unknowns import or_unknown
from omni_config.project.deployment import Deployment
from omni_config.releases.selection import installed_version, known_releases, select_release, sorts_before
from omni_config.resolve.inputs import ALL_PLATFORMS, Inputs
from omni_config.resolve.resolution import Resolution
from omni_config.rules.fix_safety import can_prove, is_never_read, knows_the_release
from omni_config.sources.files import read_disk
from omni_config.text.masking import harmless, mask_lines, yaml_lines

# One fix can uncover another, as when a corrected name turns out to be overridden.
_MOST_ROUNDS = 10


@dataclass(frozen=True)
class Fixed:
    before: str
    after: str
    count: int
    held_back: int
    """Safe for this deployment, but not shown to be so for every use of the file."""

    def removed(self, name: str) -> list[str]:
        """A line of output for each line that is gone or has changed, so that no comment goes without a word."""
        before, after = (yaml_lines(text.removeprefix("\ufeff")) for text in (self.before, self.after))
        shown = mask_lines(before)
        return [
            harmless(f"  {'removed' if change == 'delete' else 'changed'} {name}:{index + 1}: {shown[index].strip()}")
            for change, start, end, _, _ in difflib.SequenceMatcher(None, before, after).get_opcodes()
            for index in range(start, end)
            if change != "equal" and before[index].strip()
        ]


def fix_file(deploy_file: Deployment, *, unsafe: bool) -> Fixed | None:
    """Its fixed text. The plans of the commands and overlays that read it must not change either."""
    path = os.path.abspath(deploy_file.file or "")
    own = deploy_file.changed(environment=None)  # A fix needs every value, so nothing is unknown.
    try:
        before = text = own.inputs.read(Path(path)).decode()
    except (OSError, UnicodeDecodeError):
        return None
    count = held_back = 0
    for _ in range(_MOST_ROUNDS):
        findings = analyse(own.changed({path: text})).findings
        fixes = [it.fix for it in findings if it.fix and (it.fix.safe or unsafe)]
        edited, applied = apply_fixes(text, [fix for fix in fixes if not fix.safe])
        if not applied and fixes:
            uses = [own, *map(_as_deploy_file, deploy_file.readers_of(path))]
            edited, applied = _apply_safe(text, [fix for fix in fixes if fix.safe], path, uses)
        if not applied or edited == text:
            held_back = sum(fix.safe for fix in fixes)
            break
        text, count = edited, count + applied
    return Fixed(before, text, count, held_back) if count or held_back else None


def unified_diff(fixed: Fixed, name: str) -> Iterator[str]:
    """With credentials masked, like all output."""
    before, after = (mask_lines(text.replace("\r\n", "\n").splitlines()) for text in (fixed.before, fixed.after))
    return map(harmless, difflib.unified_diff(before, after, name, name, lineterm=""))


def _as_deploy_file(reader: Deployment) -> Deployment:
    """A command's file has to stay when its flags are taken away."""
    resolution = analyse(reader).resolution
    if reader.command is None or not resolution.documents or resolution.documents[0].text is None:
        return reader
    flags = resolution.flags.without(*FILE_FLAGS)
    return reader.changed(file=resolution.documents[0].file, model=resolution.model, serve_flags=flags, read=read_disk)


def apply_fixes(text: str, fixes: Sequence[Fix]) -> tuple[str, int]:
    if not fixes:
        return text, 0
    editor, applied = Editor(text), 0
    routes = [[path_to(editor.root, node) for node in fix.nodes] for fix in fixes]
    if all(fix.action == "remove" for fix in fixes):
        with contextlib.suppress(EditError):
            editor.update({}, [path for paths in routes for path in paths])
            return editor.text, len(fixes)
    for fix, paths in zip(fixes, routes, strict=True):
        unedited = editor.text
        try:
            for path in paths:
                if fix.action == "remove":
                    editor.remove(path)
                elif fix.action == "rename":
                    editor.rename(path, fix.to)
                else:
                    editor.set(path, fix.to)
            applied += 1
        except EditError:
            editor = Editor(unedited)
    return editor.text, applied


def _apply_safe(text: str, fixes: list[Fix], path: str, deployments: Sequence[Deployment]) -> tuple[str, int]:
    # The file may also be served on another platform, or without today's flags.
    uses = [
        it.changed(target=target, platform=platform, serve_flags=flags)
        for it in deployments
        for target in _releases_that_may_run(it.inputs)
        for platform in {*platforms_of(it.inputs), *platforms_of(it.changed(platform=ALL_PLATFORMS).inputs)}
        for flags in {tuple(it.inputs.serve_flags), ()}
    ]

    def resolved(deployment: Deployment, text: str) -> Resolution:
        return analyse(deployment.changed({path: text})).resolution.without_further_flags

    expected = [_outcome(resolved(it, text)) for it in uses]

    def changes_nothing(chosen: list[Fix]) -> bool:
        edited = apply_fixes(text, chosen)[0]
        return all(_outcome(resolved(it, edited)) == was for it, was in zip(uses, expected, strict=True))

    def harmless_among(candidates: list[Fix], kept: list[Fix]) -> list[Fix]:
        if changes_nothing([*kept, *candidates]):
            return [*kept, *candidates]
        if len(candidates) <= 1:
            return kept
        half = len(candidates) // 2
        return harmless_among(candidates[half:], harmless_among(candidates[:half], kept))

    own, *others = (resolved(it, text) for it in deployments)
    if not all(map(knows_the_release, others)):
        return text, 0
    provable = [fix for fix in fixes if is_never_read(fix, own) or all(can_prove(fix, other) for other in others)]
    return apply_fixes(text, harmless_among(provable, []))


def _releases_that_may_run(inputs: Inputs) -> list[str]:
    """Where nothing names one, the file may have been written for a newer release than the default."""
    judged = select_release(inputs.target, inputs.pipelines)[0].version
    if inputs.target or installed_version():
        return [judged]
    return [name for name in known_releases(inputs.pipelines) if not sorts_before(name, judged)]


def _outcome(resolution: Resolution) -> object:
    """The plan; while there is none, the errors and as much as is resolved."""
    if resolution.plan is not None:
        return resolution.plan
    errors = [(it.rule, it.key) for it in resolution.ledger.findings if it.severity == "error"]
    settings = [{it.address: it.value for it in resolution.settings(stage)} for stage in (None, *resolution.stages)]
    return errors, settings, or_unknown(lambda: _links(resolution))


def _links(resolution: Resolution) -> object:
    return [(it.from_stage, it.to_stage, it.definition.as_written()) for it in resolution.links if it.definition]
