"""The plan: what a deployment will really run."""

import json
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, WrapValidator

from omni_config.model.keys import ExecutionType
from omni_config.model.withholding import withhold
from omni_config.text.credentials import Secret


def _keeping_secrets(value: Any, validate: Callable[[Any], str]) -> str:
    return value if isinstance(value, Secret) else validate(value)


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, protected_namespaces=())


class StagePlan(_Model):
    """One stage, as the engine resolves it."""

    stage_id: int
    model_stage: str
    execution_type: ExecutionType
    input_sources: list[int]
    final_output_type: str | None
    """What the stage gives to clients (text, audio, image, video, ...); null if it only feeds other stages."""
    scheduler_cls: str | None
    model_runner: str
    async_chunk: bool
    devices: str | None
    num_replicas: int
    replica_devices: list[str | None]
    world_size: int
    """How many devices one replica needs."""
    memory_share: float | None
    """The share of each of its devices that one replica asks for; null for a diffusion stage that names none."""
    env: dict[str, Annotated[str, WrapValidator(_keeping_secrets)]]
    input_connectors: dict[str, Any]
    output_connectors: dict[str, Any]
    default_sampling_params: dict[str, Any]
    engine_args: dict[str, Any]


class Edge(_Model):
    """How one stage hands its output to another."""

    from_stage: int
    to_stage: int
    connector: str | None
    """The name under `connectors`; null where the file wires none."""
    transport: str | None
    """The connector class; null where the output passes through the orchestrator alone."""


class Plan(_Model):
    """A resolved deployment."""

    plan_version: Literal[1] = 1
    target: str
    pipeline: str
    platform: str
    model: str | None
    connectors: dict[str, Any]
    edges: list[Edge]
    stages: list[StagePlan]
    deploy: dict[str, Any]
    """One self-contained deploy file that, with `serve_args`, resolves to these stages."""
    serve_args: list[str]
    """The `vllm serve` flags that no deploy file can express."""
    pipeline_entry: dict[str, Any] | None = None
    """The registry entry, when the engine lacks it and the launcher has to register it."""
    placement: dict[int, str] = {}
    """The host of each stage, whose device ids are then local to it; empty when all run on one."""
    frontend_host: str | None = None
    """The host of the API server; null when all run on one."""
    withheld: list[str] = []
    """The credentials left out: flags such as `--api-key`, and dotted paths into `deploy`."""
    unknown: list[str] = Field(default=[], exclude=True)
    """What is known only at run time. Then the text `unknown` may stand for any value, and nothing is launched."""

    def stored_form(self) -> dict[str, Any]:
        """The plan as it is stored, which is without credentials."""
        if self.unknown:
            return withhold(self.model_dump(warnings=False) | {"unknown": self.unknown})
        return withhold(self.model_dump())

    def to_json(self) -> str:
        """The stored form, with the same bytes for the same input."""
        return json.dumps(self.stored_form(), indent=2) + "\n"

    def deploy_yaml(self) -> str:
        """`deploy` as a file that the engine reads back unchanged. It keeps the credentials."""
        from omni_config.text.yaml_output import deploy_yaml

        return deploy_yaml(self.deploy)
