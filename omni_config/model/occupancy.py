"""Whether ranks fit on one GPU together."""

from collections.abc import Sequence
from dataclasses import dataclass

GIB = 2**30
CONTEXT = GIB // 2
"""What a process takes outside any share, by the measurements in docs/fit.md."""
_LARGEST_JOINT_SHARE = 0.95
"""CUDA graphs and the driver's own memory are outside every share."""


@dataclass(frozen=True)
class Demand:
    """What one rank takes of a GPU."""

    share: float = 0
    """The part that it fills, whatever it needs. 0 for a stage whose share reserves nothing."""
    own_bytes: float | None = None
    """Without a share: its weights, its cache and ample working memory. None if they are unknown."""


def has_room(demands: Sequence[Demand], size: float | None) -> bool:
    """Whether they are known to fit a GPU of so many bytes. What is unknown does not."""
    shares = sum(demand.share for demand in demands)
    outside = [demand.own_bytes for demand in demands if not demand.share]
    if round(shares, 6) > _LARGEST_JOINT_SHARE or None in outside:
        return False
    if size is None:
        return not outside
    return shares * size + sum(filter(None, outside)) + CONTEXT * len(demands) <= size
