"""Merges one stage's engine settings: the file's, the overrides, then the top-level keys that fill gaps."""

from collections.abc import Mapping
from typing import Any

from omni_config.model.keys import KIND_WORDS, RUNTIME_KEYS
from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.resolve.layers.overrides import Overrides, parsed_cache_config
from omni_config.resolve.layers.sampling import pipeline_node
from omni_config.resolve.layers.shapes import INVALID, has_only_keys, typed_value
from omni_config.resolve.layers.stage_keys import reject_key
from omni_config.resolve.working import StageEntry, Working, WorkingStage

_ATTENTION_CONFIG = "diffusion_attention_config"
_ATTENTION_BACKEND = "diffusion_attention_backend"


class EngineSettings:
    def __init__(self, working: Working, stage: WorkingStage) -> None:
        self._working = working
        self._ledger = working.ledger
        self._stage = stage
        self._id = stage.stage_id
        self._kind = stage.topology.kind
        self._nodes: dict[Any, Node] = {}

    def resolve(self, entry: StageEntry, overrides: Overrides) -> None:
        """Fill the stage's `nodes` and `values`."""
        self._take_entry(entry)
        self._take_overrides(overrides)
        self._drop_unknown_and_null()
        self._flatten_parallel_config()
        self._check_aliases()
        self._fill_gaps(entry)
        self._choose_quantization()
        for key, node in self._nodes.items():
            self._settle(key, node)
        self._stage.values.hidden = self._ledger.hidden_settings

    def _spec(self, key: Any) -> Mapping[str, Any] | None:
        return self._working.release.keys.get(key, {}).get(self._kind)

    def _take_entry(self, entry: StageEntry) -> None:
        names = self._working.release.names
        for key, node in entry.fields.items():
            if key in names("stage_declared"):
                if node.is_null:
                    self._ledger.unset(node)
                else:
                    self._nodes[key] = node
        for key, node in entry.extras.items():
            if key in names("stage_metadata"):
                self._ignore_as_fixed(node)
            else:
                self._ledger.put(self._nodes, key, node, Reason.SPELLING)
        if kv_roles := self._stage.topology.omni_kv_config:
            if "omni_kv_config" in self._nodes:
                self._ignore_as_fixed(self._nodes["omni_kv_config"])
            self._nodes["omni_kv_config"] = pipeline_node(self._working, kv_roles, "stages", self._id, "omni_kv_config")

    def _ignore_as_fixed(self, node: Node) -> None:
        self._ledger.ignore(node, Reason.FIXED_BY_PIPELINE, "the pipeline's registry entry decides this", self._id)

    def _take_overrides(self, overrides: Overrides) -> None:
        overrides = dict(overrides)
        if self._kind == "diffusion":
            self._clear_other_attention_form(overrides)
            # Here a flag beats `parallel_config`, because the engine moves it in there.
            for key in [key for key, node in overrides.items() if not node.is_null]:
                if "parallel" in (self._spec(key) or {}):
                    node = overrides.pop(key)
                    self._ledger.merge_into(self._nodes, "parallel_config", node.holding({key: node}), Reason.FLAG)
        for key, node in overrides.items():
            self._clear_filled_keys(key, node)
            combine = self._ledger.put if key == "omni_kv_config" else self._ledger.merge_into
            combine(self._nodes, key, node, Reason.FLAG, self._id)

    def _clear_filled_keys(self, key: Any, node: Node) -> None:
        """A flag that the engine parses into an object brings that object's defaults, which beat the file."""
        fills = self._working.flags.descriptions[key].get("fills", ()) if node.path == (key,) else ()
        if (old := self._nodes.get(key)) is None or not old.is_known_mapping or not node.is_known_mapping:
            return
        if lost := {name: child for name, child in old.value.items() if name in fills and name not in node.value}:
            self._ledger.override(old.holding(lost), node, Reason.FLAG, self._id)
            self._nodes[key] = old.holding({name: child for name, child in old.value.items() if name not in lost})

    def _clear_other_attention_form(self, overrides: Overrides) -> None:
        typed = {key: node for key, node in overrides.items() if not node.is_null}
        backend, config = typed.get(_ATTENTION_BACKEND), self._nodes.get(_ATTENTION_CONFIG)
        # As a global flag, the shorthand becomes a whole config; as a stage override, only that config's default.
        is_global = backend is not None and len(backend.path) == 1
        if backend and config and is_global:
            self._ledger.override(self._nodes.pop(_ATTENTION_CONFIG), backend, Reason.FLAG, self._id)
        elif backend and config and config.is_known_mapping and "default" in config.value:
            rest = dict(config.value)
            self._ledger.override(rest.pop("default"), backend, Reason.FLAG, self._id)
            del self._nodes[_ATTENTION_CONFIG]
            self._nodes |= {_ATTENTION_CONFIG: config.holding(rest)} if rest else {}
        if _ATTENTION_CONFIG in typed and _ATTENTION_BACKEND in self._nodes:
            self._ledger.override(self._nodes.pop(_ATTENTION_BACKEND), typed[_ATTENTION_CONFIG], Reason.FLAG, self._id)

    def _drop_unknown_and_null(self) -> None:
        for key, node in list(self._nodes.items()):
            if self._spec(key) is None:
                reject_key(self._working, key, self._nodes.pop(key), self._stage.label, self._kind)
            elif node.is_null:
                self._ledger.unset(self._nodes.pop(key), self._id)

    def _flatten_parallel_config(self) -> None:
        nested = self._nodes.pop("parallel_config", None)
        if nested is None:
            return
        if nested.unknown:
            self._ledger.hide_settings(nested.unknown)
            return
        if not (nested.is_mapping and nested.value):
            self._ignore_unless_it_erased(nested, "`parallel_config` is read only as a mapping with keys")
            return
        specs = ((key, kinds.get(self._kind, {})) for key, kinds in self._working.release.keys.items())
        flat_names = {name: key for key, spec in specs if "parallel" in spec for name in (key, spec["parallel"])}
        has_only_keys(self._ledger, nested.holding(nested.value), flat_names)
        for name, node in nested.value.items():
            if name in flat_names and node.is_null:
                self._ledger.unset(node, self._id)
            elif name in flat_names:
                reason = Reason.NESTED_PARALLEL if node.source.kind == "deploy" else Reason.FLAG
                self._ledger.put(self._nodes, flat_names[name], node, reason, self._id)

    def _ignore_unless_it_erased(self, node: Node, detail: str) -> None:
        if not node.value or self._ledger.displaced_something(node):
            self._ledger.unset(node, self._id)
        else:
            self._ledger.ignore(node, Reason.UNPARSED, detail, self._id)

    def _check_aliases(self) -> None:
        if self._kind != "diffusion":
            return
        by_meaning: dict[str, Node] = {}
        for key, node in self._nodes.items():
            if node.unknown:
                continue
            meaning = "quantization_config" if key == "quantization" else (self._spec(key) or {}).get("alias_of", key)
            if (other := by_meaning.setdefault(meaning, node)) is not node and meaning != "streaming_output":
                message = f"`{other.name}` and `{node.name}` are one setting on {self._stage.label}"
                related = [(other, "also set here")]
                self._ledger.refuse(node, "conflicting-settings", message, "keep one of them", related=related)

    def _fill_gaps(self, entry: StageEntry) -> None:
        fallbacks = {key: (entry.fields[key], Reason.SPELLING) for key in RUNTIME_KEYS if key in entry.fields}
        for key, node in self._working.top_level.items():
            if key in self._working.release.names("pipeline_wide") and not node.is_null:
                fallbacks[key] = (node, Reason.STAGE_VALUE)
        flag = self._working.flags.nodes.get("tokenizer")
        if self._kind == "llm" and flag is not None and not flag.is_null:
            subdir = self._nodes.get("tokenizer_subdir")
            if subdir is None and (name := self._stage.topology.tokenizer_subdir) is not None:
                subdir = pipeline_node(self._working, name, "stages", self._id, "tokenizer_subdir")
            if subdir is None:
                fallbacks["tokenizer"] = (flag, Reason.STAGE_VALUE)
            else:
                self._ledger.override(flag, subdir, Reason.STAGE_VALUE, self._id)
        for key, (node, reason) in fallbacks.items():
            winner = self._nodes.get(key)
            if winner is None and node.is_null and key != "num_replicas":
                self._ledger.unset(node, self._id)
            elif winner is None:
                self._nodes[key] = node
            elif winner is not node:
                self._ledger.override(node, winner, reason if winner.source.kind == "deploy" else Reason.FLAG, self._id)

    def _choose_quantization(self) -> None:
        ranked = ("quantization_config", "quantization", "diffusion_quantization_config")
        winner, *losers = [key for key in ranked if key in self._nodes] or [""]
        for key in losers:
            reason = Reason.QUANTIZATION_CONFIG
            self._ledger.override(self._nodes.pop(key), self._nodes[winner], reason, self._id)

    def _settle(self, key: str, node: Node) -> None:
        ledger, spec = self._ledger, self._spec(key)
        if key == "sequence_parallel_size" or (key == "num_gpus" and self._kind == "diffusion"):
            return ledger.ignore(node, Reason.RECOMPUTED, "the engine works it out from the parallel degrees", self._id)
        if key == "cache_config":
            if (parsed := parsed_cache_config(self._working, node)) is None:
                return None
            node = parsed
        value = None if spec is None or key == "num_gpus" else self._converted(key, node, spec)
        if value is INVALID:
            return ledger.use(node, self._id)
        if key == "final_output":
            return self._ignore_as_fixed(node)
        if spec is None or spec.get("dropped"):
            detail = f"the engine accepts it, but never passes it to {KIND_WORDS[self._kind]}"
            return ledger.ignore(node, Reason.NOT_PASSED_ON, detail, self._id)
        self._stage.nodes[key], self._stage.values.written[key] = node, value
        return ledger.use(node, self._id)

    def _converted(self, key: str, node: Node, spec: Mapping[str, Any]) -> Any:
        # Where these two are usually written, the engine passes them to `int()` before it checks them.
        in_entry = node.platform is None and not {"engine_args", "engine_extras"} & set(node.path)
        is_cut = {"num_replicas": in_entry, "active_stream_window": len(node.path) == 1}.get(key)
        if is_cut and node.source.kind == "deploy" and isinstance(node.as_written(), float) and 1 <= node.value < 2**53:
            return int(node.value)
        return typed_value(self._ledger, node, spec)
