"""The files of each pod. They hold only the settings that concern it, so that no other change replaces it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from omni_config import CheckResult
from omni_config.model.keys import CONNECTOR_MAPS, REPLICA_SETTINGS
from omni_config.text.yaml_output import deploy_yaml, to_yaml
from omni_launch.contracts.errors import LaunchError
from omni_launch.describe.layout import DEPLOY_FILE, plan_of
from omni_launch.export.application import CONFIG_FOLDER
from omni_launch.export.secrets import Secrets

ENTRY_PATH = "pipelines/entry.yaml"
DEPLOY_PATH = f"{CONFIG_FOLDER}/{DEPLOY_FILE}"

_CONFIG_MAP_BYTES = 2**20
# The frontend admits media by the token budget, so a replica's may not shrink alone.
_ONLY_FOR_REPLICAS = {*REPLICA_SETTINGS} - {"max_num_batched_tokens"}
_FOR_NEIGHBOURS = {"stage_id", "async_chunk", "model_runner", *CONNECTOR_MAPS}


def pod_files(
    placed: CheckResult, flags: Sequence[str], secrets: Secrets, stage_ids: Collection[int], *, is_head: bool
) -> dict[str, str]:
    """By path under CONFIG_FOLDER. `flags` are the engine's, with the model."""
    plan = plan_of(placed, "An export")
    files = {}
    if plan.deploy:
        deploy = _as_the_pod_needs(plan.deploy, stage_ids, is_head=is_head)
        copy = _checked(placed, flags, deploy)
        if not copy.ok or _stages(copy, stage_ids) != _stages(placed, stage_ids):
            deploy, copy = plan.deploy, _checked(placed, flags, plan.deploy)
        files[DEPLOY_FILE] = _ignores(placed, copy) + secrets.deploy_file(deploy)
    if plan.pipeline_entry:
        files[ENTRY_PATH] = to_yaml(plan.pipeline_entry)
    if sum(len(text.encode()) for text in files.values()) > _CONFIG_MAP_BYTES:
        raise LaunchError("The deploy file is larger than the 1 MiB that a ConfigMap holds.")
    return files


def _as_the_pod_needs(deploy: Mapping[str, Any], stage_ids: Collection[int], *, is_head: bool) -> dict[str, Any]:
    def entry_for(stage: dict[str, Any]) -> dict[str, Any]:
        if stage["stage_id"] in stage_ids:
            return stage
        if is_head:
            return {key: value for key, value in stage.items() if key not in _ONLY_FOR_REPLICAS}
        return {key: value for key, value in stage.items() if key in _FOR_NEIGHBOURS}

    return {key: list(map(entry_for, value)) if key == "stages" else value for key, value in deploy.items()}


def _checked(placed: CheckResult, flags: Sequence[str], deploy: Mapping[str, Any]) -> CheckResult:
    return placed.again(serve_flags=[*flags, "--deploy-config", DEPLOY_PATH], texts={DEPLOY_PATH: deploy_yaml(deploy)})


def _stages(checked: CheckResult, stage_ids: Collection[int]) -> list[Any]:
    return [stage for stage in plan_of(checked, "An export").stages if stage.stage_id in stage_ids]


def _ignores(placed: CheckResult, copy: CheckResult) -> str:
    """The copy draws warnings that the user's deployment does not, which would fail a strict check."""
    before, after = ({it.rule for it in each.findings if it.severity == "warning"} for each in (placed, copy))
    if not (rules := sorted(after - before)):
        return ""
    reason = "For settings of the engine's bundled file, and for the stages of other pods."
    return f"# {reason}\n# omni-config: ignore-file[{', '.join(rules)}]\n"
