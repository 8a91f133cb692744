"""What a check reports."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from omni_config.model.nodes import Location, Node
from omni_config.model.rule_names import RuleName
from omni_config.text.credential_spans import MASK, mask_prose
from omni_config.text.credentials import Secret
from omni_config.text.masking import harmless

Severity = Literal["error", "warning", "note"]
Fault = Literal["syntax", "key", "place", "value", "shape", "named-file", "interpolation", "comment", "launcher-option"]


@dataclass(frozen=True)
class Related:
    """Another place that takes part in a finding."""

    file: str | None
    line: int | None
    column: int | None
    message: str

    def __post_init__(self) -> None:
        _mask(self, "message")

    @classmethod
    def at(cls, node: Node, message: str) -> "Related":
        place = node.location
        if place.file is None and place.flag:
            message = f"{place.flag}: {message}"
        return cls(place.file, place.line, place.column, message)


class Fix(NamedTuple):
    """An edit of the deploy file that mends a finding."""

    action: Literal["remove", "rename", "replace"]
    nodes: tuple[Node, ...]
    to: Any = None
    """The new key or value."""
    safe: bool = False
    """It leaves the plan as it is."""

    @property
    def command(self) -> str:
        return "omni-config check --fix" if self.safe else "omni-config check --fix --unsafe-fixes"


@dataclass(frozen=True)
class Finding:
    """One mistake. `file` and `line` are None for a flag."""

    rule: RuleName
    severity: Severity
    message: str
    key: str | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None
    related: tuple[Related, ...] = ()
    help: str | None = None
    node: Node | None = field(default=None, compare=False, repr=False)
    """Internal: the setting itself."""
    suggestion: str | None = field(default=None, compare=False, repr=False)
    """Internal: the key or value that was probably meant."""
    fix: Fix | None = field(default=None, compare=False, repr=False)
    """Internal: what `check --fix` would do."""
    fault: Fault | None = field(default=None, compare=False, repr=False)
    """Internal: which part of the setting is wrong, and so which one `suggestion` replaces."""
    needs_every_platform: bool = field(default=False, compare=False, repr=False)
    """Internal: where several platforms are checked, it stands only if it holds on all."""
    said_once: bool = field(default=False, compare=False, repr=False)
    """Internal: the same words at another place are a repeat."""

    def __post_init__(self) -> None:
        _mask(self, "message", "key", "help", secrets=_secrets_of(self.node))

    @classmethod
    def at(
        cls,
        place: Node | Location | None,
        rule: RuleName,
        message: str,
        *,
        severity: Severity = "error",
        help: str | None = None,
        related: Iterable[tuple[Node | None, str]] = (),
        suggestion: str | None = None,
        fix: Fix | None = None,
        fault: Fault | None = None,
    ) -> "Finding":
        node = place if isinstance(place, Node) else None
        location = (place.location if isinstance(place, Node) else place) or Location()
        return cls(
            rule,
            severity,
            message,
            key=(node.key or None) if node else None,
            file=location.file,
            line=location.line,
            column=location.column,
            related=tuple(Related.at(other, text) for other, text in related if other and other is not node),
            help=help,
            node=node,
            suggestion=suggestion,
            fix=fix,
            fault=fault,
        )


def _secrets_of(node: Node | None) -> list[str]:
    """A rule may put the value of its setting into words as it is."""
    values = [setting.as_written() for setting in node.settings()] if node else []
    return [value for value in values if isinstance(value, Secret)]


def _mask(record: object, *fields: str, secrets: Sequence[str] = ()) -> None:
    """Findings leave in many formats and through the API, so they never hold a credential at all."""
    for name in fields:
        if text := getattr(record, name):
            for secret in secrets:
                text = text.replace(secret, MASK)
            object.__setattr__(record, name, mask_prose(text))


class ConfigError(Exception):
    """The inputs do not resolve to a plan; `findings` say why."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = list(findings)

    def __str__(self) -> str:
        return "\n".join(map(_one_line, self.findings))


class NamingError(ConfigError):
    """What the user named is no deployment, or not the one that is needed."""

    def __init__(self, message: str) -> None:
        super().__init__([Finding.at(None, "unreadable-file", harmless(message))])


def _one_line(finding: Finding) -> str:
    place = ":".join(str(part) for part in (finding.file, finding.line, finding.column) if part)
    text = f"{finding.severity}[{finding.rule}]: {finding.message}" + (f" ({finding.help})" if finding.help else "")
    return harmless(f"{place}: {text}" if place else text)


def refusal(
    place: Node | Location | None, rule: RuleName, message: str, help: str | None = None, *, fault: Fault | None = None
) -> ConfigError:
    """An error after which an input cannot be read any further."""
    return ConfigError([Finding.at(place, rule, message, help=help, fault=fault)])
