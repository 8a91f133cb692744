"""What the pin adds to the findings, above all where there is no data for the release that it names."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from omni_config.model.findings import Finding, Severity
from omni_config.model.rule_names import RuleName
from omni_config.project.deployment import Deployment
from omni_config.releases.selection import SYNC_ADVICE, are_one_line, default_release, releases_around, sorts_before
from omni_config.resolve.resolution import Resolution
from omni_config.resolve.resolver import resolve
from omni_config.rules import rule_of
from omni_config.text.wording import listing

Judge = Callable[[Resolution], list[Finding]]


class _Opinion(NamedTuple):
    """What one of the known releases makes of the deployment."""

    resolution: Resolution
    findings: list[Finding]

    @property
    def version(self) -> str:
        return self.resolution.release.version

    def severity_of(self, finding: Finding) -> Severity | None:
        """None if it finds no such mistake."""
        severities = {it.severity for it in self.findings if _is_same_mistake(it, finding)}
        return "error" if "error" in severities else "warning" if "warning" in severities else None

    def has_looked_for(self, finding: Finding) -> bool:
        return self.resolution.resolves or rule_of(finding).judges_a_name


def for_the_pinned_release(deployment: Deployment, resolution: Resolution, judge: Judge) -> list[Finding]:
    findings, pin = judge(resolution), deployment.pin
    assert pin is not None
    if not deployment.inputs.target_stands_in:
        return [*findings, *_note_on_upgrading(deployment)]
    versions = [it.version for it in releases_around(pin.version, deployment.inputs.pipelines)]
    is_between = len(versions) == 2
    is_near = are_one_line(pin.version, resolution.release.version)
    opinions = [_Opinion(resolution, findings)]
    if (is_between and not is_near) or any(it.severity == "error" for it in findings):
        others = [resolve(replace(resolution.inputs, target=it)) for it in versions if it != opinions[0].version]
        opinions += [_Opinion(other, judge(other)) for other in others]
    if not is_between:
        weighed = [_on_all(it, opinions) for it in findings]
    elif is_near:
        weighed = [_on_both(it, opinions, doubtful="warning") if it.severity == "error" else it for it in findings]
    else:
        own, other = opinions
        news = [it for it in other.findings if it.severity == "error" and own.severity_of(it) is None]
        weighed = [_on_both(it, [own, other], doubtful="note") for it in findings]
        weighed += [_on_both(it, [other, own], doubtful="note") for it in news]
    return [*weighed, _note_on_missing_data(deployment, versions)]


def _on_both(finding: Finding, opinions: Sequence[_Opinion], *, doubtful: Severity) -> Finding:
    """`doubtful` is the severity of what the other side has looked for and not found."""
    own, other = opinions
    if finding.severity == "note" or rule_of(finding).in_any_release:
        return finding
    confirmed = other.severity_of(finding)
    if confirmed is None and other.has_looked_for(finding):
        return _eased(finding, doubtful, f"in {own.version}, but not in {other.version}")
    if finding.severity == "error" and confirmed != "error":
        return _eased(finding, "warning", f"in {own.version}")
    return finding


def _on_all(finding: Finding, opinions: Sequence[_Opinion]) -> Finding:
    if finding.severity != "error" or rule_of(finding).in_any_release:
        return finding
    # People pin a commit or a brand-new release for the sake of a name that no known release has.
    may_be_new = rule_of(finding).judges_a_name and finding.suggestion is None
    verdicts = [it.severity_of(finding) for it in opinions if it.severity_of(finding) or it.has_looked_for(finding)]
    if may_be_new or any(verdict != "error" for verdict in verdicts):
        return _eased(finding, "warning", f"in {opinions[0].version}")
    return finding


def _eased(finding: Finding, severity: Severity, where: str) -> Finding:
    return replace(finding, severity=severity, message=f"{finding.message} ({where})")


def _is_same_mistake(one: Finding, other: Finding) -> bool:
    """One release may refuse the key that another drops, or blame another line for the same shortage."""
    is_at_one_place = (one.file, one.line, one.column, one.key) == (other.file, other.line, other.column, other.key)
    if one.rule != other.rule:
        return is_at_one_place and one.key is not None
    return is_at_one_place or not (_is_written(one) and _is_written(other))


def _is_written(finding: Finding) -> bool:
    return finding.node is not None and not finding.node.source.bundled


def _note_on_missing_data(deployment: Deployment, versions: Sequence[str]) -> Finding:
    pin = deployment.pin
    assert pin is not None
    judges = f"both {listing(sorted(versions))}" if len(versions) == 2 else "every known release"
    message = f"there is no data for vLLM-Omni {pin.version}, so {deployment.inputs.target} stands in"
    message += f", and a finding is an error only if it is one in {judges}"
    rule: RuleName = "pinned-release" if pin.stated_at.file else "nearest-release"
    return replace(Finding.at(pin.stated_at, rule, message, severity="note", help=SYNC_ADVICE), said_once=True)


def _note_on_upgrading(deployment: Deployment) -> list[Finding]:
    assert deployment.pin is not None
    pinned, newest = str(deployment.inputs.target), default_release(deployment.inputs.pipelines).version
    if not sorts_before(pinned, newest):
        return []
    message = f"this is checked for vLLM-Omni {pinned}, which is pinned; the newest stable release is {newest}"
    advice = f"`--target {newest}` shows what an upgrade would break"
    note = Finding.at(deployment.pin.stated_at, "pinned-release", message, severity="note", help=advice)
    return [replace(note, said_once=True)]
