"""What two records give: what differs, what has to restart, and which findings come and go."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from omni_config.diff.compare import Difference, Scope, Side, differences_of_plans, differences_of_tables
from omni_config.diff.restart import restart_for
from omni_config.diff.settings import Table, as_compared, table_of
from omni_config.model.findings import Finding
from omni_config.model.keys import REPLICA_SETTINGS
from omni_config.model.nodes import FLAGS, KeyPath, Location, Node
from omni_config.model.restart import Restart
from omni_config.model.settings import Setting, leaves
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Resolution
from omni_config.text.credential_names import is_credential

# A plan shows what these do.
_IN_THE_PLAN = ("omni", "deploy_config", "config", "stage_overrides", "strategy_config", "async_chunk")
# These have rows of their own.
_INPUT_OPTIONS = ("--plan", "--platform", "--pipeline", "--pipelines", "--target", "--place")


@dataclass(frozen=True)
class Changes:
    a: Side
    b: Side
    differences: list[Difference]
    restart: Restart
    added_findings: list[Finding]
    removed_findings: list[Finding]

    @property
    def touches_findings(self) -> bool:
        return bool(self.added_findings or self.removed_findings)


def changes_between(a: Side, b: Side) -> Changes:
    differences = differences_between(a, b)
    return Changes(a, b, differences, restart_for(a, b, differences), _only_in(b, a), _only_in(a, b))


def differences_between(a: Side, b: Side) -> list[Difference]:
    """Of the commands and their plans. Where one side has no plan, of what is written."""
    have_plans = a.resolution.resolves and b.resolution.resolves
    one, other = (
        dict(_surroundings(side, beside)) | dict(_written(side.resolution, beside_the_plan=have_plans))
        for side, beside in ((a, b), (b, a))
    )
    if not have_plans:
        return differences_of_tables(Scope(), one, other)
    if a.plan.pipeline == b.plan.pipeline:
        one, other = one | _own_entry(a), other | _own_entry(b)
    return differences_of_tables(Scope(), one, other) + differences_of_plans(a, b)


def _surroundings(side: Side, beside: Side) -> Iterator[tuple[KeyPath, Setting]]:
    resolution, deployment = side.resolution, side.analysis.deployment
    # A deploy file for which no model is known may well be for the other's.
    if resolution.model and (beside.resolution.model or beside.analysis.deployment.command):
        yield ("model",), Setting(resolution.model, resolution.flags.model_node)
    # Releases that are given as options are the question, and no part of the answer.
    if deployment.pin:
        yield ("release",), _stated(deployment.pin.version, deployment.pin.stated_at)
    elif beside.analysis.deployment.pin:
        yield ("release",), Setting(resolution.release.version)
    yield ("platform",), Setting(resolution.inputs.platform)
    yield ("resolves",), Setting(resolution.resolves or side.analysis.ok)
    if gpus := resolution.inputs.gpu_count:
        yield ("gpus",), _stated(gpus.number, gpus.stated_at)
    with unless_unknown():
        if resolution.placement:
            yield ("--place",), Setting(resolution.placement.specs())
    for unknown in resolution.unknown:
        yield ("at run time", *(unknown.keys or ("arguments",))), _stated(unknown.shown, unknown.location)


def _written(resolution: Resolution, *, beside_the_plan: bool) -> Iterator[tuple[KeyPath, Setting]]:
    for dest, node, _ in resolution.flags.written:
        if not (beside_the_plan and dest and _shows_in_the_plan(dest, resolution)):
            yield (node.name,), _as_written(node)
    if options := resolution.inputs.launcher_options:
        for option in options.given:
            if option not in _INPUT_OPTIONS and (given := options.node(option)):
                yield (option,), _as_written(given)
    if beside_the_plan:
        return
    for document in [*reversed(resolution.documents), *resolution.other_documents]:
        # The settings of a `--config` file are among the flags.
        if not document.root.source.bundled and document.root.source.kind != "flag":
            yield from ((node.path, _as_written(node)) for node in document.root.settings() if node.path)


def _as_written(node: Node) -> Setting:
    return as_compared(Setting(node.as_written(), node))


def _shows_in_the_plan(dest: str, resolution: Resolution) -> bool:
    flag = resolution.flags.descriptions[dest]
    is_for_stages_alone = flag.get("for_stages") and not flag.get("for_server") and not is_credential(dest)
    return bool(dest in _IN_THE_PLAN or dest in REPLICA_SETTINGS or is_for_stages_alone)


def _own_entry(side: Side) -> Table:
    entry = side.plan.pipeline_entry
    return table_of(leaves(("pipeline_entry",), entry, None)) if entry else {}


def _stated(value: Any, place: Location) -> Setting:
    return Setting(value, Node(value, place, FLAGS))


def _only_in(side: Side, beside: Side) -> list[Finding]:
    """A finding that only moves to another line or file is the same one."""
    unmatched = [_likeness(finding, beside) for finding in beside.analysis.findings]
    found = []
    for finding in side.analysis.findings:
        if (likeness := _likeness(finding, side)) in unmatched:
            unmatched.remove(likeness)
        else:
            found.append(finding)
    return found


def _likeness(finding: Finding, side: Side) -> tuple[str, str, str]:
    message = finding.message.replace(side.resolution.release.version, "")
    for document in side.resolution.documents:
        message = message.replace(document.file, "")
    return finding.rule, finding.severity, message
