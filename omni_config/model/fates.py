"""The record of what became of each written setting."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from omni_config.model.findings import Fault, Finding
from omni_config.model.nodes import Node, Unknown
from omni_config.model.reasons import Reason
from omni_config.model.rule_names import RuleName

Status = Literal["refused", "in-force", "unknown", "overridden", "ignored"]

# A setting that reaches several stages has an outcome for each. Its fate is the first of these among them.
_PRECEDENCE: tuple[Status, ...] = ("refused", "in-force", "unknown", "overridden", "ignored")


class Outcome(NamedTuple):
    status: Status
    reason: Reason | None = None
    detail: str = ""
    """The reason in words, as a clause without a capital or a full stop."""
    by: Node | None = None
    block: Node | None = None
    """The whole of what was lost together with this setting; the setting itself if it went alone."""
    stage_id: int | None = None
    """Set where a setting can reach several stages and this outcome holds for one."""
    causes: tuple[Node, ...] = ()
    """The settings because of which a stage leaves this one unread; `by` is the first."""


IN_FORCE = Outcome("in-force")


def depends_on(unknown: Unknown, stage_id: int | None = None) -> Outcome:
    return Outcome("unknown", detail=f"it depends on {unknown.quoted}", stage_id=stage_id)


class Record:
    """What became of each setting, and what the engine would refuse."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.resolves = True
        """False once the engine's parser or resolver would have given up."""
        self.unread: dict[Outcome, None] = {}
        """The outcomes of the settings that reach a stage and are never read there, in order."""
        self.unknown: list[Unknown] = []
        """All that only the running deployment knows."""
        self.hidden_settings: Unknown | None = None
        """One that may set any key of any stage, such as the whole of `--stage-overrides`."""
        self.hidden_file: Unknown | None = None
        """One that may hold any part of a deploy file: then also the pipeline, the top level and the wiring."""
        self._outcomes: dict[Node, list[Outcome]] = {}

    def outcomes(self, setting: Node) -> list[Outcome]:
        return self._outcomes.get(setting, [])

    def fate(self, setting: Node) -> Outcome | None:
        return min(self.outcomes(setting), key=lambda outcome: _PRECEDENCE.index(outcome.status), default=None)


class Ledger(Record):
    """Merges nodes, and records who lost."""

    def __init__(self) -> None:
        super().__init__()
        self._winners: set[Node] = set()
        self._parsed: dict[Node, set[Node]] = {}

    def displaced_something(self, node: Node) -> bool:
        return node in self._winners

    def hide_settings(self, unknown: Unknown) -> None:
        self.hidden_settings = self.hidden_settings or unknown

    def hide_file(self, unknown: Unknown) -> None:
        self.hidden_file = self.hidden_file or unknown
        self.hide_settings(unknown)

    def leave_unknown(self, node: Node, cause: Unknown, stage_id: int | None = None) -> None:
        """Note that what becomes of this setting depends on an unknown."""
        self._record(node, depends_on(cause, stage_id))

    def use(self, node: Node, stage_id: int | None = None) -> None:
        in_force = Outcome("in-force", stage_id=stage_id)
        for setting in node.settings():
            outcome = depends_on(setting.unknown, stage_id) if setting.unknown else in_force
            self._outcomes.setdefault(setting, []).append(outcome)

    def use_as(self, text: Node, parsed: Node) -> None:
        """Use a text that holds JSON. It is dropped if all that it holds is."""
        self.use(text)
        self._parsed[text] = set(parsed.settings())

    def retract(self, node: Node, stage_id: int) -> None:
        """Take back `use`, for one stage."""
        for setting in node.settings():
            kept = [
                it for it in self.outcomes(setting) if it.status != "in-force" or it.stage_id not in (None, stage_id)
            ]
            self._outcomes[setting] = kept

    def drop(self, node: Node, reason: Reason, detail: str, stage_id: int, *causes: Node) -> None:
        """Note that a stage is given this setting, and never reads it."""
        outcome = Outcome("ignored", reason, detail, next(iter(causes), None), node, stage_id, causes)
        self.unread[outcome] = None
        for each in [node, *(text for text, held in self._parsed.items() if held <= set(node.settings()))]:
            self.retract(each, stage_id)
            self._record(each, outcome)

    def ignore(
        self, node: Node, reason: Reason, detail: str, stage_id: int | None = None, by: Node | None = None
    ) -> None:
        self._record(node, Outcome("ignored", reason, detail, by, node, stage_id))

    def unset(self, node: Node, stage_id: int | None = None) -> None:
        """Note a null or empty value, which counts only if it erased another."""
        if self.displaced_something(node):
            self.use(node, stage_id)
        elif self.hidden_file and node.source.kind == "deploy":
            self.leave_unknown(node, self.hidden_file, stage_id)
        else:
            self.ignore(node, Reason.UNSET, "it is empty, which is the same as leaving it out", stage_id)

    def override(self, loser: Node, winner: Node, reason: Reason, stage_id: int | None = None) -> None:
        """Note that `winner` takes the place of `loser` whole."""
        self._winners.add(winner)
        if winner.unknown:
            # It may turn out to be null, a mapping that merges, or a flag that is not passed.
            self.leave_unknown(loser, winner.unknown, stage_id)
        elif loser.is_known_mapping and loser.value and winner.is_mapping:
            for key, child in loser.value.items():
                if key in winner.value:
                    self.override(child, winner.value[key], reason, stage_id)
                else:
                    detail = f"`{winner.name}` at {winner.location} replaces the whole mapping and lacks it"
                    self._record(child, Outcome("overridden", Reason.REPLACED_MAPPING, detail, winner, child, stage_id))
        else:
            self._record(loser, Outcome("overridden", reason, _HOW[reason], winner, loser, stage_id))

    def put(self, target: dict[Any, Node], key: Any, node: Node, reason: Reason, stage_id: int | None = None) -> None:
        """Set `target[key]`, replacing whatever is there."""
        if key in target:
            self.override(target[key], node, reason, stage_id)
        target[key] = node

    def merge_into(
        self, target: dict[Any, Node], key: Any, node: Node, reason: Reason, stage_id: int | None = None
    ) -> None:
        """Set `target[key]`, merging mappings at every depth."""
        old = target.get(key)
        if old is not None and old.unknown and node.is_known_mapping:
            self.leave_unknown(node, old.unknown, stage_id)
        elif old is not None and old.is_known_mapping and node.is_known_mapping:
            target[key] = self.merge(old, node, reason, stage_id=stage_id)
        else:
            self.put(target, key, node, reason, stage_id)

    def merge(
        self, old: Node, new: Node, reason: Reason, deep: Collection[Any] | None = None, stage_id: int | None = None
    ) -> Node:
        """Lay one mapping over another. Only the keys in `deep` merge further; all do if it is None."""
        if not (old.value and new.value):
            self.unset(old if new.value else new, stage_id)
            return new if new.value else old
        merged = dict(old.value)
        for key, child in new.value.items():
            (self.merge_into if deep is None or key in deep else self.put)(merged, key, child, reason, stage_id)
        return new.holding(merged)

    def refuse(
        self,
        node: Node | None,
        rule: RuleName,
        message: str,
        help: str | None = None,
        *,
        related: Iterable[tuple[Node | None, str]] = (),
        suggestion: str | None = None,
        fault: Fault | None = None,
        late: bool = False,
    ) -> None:
        """Note an error. `late` ones come from checks that the engine makes after it has resolved the config."""
        places = [(other, text) for other, text in related if other is not None]
        finding = Finding.at(node, rule, message, help=help, related=places, suggestion=suggestion, fault=fault)
        self.add(finding, late=late)
        if node is not None:
            self._record(node, Outcome("refused", detail=message, block=node))

    def discard(self, node: Node, detail: str | None = None) -> None:
        """Note that a node falls with an error that was reported elsewhere."""
        self._record(node, Outcome("refused", detail=detail or "it goes with a setting that is refused", block=node))

    def add(self, finding: Finding, *, late: bool = False) -> None:
        if finding.severity == "error" and not late:
            self.resolves = False
        # A flag or top-level key that is wrong for every stage is still one mistake.
        if not any(_same_mistake(finding, earlier) for earlier in self.findings[-_LOOK_BACK:]):
            self.findings.append(finding)

    @contextmanager
    def all_late(self) -> Iterator[None]:
        """For the checks that some releases make only once they have resolved the config."""
        resolves = self.resolves
        yield
        self.resolves = resolves

    def _record(self, node: Node, outcome: Outcome) -> None:
        for setting in node.settings():
            self._outcomes.setdefault(setting, []).append(outcome)


_LOOK_BACK = 200
_HOW = {
    Reason.INHERITANCE: "a file beats its base",
    Reason.SPELLING: "that spelling is the stronger one",
    Reason.PLATFORM: "the platform section is applied after all inheritance",
    Reason.STAGE_VALUE: "the stage's own value wins",
    Reason.FLAG: "layers rank file < strategy < flag < stage override",
    Reason.REPEATED_STAGE: "the last entry with a stage id wins",
    Reason.REPEATED_FLAG: "the last use of a flag wins",
    Reason.NESTED_PARALLEL: "`parallel_config` beats the flat key",
    Reason.QUANTIZATION_CONFIG: "`quantization_config` beats `quantization`",
    Reason.RUNTIME_SECTION: "the section under `runtime` hides the top-level one",
    Reason.OTHER_END: "the end of an edge that comes first in the file names its connector",
}


def _same_mistake(one: Finding, other: Finding) -> bool:
    return one == other or (one.node is not None and one.node is other.node and one.rule == other.rule)
