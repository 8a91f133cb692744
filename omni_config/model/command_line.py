"""What a script or a manifest says beyond the bare words of a command."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from omni_config.model.nodes import Location, Node, Unknown

SECRET_REFERENCE = re.compile(r"\$\((OMNI_SECRET_\w+)\)$")
"""What `omni-launch serve --secrets-from-env` replaces by the variable's value."""


class Argument(str):
    """A word of a command line that knows where it was written."""

    location: Location
    unknown: str | None
    """Its first part that is known only at run time, as written."""
    optional: bool
    """It is passed only under a condition."""

    def __new__(cls, text: str, location: Location, unknown: str | None = None, optional: bool = False) -> "Argument":
        argument = super().__new__(cls, text)
        argument.location, argument.unknown, argument.optional = location, unknown, optional
        return argument

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Argument, (str(self), self.location, self.unknown, self.optional)


class Call(NamedTuple):
    """The arguments of `Omni(...)` or `AsyncOmni(...)`."""

    keywords: Mapping[str, Node]
    further: Unknown | None = None
    """A `**` argument whose keys are known only at run time."""


class GpuCount(NamedTuple):
    number: int
    stated_at: Location
    stated_as: str
    mask: tuple[str, ...] = ()
    """The ids, if it is a variable that only hides the other devices."""
