"""The rules: each reads a resolution and yields findings. catalogue/ describes them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from omni_config.model.findings import Finding
from omni_config.model.unknowns import note_on, unless_unknown
from omni_config.resolve.resolution import Resolution
from omni_config.rules import (
    budgets,
    connector_numbers,
    connectors,
    defects,
    devices,
    diffusion_settings,
    environment,
    gpu_count,
    hosts,
    ignored,
    launching,
    memory,
    model_pipeline,
    one_process,
    overridden,
    sampling_defaults,
    stages,
    unread_at_start,
    values,
    weight_store,
)
from omni_config.rules.building import is_authored, offer_repair
from omni_config.rules.held import holds_on
from omni_config.rules.suppression import apply_ignores

if TYPE_CHECKING:
    from omni_config.rules.catalogue import Rule

Check = Callable[[Resolution], Iterable[Finding]]

_ALWAYS: tuple[Check, ...] = (
    ignored.check,
    overridden.check,
    sampling_defaults.check,
    values.check,
    environment.check,
    model_pipeline.check,
    unread_at_start.check,
    launching.check,
    defects.check,
)
_BESIDE_NAMES: tuple[Check, ...] = (launching.check, defects.check)
"""Those that need no stage, and so also run where only names are known."""
# These weigh several settings, so one that the resolver refused would set them off too.
_ONCE_RESOLVED: tuple[Check, ...] = (
    stages.check,
    hosts.check,
    budgets.check,
    connectors.check,
    connector_numbers.check,
    one_process.check,
    diffusion_settings.check,
    weight_store.check,
)


def run_rules(resolution: Resolution) -> list[Finding]:
    """The resolver's findings and the rules', in the order of the files, less those that a comment hides.

    A check ends where it reads an unknown, and one note names what is unknown.
    """
    findings = _judged(resolution)
    if resolution.flags.further and any(is_authored(it.root) for it in resolution.documents):
        # Further flags could mend a deploy file that is wrong in itself, but nobody keeps one for that.
        findings += filter(_is_in_a_deploy_file, _judged(resolution.without_further_flags))
    findings = _one_each(findings)
    if resolution.unknown:
        findings.append(note_on(resolution.unknown))
    findings = apply_ignores(findings, resolution)
    return in_order(findings, resolution.documents[0].file if resolution.documents else None)


def _judged(resolution: Resolution) -> list[Finding]:
    findings = [offer_repair(finding, resolution) for finding in resolution.ledger.findings]
    if resolution.by_names:
        return findings + _found_by(_BESIDE_NAMES, resolution)
    findings += _found_by(_ALWAYS, resolution)
    if resolution.ledger.resolves and not resolution.ledger.hidden_file:
        findings += _found_by((*_ONCE_RESOLVED, _devices_then_memory), resolution)
    return [finding for finding in findings if holds_on(resolution.release, finding)]


def _found_by(checks: Iterable[Check], resolution: Resolution) -> list[Finding]:
    findings: list[Finding] = []
    for check in checks:
        with unless_unknown():
            for finding in check(resolution):
                findings.append(finding)
    return findings


def _is_in_a_deploy_file(finding: Finding) -> bool:
    return finding.node is not None and finding.node.source.kind == "deploy" and is_authored(finding.node)


def _devices_then_memory(resolution: Resolution) -> Iterator[Finding]:
    """After an error in the devices or the degrees it is unclear who sits where."""
    checks: list[Check] = [devices.check]
    if resolution.model:
        # Only a model's files give these anything to do, and the import would slow every other check.
        from omni_config.rules import model_limits

        checks.append(model_limits.check)
    findings = _found_by(checks, resolution)
    yield from findings
    for check in (gpu_count.check, memory.check):
        if any(it.severity == "error" for it in findings) or not all(it.devices_fit for it in resolution.stages):
            return
        findings = _found_by([check], resolution)
        yield from findings


def rule_of(finding: Finding) -> "Rule":
    # Most checks never read the catalogue.
    from omni_config.rules.catalogue import catalogue

    return catalogue()[finding.rule]


def in_order(findings: Iterable[Finding], checked_file: str | None) -> list[Finding]:
    """Those of the checked file by line, then those of its bases, then those of the flags."""

    def position(it: Finding) -> tuple[bool, bool, str, int, int]:
        return it.file is None, it.file != checked_file, it.file or "", it.line or 0, it.column or 0

    return sorted(findings, key=position)


def _one_each(findings: list[Finding]) -> list[Finding]:
    """One finding for a setting that is wrong on several stages, and none on top of an error about it."""
    refused = {it.node for it in findings if it.severity == "error" and it.node is not None}
    kept: dict[object, Finding] = {}
    for finding in findings:
        node = finding.node
        if finding.severity != "error" and node is not None and (node in refused or node.source.bundled):
            continue
        mistake = finding if node is None else (node, finding.severity == "error" or finding.rule)
        first = kept.setdefault(mistake, finding)
        if first is not finding:
            kept[mistake] = replace(first, related=tuple(dict.fromkeys([*first.related, *finding.related])))
    return list(kept.values())
