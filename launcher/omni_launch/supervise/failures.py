"""A role's failure, with what its log says about the cause."""

import io
from collections.abc import Iterable
from dataclasses import dataclass

import omni_config
from omni_config import CheckResult
from omni_launch.contracts.errors import LaunchError


@dataclass(frozen=True)
class Failure:
    role: str
    what: str
    """What the supervisor saw."""
    log_tail: tuple[str, ...] = ()
    cause: str | None = None
    help: str | None = None
    will_recur: bool = False
    """It is a start that fails in the same way until something is changed."""
    fatal: LaunchError | None = None
    """Set if the launcher itself could not start it."""

    def __str__(self) -> str:
        return f"{self.role} {self.account}"

    @property
    def account(self) -> str:
        return f"{self.what}: {self.cause}" if self.cause else self.what

    def evidence(self) -> list[str]:
        tail = [f"The end of the log of {self.role} at that moment:", *(f"  {line}" for line in self.log_tail)]
        cause = [f"The cause: {self.cause}"] if self.cause else []
        return (tail if self.log_tail else []) + cause + ([f"What to do: {self.help}"] if self.help else [])


def diagnosis_of(lines: Iterable[str], checked: CheckResult | None) -> "omni_config.Diagnosis | None":
    """What ended the start that wrote these lines, if they tell."""
    try:
        diagnoses = omni_config.diagnose([io.StringIO("\n".join(lines))], checked)
    except Exception:  # A log that cannot be explained must never keep a role from being restarted.
        return None
    return next((it for it in diagnoses if it.has_cause and it.outcome in ("start", "death")), None)
