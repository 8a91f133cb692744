"""Where a name leads: to a file, or to a connector."""

import os
from pathlib import Path

from lsprotocol import types

from omni_config.lsp.buffer import Buffer
from omni_config.lsp.places import node_at
from omni_config.lsp.workspace import Workspace
from omni_config.model.keys import CONNECTOR_MAPS, FILE_FLAGS
from omni_config.model.nodes import Location, Node
from omni_config.resolve.resolution import Resolution


def definition(workspace: Workspace, buffer: Buffer, offset: int) -> types.Location | None:
    for analysis in workspace.analyses(buffer.path):
        resolution = analysis.resolution
        node = node_at(buffer, analysis, offset)
        place = _target(resolution, node) if node and isinstance(node.as_written(), str) else None
        # A bundled file is on no disk.
        if place and place.file and place.line:
            path = os.path.abspath(place.file)
            return types.Location(Path(path).as_uri(), workspace.buffer(path).first_line_of(place))
    return None


def _target(resolution: Resolution, node: Node) -> Location | None:
    path = node.address[1]
    if len(path) == 2 and path[0] in CONNECTOR_MAPS:
        section = resolution.wiring_section("connectors")
        connector: Node | None = section.value.get(node.value) if section and section.is_known_mapping else None
        return connector.location if connector else None
    if path == ("base_config",):
        bases = (
            base
            for own, base in zip(resolution.documents, resolution.documents[1:], strict=False)
            if node in own.root.children()
        )
        # A base that cannot be parsed is the one that is most worth a visit.
        named = os.path.join(os.path.dirname(node.location.file or ""), node.value)
        return next((base.root.location for base in bases), Location(named, 1, 1) if os.path.isfile(named) else None)
    if node.source.kind == "flag" and len(path) == 1 and path[0] in FILE_FLAGS:
        return resolution.documents[0].root.location if resolution.documents else None
    if node.source.kind == "flag" and path == ("strategy_config",):
        return next((it.root.location for it in resolution.other_documents if it.root.source.kind == "strategy"), None)
    return None
