"""What the loader answered, and the cache that keeps it for `check` and the launcher."""

import json
import os
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self

from omni_config.checkpoint.headers import Tensors, Unreadable, grouped
from omni_config.checkpoint.hub import Hub
from omni_config.checkpoint.skeleton import version_of
from omni_config.edit.atomic import write_atomically
from omni_config.probe.question import Question


@dataclass(frozen=True)
class LoadedPiece:
    """The tensors of one component that count in a bound, or those that do not."""

    component: str
    role: Literal["transformer", "encoder"] | None
    is_certain: bool
    """Weights that were seen to go to the device; otherwise buffers, or weights that may stay on the host."""
    tensors: list[Tensors]
    """Their elements are bytes, since one component mixes dtypes."""

    @property
    def bytes(self) -> int:
        return sum(it.elements for it in self.tensors)


@dataclass(frozen=True)
class Answer:
    """What one rank holds once the stage has loaded."""

    pieces: list[LoadedPiece]
    kv_bytes_per_token: int | None
    length: int | None
    """The `max_model_len` that the engine chose, if it was given none."""

    @classmethod
    def from_loader(cls, said: dict[str, Any], question: Question) -> Self:
        """Raises Unreadable."""
        alike: dict[tuple[str, Any, bool], dict[str, Any]] = defaultdict(dict)
        for it in said["tensors"]:
            shape = [*it["shape"], it["element_bytes"]]
            alike[it["component"], it["role"], it["is_certain"]][it["name"]] = (
                "BOOL",
                shape,
            )  # Any plain dtype of one byte.
        if not any(tensor["is_weight"] for tensor in said["tensors"]):
            raise Unreadable("it holds no weights after loading, and may load them with its first request")
        pieces = [LoadedPiece(*fields, grouped(tensors)) for fields, tensors in alike.items()]
        length = None if "max_model_len" in question.arguments else said["length"]
        return cls(pieces, said["kv_bytes_per_token"], length)

    @property
    def bytes(self) -> int:
        return sum(piece.bytes for piece in self.pieces)


def cache_folder() -> Path:
    """A cache of another layout gets another folder."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "omni-config", "probes-1")


def recall(hub: Hub, question: Question) -> Answer | None:
    """None unless it was asked before, and the checkpoint has not changed since."""
    try:
        kept = json.loads((cache_folder() / f"{question.key}.json").read_bytes())
        if kept["checkpoint"] != version_of(hub, question.model, question.revision):
            return None
        pieces = [LoadedPiece(**it | {"tensors": [Tensors(*row) for row in it["tensors"]]}) for it in kept["pieces"]]
        answer = Answer(pieces, kept["kv_bytes_per_token"], kept["length"])
        return answer if answer.bytes > 0 else None
    except (OSError, ValueError, LookupError, TypeError, Unreadable):
        return None


def keep(question: Question, checkpoint_version: str, answer: Answer) -> None:
    """Raises OSError."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    text = json.dumps({"checkpoint": checkpoint_version, **asdict(answer)})
    write_atomically(cache_folder() / f"{question.key}.json", text)
