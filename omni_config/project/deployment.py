"""One deployment: a command or a deploy file, with its release, its model and the project's settings."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omni_config.model.nodes import Location
from omni_config.project.configuration import Settings
from omni_config.releases.selection import known_releases, select_release
from omni_config.resolve.inputs import ALL_PLATFORMS, Inputs
from omni_config.sources.files import Reader, Relocated, reader_with

if TYPE_CHECKING:
    from omni_config.project.command import Command
    from omni_config.project.pins import Pin
    from omni_config.project.revisions import Revision


def _no_readers(path: str) -> Sequence["Deployment"]:
    return ()


@dataclass(frozen=True, eq=False, repr=False)
class Deployment:
    """What `locate` yields and `analyse` takes."""

    place: Location
    """A deploy file has no line. A deployment that is given by options alone has no file either."""
    inputs: Inputs
    settings: Settings = field(default_factory=Settings)
    command: "Command | None" = None
    pin: "Pin | None" = None
    """What chose the release."""
    target_named_by: str | None = None
    """The option or the settings file that chose it instead."""
    consulted: frozenset[str] = frozenset()
    """The files from which the command was put together."""
    revision: "Revision | None" = None
    """Where its files come from, if not from the disk."""
    readers_of: Callable[[str], Sequence["Deployment"]] = _no_readers
    """The commands and overlays of its repository that read a file, which is given by its absolute path."""
    analysis: Any = field(default=None, init=False, repr=False)
    """Where `analyse` keeps its record, so that nothing is resolved twice."""

    @classmethod
    def of(cls, inputs: Inputs) -> "Deployment":
        """One that belongs to no repository."""
        return cls(Location(None if inputs.file is None else str(inputs.file)), inputs)

    @property
    def file(self) -> Path | None:
        return None if self.place.file is None else Path(self.place.file)

    @property
    def line(self) -> int | None:
        return self.place.line

    @property
    def platform(self) -> str:
        """The one that its plan is for. For every platform, CUDA stands in."""
        return "cuda" if self.inputs.platform == ALL_PLATFORMS else self.inputs.platform

    @property
    def runs_plain_vllm(self) -> bool:
        program = self.command.program if self.command else None
        lacks_the_flag = program in ("vllm", "vllm-omni") and "--omni" not in self.inputs.serve_flags
        return lacks_the_flag or program == "vllm_api_server"

    def resolvable(self) -> "Deployment":
        """For what needs stages. Unless it was asked for, a release known by its names yields to the next full one."""
        is_asked_for = self.pin is None and self.inputs.target is not None
        if is_asked_for or not select_release(self.inputs.target, self.inputs.pipelines)[0].names_only:
            return self
        stand_in = self.changed(target=next(iter(known_releases())))
        return stand_in.changed(target_stands_in=True)

    def changed(self, texts: Mapping[str, str] | None = None, **changes: Any) -> "Deployment":
        """With other values for fields of its inputs, and with `texts`, by path, in place of those files."""
        deployment = replace(self, inputs=replace(self.inputs, **changes))
        if changes.get("target", self.inputs.target) != self.inputs.target:
            deployment = replace(deployment, pin=None, inputs=replace(deployment.inputs, target_stands_in=False))
        if "file" in changes and self.command is None:
            deployment = replace(deployment, place=Deployment.of(deployment.inputs).place)
        if texts:
            # The other readers would still see the old texts.
            inputs = replace(deployment.inputs, read=_seeing(texts, deployment.inputs.read))
            deployment = replace(deployment, inputs=inputs, readers_of=_no_readers)
        return deployment


def _seeing(texts: Mapping[str, str], fallback: Reader) -> Reader:
    """A command has its own names for the files, and must see an edit under those too."""
    by_path = {os.path.abspath(path): text for path, text in texts.items()}

    def read_relocated(path: Path) -> bytes:
        content = fallback(path)
        if not isinstance(content, Relocated) or content.locate or os.path.abspath(content.file) not in by_path:
            return content
        edited = Relocated(by_path[os.path.abspath(content.file)].encode())
        edited.file = content.file
        return edited

    return reader_with(dict(texts.items()), read_relocated)
