"""Settings that reach a stage, which then never reads them."""

from omni_config.model.findings import Finding
from omni_config.model.keys import DISTRIBUTED_OFFLOAD, HOST_WEIGHT_MODE, HOST_WEIGHT_ROOT, OFFLOAD_FLAGS
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.startup.defaults import implied_settings
from omni_config.resolve.startup.replicas import VISIBILITY
from omni_config.resolve.working import Working, WorkingStage
from omni_config.text.wording import listing

_QUANTIZATION = ("quantization", "quantization_config", "diffusion_quantization_config")


def drop_unread(working: Working, stage: WorkingStage) -> None:
    with unless_unknown():
        _environment(working, stage)
    # These weigh several settings, so one that was refused would set them off too.
    if stage.topology.kind == "diffusion" and working.ledger.resolves:
        for drop in (_offload, _host_weights, _cache_config, _share, _additional_config):
            with unless_unknown():
                drop(working, stage)
    if stage.topology.execution_type == "llm_ar" and working.ledger.resolves:
        with unless_unknown():
            _share_beside_fixed_cache(working, stage)


def _environment(working: Working, stage: WorkingStage) -> None:
    """A stage's `env` is set only while a head launches that stage's processes."""
    env, facts = stage.nodes.get("env"), working.release.table("facts")
    if env is None or not env.is_mapping or not env.value:
        return
    under_ray = stage.topology.kind == "diffusion" and stage.values.get("distributed_executor_backend") == "ray"
    is_headless = working.flags.get("headless") and working.flags.get("stage_id") in (None, stage.stage_id)
    if is_headless and not working.inputs.launched and not (under_ray and facts["ray_diffusion_workers"]):
        working.ledger.drop(env, Reason.HEADLESS_ENV, "`env` is not applied under `--headless`", stage.stage_id)
        return
    for name, node in env.value.items():
        if name in facts["read_before_launch"]:
            working.ledger.drop(
                node, Reason.READ_EARLIER, "the server reads it before it launches stages", stage.stage_id
            )
        elif name == VISIBILITY.get(working.inputs.platform) and stage.values.get("devices") is not None:
            detail = "`devices` sets the same variable afterwards"
            working.ledger.drop(node, Reason.DEVICES_DECIDE, detail, stage.stage_id, stage.nodes["devices"])


def _offload(working: Working, stage: WorkingStage) -> None:
    chosen = [stage.nodes[flag] for flag in OFFLOAD_FLAGS if stage.values.get(flag)]
    for node in chosen[1:]:
        detail = f"only `{chosen[0].name}`, the strongest, is used"
        working.ledger.drop(node, Reason.WEAKER_OFFLOAD, detail, stage.stage_id, chosen[0])
    if stage.values.get("dlo_resident_layers") and DISTRIBUTED_OFFLOAD not in stage.nodes:
        detail = f"it needs `{DISTRIBUTED_OFFLOAD}`"
        working.ledger.drop(stage.nodes["dlo_resident_layers"], Reason.NO_DISTRIBUTED_OFFLOAD, detail, stage.stage_id)


def _host_weights(working: Working, stage: WorkingStage) -> None:
    if not working.release.switches.typed_stages:
        # The store of such a release has not been held against these conditions.
        return
    values, nodes = stage.values, stage.nodes
    mode = values.get(HOST_WEIGHT_MODE, "disabled")

    def drop(reason: Reason, detail: str, *causes: str) -> None:
        for node in (nodes[key] for key in (HOST_WEIGHT_MODE, HOST_WEIGHT_ROOT) if key in nodes):
            working.ledger.drop(node, reason, detail, stage.stage_id, *(nodes[key] for key in causes if key in nodes))

    if mode == "disabled":
        if HOST_WEIGHT_MODE not in nodes:
            drop(Reason.NO_STORE_MODE, f"no `{HOST_WEIGHT_MODE}` is set")
        return
    if not values.get(DISTRIBUTED_OFFLOAD) or values.get("dlo_use_allgather", True):
        detail = f"the store is used only with `{DISTRIBUTED_OFFLOAD}: true` and `dlo_use_allgather: false`"
        drop(Reason.STORE_NEEDS_OFFLOAD, detail, DISTRIBUTED_OFFLOAD, "dlo_use_allgather")
        return
    keys = [key for key in ("use_hsdp", "lora_path") if values.get(key)]
    keys += [key for key in _QUANTIZATION if str(values.get(key)).lower() != "none"]
    if values.get("diffusion_load_format", "default") != "default":
        keys.append("diffusion_load_format")
    obstacles = [f"`{nodes[key].name}`" for key in keys]
    model_class, supported = _model_class(working, stage), working.release.table("facts")["host_weight_classes"]
    if model_class in working.release.table("models")["diffusion_classes"] and model_class not in supported:
        obstacles.append(f"the model class {model_class}")
    if obstacles and mode == "required":
        node = nodes[HOST_WEIGHT_MODE]
        message = f"`{node.name}` cannot be `required` with {listing(obstacles)}, so {stage.label} fails while it loads"
        advice = f"the store holds only the plain weights of {listing(supported)}"
        related = [(nodes[key], "set here") for key in keys]
        working.ledger.add(
            Finding.at(node, "unsupported-host-weights", message, help=advice, related=related), late=True
        )
    elif obstacles:
        drop(Reason.STORE_CANNOT_HOLD, f"with {listing(obstacles)} the weights are loaded without the store", *keys)


def _cache_config(working: Working, stage: WorkingStage) -> None:
    config, facts = stage.nodes.get("cache_config"), working.release.table("facts")
    if config is None or not config.is_mapping or not config.value:
        return
    with unless_unknown():
        if "cache_backend" not in stage.values and _model_class(working, stage) not in facts["cache_config_readers"]:
            working.ledger.drop(config, Reason.NO_CACHE_BACKEND, "no `cache_backend` is set", stage.stage_id)
            return
    for key, node in config.value.items():
        if key not in facts["cache_config_keys"]:
            working.ledger.drop(node, Reason.CACHE_KEY, "no cache backend reads it in `cache_config`", stage.stage_id)


def _share(working: Working, stage: WorkingStage) -> None:
    node = stage.nodes.get("gpu_memory_utilization")
    if node is not None and stage.values.get("diffusion_kv_mode") != "paged_scheduler":
        detail = "without `diffusion_kv_mode: paged_scheduler` a diffusion stage takes the memory that it needs"
        working.ledger.drop(node, Reason.NO_PAGED_CACHE, detail, stage.stage_id)


def _share_beside_fixed_cache(working: Working, stage: WorkingStage) -> None:
    """Other platforms have workers of their own, which may insist that the share is free."""
    node = stage.nodes.get("gpu_memory_utilization")
    if node is None or working.inputs.platform not in ("cuda", "rocm", "cpu"):
        return
    key = next((key for key in ("kv_cache_memory_bytes", "num_gpu_blocks_override") if stage.values.get(key)), None)
    if key and not working.flags.get("parallel_stage_init"):
        detail = f"`{key}` fixes the size of its KV cache, which is all that a share decides"
        working.ledger.drop(node, Reason.FIXED_CACHE, detail, stage.stage_id, stage.nodes[key])


def _additional_config(working: Working, stage: WorkingStage) -> None:
    """Models read keys of their own from this mapping, so only the names of real settings are surely misplaced."""
    config = stage.nodes.get("additional_config")
    if config is None or not config.is_mapping:
        return
    read_there = working.release.table("facts").get("additional_config_keys")
    for key, node in config.value.items():
        if read_there is not None and key not in read_there and "diffusion" in working.release.keys.get(key, {}):
            detail = "the engine reads that setting only by itself, never inside `additional_config`"
            working.ledger.drop(node, Reason.IN_ADDITIONAL_CONFIG, detail, stage.stage_id)


def _model_class(working: Working, stage: WorkingStage) -> object:
    return stage.values.get("model_class_name", implied_settings(working, stage).get("model_class_name"))
