"""What a change restarts."""

from typing import Literal, NamedTuple


class Restart(NamedTuple):
    extent: Literal["nothing", "replicas", "everything"]
    reason: str
    """A whole sentence."""
    replaced: tuple[int, ...] = ()
    """The stages whose replicas all have to be replaced."""
    rearranged: tuple[int, ...] = ()
    """The stages whose replicas are added, moved or retired."""
    held_by_frontend: tuple[str, ...] = ()
    """The changed settings that new replicas alone cannot bring in."""
