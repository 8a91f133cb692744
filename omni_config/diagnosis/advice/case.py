"""What advice is worked out from, and what it adds to a signature's own words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from omni_config.analysis import Analysis
from omni_config.diagnosis.causes import Cause
from omni_config.logs.start import Figure, StageLog, Start
from omni_config.model.occupancy import Footprint
from omni_config.releases.selection import is_a_version
from omni_config.resolve.conditions import value_in
from omni_config.resolve.resolution import ResolvedStage


class Advice(NamedTuple):
    help: str | None = None
    """In place of the signature's."""
    detail: str = ""
    """Follows the signature's message."""
    evidence: Sequence[tuple[Figure, str]] = ()
    settings: Sequence[tuple[int | None, str]] = ()
    """The stages and keys that it asks to change."""
    will_recur: bool = False
    """In this case, a failure that may pass elsewhere cannot."""


@dataclass(frozen=True)
class Case:
    start: Start
    cause: Cause
    analysis: Analysis | None = None
    """Of the deployment that wrote the log, if that is known."""

    @property
    def stage(self) -> int | None:
        return self.cause.stage

    @property
    def stage_name(self) -> str:
        return "the stage" if self.stage is None else f"stage {self.stage}"

    @property
    def own(self) -> StageLog:
        return self.start.stages.get(self.stage) or StageLog()

    @property
    def fields(self) -> Mapping[str, str]:
        return self.cause.suspect.fields

    @property
    def text(self) -> str:
        """The whole message of the exception, and of those that it is chained to."""
        return " ".join(line for event in self.cause.suspect.chain for line in (event.text, *event.detail))

    def raised_within(self, *cues: str) -> bool:
        return any(cue in frame for event in self.cause.suspect.chain for frame in event.frames for cue in cues)

    def flag(self, name: str) -> Any:
        return (self.start.arguments or {}).get(name)

    def setting(self, name: str) -> Any:
        """The failed stage's, or None if it is not known."""
        if self.analysis and (stage := self.resolved(self.stage)):
            return value_in(self.analysis.resolution, stage, name)
        return self.flag(name)

    def resolved(self, stage_id: int | None) -> ResolvedStage | None:
        stages = self.analysis.resolution.stages if self.analysis else ()
        return next((stage for stage in stages if stage.stage_id == stage_id or len(stages) == 1), None)

    @property
    def release(self) -> str | None:
        """As logged, or else as pinned."""
        if self.start.release or self.analysis is None:
            return self.start.release
        deployment = self.analysis.deployment
        named = deployment.pin.version if deployment.pin else deployment.inputs.target
        return named if named and is_a_version(named) else None

    @property
    def model(self) -> str | None:
        return self.start.model or (self.analysis.resolution.model if self.analysis else None)

    def footprint(self) -> Footprint:
        """What `fit` says that one rank of the failed stage needs."""
        from omni_config.memory.budget import demands

        stage = self.resolved(self.stage)
        if self.analysis is None or stage is None or not self.analysis.resolution.resolves:
            return Footprint()
        demand = demands(self.analysis.resolution).get(stage.stage_id)
        return demand.footprint if demand else Footprint()

    def neighbours(self) -> dict[int, StageLog]:
        """The other stages that had loaded onto one of this stage's GPUs. For a mere tail, the plan tells."""
        return self._logged_neighbours() if self.start.model else self._planned_neighbours()

    def _planned_neighbours(self) -> dict[int, StageLog]:
        replicas = self.analysis.resolution.replicas if self.analysis and self.stage is not None else ()
        own = {(it.host, device) for it in replicas if it.stage_id == self.stage for device in it.devices}
        sharing = [it.stage_id for it in replicas if any((it.host, device) in own for device in it.devices)]
        planned = {stage: StageLog() for stage in sharing if stage < (self.stage or 0)}
        return planned | self._logged_neighbours()

    def _logged_neighbours(self) -> dict[int, StageLog]:
        own = set(self.own.devices)
        return {
            stage: log
            for stage, log in self.start.stages.items()
            if stage is not None
            and stage != self.stage
            and (log.is_ready or "weights_gib" in log.figures)
            and (not own or not log.devices or own & set(log.devices))
        }
