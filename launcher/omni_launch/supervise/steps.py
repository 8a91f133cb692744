"""The steps that take a running deployment to another. Pure, so `apply --dry-run` shows what `apply` does."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from omni_config.model.occupancy import has_room
from omni_launch.contracts.spec import ProcessSpec


class ReplicaSeat(NamedTuple):
    """A role's place in a deployment. It outlasts the role's name, which changes with the number of replicas."""

    is_replica: bool
    stages: tuple[int, ...]
    number: int


def seats(processes: Iterable[ProcessSpec]) -> dict[ReplicaSeat, ProcessSpec]:
    taken: Counter[tuple[bool, tuple[int, ...]]] = Counter()
    seated = {}
    for spec in processes:
        kind = (not spec.is_head, spec.stages)
        seated[ReplicaSeat(*kind, taken[kind])] = spec
        taken[kind] += 1
    return seated


@dataclass(frozen=True)
class Step:
    """Adds, replaces or removes one replica."""

    seat: ReplicaSeat
    old: ProcessSpec | None
    new: ProcessSpec | None
    new_first: bool = True
    interrupts: bool = False
    """Whether its stage has no replica meanwhile."""

    def inverse(self) -> "Step":
        return Step(self.seat, self.new, self.old, self.new_first, self.interrupts)

    def __str__(self) -> str:
        if self.old is None or self.new is None:
            return f"Add {self.new.name}" if self.new else f"Retire {self.old and self.old.name}"
        old, new = self.old.name, self.new.name
        if self.new_first:
            return f"Start a new {new}, then retire the old {'one' if old == new else old}"
        return f"Retire {old}, then start a new {'one' if old == new else new}, which does not fit beside it"


def replacement(seat: ReplicaSeat, new: ProcessSpec, running: dict[ReplicaSeat, ProcessSpec]) -> Step:
    fits = _fits(new, running.values())
    alone = sum(other.stages == seat.stages for other in running) == 1
    return Step(seat, running[seat], new, new_first=fits, interrupts=alone and not fits)


def plan_steps(old: Iterable[ProcessSpec], new: Iterable[ProcessSpec], changed_stages: Collection[int]) -> list[Step]:
    """A replica is replaced if it moves, or if a setting of its stage has changed."""
    running, wanted = ({seat: spec for seat, spec in seats(each).items() if seat.is_replica} for each in (old, new))
    pending = [
        seat
        for seat, spec in wanted.items()
        if seat not in running
        or seat.stages[0] in changed_stages
        or (spec.host, spec.devices) != (running[seat].host, running[seat].devices)
    ]
    pending += [seat for seat in running if seat not in wanted]
    steps = []
    while pending:
        choices = [_step_to(seat, wanted.get(seat), running) for seat in pending]
        steps.append(step := min(choices, key=lambda each: _harm(each, running)))
        pending.remove(step.seat)
        if step.new:
            running[step.seat] = step.new
        else:
            del running[step.seat]
    return steps


def _step_to(seat: ReplicaSeat, new: ProcessSpec | None, running: dict[ReplicaSeat, ProcessSpec]) -> Step:
    return replacement(seat, new, running) if new and seat in running else Step(seat, running.get(seat), new)


def _harm(step: Step, running: dict[ReplicaSeat, ProcessSpec]) -> tuple[bool, ...]:
    """Room is made before it is needed, and capacity is added before any is taken away."""
    others = [spec for seat, spec in running.items() if seat != step.seat]
    lacks_room = step.new is not None and not _fits(step.new, others)
    return lacks_room, step.interrupts, step.new is None, not step.new_first, step.old is not None


def _fits(new: ProcessSpec, running: Collection[ProcessSpec]) -> bool:
    for device in new.devices:
        others = [it.demand for it in running if it.demand and it.host == new.host and device in it.devices]
        if others and new.demand and not has_room([*others, new.demand], new.device_bytes.get(device)):
            return False
    return True
