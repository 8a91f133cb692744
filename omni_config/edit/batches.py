"""Turns many changes of single settings into changes of whole entries, none of which lies inside another."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from omni_config.edit.excerpts import plain
from omni_config.model.nodes import KeyPath, Node


def is_stage_list(path: KeyPath) -> bool:
    return path == ("stages",) or (len(path) == 3 and path[0] == "platforms" and path[2] == "stages")


def by_name(node: Node | None) -> dict[Any, Node]:
    """The entries of a mapping by key, and those of a list by stage id or index."""
    if node is None:
        return {}
    return node.value if node.is_mapping else {child.path[-1]: child for child in node.children()}


def find(node: Node | None, path: KeyPath) -> Node | None:
    for name in path:
        node = by_name(node).get(name)
    return node


def nested(path: KeyPath, values: Mapping[KeyPath, Any]) -> Any:
    """The value at `path` that holds `values`, whose paths start there."""
    if () in values:
        return values[()]
    inner: dict[Any, dict[KeyPath, Any]] = {}
    for rest, value in values.items():
        inner.setdefault(rest[0], {})[rest[1:]] = value
    block = {name: nested((*path, name), held) for name, held in inner.items()}
    if is_stage_list(path):
        return list(block.values())
    return {"stage_id": path[-1], **block} if is_stage_list(path[:-1]) else block


def grouped(root: Node, values: Mapping[KeyPath, Any]) -> dict[KeyPath, Any]:
    """Values that need the same new block, joined into that block."""
    groups: dict[KeyPath, dict[KeyPath, Any]] = {}
    for path, value in values.items():
        depth = next((n for n in range(1, len(path)) if not _holds_entries(find(root, path[:n]))), len(path))
        groups.setdefault(path[:depth], {})[path[depth:]] = value
    return {path: nested(path, held) for path, held in groups.items()}


def whole_blocks(root: Node, paths: Iterable[KeyPath]) -> list[KeyPath]:
    """`paths`, with a block in the place of its entries where all of them are named."""
    found = dict.fromkeys(paths)
    for depth in range(max(map(len, found), default=0), 1, -1):
        named = Counter(path[:-1] for path in found if len(path) == depth)
        found |= {block: None for block, count in named.items() if count == len(by_name(find(root, block)))}
    return [path for path in found if all(path[:depth] not in found for depth in range(len(path)))]


class KeyOrder:
    """Where new entries go: behind what precedes them in another file, or else scalars ahead of the nested blocks."""

    def __init__(self, root: Node, like: Node | None) -> None:
        self._root, self._like = root, like
        self._in_block = cache(self._read_block)

    def after(self, path: KeyPath, value: Any) -> Any:
        """The sibling to follow; None for the last."""
        predecessors, last_scalar = self._in_block(path[:-1])
        return predecessors.get(path[-1], None if isinstance(plain(value), dict) else last_scalar)

    def _read_block(self, path: KeyPath) -> tuple[dict[Any, Any], Any]:
        present = by_name(find(self._root, path))
        predecessors, previous, last_scalar = {}, None, None
        for name in by_name(find(self._like, path)):
            if name in present:
                previous = name
            elif previous is not None:
                predecessors[name] = previous
        for name, node in present.items():
            if node.is_mapping or any(child.is_mapping for child in node.children()):
                break
            last_scalar = name
        return predecessors, last_scalar


def _holds_entries(node: Node | None) -> bool:
    return node is not None and bool(node.value) and (node.is_mapping or is_stage_list(node.path))
