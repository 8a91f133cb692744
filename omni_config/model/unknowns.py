"""Values that only the running deployment knows.

Such a value travels like any other, but reading it raises `UnknownError`. Whatever would have depended on it is thus
skipped, and no rule has to say what it depends on.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from omni_config.model.findings import ConfigError, Finding
from omni_config.model.nodes import UNKNOWN, KeyPath, Location, Node, Source, Unknown
from omni_config.text.wording import listing

T = TypeVar("T")
_MOST_NAMED = 6


class UnknownError(ConfigError):
    """Something read a value that is known only at run time."""

    def __init__(self, unknown: Unknown) -> None:
        super().__init__([note_on([unknown])])
        self.unknown = unknown


def note_on(unknowns: Sequence[Unknown]) -> Finding:
    names = list(dict.fromkeys(it.quoted for it in unknowns))
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"]
    verb, them = ("is", "it") if len(names) == 1 else ("are", "them")
    message = f"{listing(names)} {verb} known only at run time, so the rules that depend on {them} were skipped"
    place = next((it.location for it in unknowns if it.location.file), None)
    return Finding.at(place, "known-at-run-time", message, severity="note")


def known(value: T | Unknown) -> T:
    if isinstance(value, Unknown):
        raise UnknownError(value)
    return value


def or_unknown(read: Callable[[], T]) -> T | Unknown:
    """For what shows or passes on a value, and does not judge it."""
    try:
        return read()
    except UnknownError as error:
        return error.unknown


@contextmanager
def unless_unknown(target: object = None, *attributes: str) -> Iterator[None]:
    """Leaves the block where it reads an unknown. The `attributes` that it was to work out are then unknown too."""
    try:
        yield
    except UnknownError as error:
        for name in attributes:
            setattr(target, name, error.unknown)


class UnknownNode(Node):
    """A setting that has a place, but no value to read."""

    def __init__(self, unknown: Unknown, location: Location, source: Source, path: KeyPath) -> None:
        self.unknown, self.location, self.source, self.path = unknown, location, source, path
        self.text, self.shared = None, False

    def __repr__(self) -> str:
        return f"UnknownNode({self.unknown!r})"

    @property
    def value(self) -> Any:
        return known(self.unknown)


class OrUnknown(Generic[T]):
    """A field of a dataclass that may be given an `Unknown`, and then raises when it is read."""

    def __init__(self, default: T) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> T:
        value: T | Unknown = self._default if instance is None else vars(instance)[self._name]
        return known(value)

    def __set__(self, instance: object, value: T | Unknown) -> None:
        vars(instance)[self._name] = value


class StageValues(Mapping[str, Any]):
    """A stage's values by key. Asking for an unknown one raises, and so does asking whether it is there."""

    def __init__(self) -> None:
        self.written: dict[str, Any] = {}
        """With an `Unknown` where there is one. For showing, not for judging."""
        self.hidden: Unknown | None = None
        """What may set any key, so that none is known."""

    def __getitem__(self, key: str) -> Any:
        known(self.hidden)
        return known(self.written[key])

    def __iter__(self) -> Iterator[str]:
        known(self.hidden)
        return iter(self.written)

    def __len__(self) -> int:
        known(self.hidden)
        return len(self.written)

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **other}


def with_unknown_as_text(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: with_unknown_as_text(item) for key, item in data.items()}
    if isinstance(data, list):
        return [with_unknown_as_text(item) for item in data]
    return UNKNOWN if isinstance(data, Unknown) else data
