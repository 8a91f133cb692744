"""What every reader yields: a command that serves a model, with what surrounds it."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from omni_config.model.command_line import Call, GpuCount
from omni_config.model.nodes import Location
from omni_config.project.filesystem import Filesystem
from omni_config.project.pins import Pin
from omni_config.project.words import Text, Variables

Program = Literal["vllm", "vllm-omni", "api_server", "vllm_api_server", "omni-launch", "call"]


class Misstart(NamedTuple):
    """Why a container never gets as far as the command that was meant."""

    rule: Literal["wrong-entrypoint", "image-lacks-launcher"]
    place: Location
    message: str
    help: str


@dataclass(frozen=True)
class Surroundings:
    files: Filesystem
    environment: Variables = field(default_factory=dict)
    gpus: GpuCount | None = None
    platform: str | None = None
    pin: Pin | None = None
    vllm: Pin | None = None
    """The release of vLLM that was installed on the way to the command."""
    misstart: Misstart | None = None
    has_own_engine: bool = False
    """Its image brings vLLM-Omni, so the repository's requirements say nothing of the release."""
    image: str | None = None
    """The name of that image."""
    has_a_clone: bool = False
    """vLLM-Omni was cloned on the way to the command, so a checkout chooses the release."""

    def with_variables(self, variables: Variables) -> "Surroundings":
        return replace(self, environment=self.environment | variables)

    def with_unknown_variables(self) -> "Surroundings":
        return self.with_variables({name: it.as_unknown(f"${name}") for name, it in self.environment.items()})


@dataclass(frozen=True)
class Command:
    program: Program
    place: Location
    """Where the program is named."""
    arguments: tuple[Text, ...]
    """What follows `serve`. Of a call, the texts among its arguments."""
    surroundings: Surroundings
    callers: tuple[Location, ...] = ()
    """The commands that run the script in which it stands, the outermost first."""
    cut_off: Text | None = None
    """A flag on a following line that the shell takes for a command of its own."""
    lost_omni: Text | None = None
    """The `--omni` that was meant for it, in a comment or among those flags."""
    call: Call | None = None
