"""Why a setting has its value: the winner, and each loser with the reason."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding

from omni_config.analysis import Analysis
from omni_config.model.fates import Outcome, depends_on
from omni_config.model.nodes import UNKNOWN, KeyPath, Node, is_stage_number
from omni_config.model.settings import Setting, dotted, origin
from omni_config.render.console import table, text
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.text.wording import show

_STYLES = {"in-force": "green", "overridden": "yellow", "ignored": "yellow", "unknown": "yellow", "refused": "red"}
_WRAPPERS = ("engine_args", "engine_extras", "runtime", "parallel_config")
Row = tuple[object, ...]


def parse_key(key: str) -> tuple[str | None, tuple[str, ...]]:
    """The stage that a key such as `stages.0.max_num_seqs` names, if any, and the setting's path."""
    parts = key.lstrip("-").split(".")
    parts = parts[2:] if parts[0] == "platforms" and len(parts) > 2 else parts
    has_stage = len(parts) > 2 and parts[0] in ("stages", "stage_overrides") and is_stage_number(parts[1])
    return (parts[1], _normal(tuple(parts[2:]))) if has_stage else (None, _normal(tuple(parts)))


def known_keys(resolution: Resolution) -> set[str]:
    release = resolution.release
    known = {*release.keys, *release.flags, *release.names("top_level"), *release.names("stage_reserved")}
    known.update(key for section in release.table("sections").values() for key in section)
    return known | {step for setting in resolution.written() for step in _spelled(setting.path)}


def explained(analysis: Analysis, path: tuple[str, ...], stage_id: int | None) -> list[tuple[str, list[Row]]]:
    """Under each title, rows of a fate, a setting, its origin and a reason."""
    resolution = analysis.resolution
    written = [setting for setting in resolution.written() if _matches(path, setting.address[1], setting.path)]
    blocks = []
    for stage in resolution.stages:
        if stage_id in (None, stage.stage_id) and (rows := list(_stage_rows(analysis, stage, path, written))):
            blocks.append((stage.label, rows))
    # What aims at no stage of the pipeline: top-level and server settings, and entries with a wrong id.
    rest = [
        _row(setting, _final(analysis, setting, fate))
        for setting in written
        if (fate := resolution.ledger.fate(setting))
        and not any(_outcome_for(resolution, setting, it, path) for it in resolution.stages)
    ]
    return blocks + ([("deployment", rest)] if rest else [])


def explanation(analysis: Analysis, path: tuple[str, ...], stage_id: int | None) -> RenderableType:
    if not (blocks := explained(analysis, path, stage_id)):
        if hidden := analysis.resolution.ledger.hidden_settings:
            return text(f"`{'.'.join(path)}` is unknown: {hidden.quoted} may set it")
        return text(f"`{'.'.join(path)}` is set nowhere, so the engine's default applies")
    parts = [(text(title, "bold"), Padding(table([], rows), (0, 0, 0, 2), expand=False)) for title, rows in blocks]
    return Group(*(part for pair in parts for part in pair))


def _stage_rows(analysis: Analysis, stage: ResolvedStage, path: tuple[str, ...], written: list[Node]) -> Iterator[Row]:
    resolution = analysis.resolution
    given = [it for it in analysis.settings(stage) if it.fate.status != "ignored" and _matches(path, it.address)]
    winners = [it for it in given if it.fate.status in ("in-force", "unknown")]
    default = resolution.release.keys.get(path[-1], {}).get(stage.topology.kind)
    outcomes = {
        it: _final(analysis, it, outcome) for it in written if (outcome := _outcome_for(resolution, it, stage, path))
    }
    is_refused = any(outcome.status == "refused" for outcome in outcomes.values())
    if not (given or is_refused) and default is not None and not default.get("dropped"):
        value = show(default["default"]) if "default" in default else "unset"
        if hidden := resolution.ledger.hidden_settings:
            reason = f"it is {value} unless {hidden.quoted} changes it"
            yield _status("unknown"), f"{path[-1]}: {UNKNOWN}", "the engine's default", reason
        else:
            yield _status("in-force"), f"{path[-1]}: {value}", "the engine's default", ""
    for winner in winners:
        remark = winner.fate.detail or _remark(winner, written)
        yield _status(winner.fate.status), f"{dotted(winner.address)}: {winner.shown}", winner.origin, remark
    shown = {winner.node.location for winner in winners if winner.node}
    for setting, outcome in sorted(outcomes.items(), key=lambda item: -item[0].source.rank):
        if not (outcome.status in ("in-force", "unknown") and setting.location in shown):
            yield _row(setting, outcome)


def _final(analysis: Analysis, setting: Node, outcome: Outcome) -> Outcome:
    if outcome.status != "in-force":
        return outcome
    further = analysis.resolution.flags.further
    return analysis.refusal_of(setting) or (depends_on(further) if further else outcome)


def _outcome_for(resolution: Resolution, setting: Node, stage: ResolvedStage, path: tuple[str, ...]) -> Outcome | None:
    """What became of a setting as far as this stage goes; None if it does not concern the stage."""
    aimed_at = setting.address[0]
    if aimed_at is not None:
        return resolution.ledger.fate(setting) if aimed_at == stage.stage_id else None
    own = [outcome for outcome in resolution.ledger.outcomes(setting) if outcome.stage_id == stage.stage_id]
    if own and own[-1].status == "in-force":
        own += [outcome for outcome in resolution.ledger.outcomes(setting) if outcome.status == "refused"][:1]
    reaches_stages = any(outcome.stage_id is not None for outcome in resolution.ledger.outcomes(setting))
    per_stage = {*resolution.release.names("pipeline_wide"), "async_chunk", "model_runner"}
    is_per_stage = not per_stage.isdisjoint(setting.address[1][:1])
    return own[-1] if own else resolution.ledger.fate(setting) if is_per_stage and not reaches_stages else None


def _row(setting: Node, outcome: Outcome) -> Row:
    reason = outcome.detail
    if outcome.status == "overridden" and outcome.by and str(outcome.by.location) not in reason:
        reason = f"by {outcome.by.location}: {reason}"
    elif outcome.status == "in-force" and not setting.value and setting.value not in (0, False):
        reason = "it erases a weaker value"
    value = UNKNOWN if setting.unknown else show(setting.as_written(), setting.address[1])
    return _status(outcome.status), f"{dotted(setting.address[1])}: {value}", origin(setting), reason


def _status(status: str) -> RenderableType:
    return text(status.replace("-", " "), _STYLES[status])


def _remark(winner: Setting, written: list[Node]) -> str:
    source = next((it for it in written if winner.node and it.location == winner.node.location), None)
    is_changed = source is not None and source.source.kind == "deploy" and source.as_written() != winner.value
    return f"written as {show(source.as_written(), source.path)}" if source and is_changed else ""


def _matches(wanted: tuple[str, ...], path: KeyPath, as_written: KeyPath = ()) -> bool:
    """Whether the wanted keys stand together anywhere in the path, so that `temperature` is found too."""
    steps = _normal(path)
    is_inside = any(steps[start : start + len(wanted)] == wanted for start in range(len(steps)))
    return is_inside or (len(wanted) == 1 and wanted[0] in _spelled(as_written))


def _normal(path: KeyPath) -> tuple[str, ...]:
    steps = _spelled(path)
    return (*(step for step in steps[:-1] if step not in _WRAPPERS), *steps[-1:])


def _spelled(path: KeyPath) -> tuple[str, ...]:
    return tuple(str(step).replace("-", "_") for step in path)
