"""Compares a dead setting with what really runs, which decides between a warning and a note."""

from typing import Any

from omni_config.model.keys import SAMPLING
from omni_config.model.nodes import KeyPath, Node
from omni_config.model.settings import nested
from omni_config.model.unknowns import known
from omni_config.resolve.resolution import Resolution, ResolvedStage

NOTHING = object()
"""No value is set, and none is known to be the default."""


def running_values(resolution: Resolution, node: Node) -> list[Any]:
    """What each stage that the setting aims at has in its place."""
    path = node.address[1]
    if path[:1] in (("engine_args",), ("engine_extras",), ("runtime",)):
        path = path[1:]
    if not path:
        return []
    return [_running(resolution, stage, path) for stage in _stages_aimed_at(resolution, node)]


def reads_the_same(resolution: Resolution, node: Node) -> bool:
    known(resolution.ledger.hidden_file)
    return all(_is_what_runs(resolution.without_further_flags, setting) for setting in node.settings())


def same_value(written: Any, running: Any) -> bool:
    """As a reader would see it: `"8"` and 8 are the same, and 1 and true are not."""
    if isinstance(written, str) != isinstance(running, str):
        return str(written) == str(running)
    return bool(written == running) and isinstance(written, bool) == isinstance(running, bool)


def _is_what_runs(resolution: Resolution, setting: Node) -> bool:
    values = running_values(resolution, setting)
    present = [known(value) for value in values if value is not NOTHING]
    if present:
        return all(same_value(setting.plain(), value) for value in present)
    # Turning off what a stage does not have is what happens anyway.
    is_stage_key = bool(values) and setting.address[1][-1] in resolution.release.keys
    return is_stage_key and setting.value is False and not _is_on_unless_set(resolution, setting)


def _is_on_unless_set(resolution: Resolution, setting: Node) -> bool:
    """vLLM turns these on by itself, so on an LLM stage no value is not the same as false."""
    aims_at_llm = any(stage.topology.kind != "diffusion" for stage in _stages_aimed_at(resolution, setting))
    return aims_at_llm and setting.path[-1] in ("enable_chunked_prefill", "enable_prefix_caching", "async_scheduling")


def _stages_aimed_at(resolution: Resolution, setting: Node) -> list[ResolvedStage]:
    stage_id = setting.address[0]
    return [stage for stage in resolution.stages if stage_id is None or stage.stage_id == stage_id]


def _running(resolution: Resolution, stage: ResolvedStage, path: KeyPath) -> Any:
    if path[0] == "parallel_config" and len(path) > 1:
        path = path[1:]
    key, rest = path[0], path[1:]
    value: Any
    given = nested(resolution.settings(stage))
    if key == "duplex_session":
        fields = resolution.release.table("sections").get(key, {})
        value = {name: field.get("default") for name, field in fields.items()}
    elif key == "num_gpus":
        value = stage.world_size
    else:
        description = resolution.release.keys.get(key, {}).get(stage.topology.kind, {})
        value = given.get(key, {} if key == SAMPLING else description.get("default", NOTHING))
        # The default of a dropped key does not run either, unless it only says "off" or "whatever".
        value = NOTHING if description.get("dropped") and value not in (False, "auto") else value
    for step in rest:
        value = value.get(step, NOTHING) if isinstance(known(value), dict) else NOTHING
    return value
