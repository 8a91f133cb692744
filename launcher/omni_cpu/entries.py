"""Registers a pipeline entry in the engine."""

import json
from functools import partial
from typing import Any

from omni_cpu import PIPELINE_VARIABLE

ENTRY_VERSION = 1
_COMPILER_FIELDS = ("needs_model_type", "variants")


def register_entry(text: str) -> None:
    """Add the entry, given as JSON, to the engine's pipeline registry."""
    from vllm_omni.config.pipeline_registry import register_pipeline

    try:
        pipeline = _pipeline_config(json.loads(text))
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{PIPELINE_VARIABLE} holds no pipeline entry that this engine accepts: {error}") from None
    register_pipeline(pipeline)


def _pipeline_config(entry: Any) -> Any:
    from vllm_omni.config.stage_config import PipelineConfig

    fields = _as_fields(entry)
    if (version := fields.pop("entry_version", ENTRY_VERSION)) != ENTRY_VERSION:
        raise ValueError(f"entry_version is {version!r}, and only {ENTRY_VERSION} is known")
    for name in _COMPILER_FIELDS:
        fields.pop(name, None)
    if required := fields.pop("hf_config_requires", None):
        fields["hf_config_predicate"] = partial(_has_values, required)
    fields["stages"] = tuple(_stage_config(stage) for stage in fields.get("stages", ()))
    # Earlier releases lack these fields.
    if aliases := fields.pop("stage_cli_aliases", None):
        fields["stage_cli_aliases"] = _as_fields(aliases)
    if restrictions := fields.pop("endpoint_restrictions", None):
        fields["endpoint_restrictions"] = tuple(map(_restriction, restrictions))
    if not hasattr(PipelineConfig, "default_deploy_config_name"):
        fields.pop("default_deploy_config_name", None)
    return PipelineConfig(**fields)


def _restriction(written: Any) -> Any:
    from vllm_omni.config.endpoint_policy import EndpointRestriction, OmniServingCapability

    reason = written.get("reason", "This pipeline does not serve this endpoint.")
    return EndpointRestriction(OmniServingCapability[written["capability"]], reason)


def _has_values(required: dict[str, str], model_config: Any) -> bool:
    return all(str(getattr(model_config, name, "")) == value for name, value in required.items())


def _stage_config(stage: Any) -> Any:
    from vllm.sampling_params import RequestOutputKind
    from vllm_omni.config.stage_config import StageExecutionType, StagePipelineConfig

    fields = _as_fields(stage)
    if "execution_type" in fields:
        fields["execution_type"] = StageExecutionType(fields["execution_type"])
    if "output_kind" in (constraints := fields.get("sampling_constraints", {})):
        constraints["output_kind"] = RequestOutputKind(constraints["output_kind"])
    return StagePipelineConfig(**fields)


def _as_fields(mapping: Any) -> dict[str, Any]:
    """The engine's frozen configs hold tuples where JSON has lists."""
    if not isinstance(mapping, dict):
        raise TypeError(f"expected a mapping, not {mapping!r}")
    return {name: tuple(value) if isinstance(value, list) else value for name, value in mapping.items()}
