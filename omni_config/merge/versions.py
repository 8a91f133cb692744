"""One version of the file, resolved for each platform, as a table of the settings in force."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from omni_config.diff.settings import Table, table_of
from omni_config.edit import Editor, Excerpt
from omni_config.edit.batches import find
from omni_config.edit.editor import same_data
from omni_config.edit.references import VARIABLE, written_out
from omni_config.migrate.draft import Draft
from omni_config.migrate.migration import analyse_text
from omni_config.model.findings import ConfigError
from omni_config.model.nodes import Node
from omni_config.model.settings import Setting, leaves
from omni_config.project.deployment import Deployment
from omni_config.resolve.resolution import Resolution

EDGE = "edge"


def agree(one: Setting | None, other: Setting | None) -> bool:
    return one is other if one is None or other is None else same_data(one.value, other.value)


def written_at(setting: Setting | None) -> Node | None:
    """Its node, if the deploy file or a base gives the value."""
    return setting.node if setting and setting.node and setting.node.source.kind == "deploy" else None


def is_own(node: Node | None) -> bool:
    """Whether it is written in the merged file, and not in a base or the registry."""
    return node is not None and node.source.kind == "deploy" and node.source.rank == 0


@dataclass
class Version:
    name: str
    """BASE, OURS or THEIRS."""
    label: str
    """What reports call the file."""
    deployment: Deployment
    editor: Editor
    draft: Draft | None = None
    """Set for a legacy file, whose migration the editor holds."""
    _resolutions: dict[str, Resolution] = field(default_factory=dict, init=False)
    _cells: dict[str, Table] = field(default_factory=dict, init=False)

    def resolution(self, platform: str | None = None) -> Resolution:
        platform = platform or self.deployment.platform
        if platform not in self._resolutions:
            self._resolutions[platform] = analyse_text(
                self.deployment.changed(platform=platform), self.editor.text
            ).resolution
        return self._resolutions[platform]

    def cells(self, platform: str) -> Table:
        """By flat path, and a connector's settings under `(EDGE, from, to)`. Empty if nothing can be resolved."""
        if platform not in self._cells:
            resolution = self.resolution(platform)
            found = _in_force(resolution) if resolution.stages else {}
            self._cells[platform] = {key: self._without_variables(setting) for key, setting in found.items()}
        return self._cells[platform]

    def excerpt(self, setting: Setting) -> Any:
        """A cell's value for another version of the file: as it is written here, if it is."""
        node = setting.node
        if node and is_own(node) and (written := self.editor.get(node.path)) and not written.is_mapping:
            return replace(self.editor.excerpt(node.path), above=(), comment="")
        portable = self._written_out(node) if node else None
        return Excerpt(portable.plain() if portable and not portable.is_mapping else setting.value)

    def place(self, node: Node) -> str:
        if not is_own(node):
            return str(node.location)
        origin = self.draft.origin(node.path) if self.draft else node
        return f"{self.label}:{origin.location.line}" if origin else self.label

    def _without_variables(self, setting: Setting) -> Setting:
        """A value from the environment counts as its interpolation: what it gives here is beside the point."""
        node = written_at(setting)
        written = self._written_out(node) if node and self._reads_variables else None
        if written and not written.is_mapping and VARIABLE.search(str(written.plain())):
            return setting._replace(value=written.plain())
        return setting

    def _written_out(self, node: Node) -> Node | None:
        """The closest that the node's file has written, if the file has interpolations."""
        root = self._interpolating.get(node.source.rank)
        return next((it for depth in range(len(node.path), 0, -1) if (it := find(root, node.path[:depth]))), None)

    @cached_property
    def _reads_variables(self) -> bool:
        return any(VARIABLE.search(document.text or "") for document in self.resolution().documents)

    @cached_property
    def _interpolating(self) -> dict[int, Node]:
        documents = [it for it in self.resolution().documents if it.text and "${" in it.text]
        try:
            return {it.root.source.rank: written_out(str(it.text), it.file, it.root.source) for it in documents}
        except ConfigError as error:
            raise UnknowableError(f"{self.name} has a reference that a variable chooses") from error


class UnknowableError(Exception):
    """What a version means cannot be told from here, through no mistake of either side."""


def _in_force(resolution: Resolution) -> Table:
    cells = table_of(resolution.settings())
    for stage in resolution.stages:
        cells |= {("stages", stage.stage_id, *path): it for path, it in table_of(resolution.settings(stage)).items()}
    for link in resolution.links:
        edge, parts = (EDGE, link.from_stage, link.to_stage), link.definition.value if link.definition else {}
        cells[*edge, "name"] = Setting(link.transport, parts.get("name", link.wired_at))
        if (extra := parts.get("extra")) and extra.value:
            cells |= {it.address: it for it in leaves((*edge, "extra"), extra.plain(), extra)}
    return cells
