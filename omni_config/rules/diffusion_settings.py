"""Diffusion settings that exclude or need each other, which a stage finds out when it is launched or has loaded."""

from collections.abc import Iterator
from typing import Any

from omni_config.model.findings import Finding
from omni_config.model.keys import DISTRIBUTED_OFFLOAD, HOST_WEIGHT_MODE, OFFLOAD_FLAGS
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import clash, facts, names_of, number, quoted, stages_of
from omni_config.text.wording import listing

_OFFLOAD_CONFIG = "diffusion_offload_config"


def check(resolution: Resolution) -> Iterator[Finding]:
    for stage in stages_of(resolution, "diffusion"):
        with unless_unknown():
            yield from conflicts(stage)
        with unless_unknown():
            yield from _executor(resolution, stage)
    yield from _kv_transfer(resolution)


def _layer_options(stage: ResolvedStage) -> list[dict[str, Any]]:
    options = (stage.values.get(_OFFLOAD_CONFIG) or {}).get("layer_options")
    return [option for option in options.values() if isinstance(option, dict)] if isinstance(options, dict) else []


def _offload_strategy(stage: ResolvedStage) -> str | None:
    """Named by the flag that would choose it."""
    config = stage.values.get(_OFFLOAD_CONFIG)
    if not config:
        return next((flag for flag in OFFLOAD_FLAGS if stage.values.get(flag)), None)
    if config.get("mode") == "module":
        return "enable_cpu_offload"
    distributed = gathers_weights(stage) or any(option.get("resident_layers") for option in _layer_options(stage))
    return DISTRIBUTED_OFFLOAD if distributed else "enable_layerwise_offload"


def gathers_weights(stage: ResolvedStage) -> bool:
    """Whether offloaded weights are sharded across ranks and gathered for each layer."""
    if stage.values.get(_OFFLOAD_CONFIG):
        return any(option.get("weight_transfer") == "allgather" for option in _layer_options(stage))
    return bool(stage.values.get(DISTRIBUTED_OFFLOAD)) and stage.values.get("dlo_use_allgather", True) is True


def conflicts(stage: ResolvedStage) -> Iterator[Finding]:
    values = stage.values

    def conflict(keys: list[str], problem: str, advice: str) -> Finding:
        message = f"{problem}, so {stage.label} cannot start"
        return clash(map(stage.nodes.get, keys), "diffusion-conflict", message, advice)

    strategy = _offload_strategy(stage)
    offload = [key for key in (_OFFLOAD_CONFIG, *OFFLOAD_FLAGS, "dlo_use_allgather") if values.get(key)]
    if values.get(_OFFLOAD_CONFIG):
        flag = next((flag for flag in OFFLOAD_FLAGS if values.get(flag)), strategy)
        excluded = [flag] if flag and flag != strategy else []
        excluded += [key for key in ("dlo_resident_layers", "dlo_host_registration_limit_gib") if values.get(key)]
        if values.get("dlo_use_allgather") is False:
            excluded.append("dlo_use_allgather")
        if values.get(HOST_WEIGHT_MODE, "disabled") != "disabled":
            excluded.append(HOST_WEIGHT_MODE)
        if excluded:
            others = listing(quoted(stage.nodes[key]) for key in excluded)
            problem = f"{others} cannot be combined with `{_OFFLOAD_CONFIG}`"
            yield conflict([*excluded, _OFFLOAD_CONFIG], problem, "choose one of the two ways to set up offloading")
    elif values.get("dlo_resident_layers") and values.get("dlo_use_allgather", True):
        problem = "`dlo_resident_layers` needs `dlo_use_allgather: false`"
        yield conflict(["dlo_resident_layers", "dlo_use_allgather"], problem, "set it, or keep no layers resident")
    cached = values.get("cache_backend", "none") != "none"
    if gathers_weights(stage) and cached and number(stage, "data_parallel_size") > 1:
        problem = "a `cache_backend` cannot be combined with all-gather offload when `data_parallel_size` is above 1"
        advice = "drop the cache, or transfer weights per rank"
        yield conflict(["cache_backend", "data_parallel_size", *offload], problem, advice)
    if gathers_weights(stage) and values.get("use_hsdp"):
        problem = "`use_hsdp` cannot be combined with all-gather offload"
        yield conflict(["use_hsdp", *offload], problem, "set `dlo_use_allgather: false`, or turn HSDP off")
    if values.get("use_hsdp") and values.get("diffusion_load_format") == "diffusers":
        problem = "`use_hsdp` cannot be combined with `diffusion_load_format: diffusers`"
        yield conflict(["use_hsdp", "diffusion_load_format"], problem, "turn HSDP off, or use the engine's own class")
    if values.get("diffusion_compile_granularity") == "full":
        sharded = [key for key in ("ulysses_degree", "ring_degree", "allgather_degree") if number(stage, key) > 1]
        if excluded := [*sharded, *(["use_hsdp"] if values.get("use_hsdp") else []), *(offload if strategy else [])]:
            others = names_of(stage.nodes[key] for key in excluded)
            problem = f"`diffusion_compile_granularity: full` cannot be combined with {others}"
            yield conflict(["diffusion_compile_granularity", *excluded], problem, "compile with `regional`")
    if values.get("kv_transfer_config") and values.get("diffusion_kv_mode") != "paged_scheduler":
        problem = "`kv_transfer_config` needs `diffusion_kv_mode: paged_scheduler`"
        yield conflict(["kv_transfer_config", "diffusion_kv_mode"], problem, "set that mode")
    elif values.get("kv_transfer_config") and not values["kv_transfer_config"].get("engine_id"):
        yield conflict(["kv_transfer_config"], "`kv_transfer_config` has no `engine_id`", "give it one")


def _executor(resolution: Resolution, stage: ResolvedStage) -> Iterator[Finding]:
    key = "distributed_executor_backend"
    if key in stage.values and stage.values[key] in facts(resolution).get("refused_diffusion_executors", ()):
        message = (
            f"vLLM-Omni {resolution.release.version} has no `{key}` {stage.values[key]} for diffusion, "
            f"so {stage.label} cannot start"
        )
        yield clash([stage.nodes[key]], "diffusion-conflict", message, "use mp on this stage, or remove it")


def _kv_transfer(resolution: Resolution) -> Iterator[Finding]:
    stages = resolution.stages
    users = [stage for stage in stages if isinstance(stage.values.get("kv_transfer_config"), dict)]
    if not users or not stages_of(resolution, "diffusion"):
        return
    roles = {stage.stage_id: stage.values["kv_transfer_config"].get("kv_role") for stage in users}
    kinds = [stage.topology.kind for stage in stages]
    if roles != {0: "kv_producer", 1: "kv_consumer"} or kinds != ["llm", "diffusion"]:
        configs = [stage.nodes["kv_transfer_config"] for stage in users]
        written = [config.value.get("kv_role") for config in configs if config.is_mapping]
        message = "these `kv_transfer_config` roles do not fit a pipeline with a diffusion stage, so it cannot start"
        advice = "it works only from an LLM stage 0 (`kv_role: kv_producer`) to a diffusion stage 1 (`kv_consumer`)"
        yield clash([*configs, *written], "kv-transfer-layout", message, advice)
