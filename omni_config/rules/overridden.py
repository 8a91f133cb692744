"""Settings that lose to another which their author did not expect to win."""

from collections.abc import Iterator
from dataclasses import replace

from omni_config.model.fates import Outcome
from omni_config.model.findings import Finding, Severity
from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Resolution
from omni_config.rules.building import clash, is_authored, names_of, places_of, quoted, redundant, subject
from omni_config.rules.running import reads_the_same, same_value
from omni_config.rules.stages import absence
from omni_config.text.wording import listing, shorten

_ADVICE = {
    Reason.PLATFORM: "set it under `platforms` in this file too",
    Reason.STAGE_VALUE: "set it on the stage itself",
    Reason.NESTED_PARALLEL: "set it inside `parallel_config`",
    Reason.QUANTIZATION_CONFIG: "change `quantization_config` instead",
    Reason.OTHER_END: "name the same connector at both ends",
    Reason.REPEATED_FLAG: "give the flag once",
}


def check(resolution: Resolution) -> Iterator[Finding]:
    replaced: dict[Node, list[Node]] = {}
    repeated: dict[tuple[object, ...], list[tuple[Node, Node]]] = {}
    hidden: dict[str, list[Node]] = {}
    losses: dict[Node, list[Outcome]] = {}
    for setting, fate in resolution.fates():
        if fate.status in ("refused", "unknown"):
            continue
        for outcome in resolution.ledger.outcomes(setting):
            winner = outcome.by
            if outcome.status != "overridden" or winner is None:
                continue
            if winner.path[:1] == ("runtime",) and setting.path[0] in ("connectors", "edges"):
                hidden.setdefault(setting.path[0], []).append(setting)
            elif _is_repeated_stage(setting, winner, outcome):
                repeated.setdefault(_entry_path(setting), []).append((setting, winner))
            elif outcome.reason == Reason.REPLACED_MAPPING:
                if fate.status != "in-force":
                    replaced.setdefault(winner, []).append(setting)
            elif _is_unexpected(setting, winner, outcome, partly=fate.status == "in-force"):
                losses.setdefault(outcome.block or setting, []).append(outcome)
    for loser, outcomes in losses.items():
        with unless_unknown():
            yield from _loss(resolution, loser, outcomes)
    for winner, lost in replaced.items():
        with unless_unknown():
            yield from _replaced_mapping(resolution, winner, list(dict.fromkeys(lost)))
    for pairs in repeated.values():
        yield _repeated_stage(resolution, pairs)
    for name, lost in hidden.items():
        section, winner = resolution.merged[name], resolution.merged["runtime"].value[name]
        message = f"{subject(section)} has no effect: `runtime.{name}` hides it"
        yield clash([section, winner, *lost], "overridden-setting", message, "keep one of them", severity="warning")


def _strength(node: Node) -> tuple[int, bool, bool]:
    """Users expect a later layer to win, then a platform section, then the command line over its `--config` file."""
    return node.source.rank, node.platform is not None, node.location.file is None


def _is_unexpected(loser: Node, winner: Node, outcome: Outcome, partly: bool) -> bool:
    if not is_authored(loser) or loser.is_null or _strength(winner) > _strength(loser):
        return False
    if _strength(winner) < _strength(loser):
        return True
    # Within one layer, a value for one stage is meant to beat the value for all.
    return not partly and outcome.reason not in (Reason.FLAG, Reason.INHERITANCE)


def _loss(resolution: Resolution, loser: Node, outcomes: list[Outcome]) -> Iterator[Finding]:
    winners = list(dict.fromkeys(outcome.by for outcome in outcomes if outcome.by))
    differing = [winner for winner in winners if not same_value(loser.plain(), winner.plain())]
    fate = resolution.ledger.fate(next(loser.settings()))
    partly = fate is not None and fate.status == "in-force"
    reason = outcomes[0].reason
    # A default that one stage restates and the others replace is no surprise to the author of both.
    if len(differing) < len(winners) and all(_strength(winner) == _strength(loser) for winner in differing):
        winners = [winner for winner in winners if winner not in differing]
        if not partly and reason != Reason.OTHER_END:
            detail = f"{quoted(winners[0])} at {winners[0].location} says the same"
            yield redundant(resolution, loser, detail, places_of(winners, "this one is used"))
        return
    winner = differing[0]
    stage_ids = {outcome.stage_id for outcome in outcomes if outcome.by in differing} if partly else set()
    where = listing(stage.label for stage in resolution.stages if stage.stage_id in stage_ids)
    message = f"{subject(loser)} has no effect{f' on {where}' if where else ''}: it loses to {quoted(winner)}"
    if winner.location.file != loser.location.file:
        message += f" in {winner.location.file or 'the flags'}"
    advice = _ADVICE.get(reason) if reason else None
    if loser.source.kind != "deploy" and winner.source.kind == "deploy":
        advice = "change it in the deploy file"
    elif reason == Reason.SPELLING or advice is None:
        spelling = ".".join(map(str, winner.path[len(_entry_path(winner)) - 1 :]))
        advice = "keep one of them" if _strength(winner) == _strength(loser) else f"write it as `{shorten(spelling)}`"
    related = [(outcome.by, outcome.detail) for outcome in outcomes if outcome.by in differing]
    finding = Finding.at(loser, "overridden-setting", message, severity="warning", help=advice, related=related)
    yield replace(finding, related=tuple(dict.fromkeys(finding.related)))


def _replaced_mapping(resolution: Resolution, winner: Node, lost: list[Node]) -> Iterator[Finding]:
    # An empty mapping can only be meant to clear the other.
    if not is_authored(winner) or not winner.value or all(map(_is_rewired, lost)):
        return
    if any(_strength(setting) > _strength(winner) for setting in lost):
        place, related = next(it for it in lost if _strength(it) > _strength(winner)), [(winner, "this one is used")]
    else:
        place, related = winner, places_of(winner.settings(), "only this is kept")[:3]
    related += places_of(lost, "lost")
    message = f"`{shorten(winner.name)}` replaces the whole mapping at {lost[0].location}, which loses {names_of(lost)}"
    advice = "this mapping is not merged; repeat the settings that should stay"
    harmless = all(reads_the_same(resolution, setting) for setting in lost)
    severity: Severity = "note" if harmless else "warning"
    yield Finding.at(place, "replaced-mapping", message, severity=severity, help=advice, related=related)


def _is_rewired(setting: Node) -> bool:
    """Part of a connector written in place, which another was meant to replace."""
    path = setting.address[1]
    return len(path) > 2 and path[0] in ("input_connectors", "output_connectors")


def _entry_path(node: Node) -> tuple[object, ...]:
    """The file and the path of the stage entry that holds a node."""
    return node.location.file, *node.path[: 2 if node.platform is None else 4]


def _is_repeated_stage(loser: Node, winner: Node, outcome: Outcome) -> bool:
    if outcome.reason == Reason.REPEATED_STAGE:
        return True
    is_twin = loser.source == winner.source and loser.path[: len(winner.path)] == winner.path
    return is_twin and loser.source.kind == "deploy" and loser.address[0] is not None


def _repeated_stage(resolution: Resolution, pairs: list[tuple[Node, Node]]) -> Finding:
    first = pairs[0][0]
    ids = [(loser, winner) for loser, winner in pairs if loser.address[1] == ("stage_id",)]
    earlier, later = ids[-1] if ids else pairs[0]
    lost = [loser for loser, _ in pairs if loser.address[1] != ("stage_id",)]
    message = f"`stage_id: {first.address[0]}` is listed twice, and the later entry wins"
    if lost:
        message += f" over {names_of(lost)}"
    missing, places = absence(resolution)
    related = [(earlier, "first listed here"), *places_of(lost, "lost"), *places]
    advice = f"{missing}; was that meant?" if missing else "join the two entries"
    return Finding.at(later, "repeated-stage", message, severity="warning", help=advice, related=related)
