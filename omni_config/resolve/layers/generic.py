"""The one-stage pipeline that the engine makes up for a diffusion model with no registry entry."""

from typing import Any

from omni_config.model import limits
from omni_config.model.keys import SEQUENCE_DEGREES
from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import UnknownError, unless_unknown
from omni_config.releases.flag_values import parse_json
from omni_config.resolve.layers.overrides import (
    Overrides,
    guardrails_off,
    parsed_cache_config,
    refuse_flags_unknown_to_diffusion,
    stage_flags,
)
from omni_config.resolve.layers.sampling import pipeline_node
from omni_config.resolve.layers.stage_keys import reject_key
from omni_config.resolve.working import StageEntry, Working, WorkingStage

GENERIC_FLAGS = ("auxiliary_text_encoder", "default_sampling_params", "diffusion_streaming_output", "num_gpus")
_SHORTHANDS = ("auxiliary_text_encoder", "diffusion_attention_backend", "fastvideo_vsa_topk", "quantization")
# The engine fills these in as if they had been typed, so they always beat the file.
_ALWAYS_TYPED = ("cache_backend", "dtype")
_NO_ENTRY = "the model has no registry entry"


def stated_sequence_size(degrees: Overrides) -> Node | None:
    """This stage compares the size with the degrees, where others recompute it. A typed degree voids the file's."""
    size = degrees.get("sequence_parallel_size")
    has_typed_degree = any(degrees[name].source.kind == "flag" for name in SEQUENCE_DEGREES if name in degrees)
    return None if size and size.source.kind != "flag" and has_typed_degree else size


def apply_gpu_count(working: Working, stage: WorkingStage, count: Node) -> None:
    """`num_gpus` sets the data-parallel size."""
    world_size = stage.world_size
    working.ledger.use(count)
    replicated = stage.values.get("data_parallel_size")
    others = world_size // (replicated or 1)
    is_fixed = replicated is not None or stage.values.get("use_hsdp")
    fits = type(count.value) is int and 0 < count.value <= limits.DEVICES and count.value % others == 0
    if not fits or (is_fixed and count.value != world_size):
        need = f"be {world_size}" if is_fixed else f"be a multiple of {others}"
        working.ledger.refuse(count, "invalid-parallelism", f"with these degrees `{count.name}` must {need}")
    elif not is_fixed:
        stage.nodes["data_parallel_size"] = count
        stage.values.written["data_parallel_size"] = count.value // others
        stage.world_size = count.value


class GenericStage:
    """Sorts the flags and the file into what the made-up stage takes and what it never sees."""

    def __init__(self, working: Working) -> None:
        self._working = working
        self._ledger = working.ledger
        self._reads_file = working.release.switches.generic_diffusion_reads_file
        self._file_degrees: Overrides = {}
        self._file_devices: Node | None = None
        self._gpu_count: Node | None = None
        self._sequence_size: Node | None = None

    def before_platform(self, entry: StageEntry) -> None:
        """The engine picks degrees and devices from the file before it applies the platform section."""
        if self._reads_file:
            written = self._working.top_level | entry.fields
            self._file_degrees = {k: n for k, n in written.items() if self._is_degree(k) and not n.is_null}
            self._file_devices = entry.fields.get("devices")

    def overrides(self, entry: StageEntry, own: Overrides) -> Overrides:
        if not self._working.release.switches.typed_stages:
            for node in own.values():
                self._drop(node, f"{_NO_ENTRY}, and then this release ignores `--stage-overrides`")
            own = {}
        typed = self._typed(own)
        self._gpu_count = typed.pop("num_gpus", None)
        sampling = typed.pop("default_sampling_params", None)
        self._thin_out_file(entry, typed)
        if sampling is not None:
            self._add_sampling(entry, sampling)
        nested = typed.get("parallel_config")
        for key in [key for key in typed if self._is_degree(key) and nested and not self._file_degrees]:
            assert nested is not None
            self._ledger.override(typed.pop(key), nested, Reason.NESTED_PARALLEL)
        self._sequence_size = stated_sequence_size(typed | (nested.value if nested and nested.is_known_mapping else {}))
        return typed

    def finish(self, stage: WorkingStage) -> None:
        """Apply `--num-gpus`, which sets the data-parallel size, and give the stage its default devices."""
        with unless_unknown():
            self._check_sequence_size(stage)
        try:
            if self._gpu_count is not None:
                apply_gpu_count(self._working, stage, self._gpu_count)
            if "devices" not in stage.nodes:
                stage.values.written["devices"] = devices = ",".join(map(str, range(stage.world_size)))
                stage.nodes["devices"] = pipeline_node(self._working, devices, "stages", 0, "devices")
        except UnknownError as error:
            stage.world_size = error.unknown
            stage.values.written.setdefault("devices", error.unknown)
            if self._gpu_count is not None:
                stage.values.written.setdefault("data_parallel_size", error.unknown)

    def _check_sequence_size(self, stage: WorkingStage) -> None:
        stated, product = self._sequence_size, stage.values.get("sequence_parallel_size")
        if stated is not None and product is not None and stated.value not in (None, product, str(product)):
            message = f"`{stated.name}` must be {product}, the product of the Ulysses, ring and all-gather degrees"
            self._ledger.refuse(stated, "invalid-parallelism", message, "remove it, and set those degrees")

    def _is_degree(self, key: Any) -> bool:
        return "parallel" in self._working.release.keys.get(key, {}).get("diffusion", {})

    def _typed(self, own: Overrides) -> Overrides:
        working, flags, names = self._working, self._working.flags, self._working.release.names
        refuse_flags_unknown_to_diffusion(working)
        given = stage_flags(working) | {
            name: working.flags.nodes[name] for name in GENERIC_FLAGS if name in working.flags.nodes
        }
        given |= {
            name: node for name, node in flags.nodes.items() if flags.descriptions[name].get("for_generic_diffusion")
        }
        if "no_guardrails" in working.flags.nodes:
            given["model_config"] = guardrails_off(working)
        for key, node in own.items():
            self._ledger.put(given, key, node, Reason.FLAG)

        typed: Overrides = {}
        for key, node in given.items():
            meaning = working.release.keys.get(key, {}).get("diffusion", {}).get("alias_of", key)
            if meaning not in names("generic_diffusion_accepts") and key in own:
                reject_key(working, key, node, "stage 0 (diffusion)", "diffusion")
            elif node.is_null:
                self._ledger.unset(node)
            elif not self._reaches_the_stage(key, meaning):
                self._ledger.ignore(node, Reason.NOT_PASSED_ON, "the engine never passes it to a diffusion stage")
            elif meaning in typed and (node.unknown or typed[meaning].unknown):
                typed[meaning] = node if node.unknown else typed[meaning]
            elif meaning in typed:
                message = f"`{typed[meaning].name}` and `{node.name}` are one setting"
                self._ledger.refuse(node, "conflicting-settings", message, "keep one of them")
            elif (parsed := parsed_cache_config(working, node) if key == "cache_config" else node) is not None:
                typed[meaning] = parsed
        return typed

    def _reaches_the_stage(self, key: str, meaning: str) -> bool:
        release = self._working.release
        if not release.switches.typed_stages:
            return key in release.names("generic_diffusion_reads")
        taken = {"default_sampling_params", "devices", *_SHORTHANDS, *release.names("generic_diffusion_reads")}
        if self._reads_file:
            taken |= {"env", "num_replicas"}
        return key not in ("model", "stage_id") and (meaning in taken or self._is_degree(key))

    def _thin_out_file(self, entry: StageEntry, typed: Overrides) -> None:
        top_level = self._working.top_level
        if not self._reads_file:
            for settings in (top_level, entry.fields, entry.extras):
                for key in list(settings):
                    self._drop(settings.pop(key), f"{_NO_ENTRY}, and then this release ignores the deploy file")
            return
        for settings in (top_level, entry.fields, entry.extras):
            for key in list(settings):
                if key in _ALWAYS_TYPED and key not in typed:
                    self._drop(settings.pop(key), f"{_NO_ENTRY}, and then only a flag can set `{key}`")
                elif key == "parallel_config" and settings is entry.extras and not settings[key].unknown:
                    self._thin_out_nested_degrees(settings, typed)
                elif self._is_degree(key) or key == "devices":
                    node = settings.pop(key)
                    if node is not self._file_degrees.get(key) and node is not self._file_devices:
                        self._drop(node, f"{_NO_ENTRY}, and then `{key}` is not read from this place")
        early = self._file_degrees | ({"devices": self._file_devices} if self._file_devices else {})
        for key, node in early.items():
            if not node.as_written() and key == "devices":
                self._ledger.unset(node)
            elif key in typed:
                self._ledger.override(node, typed[key], Reason.FLAG)
            else:
                typed[key] = node
                top_level |= {key: node} if len(node.path) == 1 else {}

    def _thin_out_nested_degrees(self, extras: Overrides, typed: Overrides) -> None:
        nested = extras.pop("parallel_config")
        kept = {}
        for key, node in nested.value.items() if nested.is_mapping and nested.value else [(None, nested)]:
            # The one degree without a default escapes; unknown keys are left for the stage to refuse.
            escapes = key == "data_parallel_size" and key not in typed and self._gpu_count is None
            if escapes or (key is not None and not self._is_degree(key)):
                kept[key] = node
            else:
                self._drop(node, f"{_NO_ENTRY}, and then degrees are read only as flat keys")
        if kept:
            extras["parallel_config"] = nested.holding(kept)

    def _add_sampling(self, entry: StageEntry, flag: Node) -> None:
        if flag.unknown:
            return self._ledger.put(entry.fields, "default_sampling_params", flag, Reason.FLAG)
        try:
            by_stage = parse_json(flag.value) if isinstance(flag.value, str) else flag.plain()
        except ValueError as error:
            return self._ledger.ignore(flag, Reason.UNPARSED, f"the text {error}, so the engine skips it")
        values = by_stage.get("0") if isinstance(by_stage, dict) else None
        if not (values and isinstance(values, dict)):
            return self._ledger.ignore(flag, Reason.UNPARSED, 'only a JSON object under the key "0" is read')
        self._ledger.use(flag)
        node = Node.of(values, flag.location, flag.source, flag.path)
        written = entry.fields.get("default_sampling_params")
        if written is not None and written.is_known_mapping:
            entry.fields["default_sampling_params"] = self._ledger.merge(written, node, Reason.FLAG, deep=())
        else:
            self._ledger.put(entry.fields, "default_sampling_params", node, Reason.FLAG)
        return None

    def _drop(self, node: Node, detail: str) -> None:
        self._ledger.ignore(node, Reason.GENERIC_DIFFUSION, detail)
