"""Edits by path. The result is parsed again, and undone unless it changed exactly what was asked for."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from omni_config.edit.batches import KeyOrder, grouped, nested, whole_blocks
from omni_config.edit.excerpts import Excerpt, flow_text, plain
from omni_config.edit.spans import Entry, Position, Span, parse_spans
from omni_config.edit.splices import Splice, Splicer
from omni_config.model.findings import ConfigError
from omni_config.model.nodes import KeyPath, Node, Source
from omni_config.sources.yaml_tree import parse_yaml
from omni_config.text.wording import printable

_BOM = "\ufeff"
_SOURCE = Source("deploy", 0)


class EditError(Exception):
    """The edit cannot be made safely. The text is as it was."""


@dataclass(frozen=True)
class _Step:
    """One step of a path, in the data and in the text."""

    slot: Any
    """The key or index in the plain data."""
    node: Node
    parent: Span | None
    entry: Entry | None
    """None where the value comes through an alias or a merge key."""


@dataclass(frozen=True)
class _Edit:
    """One change, in the text and in the data."""

    splice: Splice
    path: KeyPath
    steps: list[_Step]
    """They lead to the container that `change` is made to."""
    change: Callable[[Any], Any]


class Editor:
    """A YAML text under edit. Paths are those of `Node.path`: an item of `stages` is named by its stage id.

    Values are plain data or excerpts. Interpolations are plain text here. Raises ConfigError if the text is not YAML.
    """

    def __init__(self, text: str, file: str = "", *, through_anchors: bool = False) -> None:
        """`through_anchors` lets an edit of an anchored value reach its aliases, if the caller checks the result."""
        self._through_anchors = through_anchors
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._file = file
        self._load(text.removeprefix(_BOM))

    @property
    def text(self) -> str:
        return self._bom + self._text

    def get(self, path: KeyPath) -> Node | None:
        steps = self._walk(path)
        if len(steps) < len(path):
            return None
        return steps[-1].node if steps else self.root

    def writes(self, path: KeyPath) -> bool:
        """Whether an existing setting stands there itself, and does not come through an alias."""
        entry = self._existing(path)[-1].entry
        return entry is not None and entry.value.kind != "alias"

    def links(self) -> Counter[str]:
        """The file's anchors and aliases, as `&name` and `*name`."""
        return Counter(self._spans.links() if self._spans else ())

    def excerpt(self, path: KeyPath, *, detached: bool = False) -> Excerpt:
        """A value with its spelling and comments, to be set elsewhere or in another file.

        With `detached` it also takes the blank lines above, and the comments beyond them.
        """
        step = self._existing(path)[-1]
        if step.parent is None or step.entry is None:
            return Excerpt(step.node.plain())
        return self._splicer.excerpt(step.parent, step.entry, step.node.plain(), detached=detached)

    def remove(self, path: KeyPath, *, prune: bool = True, with_comments: bool = False) -> None:
        """Take out a setting, and the comment on its line. The comments above it go only `with_comments`.

        A mapping or list that it leaves empty goes too, or without `prune` becomes `{}` or `[]`.
        """
        self._adopt([self._removal(path, prune=prune, with_comments=with_comments)])

    def set(self, path: KeyPath, value: Any, *, after: Any = None) -> None:
        """Replace a value, or add it with the mappings and the stage entry that lead to it.

        A new entry follows its sibling `after`, or else the last one.
        """
        self._adopt([self._setting(path, value, after)])

    def update(self, values: Mapping[KeyPath, Any], removals: Iterable[KeyPath] = (), like: Node | None = None) -> None:
        """Set and remove many settings, parsing only a few times. New keys follow the order of the file `like`."""
        before, order = self._text, KeyOrder(self.root, like)
        groups = grouped(self.root, values)
        # What a new value replaces, or what it goes into, needs no removing.
        kept = {path[:depth] for path in groups for depth in range(len(path) + 1)}
        gone = [it for it in removals if it not in kept and all(it[:n] not in groups for n in range(len(it)))]
        try:
            self._in_rounds([partial(self._setting, *it, order.after(*it)) for it in groups.items()])
            self._in_rounds([partial(self._removal, path) for path in whole_blocks(self.root, gone)])
        except EditError:
            self._load(before)
            raise

    def rename(self, path: KeyPath, name: Any) -> None:
        steps = self._existing(path)
        key = self._written(steps[-1], path)[1].key
        if key is None:
            raise EditError(f"`{_dotted(path)}` is a list item and has no key")
        self._require_free((*path[:-1], name))
        splice = self._splicer.rename(key, name)
        self._adopt([_Edit(splice, path, steps[:-1], lambda data: data.update({name: data.pop(steps[-1].slot)}))])

    def move(self, path: KeyPath, destination: KeyPath, *, after: Any = None) -> None:
        """Put a setting elsewhere, with its comments."""
        self._require_free(destination)
        if destination[: len(path)] == path:
            raise EditError(f"`{_dotted(path)}` cannot be moved into itself")
        before = self._text
        try:
            self.set(destination, self.excerpt(path), after=after)
            self.remove(path, with_comments=True)
        except EditError:
            self._load(before)
            raise

    def unshare(self, path: KeyPath) -> None:
        """Write out every alias of the anchors along `path`, so that an edit there reaches nothing else."""
        anchored = {step.entry.value.anchor: step.node for step in self._walk(path) if step.entry}
        aliases = [alias for alias in (self._spans.aliases() if self._spans else ()) if alias.text in anchored]
        splices = [Splice(alias.start, alias.end, flow_text(anchored[alias.text].plain())) for alias in aliases]
        self._adopt([_Edit(splice, path, [], lambda data: None) for splice in splices])

    def _removal(self, path: KeyPath, *, prune: bool = True, with_comments: bool = False) -> _Edit:
        steps = self._existing(path)
        parent, entry = self._written(steps[-1], path)
        if len(parent.entries) > 1:
            splice = self._splicer.remove(parent, entry, with_comments=with_comments)
        elif len(steps) == 1:
            splice = Splice(parent.start, parent.end, "{}") if parent.flow else self._splicer.empty_document(entry)
        elif prune:
            return self._removal(path[:-1])
        else:
            return self._setting(path[:-1], {} if parent.kind == "mapping" else [])
        return _Edit(splice, path, steps[:-1], lambda data: data.pop(steps[-1].slot))

    def _setting(self, path: KeyPath, value: Any, after: Any = None) -> _Edit:
        steps = self._walk(path)
        if len(steps) == len(path) and steps[-1].entry is None and steps[-1].parent is not None:
            steps.pop()  # It comes through a merge key, which a key of the mapping's own overrides.
        if len(steps) == len(path):
            return self._reorder(steps, path, value)
        holder, key = steps[-1].node if steps else self.root, path[len(steps)]
        block = nested(path[: len(steps)], {path[len(steps) :]: value})
        if not steps and holder.value is None:
            splice = self._splicer.start_document(key, block[key])
            return _Edit(splice, path, [], lambda data: data.update(plain(block)))
        if steps and not holder.value and not isinstance(holder.value, str | int | float):
            return self._reorder(steps, path, block)
        if type(holder.value) is not type(block):
            raise EditError(f"`{_dotted(path[: len(steps)])}` cannot hold `{_dotted(path[len(steps) :])}`")
        span = self._written(steps[-1], path)[1].value if steps else self._spans
        if span is None or span.kind == "alias":
            raise _shared(path)
        sibling = self._walk((*path[: len(steps)], after))[len(steps) :] if after is not None else []
        previous = sibling[0].entry if sibling else None
        if isinstance(block, dict):
            splice = self._splicer.insert(span, key, block[key], previous)
            return _Edit(splice, path, steps, lambda data: data.update(plain(block)))
        index = sibling[0].slot + 1 if sibling else len(holder.value)
        splice = self._splicer.insert(span, key, block[0], previous)
        return _Edit(splice, path, steps, lambda data: data.insert(index, plain(block[0])))

    def _reorder(self, steps: list[_Step], path: KeyPath, value: Any) -> _Edit:
        splice = self._splicer.replace(*self._written(steps[-1], path), value)
        return _Edit(splice, path, steps[:-1], lambda data: data.__setitem__(steps[-1].slot, plain(value)))

    def _in_rounds(self, pending: list[Callable[[], _Edit]]) -> None:
        """An edit that touches the text of another waits for the next round."""
        while pending:
            planned = sorted(((plan(), plan) for plan in pending), key=lambda it: (it[0].splice[0], -len(it[0].steps)))
            edits: list[_Edit] = []
            pending = []
            for edit, plan in planned:
                # An empty file, `{}` or not, takes its first key by itself.
                if edits and (edit.splice.start < edits[-1].splice.end or not self.root.value):
                    pending.append(plan)
                else:
                    edits.append(edit)
            self._adopt(edits)

    def _load(self, text: str, root: Node | None = None) -> None:
        self.root = root or parse_yaml(text, self._file, _SOURCE)
        self._text = text
        self._spans = parse_spans(text)
        self._splicer = Splicer(text, _indent_of(self._spans, text))

    def _adopt(self, edits: Sequence[_Edit]) -> None:
        """Take the edited text if it reads as the present data with the changes made."""
        text, expected = self._splicer.apply(edit.splice for edit in edits), self.root.plain() or {}
        # From the end, so that the indices of list items still hold.
        for edit in reversed(edits):
            container = expected
            for step in edit.steps:
                container = container[step.slot]
            edit.change(container)
        try:
            root = parse_yaml(text, self._file, _SOURCE)
        except ConfigError:
            root = None
        linked = self._spans is not None and self._spans.linked
        if root is None or not ((linked and self._through_anchors) or same_data(root.plain() or {}, expected)):
            if linked:
                raise _shared(edits[0].path)
            raise EditError(f"`{_dotted(edits[0].path)}` is written in a form that cannot be edited safely")
        self._load(text, root)

    def _walk(self, path: KeyPath) -> list[_Step]:
        """As many steps of the path as exist."""
        steps: list[_Step] = []
        node, span = self.root, self._spans
        for name in path:
            slot = _slot(node, name)
            if slot is None:
                break
            parent = span if span and span.kind != "alias" else None
            entry = _entry(parent, slot) if parent else None
            node, span = node.value[slot], entry.value if entry else None
            steps.append(_Step(slot, node, parent, entry))
        return steps

    def _existing(self, path: KeyPath) -> list[_Step]:
        steps = self._walk(path)
        if not path or len(steps) < len(path):
            raise EditError(f"the file has no `{_dotted(path)}`")
        return steps

    def _require_free(self, path: KeyPath) -> None:
        if self.get(path) is not None:
            raise EditError(f"the file already has `{_dotted(path)}`")

    @staticmethod
    def _written(step: _Step, path: KeyPath) -> tuple[Span, Entry]:
        if step.parent is None or step.entry is None:
            raise _shared(path)
        return step.parent, step.entry


def same_data(one: Any, other: Any) -> bool:
    """Equality that tells true from 1 and holds for NaN."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_data(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_data, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other or (one != one and other != other))


def _slot(node: Node, name: Any) -> Any:
    if node.is_mapping:
        return name if name in node.value else None
    items = node.children()
    if isinstance(name, Position):
        return name.index if name.index < len(items) else None
    # Of two entries with one stage id, the engine reads the last.
    return next((index for index in reversed(range(len(items))) if items[index].path[-1] == name), None)


def _entry(parent: Span, slot: Any) -> Entry | None:
    if parent.kind == "list":
        return parent.entries[slot]  # type: ignore[no-any-return]
    if isinstance(slot, str) or str(slot) in parent.by_key:
        return parent.by_key.get(str(slot))
    return next((entry for text, entry in parent.by_key.items() if parse_yaml(text, "", _SOURCE).value == slot), None)


def _indent_of(root: Span | None, text: str) -> int:
    """The file's own step of indentation."""
    for entry in root.entries if root and not root.flow else ():
        if entry.value.kind == "mapping" and not entry.value.flow:
            start = entry.value.entries[0].start
            return min(max(start - text.rfind("\n", 0, start) - 1, 1), 8)
    return 2


def _shared(path: KeyPath) -> EditError:
    return EditError(f"`{_dotted(path)}` is shared through a YAML anchor, so the edit would reach other settings too")


def _dotted(path: KeyPath) -> str:
    return printable(".".join(str(step.index if isinstance(step, Position) else step) for step in path))
