"""What is said of a deployment because of where it was found."""

import os
from collections.abc import Iterator
from dataclasses import replace

from omni_config.model.findings import Finding, Related
from omni_config.project.deployment import Deployment
from omni_config.resolve.resolution import Resolution

_KEEP_LINES_TOGETHER = "end each line but the last with a backslash, and put no comment between them"


def about_the_command(deployment: Deployment) -> Iterator[Finding]:
    command = deployment.command
    if command is None:
        return
    if command.lost_omni is not None:
        message = "the command ends before `--omni`, so it runs plain vLLM, which knows none of the stages"
        yield Finding.at(command.lost_omni.location, "omni-not-reached", message, help=_KEEP_LINES_TOGETHER)
        return
    if command.program == "vllm_api_server":
        place = next(word.location for word in command.arguments if word.value == "--omni")
        message = "`python -m vllm.entrypoints.openai.api_server` has no flag `--omni`"
        yield Finding.at(place, "omni-not-reached", message, help="start it with `vllm serve MODEL --omni`")
    elif deployment.runs_plain_vllm and not any(
        word.unknown and word.shown.startswith("$") for word in command.arguments[1:][-1:]
    ):
        message = "without `--omni`, `vllm-omni serve` runs plain vLLM, which knows none of the stages"
        yield Finding.at(command.place, "missing-omni", message, severity="warning", help="add `--omni`")
    if misstart := command.surroundings.misstart:
        yield Finding.at(misstart.place, misstart.rule, misstart.message, help=misstart.help)
    if command.cut_off is not None:
        flag = command.cut_off.partition("=")[0].shown
        message = f"the command ends before `{flag}`, which the shell then runs as a program"
        related = Related(command.place.file, command.place.line, command.place.column, "the command")
        finding = Finding.at(command.cut_off.location, "cut-off-flags", message, severity="warning")
        yield replace(finding, help=_KEEP_LINES_TOGETHER, related=(related,))


def flags_that_its_program_lacks(deployment: Deployment, resolution: Resolution) -> Iterator[Finding]:
    if deployment.command is None or deployment.command.program != "api_server":
        return
    for name, node in resolution.flags.nodes.items():
        if resolution.release.flags[name].get("refused_by_api_server"):
            message = f"`python -m vllm_omni.entrypoints.openai.api_server` has no flag `{node.name}`"
            yield Finding.at(node, "unknown-flag", message, help="start it with `vllm serve --omni`")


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
