"""One deployment of a repository: a deploy file that stands alone, or a command with the files that it names."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from omni_config.model.command_line import Unknown
from omni_config.model.nodes import Location
from omni_config.project.configuration import Settings
from omni_config.resolve.inputs import ALL_PLATFORMS, Inputs
from omni_config.resolve.resolution import Resolution
from omni_config.resolve.resolver import resolve
from omni_config.sources.files import Reader

if TYPE_CHECKING:
    from omni_config.project.command import Command
    from omni_config.project.pins import Pin


@dataclass(frozen=True, eq=False)
class Deployment:
    place: Location
    """A deploy file has no line. A deployment that is given by options alone has no file either."""
    inputs: Inputs
    settings: Settings = field(default_factory=Settings)
    command: "Command | None" = None
    pin: "Pin | None" = None
    """What chose the release."""
    unknown: tuple[Unknown, ...] = ()
    """Beside what the resolver meets."""
    consulted: frozenset[str] = frozenset()
    """The files from which the command was put together."""

    @property
    def file(self) -> Path | None:
        return None if self.place.file is None else Path(self.place.file)

    @property
    def line(self) -> int | None:
        return self.place.line

    @cached_property
    def resolution(self) -> Resolution:
        """For every platform, CUDA stands in."""
        return resolve(self.reading(None))

    @cached_property
    def files(self) -> frozenset[str]:
        """The absolute path of each file that it reads."""
        named = [self.place.file, self.pin.stated_at.file if self.pin else None]
        return self.consulted | self.checked_files | {os.path.abspath(file) for file in named if file}

    @property
    def checked_files(self) -> set[str]:
        """Those that the engine reads. A file that is only copied or mounted is none of them."""
        run = self.resolution
        named = [it.file for it in (*run.documents, *run.other_documents)] + [it.file for it in run.ledger.findings]
        return {os.path.abspath(file) for file in named if file}

    @property
    def lost_files(self) -> set[str]:
        """The names, without folders, of the files that it needs and lacks."""
        lost = [it.node for it in self.resolution.ledger.findings if it.fault == "named-file"]
        return {os.path.basename(str(node.value)) for node in lost if node}

    @property
    def runs_plain_vllm(self) -> bool:
        return (
            self.command is not None and self.command.program == "vllm-omni" and "--omni" not in self.inputs.serve_flags
        )

    def reading(self, read: Reader | None) -> Inputs:
        """Its inputs, ready to resolve, with the files' contents from `read`."""
        inputs = replace(self.inputs, platform="cuda") if self.inputs.platform == ALL_PLATFORMS else self.inputs
        if read is None:
            return inputs
        return replace(inputs, read=self.command.surroundings.files.reader(read) if self.command else read)
