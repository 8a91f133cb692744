"""Moves an edited copy of a bundled file to another release: a three-way merge in which the user's value wins."""

import copy
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from omni_config.analysis import Analysis
from omni_config.edit import EditError, Editor
from omni_config.edit.carrier import Carrier, same, with_one_name
from omni_config.edit.comments import Comments
from omni_config.edit.spellings import dotted, flat_path, leaves, side_by_side, split
from omni_config.migrate.legacy import cannot_migrate, is_legacy
from omni_config.migrate.migration import analyse_text
from omni_config.migrate.origin import find_origin, pipeline_of
from omni_config.model.findings import refusal
from omni_config.model.keys import CONNECTOR_MAPS
from omni_config.model.nodes import KeyPath, Location, Node, Source
from omni_config.project.deployment import Deployment
from omni_config.releases.history import shipped_by
from omni_config.releases.release import Registry, Release
from omni_config.releases.renames import RENAMED_STAGE_KEYS
from omni_config.releases.selection import select_release
from omni_config.resolve.resolution import Resolution
from omni_config.sources.files import load_document
from omni_config.text.wording import closest, did_you_mean, printable, show
from omni_config.text.yaml_output import to_yaml


@dataclass
class Upgrade:
    text: str = ""
    title: str = ""
    kept: dict[KeyPath, str] = field(default_factory=dict)
    updated: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    to_mend: list[str] = field(default_factory=list)

    def report(self) -> str:
        lines = [self.title]
        for heading, items in (
            ("Kept", self.kept.values()),
            ("Updated", self.updated),
            ("Dropped", self.dropped),
            ("Still to mend (`omni-config check` has the details)", self.to_mend),
        ):
            lines += ["", f"{heading}:", *(f"  {item}" for item in items)] if items else []
        return "\n".join(map(printable, lines))


def upgrade(deployment: Deployment, since: str, output: str | None = None, origin: str | None = None) -> Upgrade:
    """`origin` names the bundled file of the release `since`. Raises RefusedError if the pipeline is gone."""
    try:
        return _Upgrader(deployment, shipped_by(since, deployment.inputs.pipelines), origin).upgrade(output)
    except EditError as error:
        raise cannot_migrate(Location(str(deployment.file)), str(error)) from None


class _Upgrader:
    def __init__(self, deployment: Deployment, old: Release, origin: str | None) -> None:
        inputs = deployment.inputs
        self._deployment, self._old, self._file = deployment, old, str(inputs.file)
        self._new: Release = select_release(inputs.target, inputs.pipelines)[0]
        read = cache(inputs.read)  # It may be a pipe.
        load_document(Path(self._file), Source("deploy", 0), read, interpolated=False)
        self._before = Editor(read(Path(self._file)).decode(), self._file, through_anchors=True)
        named = self._before.get(("pipeline",))
        self._pipeline = str(named.value) if named and named.value else inputs.pipeline
        if origin is not None and origin not in old.bundled:
            message = f"vLLM-Omni {old.version} has no bundled file `{origin}`"
            raise refusal(
                Location(flag="--bundled"), "unreadable-file", message, did_you_mean(closest(origin, old.bundled))
            )
        self._origin = origin or find_origin(self._before.root, self._file, old, self._pipeline)
        self._result = Upgrade(title=self._title())

    def upgrade(self, output: str | None) -> Upgrade:
        if is_legacy(self._before.root):
            message = "a file with `stage_args` is older than the bundled deploy files"
            raise cannot_migrate(self._before.root.value["stage_args"], message, "leave out `--from`")
        self._require_pipeline()
        names = self._new_names()
        self._result.updated += [f"{dotted(key)} is now called {name}" for key, name in names.items()]
        editor = _renamed(self._before, names)
        if self._origin in self._new.bundled:
            editor = self._carry(editor, str(self._origin), names)
        self._mend(editor)
        self._result.to_mend += self._remaining(editor)
        self._follow_base(editor, output)
        lost = Comments(self._before.text).texts() - Comments(editor.text).texts()
        self._result.dropped += [f"with its setting, the comment {text}" for text in lost.elements()]
        return replace(self._result, text=editor.text)

    def _title(self) -> str:
        old, new = self._old.version, self._new.version
        title = f"Moved {self._file} from vllm-omni {old} to {new}"
        if self._origin is None:
            return f"{title}. It is no copy of a bundled file of {old}, so its values stay; --bundled NAME names one."
        gone = "" if self._origin in self._new.bundled else f", which {new} no longer has, so its values stay"
        return f"{title}. It is a copy of {self._origin}{gone}."

    def _require_pipeline(self) -> None:
        key = self._pipeline or (self._origin and pipeline_of(self._origin, self._old))
        registry = Registry(self._new, self._deployment.platform, self._deployment.inputs.pipelines)
        named = [values.get("pipeline") for values in self._old.bundled.values()]
        if key and key in (*self._old.info["registry"], *named) and key not in registry:
            message = f"vLLM-Omni {self._new.version} no longer has the pipeline {key}, which this file is for"
            advice = f"stay on {self._old.version}, or add an entry for it with `--pipelines DIR`"
            place = self._before.get(("pipeline",)) or Location(self._file, 1, 1)
            raise cannot_migrate(place, message, advice)

    def _new_names(self) -> dict[KeyPath, str]:
        """By flat path, the user's keys that the target calls something else."""
        (written,) = side_by_side(self._before.root)
        names = {
            flat_path(it.node.path): it.suggestion
            for it in self._analysed(self._before).resolution.ledger.findings
            if it.node
            and it.file == self._file
            and it.suggestion
            and it.suggestion == RENAMED_STAGE_KEYS.get(it.node.name)
        }
        return {key: name for key, name in names.items() if key in written and (*key[:-1], name) not in written}

    def _carry(self, editor: Editor, origin: str, names: Mapping[KeyPath, str]) -> Editor:
        old, new = (_editor_of(bundled[origin]) for bundled in (self._old.bundled, self._new.bundled))
        editors, renames = with_one_name(_renamed(old, names), editor, new)
        carrier, result = Carrier(*editors), self._result
        keys = _whole_changes(carrier)
        result.updated += [f"the connector `{was}` is now called `{name}`" for was, name in renames.items()]
        for key in carrier.our_edits:
            releases = [(self._old.version, carrier.base), (self._new.version, carrier.theirs)]
            bundled = ", ".join(f"{_shown(key, values.get(key))} in {version}" for version, values in releases)
            if key[-1] != "stage_id":
                result.kept[key] = f"{dotted(key)}: {_shown(key, carrier.ours.get(key))} (bundled: {bundled})"
        for key in keys:
            before, after = carrier.ours.get(key), carrier.theirs.get(key)
            if key[-1] == "stage_id":
                if key[0] == "stages":
                    result.updated.append(f"{dotted(key[:-1])} is {'new' if after else 'gone'}")
            elif after is not None:
                result.updated.append(f"{dotted(key)}: {_shown(key, before)} -> {_shown(key, after)}")
            else:
                result.dropped.append(f"{dotted(key)}: {_shown(key, before)}: the bundled file no longer sets it")
        return carrier.carry(keys)

    def _analysed(self, editor: Editor) -> Analysis:
        """Under the name of the bundled file, which may be all that tells the pipeline."""
        analysis = analyse_text(self._deployment, editor.text)
        is_certain = analysis.resolution.pipeline is not None and not analysis.resolution.pipeline_is_guessed
        if is_certain or self._origin not in self._new.bundled:
            return analysis
        pipeline = analyse_text(self._deployment.changed(file=self._origin), "{}").resolution.pipeline
        return analysis.again(pipeline=pipeline.model_type) if pipeline else analysis

    def _mend(self, editor: Editor) -> None:
        """What the bundled file cannot put right, because the user wrote it."""
        resolution = self._analysed(editor).resolution
        (bundled,) = side_by_side(_editor_of(self._new.bundled.get(str(self._origin), {})).root)
        dead = {path: why for path, why in self._dead(resolution, editor) if flat_path(path) not in bundled}
        for path, why in dead.items():
            key = flat_path(path)
            self._result.dropped.append(f"{dotted(key)}: {_shown(key, editor.get(path))}: {why}")
            self._result.kept = {it: line for it, line in self._result.kept.items() if it[: len(key)] != key}
        editor.update({("session_mode",): "turn"} if resolution.lacks_session_mode else {}, dead)
        if resolution.lacks_session_mode:
            self._result.updated.append('session_mode: unset -> "turn", since the pipeline now needs one')

    def _dead(self, resolution: Resolution, editor: Editor) -> Iterator[tuple[KeyPath, str]]:
        """Keys that the target refuses, and connector settings that only the old release read."""
        for finding in resolution.ledger.findings:
            node = finding.node
            if node is None or finding.file != self._file or finding.suggestion or node.shared:
                continue
            if finding.fault == "key" and editor.get(node.path):
                yield node.path, finding.message
        once_read = {key for values in self._old.bundled.values() for key in _connector_extras(values)}
        unread = once_read - set(self._new.table("facts")["connector_extras"])
        for node in leaves(editor.root):
            key = flat_path(node.path)
            if key[0] == "connectors" and key[2:3] == ("extra",) and len(key) == 4 and key[3] in unread:
                yield node.path, f"nothing in {self._new.version} reads it"

    def _remaining(self, editor: Editor) -> list[str]:
        return [finding.message for finding in self._analysed(editor).findings if finding.severity != "note"]

    def _follow_base(self, editor: Editor, output: str | None) -> None:
        base = editor.get(("base_config",))
        if base is None or not isinstance(base.value, str):
            return
        self._result.title += f" Its base {base.value} is a file of its own: migrate that too."
        if output and not os.path.isabs(base.value) and "${" not in base.value:
            folders = [os.path.realpath(Path(file).parent) for file in (self._file, output)]
            if folders[0] != folders[1]:
                path = os.path.relpath(os.path.join(folders[0], base.value), folders[1])
                editor.set(("base_config",), path)
                self._result.updated.append(
                    f"base_config: {show(base.value)} -> {show(path)}, seen from the new folder"
                )


def _renamed(editor: Editor, names: Mapping[KeyPath, str]) -> Editor:
    editor, (written,) = copy.copy(editor), side_by_side(editor.root)
    for key, name in names.items():
        if key in written and (*key[:-1], name) not in written:
            editor.rename(written[key].path, name)
    return editor


def _whole_changes(carrier: Carrier) -> list[KeyPath]:
    """The release's changes, less those that would leave half of a connector, a stage entry or a platform section."""
    before, own, after = (
        {unit for key in it for unit in _units(key)} for it in (carrier.base, carrier.ours, carrier.theirs)
    )
    named = {("connectors", str(node.value)) for key, node in carrier.ours.items() if _is_own_wiring(key, carrier)}
    edited = {
        unit for key in carrier.our_edits if key in carrier.ours for unit in _units(key) if unit[0] == "connectors"
    }
    left_alone = (before - own) | ((named | edited) - after)
    return [key for key in carrier.changes if left_alone.isdisjoint(_units(key))]


def _is_own_wiring(key: KeyPath, carrier: Carrier) -> bool:
    return len(key) > 1 and key[-2] in CONNECTOR_MAPS and not same(carrier.base.get(key), carrier.ours[key])


def _units(key: KeyPath) -> set[KeyPath]:
    if key[0] == "platforms":
        return {key[:1], key[:2], split(key)[0]}
    return {key[:2]} if key[0] in ("connectors", "stages") else set()


def _connector_extras(values: Mapping[str, Any]) -> Iterator[str]:
    for connector in (values.get("connectors") or {}).values():
        yield from connector.get("extra") or ()


def _editor_of(values: Mapping[str, Any]) -> Editor:
    return Editor(to_yaml(values))


def _shown(key: KeyPath, node: Node | None) -> str:
    return show(node.plain(), key) if node else "unset"
