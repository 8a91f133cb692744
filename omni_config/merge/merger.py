"""The merge from end to end: git's text if that is right, else setting by setting, else conflict markers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from omni_config.diff.sides import SideError
from omni_config.edit import EditError, Editor
from omni_config.edit.comments import Comments
from omni_config.edit.spellings import repeats_a_stage
from omni_config.merge.account import Reporter, fates_of
from omni_config.merge.effects import Effects, Spot, Wish
from omni_config.merge.loading import Loaded, load_versions, new_errors, read_texts
from omni_config.merge.mending import mend
from omni_config.merge.textual import TextMerge, merge_texts, saved_like, with_markers
from omni_config.merge.versions import UnknowableError, Version
from omni_config.migrate.remarks import format_remarks
from omni_config.model.fates import Outcome
from omni_config.model.findings import ConfigError
from omni_config.model.nodes import KeyPath
from omni_config.model.reasons import Reason
from omni_config.project.deployment import Deployment
from omni_config.text.wording import counted, printable

_GITS_OWN_FILE = ".merge_file_"
_FOUNDATIONS = (("base_config",), ("pipeline",))
_MISFIT = "the two sides' changes do not fit together"


@dataclass(frozen=True)
class Merge:
    text: str
    carried: list[str] = field(default_factory=list)
    dead: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    preface: str = ""

    def report(self) -> str:
        lines = [self.preface] if self.preface else []
        for heading, items in (
            ("Carried over", self.carried),
            ("Carried over, with no effect in this file alone", self.dead),
            ("Dropped", self.dropped),
            ("Conflicts", self.conflicts),
        ):
            lines += [f"{heading}:", *(f"  {printable(item)}" for item in items)] if items else []
        return "\n".join(lines) or "THEIRS changes no setting."


def merge(files: Sequence[str], deployment: Deployment, real_path: str | None = None) -> Merge:
    """Merge BASE, OURS and THEIRS. Raises SideError if a side cannot be used, unless git is the caller."""
    texts = read_texts(files)
    textual = merge_texts(texts)
    try:
        return _Merger(load_versions(files, texts, deployment, real_path), textual).merge()
    except SideError as error:
        # Git would show the file as conflicted, without markers and without the changes of THEIRS.
        if textual is None or not (real_path or Path(files[1]).name.startswith(_GITS_OWN_FILE)):
            raise SideError(f"{error.title}; nothing was merged", error.findings, error.read) from None
        reason = str(error)
    except UnknowableError as error:
        reason = printable(str(error))
    textual = textual or TextMerge(with_markers(texts[1], texts[2], []), texts[1] == texts[2])
    conflicts = [] if textual.is_clean else ["both sides changed the marked lines"]
    return Merge(textual.text, conflicts=conflicts, preface=f"{reason}; merged as text, and not checked")


class _Merger:
    def __init__(self, loaded: Loaded, textual: TextMerge | None) -> None:
        self._base, self._ours, self._theirs = loaded.versions
        self._renames, self._textual = loaded.renames, textual
        self._effects = Effects(loaded.versions, loaded.platforms)
        self._carrier, self._reporter = self._effects.carrier, Reporter(self._effects)
        self._comments = [Comments(version.editor.text) for version in loaded.versions]

    def merge(self) -> Merge:
        result = self._version_of(self._textual.text) if self._textual and self._textual.is_clean else None
        if result and not (self._effects.contested or self._effects.lost(result, self._ours) or self._errors(result)):
            return self._reported(Merge(result.editor.text), result, [*self._carrier.changes, *self._carrier.clashes])
        try:
            return self._by_setting()
        except EditError as error:
            if self._textual is None or not self._textual.is_clean:
                raise UnknowableError(str(error)) from None
            problem = f"git's merge of the text does not give both sides' changes their effect, and {error}"
            return Merge(with_markers(self._ours.editor.text, self._textual.text, [problem]), conflicts=[problem])

    def _by_setting(self) -> Merge:
        effects, carrier, reporter = self._effects, self._carrier, self._reporter
        if repeats_a_stage(self._theirs.editor.root):
            raise EditError("THEIRS lists a stage twice")
        dead = self._dead_for_certain()
        changes = [key for key in carrier.changes if key not in dead]
        # Where a side has only moved the old value, the other's new one is put in place by its effect.
        placeable = effects.moved_by_us & effects.felt_in_theirs()
        moved = [key for key in carrier.clashes if key in placeable]
        settled = {*dead, *moved, *effects.moved_by_them}
        clashes = {key: None for key in carrier.clashes if key not in settled}
        start = self._clean_lines()
        # With the base or the pipeline in dispute, there is no telling which effect a change should have.
        is_open = not clashes.keys().isdisjoint(_FOUNDATIONS)

        def variant(keys: list[KeyPath], winner: Version) -> tuple[Version, dict[Spot, Wish]]:
            version = replace(self._ours, editor=carrier.carry(keys, start))
            return (version, {}) if is_open else mend(effects, version, winner)

        other, _ = result, lost = variant(changes, self._ours)
        if clashes or effects.contested:
            other, other_lost = variant([*changes, *clashes], self._theirs)
            lost = lost | {spot: wish for spot, wish in other_lost.items() if spot in effects.contested}
        base, ours, theirs = (editor.links() for editor in carrier.editors)
        if (theirs - base) - other.editor.links() or (base - theirs) & (result.editor.links() - (ours - base)):
            raise EditError("THEIRS changes anchors or aliases in lines that cannot be taken as they are")

        text, orphans = Comments(result.editor.text).merged(*self._comments)
        other_text, other_orphans = (
            (text, orphans) if other is result else Comments(other.editor.text).merged(*self._comments)
        )
        conflicts = reporter.conflicts(clashes)
        unwritten = reporter.unwritten(lost)
        unwritten += [f"the setting of this comment is gone: {it}" for it in orphans if it in other_orphans]
        if not conflicts and not unwritten and (errors := self._errors(result)):
            # The messages stay out of the file, since they may quote the value of a variable.
            conflicts = [f"{_MISFIT}: {message}" for message in errors]
            text = with_markers(text, text, [f"{_MISFIT}; `omni-config check` says why"])
        elif conflicts or unwritten:
            text = with_markers(text, other_text, unwritten or (conflicts if text == other_text else []))
        merged = Merge(text, dropped=reporter.dropped(dead), conflicts=conflicts + unwritten)
        if self._ours.draft:
            remarks = format_remarks(self._ours.draft.remarks)
            merged = replace(merged, preface=f"OURS was a legacy file, and is migrated.\n{remarks}\n")
        return self._reported(merged, result, [*changes, *(() if lost else moved)])

    def _dead_for_certain(self) -> dict[KeyPath, Outcome]:
        """New values that the pipeline fixes, unless the pipeline is a guess or a comment speaks for them."""
        theirs, resolution = self._theirs, self._theirs.resolution()
        resolutions = [version.resolution() for version in (self._base, self._ours, theirs)]
        if any(it.pipeline_is_guessed or it.pipeline != resolution.pipeline for it in resolutions):
            return {}
        if "${" in theirs.cells(resolution.inputs.platform)["pipeline",].value:
            return {}
        fates = fates_of(theirs, self._effects.platforms)
        commented = {comment.owner for comment in self._comments[2].counts}
        return {
            key: fate
            for key in [*self._carrier.changes, *self._carrier.clashes]
            if (node := self._carrier.theirs.get(key)) and (fate := fates.get(node.path))
            if fate.reason is Reason.FIXED_BY_PIPELINE and not node.shared and "${" not in str(node.value)
            if tuple(map(str, key)) not in commented
        }

    def _clean_lines(self) -> Editor | None:
        """OURS with the lines of THEIRS that git takes without a conflict, which brings anchors and layout along."""
        own = self._ours.editor.text
        texts = [saved_like(it.editor.text, own) for it in (self._base, self._theirs)]
        merged = None if self._carrier.layouts_differ else merge_texts([texts[0], own, texts[1]], "--ours")
        version = merged and self._version_of(merged.text)
        return version.editor if version and not repeats_a_stage(version.editor.root) else None

    def _version_of(self, text: str) -> Version | None:
        try:
            editor = Editor(text, str(self._ours.deployment.file), through_anchors=True)
        except ConfigError:
            return None
        return replace(self._ours, editor=editor)

    def _errors(self, result: Version) -> list[str]:
        """Two changes to different settings can still be wrong together."""
        sides = [self._ours, self._theirs]
        errors = (error for platform in self._effects.platforms for error in new_errors(result, sides, platform))
        return list(dict.fromkeys(error.message for error in errors))

    def _reported(self, merged: Merge, result: Version, keys: list[KeyPath]) -> Merge:
        live, dead = self._reporter.carried(keys, result)
        live += [f"the connector `{old}` is now called `{new}`" for old, new in self._renames.items()]
        before, after = self._comments[0].texts(), self._comments[2].texts()
        for verb, comments in (("added", after - before), ("removed", before - after)):
            live += [f"{counted(comments.total(), 'comment')} {verb}"] if comments else []
        return replace(merged, carried=live, dead=dead)
