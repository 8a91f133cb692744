"""What is said of a deployment because of where it was found: its command, and the release that it pins."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from omni_config.model.findings import Finding, Related
from omni_config.project.deployment import Deployment
from omni_config.releases.selection import is_same_release, sorts_before
from omni_config.resolve.resolution import Resolution
from omni_config.rules import rule_of


def about_the_command(deployment: Deployment) -> Iterator[Finding]:
    command = deployment.command
    if command is None:
        return
    if deployment.runs_plain_vllm and not any(
        word.unknown and word.shown.startswith("$") for word in command.arguments[1:][-1:]
    ):
        message = "without `--omni`, `vllm-omni serve` runs plain vLLM, which knows none of the stages"
        yield Finding.at(command.place, "missing-omni", message, severity="warning", help="add `--omni`")
    if command.cut_off is not None:
        flag = command.cut_off.partition("=")[0].shown
        message = f"the command ends before `{flag}`, which the shell then runs as a program"
        advice = "end each line but the last with a backslash, and put no comment between them"
        related = Related(command.place.file, command.place.line, command.place.column, "the command")
        finding = Finding.at(command.cut_off.location, "cut-off-flags", message, severity="warning", help=advice)
        yield replace(finding, related=(related,))


def flags_that_its_program_lacks(deployment: Deployment, resolution: Resolution) -> Iterator[Finding]:
    if deployment.command is None or deployment.command.program != "api_server":
        return
    for name, node in resolution.flags.nodes.items():
        if resolution.release.flags[name].get("refused_by_api_server"):
            message = f"`python -m vllm_omni.entrypoints.openai.api_server` has no flag `{node.name}`"
            yield Finding.at(node, "unknown-flag", message, help="start it with `vllm serve --omni`")


def for_the_pinned_release(findings: Sequence[Finding], deployment: Deployment) -> list[Finding]:
    """What is an error in the nearest release that we know may be right in the pinned one."""
    pin, known = deployment.pin, deployment.inputs.target
    if pin is None or known is None or is_same_release(pin.version, known):
        return list(findings)
    if sorts_before(pin.version, known):
        message = f"there is no data for vLLM-Omni {pin.version}, which is older than {known}"
        message += "; what would break on upgrading is a warning"
        suffix = f"on upgrading to {known}"
    else:
        message = (
            f"there is no data for vLLM-Omni {pin.version}; what would break in {known}, the nearest, is a warning"
        )
        suffix = f"in {known}"
    note = Finding.at(
        pin.stated_at, "pinned-release", message, severity="note", help=f"`--target {known}` makes it an error"
    )
    eased = [
        replace(it, severity="warning", message=f"{it.message} ({suffix})")
        if it.severity == "error" and not rule_of(it).in_any_release
        else it
        for it in findings
    ]
    return [*eased, replace(note, said_once=True)]


def at_home(finding: Finding, deployment: Deployment) -> Finding:
    """A finding that has no line of the user's stands at one that takes part in it, else at the deployment."""
    if finding.line is not None or deployment.file is None:
        return finding
    if deployment.command is None and not os.path.isfile(deployment.file):
        return finding
    place = next((it for it in finding.related if it.line), deployment.place)
    related = [it for it in finding.related if it is not place]
    if finding.file is not None and finding.file != place.file:
        related.insert(
            0, Related(finding.file, None, None, f"`{finding.key}` is set there" if finding.key else "there")
        )
    return replace(finding, file=place.file, line=place.line or 1, column=place.column or 1, related=tuple(related))
