"""Variables in a stage's `env` that get another value than they seem to."""

import re
from collections.abc import Iterator

from omni_config.model.findings import Finding, Fix
from omni_config.model.nodes import Node
from omni_config.resolve.resolution import Resolution
from omni_config.rules.building import with_fix
from omni_config.text.credentials import holds_credential
from omni_config.text.wording import shorten, show

_SHELL_VARIABLE = re.compile(r"(^|[:/=])\$[A-Z_]{2,}\b")


def check(resolution: Resolution) -> Iterator[Finding]:
    for stage in resolution.stages:
        for setting in resolution.settings(stage):
            if setting.address[:-1] == ("env",) and setting.node and setting.fate.status == "in-force":
                yield from _variable(resolution, str(setting.address[1]), setting.node)


def _variable(resolution: Resolution, name: str, node: Node) -> Iterator[Finding]:
    label = f"`{shorten(name)}` in `env`"
    if not isinstance(node.value, str) and str(node.plain()) != node.text and not _is_plain_number(node):
        message = f"{label} is set to the text {show(str(node.plain()), node.path)}"
        finding = Finding.at(node, "reinterpreted-value", message, severity="warning", help="put the value in quotes")
        yield with_fix(finding, Fix("replace", (node,), node.text), resolution) if node.text else finding
    elif isinstance(node.value, str) and _SHELL_VARIABLE.search(node.value) and not holds_credential(name, node.value):
        message = f"{label} is set to {show(node.value, node.path)} as it stands: no shell expands it"
        advice = "write `${oc.env:NAME}` to take a variable from the server's environment"
        yield Finding.at(node, "reinterpreted-value", message, severity="warning", help=advice)


def _is_plain_number(node: Node) -> bool:
    """A number from JSON or from an interpolation, which has no spelling to lose."""
    return type(node.value) in (int, float) and (node.text is None or "${" in node.text)
