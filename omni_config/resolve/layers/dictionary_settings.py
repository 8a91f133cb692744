"""One stage's engine settings in a release that starts it from a dictionary, where little is checked."""

import math
from collections.abc import Mapping
from typing import Any

from omni_config.model.keys import KIND_WORDS, RUNTIME_KEYS, SEQUENCE_DEGREES
from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import unless_unknown
from omni_config.releases.value_types import convert
from omni_config.resolve.layers.engine_settings import EngineSettings
from omni_config.resolve.layers.generic import stated_sequence_size
from omni_config.resolve.layers.overrides import Overrides
from omni_config.resolve.layers.stage_keys import reject_key
from omni_config.resolve.working import StageEntry

_SCHEDULING = "async_scheduling"


class DictionarySettings(EngineSettings):
    def resolve(self, entry: StageEntry, overrides: Overrides) -> None:
        self._take_entry(entry)
        self._drop_misplaced()
        self._take_overrides(overrides)
        if self._kind == "diffusion":
            self._flatten_parallel_config()
        # In this order, because a null among the extras erases a top-level value too.
        self._fill_gaps(entry)
        self._drop_flat_degrees()
        self._drop_unknown_and_null()
        if self._kind == "diffusion":
            self._prefer_real_names()
            self._choose_quantization()
            self._check_attention_flag()
        sequence_size = stated_sequence_size(self._nodes)
        for key, node in self._nodes.items():
            self._settle(key, node)
        self._stage.values.hidden = self._ledger.hidden_settings
        with unless_unknown():
            self._check_sequence_size(sequence_size)

    def _drop_misplaced(self) -> None:
        for key in (key for key in RUNTIME_KEYS if key in self._nodes):
            detail = "it is read only directly in the stage entry, or under `runtime`"
            self._ledger.ignore(self._nodes.pop(key), Reason.AMONG_ENGINE_ARGS, detail, self._id)
        if "hf_config_name" in self._nodes and "hf_config_name" in self._stage.topology.written:
            self._ignore_as_fixed(self._nodes.pop("hf_config_name"))
        self._drop_flat_degrees()

    def _drop_flat_degrees(self) -> None:
        for key, node in list(self._nodes.items()):
            if self._is_degree(key) and node.source.kind == "deploy" and "parallel_config" not in node.path:
                self._drop_flat_degree(self._nodes.pop(key))

    def _drop_flat_degree(self, node: Node) -> None:
        detail = "a diffusion stage reads its degrees only from flags and from `parallel_config`"
        self._ledger.ignore(node, Reason.FLAT_DEGREE, detail, self._id)

    def _is_degree(self, key: Any) -> bool:
        return "parallel" in (self._spec(key) or {})

    def _take_overrides(self, overrides: Overrides) -> None:
        for key, node in overrides.items():
            if self._is_degree(key) and node.source.kind == "strategy":
                self._drop_flat_degree(node)
            elif self._is_degree(key):
                self._ledger.merge_into(self._nodes, "parallel_config", node.holding({key: node}), Reason.FLAG)
            elif key == "env":
                self._ledger.ignore(node, Reason.DROPPED_OVERRIDE, "`--stage-overrides` cannot set `env`", self._id)
            elif key == "quantization_config" and node.path == ("diffusion_quantization_config",):
                self._fill(key, node)
            elif key == _SCHEDULING and key in self._nodes and self._stage.topology.execution_type == "llm_ar":
                # The file's value has chosen the scheduler's class by now.
                self._stage.fields[key] = self._nodes[key]
                self._ledger.use(self._nodes[key], self._id)
                self._nodes[key] = node
            elif key != "max_batch_size":
                self._ledger.put(self._nodes, key, node, Reason.FLAG, self._id)
        if "max_batch_size" in overrides:
            self._fill("max_num_seqs", overrides["max_batch_size"])

    def _fill(self, key: str, node: Node) -> None:
        """For the few overrides that count only where the stage has no value."""
        if key in self._nodes and not self._nodes[key].is_null:
            self._ledger.override(node, self._nodes[key], Reason.STAGE_VALUE, self._id)
        else:
            self._ledger.put(self._nodes, key, node, Reason.FLAG, self._id)

    def _drop_unknown_and_null(self) -> None:
        for key, node in list(self._nodes.items()):
            if key not in self._working.release.keys:
                reject_key(self._working, key, self._nodes.pop(key), self._stage.label, self._kind)
            elif self._spec(key) is None:
                detail = f"{KIND_WORDS[self._kind]} does not read it"
                self._ledger.ignore(self._nodes.pop(key), Reason.NOT_PASSED_ON, detail, self._id)
            elif node.is_null or (key == "env" and node.as_written() == []):
                self._ledger.unset(self._nodes.pop(key), self._id)

    def _prefer_real_names(self) -> None:
        for key in list(self._nodes):
            if name := (self._spec(key) or {}).get("alias_of"):
                self._fill(name, self._nodes.pop(key))

    def _choose_quantization(self) -> None:
        if {"quantization", "quantization_config"} <= self._nodes.keys():
            loser, winner = self._nodes.pop("quantization"), self._nodes["quantization_config"]
            self._ledger.override(loser, winner, Reason.QUANTIZATION_CONFIG, self._id)

    def _check_attention_flag(self) -> None:
        """The engine gives such a stage both the flag and a config that it has made from it, and then refuses that."""
        flag = self._working.flags.nodes.get("diffusion_attention_backend")
        if flag is None or flag.unknown or self._working.is_generic or "diffusion_attention_config" in self._nodes:
            return
        if str(flag.value).lower() != "auto":
            message = f"vLLM-Omni {self._working.release.version} cannot start {self._stage.label} with `{flag.name}`"
            advice = "set `diffusion_attention_backend` on that stage, in the file or in `--stage-overrides`"
            self._ledger.refuse(flag, "conflicting-settings", message, advice)

    def _settle(self, key: str, node: Node) -> None:
        spec = self._spec(key) or {}
        if key == "cache_config" and not (node.unknown or node.is_mapping):
            self._ignore_unless_it_erased(node, "only a mapping is read, and JSON text only without a registry entry")
        elif key == "num_gpus" and key in self._working.release.names("generic_diffusion_reads"):
            self._stage.gpu_count = node
        elif wanted := _unmet_type(node, spec):
            # It reaches the stage as it is, but the rules must not compute with it.
            self._stage.fields[key] = node
            self._ledger.use(node, self._id)
            detail = f"`{node.name}` should be {wanted}, and the engine neither checks nor converts it"
            self._ledger.ignore(node, Reason.UNCHECKED_VALUE, detail, self._id)
        else:
            super()._settle(key, node)

    def _converted(self, key: str, node: Node, spec: Mapping[str, Any]) -> Any:
        if key == "num_replicas" and isinstance(node.as_written(), float) and 0 <= node.value < 2**53:
            return max(1, int(node.value))
        value = super()._converted(key, node, spec)
        if key == "num_replicas" and value == 0:
            return 1
        return str(value) if key == "devices" and isinstance(value, int) else value

    def _check_sequence_size(self, stated: Node | None) -> None:
        product = math.prod(self._stage.values.get(name, 1) for name in SEQUENCE_DEGREES)
        if stated is not None and stated.value not in (product, str(product)):
            message = f"`{stated.name}` must be {product}, the product of the Ulysses, ring and all-gather degrees"
            self._ledger.refuse(stated, "invalid-parallelism", message, "remove it, and set those degrees")


def _unmet_type(node: Node, spec: Mapping[str, Any]) -> str | None:
    """What a value should have been, for a key that the engine takes on trust. A flag's parser has seen to it."""
    if "declared" not in spec or (node.source.kind == "flag" and len(node.path) == 1):
        return None
    try:
        with unless_unknown():
            convert(node.plain(), {"type": spec["declared"], "x-strict": spec["declared"] != "string"})
    except ValueError as wanted:
        return str(wanted)
    return None
