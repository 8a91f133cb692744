"""Runs the rules on one deployment, on one platform or on all."""

from collections.abc import Collection
from dataclasses import replace

from omni_config.analysis.commands import about_the_command, at_home, flags_that_its_program_lacks
from omni_config.analysis.installation import check_installation
from omni_config.model.findings import Finding
from omni_config.project.deployment import Deployment
from omni_config.releases.selection import select_release
from omni_config.resolve.inputs import ALL_PLATFORMS, PLATFORMS, Inputs
from omni_config.resolve.resolution import Resolution
from omni_config.resolve.resolver import resolve
from omni_config.rules import in_order, run_rules
from omni_config.rules.suppression import can_be_ignored
from omni_config.text.wording import listing


def platforms_of(inputs: Inputs) -> list[str]:
    if inputs.platform != ALL_PLATFORMS:
        return [inputs.platform]
    release = select_release(inputs.target, inputs.pipelines)[0]
    # Names are the same on every platform.
    return list(PLATFORMS[:1] if release.names_only else release.table("facts")["platforms"])


def judge(deployment: Deployment, usual: Resolution) -> list[Finding]:
    """A finding that holds on only some of the platforms says on which."""
    platforms = platforms_of(deployment.inputs)
    ignored = deployment.settings.ignored_rules(deployment.file)
    seen_on: dict[Finding, list[str]] = {}
    for platform in platforms:
        resolution = usual if platform == usual.inputs.platform else resolve(replace(usual.inputs, platform=platform))
        for finding in _findings(deployment, resolution, ignored):
            seen_on.setdefault(finding, []).append(platform)
    findings = []
    for finding, holds_on in seen_on.items():
        if len(holds_on) == len(platforms):
            findings.append(finding)
        elif not finding.needs_every_platform:
            where = f"on {listing(holds_on)}"
            says_where = finding.message.endswith(where)
            findings.append(finding if says_where else replace(finding, message=f"{finding.message} ({where})"))
    return in_order(findings, deployment.place.file)


def _findings(deployment: Deployment, resolution: Resolution, ignored: Collection[str]) -> list[Finding]:
    findings = list(about_the_command(deployment))
    if not deployment.runs_plain_vllm:
        findings += _on_the_release_that_runs(deployment, resolution)
        findings += check_installation(deployment, resolution)
    if deployment.command is not None:
        findings = [at_home(finding, deployment) for finding in findings]
        return [it for it in findings if not _is_ignored(it, deployment, resolution)]
    return [it for it in findings if it.rule not in ignored or not can_be_ignored(it, resolution)]


def _on_the_release_that_runs(deployment: Deployment, resolution: Resolution) -> list[Finding]:
    def on_one_release(resolved: Resolution) -> list[Finding]:
        return [*run_rules(resolved), *flags_that_its_program_lacks(deployment, resolved)]

    if deployment.pin is None:
        return on_one_release(resolution)
    from omni_config.analysis.other_releases import for_the_pinned_release

    return for_the_pinned_release(deployment, resolution, on_one_release)


def _is_ignored(finding: Finding, deployment: Deployment, resolution: Resolution) -> bool:
    """For the file of the command, or for the one in which the finding lies."""
    ignored = deployment.settings.ignored_rules(deployment.file) | deployment.settings.ignored_rules(finding.file)
    return finding.rule in ignored and can_be_ignored(finding, resolution)
