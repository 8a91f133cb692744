"""Decides what a change restarts. `diff` says it, and `omni-launch apply` does it."""

from collections.abc import Sequence

from omni_config.diff.compare import Difference, Side
from omni_config.model.keys import REPLICA_SETTINGS
from omni_config.model.restart import Restart
from omni_config.model.settings import dotted
from omni_config.model.unknowns import unless_unknown
from omni_config.text.wording import listing

# These say which replicas there are.
_LAYOUT_SETTINGS = ("num_replicas", "devices", "replica_devices")


def restart_for(a: Side, b: Side, differences: Sequence[Difference]) -> Restart:
    if not differences:
        return Restart("nothing", "Nothing has to restart.")
    if not (a.resolution.resolves and b.resolution.resolves):
        return Restart("everything", "There are no two plans to compare, so everything has to restart.")
    replaced, rearranged, held = set(), set(), []
    for difference in differences:
        stage_id, setting = difference.scope.stage_id, difference.path[0]
        if stage_id is None or stage_id >= min(len(a.plan.stages), len(b.plan.stages)):
            held.append(_name(difference))
        elif setting in _LAYOUT_SETTINGS:
            rearranged.add(stage_id)
        elif setting in REPLICA_SETTINGS and not _shrinks_encoder_cache(difference, a, stage_id):
            replaced.add(stage_id)
        else:
            held.append(_name(difference))
    stages = tuple(sorted(replaced)), tuple(sorted(rearranged))
    names = tuple(dict.fromkeys(held))
    is_split = _is_split(a)
    if is_split is False:
        reason = "One process serves everything, so it has to restart"
        reason += "." if names else "; a run with --layout split need not."
        return Restart("everything", reason, *stages, names)
    if names:
        return Restart("everything", f"The frontend has to restart for {listing(names)}.", *stages, names)
    where = "" if is_split else ", if omni-launch serves it with --layout split"
    return Restart("replicas", f"Only replicas of {_stages(replaced | rearranged)} start or stop{where}.", *stages)


def _is_split(side: Side) -> bool | None:
    """None for a file alone, which can be served either way."""
    if side.analysis.deployment.command is not None or side.resolution.inputs.launcher_options is not None:
        with unless_unknown():
            return side.resolution.is_split
    return None


def _name(difference: Difference) -> str:
    scope, key = difference.scope, dotted(difference.path)
    if scope.edge:
        return f"the connector from stage {scope.edge[0]} to stage {scope.edge[1]}"
    if scope.stage_id is not None:
        return f"{key} of stage {scope.stage_id}"
    return {"model": "the model", "pipeline_entry": "the pipeline entry"}.get(difference.path[0], key)


def _stages(stage_ids: set[int]) -> str:
    return f"{'stage' if len(stage_ids) == 1 else 'stages'} {listing(map(str, sorted(stage_ids)))}"


def _shrinks_encoder_cache(difference: Difference, before: Side, stage_id: int) -> bool:
    """The frontend admits an image or a clip by the size of that cache, which follows the token budget."""
    if difference.path != ("max_num_batched_tokens",):
        return False
    old, new = (setting.value if setting else None for setting in (difference.a, difference.b))
    grows = isinstance(old, int) and isinstance(new, int) and new >= old
    return not grows and before.plan.stages[stage_id].engine_args.get("skip_mm_profiling") is not True
