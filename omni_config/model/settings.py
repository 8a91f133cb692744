"""One value that reaches a stage or the deployment, however and wherever it was written."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from omni_config.model.fates import IN_FORCE, Outcome
from omni_config.model.nodes import UNKNOWN, KeyPath, Node
from omni_config.text.credential_spans import mask_prose
from omni_config.text.wording import show


class Setting(NamedTuple):
    value: Any
    """As the engine converts it. A mapping's values are settings of their own. It may be an `Unknown`."""
    node: Node | None = None
    """Where it is written; None if nobody wrote it."""
    address: KeyPath = ()
    fate: Outcome = IN_FORCE
    """In force; ignored if the stage is given it and then never reads it; refused if it then cannot start.

    Unknown if the value is, or if something unknown may take its place.
    """
    supplied: str = "default"
    """Where it comes from if nobody wrote it."""

    @property
    def shown(self) -> str:
        return UNKNOWN if self.fate.status == "unknown" else show(self.value, self.address)

    @property
    def origin(self) -> str:
        return self.supplied if self.node is None else origin(self.node)


class NewValue(NamedTuple):
    """A setting that a command has chosen for a stage."""

    stage_id: int
    key: str
    value: Any
    reason: str


@dataclass(frozen=True)
class Overlay:
    text: str
    flags: str
    """What brings it into force, for a shell."""


def origin(node: Node) -> str:
    """The place, and the section or spelling where that says why it ranks as it does."""
    how = [f"platforms.{node.platform}"] if node.platform is not None else []
    how += [step for step in node.path[2:-1] if step in ("engine_args", "engine_extras", "runtime", "parallel_config")]
    how += ["top level"] if node.source.kind == "deploy" and len(node.path) == 1 else []
    return f"{node.location}, {' '.join(how)}" if how else str(node.location)


def leaves(address: KeyPath, value: Any, node: Node | None, supplied: str = "default") -> Iterator[Setting]:
    """Each value inside nested mappings by itself, with the closest node that stands for it."""
    if not (isinstance(value, dict) and value):
        yield Setting(value, node, address, supplied=supplied)
        return
    for key, item in value.items():
        closest = node.value.get(key, node) if node and node.is_known_mapping else node
        yield from leaves((*address, key), item, closest, supplied)


def nested(settings: Iterable[Setting]) -> dict[Any, Any]:
    """The values in their mappings again."""
    values: dict[Any, Any] = {}
    for setting in settings:
        holder = values
        for step in setting.address[:-1]:
            holder = holder.setdefault(step, {})
        holder[setting.address[-1]] = setting.value
    return values


def dotted(address: KeyPath) -> str:
    return mask_prose(".".join(map(str, address)))
