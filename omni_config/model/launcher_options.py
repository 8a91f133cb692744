"""The options that `omni-launch serve` keeps for itself. A test holds these tables against the command."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from omni_config.model.command_line import Argument
from omni_config.model.nodes import FLAGS, Location, Node, Unknown
from omni_config.model.unknowns import UnknownError

MOST_SECONDS = 10**6
RUN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}")


class Range(NamedTuple):
    kind: type[int] | type[float]
    least: float
    most: float
    wording: str

    def admits(self, text: str) -> bool:
        try:
            number = self.kind(text)
        except ValueError:
            return False
        return self.least <= number <= self.most and number != math.inf


_SECONDS = Range(float, 0, MOST_SECONDS, f"0 to {MOST_SECONDS} seconds")
_AMOUNT = Range(float, 0, math.inf, "a number that is not negative")

SWITCHES = {
    *("--dry-run", "--echo-logs", "--no-preflight", "--smoke", "--warm", "--no-warm"),
    *("--forget-applied", "--secrets-from-env"),
}
CHOICES = {
    "--layout": ("single", "split"),
    "--restart": ("on-failure", "never"),
    "--format": ("text", "json"),
    "--backend": ("local", "ray"),
    "--weights-validation": ("metadata", "full"),
    "--weights-admission": ("concurrent", "serialized"),
    "--weights-registration": ("on", "off"),
}
NUMBERS = {
    **dict.fromkeys(("--drain", "--grace", "--probe-interval", "--ray-wait"), _SECONDS),
    **dict.fromkeys(("--weights-max-gib", "--weights-lock-timeout"), _AMOUNT),
    "--probe-timeout": Range(float, math.ulp(0), MOST_SECONDS, f"more than 0 and at most {MOST_SECONDS} seconds"),
    "--max-restarts": Range(int, 0, math.inf, "a whole number that is not negative"),
    "--status-port": Range(int, 1, 65535, "a port from 1 to 65535"),
}
WITH_A_VALUE = {
    *CHOICES,
    *NUMBERS,
    *("--plan", "--platform", "--pipeline", "--pipelines", "--target", "--gpus", "--place"),
    *("--name", "--status-host", "--on-host", "--own-address", "--ray-cluster"),
}


@dataclass(frozen=True)
class LauncherOptions:
    """Reading one that is known only at run time raises UnknownError."""

    given: Mapping[str, str] = field(default_factory=dict)
    """Each option that was written, such as `--layout`, with its last value. That of a switch says nothing."""

    def __contains__(self, option: str) -> bool:
        word = self.given.get(option)
        if isinstance(word, Argument) and word.optional:
            raise UnknownError(Unknown((option,), option, word.location))
        return word is not None

    def get(self, option: str) -> str | None:
        if option not in self:
            return None
        word = self.given[option]
        if isinstance(word, Argument) and word.unknown:
            raise UnknownError(Unknown((option,), word.unknown, word.location))
        return str(word)

    def node(self, option: str) -> Node | None:
        """For a finding to stand at."""
        if (word := self.given.get(option)) is None:
            return None
        location = word.location if isinstance(word, Argument) else Location()
        return Node(option in SWITCHES or str(word), location._replace(flag=option), FLAGS, (option[2:],))

    def misuses(self) -> Iterator[tuple[str, str]]:
        """Each option that does not go with the others, and why. The launcher calls that bad usage."""
        if "--own-address" in self and "--on-host" not in self:
            yield "--own-address", "`--own-address` goes with `--on-host`"
        if self.get("--format") == "json" and "--dry-run" not in self:
            yield "--format", "`--format` goes with `--dry-run`; `omni-launch status --format json` describes a run"
        if self.get("--backend") != "ray":
            for option in ("--ray-cluster", "--ray-wait"):
                if option in self:
                    yield option, f"`{option}` goes with `--backend ray`"
        elif "--on-host" in self:
            yield "--on-host", "`--backend ray` starts the roles of every host, so it takes no `--on-host`"


def host_and_port(address: str) -> tuple[str, int] | None:
    """None unless the address has the form HOST:PORT."""
    try:
        parts = urlsplit(f"//{address}")
        return (parts.hostname, parts.port) if parts.hostname and parts.port and not parts.path else None
    except ValueError:
        return None
