"""A plan as one self-contained deploy file."""

import shlex
from collections.abc import Container, Iterator
from typing import Any

from omni_config.edit.references import VARIABLE, written_out
from omni_config.model.nodes import KeyPath, Node
from omni_config.model.unknowns import known
from omni_config.resolve.resolution import Resolution
from omni_config.text.credentials import mask_argv, with_replaced
from omni_config.text.wording import listing, printable
from omni_config.text.yaml_output import Interpolation, deploy_yaml


def deploy_file(resolution: Resolution) -> str:
    """A value that comes from the environment stays a reference to it."""
    plan = resolution.plan
    assert plan is not None
    known(resolution.ledger.hidden_file)
    header = [f"Resolved by omni-config for vLLM-Omni {plan.target} on {plan.platform}."]
    if plan.serve_args:
        header += ["No file can express these, so pass them too.", f"Flags: {shlex.join(mask_argv(plan.serve_args))}"]
    if plan.unknown:
        header.append(
            f"Not known here: {listing(plan.unknown)}. What depends on that is `unknown`, or stays a reference."
        )
    lost = {setting for setting, outcome in resolution.fates() if outcome.status == "overridden"}
    references = {
        route: Interpolation(reference)
        for node, reference in variable_references(resolution, lost)
        for route in _routes(plan.deploy, node)
    }
    return "".join(f"# {printable(line)}\n" for line in header) + deploy_yaml(with_replaced(plan.deploy, references))


def variable_references(resolution: Resolution, left_out: Container[Node] = ()) -> Iterator[tuple[Node, str]]:
    """Each value that a variable gives on this platform, with an interpolation that gives it in any file."""

    def pairs(node: Node, written: Node) -> Iterator[tuple[Node, str]]:
        if node in left_out or node.platform not in (None, resolution.inputs.platform):
            return
        if isinstance(written.value, str) and (node.unknown or VARIABLE.search(written.value)):
            yield node, written.value
        if node.unknown:
            return
        twins = [written.value[key] for key in node.value] if written.is_mapping else written.children()
        for pair in zip(node.children(), twins, strict=False):
            yield from pairs(*pair)

    for document in resolution.documents:
        if document.text and VARIABLE.search(document.text):
            yield from pairs(document.root, written_out(document.text, document.file, document.root.source))


def _routes(deploy: dict[str, Any], node: Node) -> Iterator[KeyPath]:
    """Where the folded file has the node's value."""
    stage_id, path = node.address
    stages = [index for index, stage in enumerate(deploy.get("stages", ())) if stage["stage_id"] == stage_id]
    for route in [path] if stage_id is None else [("stages", index, *path) for index in stages]:
        value: Any = deploy
        try:
            for step in route:
                value = value[step]
        except (LookupError, TypeError):
            continue
        # The engine converts text to numbers and truth values, but leaves text as it is.
        if node.unknown or not isinstance(value, str) or value == str(node.value):
            yield route
