"""What a stage's model is: its class, its attention and the tensors that it loads."""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from omni_config.checkpoint.attention import Attention, count
from omni_config.checkpoint.facts import Checkpoint
from omni_config.checkpoint.headers import Tensors, Unreadable
from omni_config.memory import loading
from omni_config.memory.loading import Loading, Part
from omni_config.model.occupancy import Measurement
from omni_config.model.unknowns import known, unless_unknown
from omni_config.resolve.resolution import Resolution, ResolvedStage

if TYPE_CHECKING:
    from omni_config.probe.answers import Answer

_SIZE_KEY = re.compile("num_.*layers|heads|head_dim|_size$|position|seq_len|rope|window|quantiz|architectures|dtype")
_WEIGHT_KEY = re.compile("num_.*(layers|experts)|heads|head_dim|(hidden|intermediate|vocab)_size|quantiz|dtype")
_LANGUAGE_CONFIG = re.compile("(llm?|lm|language|talker|thinker|backbone|decoder)_config")
# The engine builds this transformer without its config, and refuses a size that does not divide its last layer.
_OUTPUT_WIDTHS = {"ZImagePipeline": 64}


class StageModel:
    """Reads only what it is asked about."""

    def __init__(self, resolution: Resolution, stage: ResolvedStage, *, spares_the_hub: bool = False) -> None:
        self._resolution, self.stage = resolution, stage
        revision = stage.values.get("revision") or resolution.flags.get("revision")
        model = _model_of(resolution, stage)
        self.checkpoint = Checkpoint(resolution.inputs.hub, model, revision, spares_the_hub=spares_the_hub)
        self._answers: dict[str, Answer | None] = {}

    @cached_property
    def class_name(self) -> str | None:
        """The engine's class for this stage; None where the user's own code or diffusers' takes its place."""
        values = self.stage.values
        if self.stage.topology.kind == "llm":
            return None if self._overridden_keys & {"architectures"} else self._setting("model_arch")
        if values.get("diffusion_load_format", "default") != "default" or values.get("custom_pipeline_args"):
            return None
        name = self._setting("model_class_name") or self._index.get("_class_name")
        return name if isinstance(name, str) else self._listed.class_name if self._listed else None

    @cached_property
    def features(self) -> list[str] | None:
        """What sync found the class to have; None if the class or the table is unknown."""
        table = self._resolution.release.optional_table("support") or {}
        features: list[str] | None = table.get(self.stage.topology.kind, {}).get(self.class_name)
        return features

    @cached_property
    def folder(self) -> str:
        """Where the stage's config lies within the checkpoint."""
        return self._setting("model_subdir") or ""

    @cached_property
    def config(self) -> dict[str, Any]:
        """The stage's config.json; empty where a setting puts another in its place."""
        if self.stage.values.get("hf_config_path"):
            return {}
        return self.checkpoint.config(f"{self.folder}/config.json".lstrip("/"))

    @cached_property
    def attention(self) -> Attention:
        listed = self._listed
        if self._changes_sizes:
            return Attention()
        if listed and listed.constants:
            return Attention.from_config(dict(listed.constants))
        if listed and listed.attention:
            found = Attention.from_config(_dig(self.config, listed.attention))
            if not listed.more_layers:
                return found
            more = count(self.config, listed.more_layers)
            return replace(found, layers=found.layers + more if found.layers and more else None)
        if self.stage.topology.kind == "diffusion":
            heads = Attention.from_config(self.checkpoint.config("transformer/config.json")).heads
            return Attention(heads=heads, width=_OUTPUT_WIDTHS.get(self.class_name or ""))
        return Attention.from_config(self._unlisted_text_config())

    @cached_property
    def likely_attention(self) -> Attention:
        """Where it is not certain which config the engine reads, the likeliest. No error may rest on that."""
        if self.attention.layers or self._listed or self._changes_weights:
            return self.attention
        name = self.stage.topology.written.get("hf_config_name")
        config = (_dig(self.config, name) if name else {}) or self.config
        inner = [_dig(config, key) for key in ("text_config", *filter(_LANGUAGE_CONFIG.fullmatch, config))]
        return next((it for it in map(Attention.from_config, (*inner, config)) if it.layers), self.attention)

    def _setting(self, key: str) -> str | None:
        """Written, or implied by the topology."""
        return next(
            (str(known(it.value)) for it in self._resolution.settings(self.stage) if it.address == (key,)), None
        )

    @cached_property
    def _index(self) -> dict[str, Any]:
        return self.checkpoint.config("model_index.json")

    @cached_property
    def _listed(self) -> Loading | None:
        resolution = self._resolution
        is_the_engines = resolution.added_entry is None and "model_arch" not in self.stage.values
        pipeline = resolution.pipeline.model_type if resolution.pipeline and is_the_engines else ""
        return loading.of_stage(pipeline, self.stage.stage_id)

    @cached_property
    def loads(self) -> Loading | None:
        """None if nobody has examined the pipeline, and no model_index.json tells."""
        if self._listed:
            return self._listed
        # A diffusion stage among several may load only some of the folders.
        if self.stage.topology.kind != "diffusion" or len(self._resolution.stages) > 1:
            return None
        folders = loading.partitions(self.class_name, self.stage.values)
        index = self.checkpoint.config(f"{folders[0]}/model_index.json") if folders else {}
        layout = loading.of_layout(index or self._index, self.class_name, self._resolution.release.version)
        return loading.of_partitions(layout, folders) if layout and index else layout

    @cached_property
    def tensors(self) -> list[tuple[Part, list[Tensors]]]:
        """Raises Unreadable."""
        if not _model_of(self._resolution, self.stage):
            raise Unreadable("no model is named")
        if self._changes_weights or (self.loads and self._changes_config):
            raise Unreadable("its settings change the model's config")
        if self.loads:
            return [(part, self._of(part)) for part in self.loads.parts]
        from omni_config.memory.whole_checkpoint import estimated_parts

        peers = [it for it in self._resolution.stages if _model_of(self._resolution, it) == self.checkpoint.model]
        return estimated_parts(self.checkpoint, self.stage.topology, [stage.topology for stage in peers])

    def _of(self, part: Part) -> list[Tensors]:
        if part.pickle:
            return [Tensors(part.pickle, self.checkpoint.file_size(part.pickle) // 4, is_matrix=False)]
        try:
            tensors = self.checkpoint.tensors(part.folder, part.file)
        except Unreadable:
            if part.optional:
                return []
            raise
        chosen = [it for it in tensors if re.search(part.tensors, it.name)]
        if not (chosen or part.optional or part.modalities):
            raise Unreadable(f"the tensors of {self.checkpoint.model} are not named as this pipeline expects")
        return chosen

    @property
    def is_checked(self) -> bool:
        """Whether what we say it loads was held against this release, so that a bound may give an error."""
        is_known = self.class_name is not None and self.loads is not None and not self._changes_config
        return is_known and loading.is_checked(self._resolution.release.version)

    @property
    def measurement(self) -> Measurement | None:
        return (self._resolution.inputs.measured or {}).get(self.stage.stage_id)

    def probed(self, settings: Mapping[str, Any]) -> "Answer | None":
        """What the engine's loader said of the stage with these settings, if `fit --probe` has asked it."""
        from omni_config.probe.answers import recall
        from omni_config.probe.question import question_for

        with suppress(Unreadable), unless_unknown():
            question = question_for(self._resolution, self.stage, settings)
            if question.key not in self._answers:
                self._answers[question.key] = recall(self._resolution.inputs.hub, question)
            return self._answers[question.key]
        return None

    @cached_property
    def offload_plan(self) -> list[str] | None:
        """The class's features, unless the release's data is too old to tell how each class offloads."""
        classes = (self._resolution.release.optional_table("support") or {}).get("diffusion", {})
        return self.features if any("own_model_offload" in features for features in classes.values()) else None

    def settings(self, changes: Mapping[str, Any]) -> Mapping[str, Any]:
        """A view and no copy, so that a value that is known only at run time matters only if it is read."""
        return ChainMap(dict(changes), cast(dict[str, Any], self.stage.values))

    def may_have(self, feature: str) -> bool:
        return self.features is None or feature in self.features

    def world_size(self, settings: Mapping[str, Any]) -> int:
        """The GPUs of one replica, with the tensor-parallel size of `settings`."""
        now = self.stage.values.get("tensor_parallel_size", 1)
        return int(max(1, self.stage.world_size // now) * settings.get("tensor_parallel_size", now))

    @cached_property
    def _overridden_keys(self) -> set[str]:
        return set(_keys(self.stage.values.get("hf_overrides")))

    @property
    def _changes_config(self) -> bool:
        return self._changes_sizes or bool(self.stage.values.get("hf_config_path"))

    @property
    def _changes_weights(self) -> bool:
        """Of the overrides that rule out a bound, those that rule out even an estimate."""
        return any(map(_WEIGHT_KEY.search, self._overridden_keys))

    @property
    def _changes_sizes(self) -> bool:
        return any(_SIZE_KEY.search(key) for key in self._overridden_keys if "batch" not in key)

    def _unlisted_text_config(self) -> dict[str, Any]:
        name = self.stage.topology.written.get("hf_config_name")
        config = _dig(self.config, name) if name else self.config
        # A config class may redirect to one of these, and we would not see it.
        if "text_config" not in config and any(_LANGUAGE_CONFIG.fullmatch(key) for key in config):
            return {}
        return _dig(config, "text_config") or config


def stage_models(resolution: Resolution) -> list[StageModel]:
    return [StageModel(resolution, stage) for stage in resolution.stages]


def _model_of(resolution: Resolution, stage: ResolvedStage) -> str:
    return str(stage.values.get("model") or resolution.model or "")


def _dig(config: dict[str, Any], path: str) -> dict[str, Any]:
    for key in path.split("."):
        config = inner if isinstance(inner := config.get(key), dict) else {}
    return config


def _keys(overrides: Any) -> Iterator[str]:
    for key, value in overrides.items() if isinstance(overrides, dict) else ():
        yield str(key)
        yield from _keys(value)
