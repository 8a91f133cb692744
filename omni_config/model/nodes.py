"""Values that remember where they were written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from omni_config.text.wording import shorten

KeyPath = tuple[Any, ...]

UNKNOWN = "unknown"
"""What is shown in the place of a value that only the running deployment knows."""
FLAG_RANK = 1000
_SPELLINGS = ("engine_args", "engine_extras", "runtime")


class Location(NamedTuple):
    """From the start of a key to the end of its value. Lines and columns count from 1; the end is exclusive."""

    file: str | None = None
    line: int | None = None
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None
    flag: str | None = None

    def __str__(self) -> str:
        if self.file is None:
            return self.flag or "default"
        return self.file if self.line is None else f"{self.file}:{self.line}"


class Source(NamedTuple):
    """A file or the command line."""

    kind: str
    """`deploy`, `strategy`, `flag`, or `pipeline` for what the registry supplies."""
    rank: int
    """Higher for what users expect to win: 0 for the deploy file, -1 for its base and so on, FLAG_RANK for flags."""
    bundled: bool = False
    """Ships with the release and is only used or inherited, so that the user cannot be blamed for it."""


FLAGS = Source("flag", FLAG_RANK)
PIPELINE = Source("pipeline", -FLAG_RANK)


@dataclass(frozen=True)
class Unknown:
    """Something that only the running deployment knows. unknowns.py says how it travels."""

    keys: tuple[str, ...] = field(compare=False)
    """The setting's name, with the keys above it. Empty for further arguments, which can be any flags."""
    shown: str
    """As it is written, such as `$PORT`."""
    location: Location = field(compare=False)

    def __str__(self) -> str:
        return UNKNOWN

    @property
    def quoted(self) -> str:
        return f"`{shorten(self.shown)}`"


@dataclass(eq=False, slots=True)
class Node:
    """A written value. Mappings hold nodes by key, and lists hold nodes."""

    value: Any
    location: Location
    source: Source
    path: KeyPath = ()
    """The keys that lead here, as written. An entry of a `stages` list is named by its stage id."""
    text: str | None = None
    """An unquoted scalar as typed, such as `1.10` or `off`."""
    shared: bool = False
    """Its text serves in several places, through an anchor or an interpolation, so an edit would reach them all."""
    unknown: Unknown | None = None
    """Set if only the running deployment knows the value. `value`, `is_mapping` and `plain` then raise."""

    @classmethod
    def of(cls, value: Any, location: Location, source: Source, path: KeyPath = ()) -> "Node":
        """Wrap plain data that has one location for all of its parts."""
        if isinstance(value, dict):
            value = {key: cls.of(item, location, source, (*path, key)) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            value = [
                cls.of(item, location, source, (*path, _item_name(path, index, item)))
                for index, item in enumerate(value)
            ]
        return cls(value, location, source, path)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.value, dict)

    @property
    def is_known_mapping(self) -> bool:
        return self.unknown is None and self.is_mapping

    @property
    def is_null(self) -> bool:
        """Whether it is known to be null."""
        return self.unknown is None and self.value is None

    @property
    def key(self) -> str:
        """The dotted path."""
        return ".".join(map(str, self.path))

    @property
    def name(self) -> str:
        """How messages refer to it: the flag, or the last key."""
        if self.location.flag and len(self.path) == 1:
            return self.location.flag
        return str(self.path[-1]) if self.path else str(self.location)

    @property
    def platform(self) -> Any:
        """The platform section that it stands in, if any."""
        in_section = self.source.kind == "deploy" and len(self.path) > 1 and self.path[0] == "platforms"
        return self.path[1] if in_section else None

    @property
    def address(self) -> tuple[Any, KeyPath]:
        """The stage it aims at (None for all or none) and the setting's path there, whatever the spelling."""
        path = self.path if self.platform is None else self.path[2:]
        if len(path) < 2 or path[0] not in ("stages", "stage_overrides"):
            return None, path
        stage_id, rest = path[1], path[2:]
        if path[0] == "stage_overrides":
            return (int(stage_id) if is_stage_number(stage_id) else stage_id), rest
        while len(rest) > 1 and rest[0] in _SPELLINGS:
            rest = rest[1:]
        return stage_id, rest

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        return self.value

    def as_written(self) -> Any:
        """Like `plain`, but with an `Unknown` where there is one. For showing, not for judging."""
        if self.unknown is not None:
            return self.unknown
        if isinstance(self.value, dict):
            return {key: item.as_written() for key, item in self.value.items()}
        if isinstance(self.value, list):
            return [item.as_written() for item in self.value]
        return self.value

    def children(self) -> list["Node"]:
        if self.unknown is not None:
            return []
        if isinstance(self.value, dict):
            return list(self.value.values())
        return self.value if isinstance(self.value, list) else []

    def settings(self) -> Iterator["Node"]:
        """The units that get a fate: scalars, empty mappings, and lists other than lists of mappings."""
        children = self.children()
        if children and (self.is_mapping or all(child.is_mapping for child in children)):
            for child in children:
                yield from child.settings()
        else:
            yield self

    def holding(self, value: Any) -> "Node":
        """A node in the same place with another value, such as the result of a merge."""
        return Node(value, self.location, self.source, self.path, self.text, self.shared)


def is_stage_number(text: object) -> bool:
    """Whether it is a stage id typed in plain digits."""
    return isinstance(text, str) and text.isascii() and text.isdigit() and len(text) < 19


def assign_paths(node: Node, path: KeyPath = ()) -> None:
    node.path = path
    if isinstance(node.value, dict):
        for key, child in node.value.items():
            assign_paths(child, (*path, key))
    elif isinstance(node.value, list):
        for index, child in enumerate(node.value):
            stage_id = child.value.get("stage_id") if child.is_mapping else None
            assign_paths(child, (*path, _item_name(path, index, {"stage_id": stage_id and stage_id.value})))


def _item_name(path: KeyPath, index: int, item: Any) -> Any:
    stage_id = item.get("stage_id") if path[-1:] == ("stages",) and isinstance(item, dict) else None
    return stage_id if isinstance(stage_id, int | float | str) else index
