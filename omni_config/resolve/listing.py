"""Lists what each stage is given, and what holds for the pipeline as a whole."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from omni_config.model.fates import Outcome, depends_on
from omni_config.model.keys import SAMPLING
from omni_config.model.nodes import Node, Unknown
from omni_config.model.settings import Setting, leaves
from omni_config.model.unknowns import or_unknown
from omni_config.resolve.startup.defaults import implied_settings
from omni_config.resolve.working import Working, WorkingStage

_SECTIONS = ("duplex_session", "speech_cache", "cuda_mps")
_DECIDED_FOR_THE_PIPELINE = ("async_chunk", "model_runner")
_FIRST = ("devices", "num_replicas")


def list_settings(working: Working) -> dict[int | None, tuple[Setting, ...]]:
    listed: dict[int | None, tuple[Setting, ...]] = {
        None: tuple(_if_known(it, working.ledger.hidden_file) for it in _deployment_settings(working))
    }
    for stage in working.stages:
        listed[stage.stage_id] = tuple(
            _with_fate(working, stage, setting) for setting in _stage_settings(working, stage)
        )
    return listed


def _deployment_settings(working: Working) -> Iterator[Setting]:
    if working.pipeline is None:
        return
    yield Setting(working.pipeline.model_type, working.merged.get("pipeline"), ("pipeline",))
    yield Setting(or_unknown(lambda: working.session_mode), working.top_level.get("session_mode"), ("session_mode",))
    for section in (working.top_level[name] for name in _SECTIONS if name in working.top_level):
        yield from (
            Setting(it.as_written(), it, it.address[1]) for it in section.settings() if _is_in_force(working, it)
        )


def _stage_settings(working: Working, stage: WorkingStage) -> Iterator[Setting]:
    values: dict[str, Any] = stage.values.written | {"num_replicas": or_unknown(lambda: len(stage.replica_devices))}
    for key, written in stage.nodes.items():
        if isinstance(values[key], Unknown) and written.is_known_mapping:
            values[key] = written.as_written()
    nodes: dict[str, Node | None] = {**stage.nodes, "num_replicas": stage.counted_at}
    if isinstance(values.get("env"), dict):
        values["env"] = {
            name: value if isinstance(value, Unknown) else str(value) for name, value in values["env"].items()
        }
    for key in sorted(values, key=lambda key: (key not in _FIRST, key)):
        supplied = "default" if key == "num_replicas" else "worked out from the degrees"
        yield from leaves((key,), values[key], nodes.get(key), supplied)
    for key, value in implied_settings(working, stage).items():
        if key not in values:
            yield Setting(value, None, (key,), supplied="default for this stage")
    for key in _DECIDED_FOR_THE_PIPELINE:
        value = or_unknown(partial(getattr, stage, key))
        node = stage.fields.get(key) or working.top_level.get(key)
        yield Setting(
            value, node if _is_in_force(working, node) else None, (key,), supplied="default for this pipeline"
        )
    for key, node in stage.fields.items():
        if key not in _DECIDED_FOR_THE_PIPELINE and key not in stage.nodes:
            yield from leaves((key,), node.as_written(), node)
    for key, node in stage.sampling.items():
        yield from leaves((SAMPLING, key), node.as_written(), node)


def _is_in_force(working: Working, node: Node | None) -> bool:
    fate = working.ledger.fate(node) if node else None
    return fate is not None and fate.status in ("in-force", "unknown")


def _with_fate(working: Working, stage: WorkingStage, setting: Setting) -> Setting:
    if setting.node is None:
        return _if_known(setting, working.ledger.hidden_settings)
    outcomes = working.ledger.outcomes(next(setting.node.settings()))
    own = [it for it in outcomes if it in working.ledger.unread and it.stage_id == stage.stage_id]
    own = [it for it in outcomes if it.status == "refused"] or own
    return setting._replace(fate=own[0]) if own else _if_known(setting, working.ledger.hidden_settings)


def _if_known(setting: Setting, hidden: Unknown | None) -> Setting:
    if isinstance(setting.value, Unknown):
        return setting._replace(fate=depends_on(setting.value))
    if hidden is not None:
        return setting._replace(
            fate=Outcome("unknown", detail=f"it is {setting.shown} unless {hidden.quoted} changes it")
        )
    return setting
