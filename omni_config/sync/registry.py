"""The engine's registered pipelines, as entries."""

import dataclasses
import enum
import inspect
from types import SimpleNamespace
from typing import Any

from vllm_omni.config.pipeline_registry import OMNI_PIPELINES
from vllm_omni.config.stage_config import _DEPLOY_DIR, PipelineConfig

from omni_config.sync.schemas import field_names


def registry_entries() -> dict[str, dict[str, Any]]:
    """Also those that have no key of their own, and that only another entry's `variants` lead to."""
    unlisted: dict[str, dict[str, Any]] = {}
    entries = {key: _entry(registered, unlisted) for key, registered in OMNI_PIPELINES.items()}
    if "default_deploy_config_name" not in field_names(PipelineConfig):
        # Such a release takes the file that is named after the key, for the key's variants too.
        for key in (key for key in entries if (_DEPLOY_DIR / f"{key}.yaml").exists()):
            variants = [unlisted.get(variant["pipeline"], {}) for variant in entries[key].get("variants", ())]
            for entry in (entries[key], *variants):
                entry["default_deploy_config_name"] = f"{key}.yaml"
    return {key: {"entry_version": 1, **entry} for key, entry in (entries | unlisted).items()}


def _entry(registered: Any, unlisted: dict[str, dict[str, Any]]) -> dict[str, Any]:
    if not callable(registered):
        return _fields(registered)
    if (pipeline := registered(None)) is not None:
        return _fields(pipeline)
    # A function that chooses by the model's config: try each switch of the config that its code names.
    config_type = inspect.getclosurevars(registered).nonlocals["config_type"]
    config = config_type()
    pipeline = registered(config)
    variants = []
    for name in registered.__wrapped__.__code__.co_names:
        if isinstance(default := getattr(config, name, None), bool):
            other = registered(config_type(**{name: not default}))
            if other is not pipeline:
                variants.append({"when": {name: not default}, "pipeline": other.model_type})
                if other.model_type not in OMNI_PIPELINES:
                    unlisted[other.model_type] = _fields(other)
    return _fields(pipeline) | {"needs_model_type": config.model_type, "variants": variants}


def _fields(config: Any) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    fields: dict[str, Any] = {}
    for field in dataclasses.fields(config):
        value = getattr(config, field.name)
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if value == default and field.name != "execution_type":
            continue
        if field.name == "hf_config_predicate":
            fields["hf_config_requires"] = _requirement(value)
        elif field.name == "endpoint_restrictions":
            fields[field.name] = [{"capability": restriction.capability.name} for restriction in value]
        else:
            fields[field.name] = _plain(value)
    return fields


def _plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value):
        return _fields(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _requirement(predicate: Any) -> dict[str, str]:
    """Find the one field and value that a predicate asks for among the constants of its code."""
    words = [constant for constant in predicate.__code__.co_consts if isinstance(constant, str) and constant]
    for name in words:
        for value in words:
            if predicate(SimpleNamespace(**{name: value})):
                return {name: value}
    raise ValueError(f"cannot tell what the config predicate in {predicate.__code__.co_filename} asks for")
