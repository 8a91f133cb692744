"""Folds inheritance, platform and flags into one deploy file, and lists the flags that no file can express."""

import json
from functools import partial
from typing import Any

from omni_config.model.keys import CONNECTOR_MAPS, FILE_FLAGS, RUNTIME_KEYS
from omni_config.model.nodes import Node
from omni_config.model.unknowns import UnknownError, or_unknown
from omni_config.resolve.layers.aligner import has_aligner
from omni_config.resolve.layers.overrides import DIFFUSION_FLAGS
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.text.credentials import is_credential

_ALWAYS_FOLDED = (*FILE_FLAGS, "omni")
_FOLDED = ("async_chunk", "stage_overrides", "strategy_config", *DIFFUSION_FLAGS)


def _value(stage: ResolvedStage, key: str) -> Any:
    try:
        return stage.values[key]
    except UnknownError:
        return stage.nodes[key].as_written()


def _needs_its_flags(resolution: Resolution) -> bool:
    """Where stages start from dictionaries, the registry entry beats a few keys in a file, but not in a flag."""
    late = {"async_scheduling", "hf_config_name", *resolution.release.names("stage_metadata")}
    nodes = (stage.nodes[key] for stage in resolution.stages for key in late & stage.nodes.keys())
    return not resolution.release.switches.typed_stages and any(node.source.kind == "flag" for node in nodes)


class Fold:
    def __init__(self, resolution: Resolution) -> None:
        self._resolution = resolution
        # A file cannot reach a stage that flags add, and says little to the generic diffusion stage.
        self._folds_flags = not (resolution.is_generic or has_aligner(resolution) or _needs_its_flags(resolution))
        self._kept = {name for name in resolution.flags.nodes if self._stays_a_flag(name)}

    def serve_args(self) -> list[str]:
        resolution = self._resolution
        args = resolution.flags.without(*(resolution.flags.nodes.keys() - self._kept))
        if self._folds_flags and resolution.load_balancing:
            args += ["--omni-lb-policy", resolution.load_balancing]
        # A flag that stays would beat the file, so what beat that flag has to stay a flag too.
        overrides = {
            str(stage.stage_id): beaten
            for stage in resolution.stages
            if (
                beaten := {
                    key: _value(stage, key) for key, node in stage.nodes.items() if self._needs_an_override(key, node)
                }
            )
        }
        return [*args, "--stage-overrides", json.dumps(overrides, default=str)] if overrides else args

    def deploy(self) -> dict[str, Any]:
        resolution = self._resolution
        assert resolution.pipeline is not None
        deploy: dict[str, Any] = {} if resolution.is_generic else {"pipeline": resolution.pipeline.model_type}
        if len(resolution.stages) > 1:
            deploy["async_chunk"] = or_unknown(lambda: resolution.async_chunk)
        for key, node in resolution.top_level.items():
            if key != "async_chunk" and self._is_written(node) and (value := self._in_force(node)) not in (None, {}):
                deploy[key] = value
        for name in ("connectors", "edges"):
            if value := or_unknown(partial(self._wiring, name)):
                deploy[name] = value
        stages = self._stages()
        return deploy | ({"stages": stages} if deploy or any(len(stage) > 1 for stage in stages) else {})

    def _stays_a_flag(self, name: str) -> bool:
        resolution = self._resolution
        flag = resolution.flags.descriptions[name]
        if name in _ALWAYS_FOLDED or not self._folds_flags:
            return name not in _ALWAYS_FOLDED
        if flag.get("for_stages"):
            return bool(flag.get("for_server") or is_credential(name))
        if name == "omni_lb_policy" and resolution.load_balancing:
            return False
        return name not in _FOLDED and name != "no_guardrails"

    def _needs_an_override(self, key: str, node: Node) -> bool:
        is_override = node.source.kind == "flag" and node.path[0] == "stage_overrides"
        flags = self._resolution.flags
        if flags.is_a_call and not self._folds_flags and node.source.kind == "flag":
            # No flag spells this keyword.
            return is_override or not any(it.tokens for it in flags.written if it.dest == node.path[0])
        return self._folds_flags and key in self._kept and is_override

    def _is_written(self, node: Node) -> bool:
        """Whether some part of it must go into the file."""
        return any(
            setting.source.kind == "deploy"
            or (self._folds_flags and setting.source.kind != "pipeline" and setting.path[0] not in self._kept)
            for setting in node.settings()
        )

    def _in_force(self, node: Node) -> Any:
        if node.is_known_mapping and node.value:
            return {key: value for key, child in node.value.items() if (value := self._in_force(child)) is not None}
        fates = [self._resolution.ledger.fate(setting) for setting in node.settings()]
        return node.as_written() if any(fate and fate.status in ("in-force", "unknown") for fate in fates) else None

    def _wiring(self, name: str) -> Any:
        node = self._resolution.wiring_section(name)
        if node is None:
            return None
        if name == "edges":
            return [self._in_force(link.wired_at) for link in self._resolution.links if link.definition is None]
        # Wiring that the engine discards has to stay as it is to be discarded again.
        if not self._resolution.links or not node.is_mapping:
            return (
                node.as_written()
                if any(stage.fields.keys() & CONNECTOR_MAPS for stage in self._resolution.stages)
                else None
            )
        return {
            key: {part: child.as_written() for part, child in definition.value.items() if part in ("name", "extra")}
            for key, definition in node.value.items()
            if self._in_force(definition)
        }

    def _stages(self) -> list[dict[str, Any]]:
        """In the order written, because the first end of an edge names its connector."""
        resolution = self._resolution
        remaining = [stage for stage in resolution.stages if stage.topology.model_stage != "forced_aligner"]
        folded = []
        for entry in resolution.written_entries():
            maps = {name: entry.value[name].as_written() for name in CONNECTOR_MAPS if name in entry.value}
            stage = next((stage for stage in remaining if stage.listed_at is entry.value["stage_id"]), None)
            if stage is not None:
                remaining.remove(stage)
                folded.append(self._stage(stage, maps))
            elif maps:
                folded.append({"stage_id": entry.value["stage_id"].as_written(), **maps})
        return folded + [self._stage(stage, {}) for stage in remaining]

    def _stage(self, stage: ResolvedStage, maps: dict[str, Any]) -> dict[str, Any]:
        folded: dict[str, Any] = {"stage_id": stage.stage_id}
        nested = {}
        for key in sorted(stage.nodes, key=lambda key: key not in RUNTIME_KEYS[:2]):
            node = stage.nodes[key]
            if node is self._resolution.top_level.get(key) or not self._is_written(node):
                continue
            value = node.as_written() if key == "hsdp_shard_size" else _value(stage, key)
            was_nested = node.source.kind == "deploy" and "parallel_config" in node.path
            if was_nested or self._resolution.release.must_nest(key, stage.topology.kind):
                nested[key] = value
            else:
                folded[key] = value
        folded |= {"parallel_config": nested} if nested else {}
        folded |= {key: node.as_written() for key, node in stage.fields.items() if key not in CONNECTOR_MAPS}
        sampling = {key: node.as_written() for key, node in stage.sampling.items() if self._is_written(node)}
        return folded | maps | ({"default_sampling_params": sampling} if sampling else {})
