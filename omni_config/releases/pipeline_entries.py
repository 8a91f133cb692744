"""Pipeline entries: the topology and constraints of one registered pipeline."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, Self

from omni_config.model.keys import ExecutionType

GENERIC_DIFFUSION = "generic_diffusion"


@dataclass(frozen=True, kw_only=True)
class StageTopology:
    """One stage, with the field names of the engine's StagePipelineConfig."""

    stage_id: int = field(metadata={"ge": 0, "strict": True})
    model_stage: str
    execution_type: ExecutionType = "llm_ar"
    input_sources: list[int] = field(default_factory=list)
    final_output: bool = False
    final_output_type: str | None = None
    owns_tokenizer: bool = False
    requires_multimodal_data: bool = False
    model_arch: str | None = None
    sampling_constraints: dict[str, Any] = field(default_factory=dict)
    async_chunk_process_next_stage_input_func: str | None = None
    supports_native_mrv2_data_plane: bool = False
    supports_duplex_mrv2: bool = False
    omni_kv_config: dict[str, Any] | None = None
    scheduler_cls: str | None = None
    model_subdir: str | None = None
    tokenizer_subdir: str | None = None
    written: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """As the file has it, with those of the engine's fields that only pass through."""

    @property
    def kind(self) -> Literal["llm", "diffusion"]:
        """Both LLM execution types take the same keys."""
        return "diffusion" if self.execution_type == "diffusion" else "llm"

    @property
    def label(self) -> str:
        return f"stage {self.stage_id} ({self.model_stage})"

    @property
    def all_fields(self) -> dict[str, Any]:
        """Those that pass through, and the others with their defaults."""
        return {**self.written, **_declared(StageTopology, vars(self))}


@dataclass(frozen=True)
class Variant:
    """Another entry that is used instead when the model's config has these values."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    when: dict[str, Any]
    pipeline: str


@dataclass(frozen=True, kw_only=True)
class PipelineEntry:
    """A pipeline, with the field names of the engine's PipelineConfig."""

    entry_version: Literal[1] = 1
    model_type: str = field(metadata={"min_length": 1})
    model_arch: str = ""
    stages: list[StageTopology] = field(metadata={"min_length": 1})
    single_stage_async_chunk: bool = False
    hf_architectures: list[str] = field(default_factory=list)
    diffusers_class_name: str | None = None
    diffusers_class_aliases: list[str] = field(default_factory=list)
    default_deploy_config_name: str | None = None
    duplex_plugin: str | None = None
    default_session_mode: str | None = None
    stage_cli_aliases: dict[str, tuple[int, str]] = field(default_factory=dict)
    hf_config_requires: dict[str, str] = field(default_factory=dict)
    """Values that the model's config must have for a match by architecture."""
    needs_model_type: str | None = None
    """The entry is refused for a model whose config has another type."""
    variants: list[Variant] = field(default_factory=list)
    written: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """As the file has it, with those of the engine's fields that only pass through."""

    @classmethod
    def from_written(cls, written: Mapping[str, Any]) -> Self:
        """From data that is known to be valid."""
        stages = [StageTopology(**_declared(StageTopology, stage), written=stage) for stage in written["stages"]]
        aliases = {flag: tuple(target) for flag, target in written.get("stage_cli_aliases", {}).items()}
        variants = [Variant(**variant) for variant in written.get("variants", ())]
        nested: dict[str, Any] = {"stages": stages, "stage_cli_aliases": aliases, "variants": variants}
        return cls(**_declared(cls, written) | nested, written=written)

    @property
    def stage_ids(self) -> list[int]:
        return [stage.stage_id for stage in self.stages]

    def as_written(self) -> dict[str, Any]:
        return {"entry_version": self.entry_version, **deepcopy(self.written)}


def field_names(kind: type) -> list[str]:
    return [it.name for it in fields(kind) if it.name != "written"]


def _declared(kind: type, values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[name] for name in field_names(kind) if name in values}
