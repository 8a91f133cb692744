"""Where each replica of a stage runs."""

from collections.abc import Iterable
from dataclasses import dataclass

from omni_config.model.unknowns import OrUnknown


@dataclass(frozen=True)
class Replica:
    """One copy of a stage, and where it runs."""

    stage_id: int
    number: int
    """Counts from 0 within its stage."""
    host: str | None
    """None unless `--place` names one."""
    devices: tuple[str, ...]
    """The ids that it sits on, counted on its host. Without `listed` they are the first ones, or none on the CPU."""
    share: OrUnknown[float | None] = OrUnknown(None)
    """The part of each device's memory that it asks for; None for a diffusion stage that names none."""
    listed: str | None = None
    """Its part of the stage's `devices`, as the engine passes it on."""
    started_here: bool = True
    """False for the stages that `--stage-id` leaves to other command lines."""
    placed_by_others: bool = False
    """Ray, `nnodes` or the stage's `env` picks the devices, so only the number of `devices` is certain."""
    reserves: OrUnknown[bool] = OrUnknown(True)
    """False if `share` sets no memory aside: the stage has no KV cache to fill, or one of a fixed size."""

    @property
    def reserved_share(self) -> float:
        """The part of each device's memory that it takes, whether or not it needs it."""
        return (self.share or 0) if self.reserves else 0

    @property
    def is_restricted(self) -> bool:
        return bool(restricting_ids(self.listed))

    @property
    def visible(self) -> tuple[str, ...]:
        """The ids that must exist for it, which are more than `devices` where some are listed and left idle."""
        return tuple(restricting_ids(self.listed)) or self.devices


def device_ids(devices: str | None) -> list[str]:
    """The ids in a list such as `devices` or CUDA_VISIBLE_DEVICES."""
    return [part.strip() for part in (devices or "").split(",") if part.strip()]


def restricting_ids(devices: str | None) -> list[str]:
    """Like `device_ids`, but `cpu` is the engine's word for no restriction."""
    return [] if (devices or "").strip().lower() == "cpu" else device_ids(devices)


def device_index(device: str) -> int | None:
    """None for a UUID, or for what is no id at all."""
    return int(device) if device.isdecimal() and len(device) < 9 else None


def devices_used(replicas: Iterable[Replica]) -> list[str]:
    """The ids that these replicas of one host need, in numeric order."""
    return sorted({device for replica in replicas for device in replica.visible}, key=lambda it: (len(it), it))
