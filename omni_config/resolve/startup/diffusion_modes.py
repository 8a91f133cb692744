"""The checks that the engine makes on a diffusion stage's settings taken together."""

from typing import Any

from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.layers.shapes import has_only_keys
from omni_config.resolve.working import Working, WorkingStage
from omni_config.text.wording import listing

_OFFLOAD = "diffusion_offload_config"


def check_diffusion_settings(working: Working, stage: WorkingStage) -> None:
    for check in (_paged_cache, _loading, _host_weights, _attention, _attention_keys, _offload):
        with unless_unknown():
            check(working, stage)


def _refuse(working: Working, stage: WorkingStage, name: str, problem: str, *others: str) -> None:
    related = [(stage.nodes.get(other), f"`{other}` is set here") for other in others]
    message = f"on {stage.label}, `{name}` {problem}"
    working.ledger.refuse(stage.nodes[name], "conflicting-settings", message, related=related)


def _paged_cache(working: Working, stage: WorkingStage) -> None:
    values, mode = stage.values, "diffusion_kv_mode"
    is_paged = values.get(mode) == "paged_scheduler"
    if values.get("enable_prefix_caching") and not is_paged:
        _refuse(working, stage, "enable_prefix_caching", f"needs `{mode}: paged_scheduler`", mode)
    if is_paged and "diffusion_kv_max_rows_per_request" not in values:
        _refuse(working, stage, mode, "needs `diffusion_kv_max_rows_per_request` when it is `paged_scheduler`")


def _loading(working: Working, stage: WorkingStage) -> None:
    values = stage.values
    if values.get("max_cpu_loras", 1) < 1:
        _refuse(working, stage, "max_cpu_loras", "must be at least 1")
    for name in ("diffusers_load_kwargs", "diffusers_call_kwargs"):
        if values.get(name) and values.get("diffusion_load_format") != "diffusers":
            _refuse(working, stage, name, "needs `diffusion_load_format: diffusers`", "diffusion_load_format")


def _host_weights(working: Working, stage: WorkingStage) -> None:
    values, mode, limit = stage.values, "host_weight_runtime_mode", "dlo_host_registration_limit_gib"
    uses_store = values.get(mode, "disabled") != "disabled"
    if uses_store and not values.get("host_weight_runtime_root", "").strip():
        _refuse(working, stage, mode, "needs `host_weight_runtime_root`")
    rank_local = values.get("enable_distributed_layerwise_offload") and not values.get("dlo_use_allgather", True)
    if values.get(limit) and not (uses_store and rank_local):
        needs = "a host weight mode, `enable_distributed_layerwise_offload` and `dlo_use_allgather: false`"
        _refuse(working, stage, limit, f"needs {needs}", mode, "dlo_use_allgather")


def _attention(working: Working, stage: WorkingStage) -> None:
    values = stage.values
    default = _default_backend(values.get("diffusion_attention_config", {}).get("default"))
    if "diffusion_attention_backend" in values and default is not None:
        problem = "and a `default` in the attention config exclude each other"
        _refuse(working, stage, "diffusion_attention_backend", problem)
    backend = values.get("diffusion_attention_backend", default)
    if "fastvideo_vsa_topk" in values and str(backend).upper() != "FASTVIDEO_VSA":
        _refuse(working, stage, "fastvideo_vsa_topk", "needs `diffusion_attention_backend: FASTVIDEO_VSA`")


def _attention_keys(working: Working, stage: WorkingStage) -> None:
    if "diffusion_attention_config" in stage.nodes:
        has_only_keys(working.ledger, stage.nodes["diffusion_attention_config"], ["default", "per_role"])


def _offload(working: Working, stage: WorkingStage) -> None:
    node = stage.nodes.get(_OFFLOAD)
    if node is not None and has_only_keys(working.ledger, node, ["components", "layer_options", "mode", "pin_memory"]):
        fault = _offload_fault(stage.values[_OFFLOAD], sorted(working.release.names("offload_components")))
        if fault is not None:
            working.ledger.refuse(node, "invalid-value", f"`{_OFFLOAD}` {fault}")


def _default_backend(spec: Any) -> Any:
    backend = spec.get("backend") if isinstance(spec, dict) else spec
    return None if str(backend).lower() == "auto" else backend


def _offload_fault(config: dict[str, Any], known_components: list[str]) -> str | None:
    components, options = config.get("components"), config.get("layer_options", {})
    if config.get("mode") not in ("module", "layer"):
        return "needs a `mode` of module or layer"
    if not (isinstance(components, list) and components and all(name in known_components for name in components)):
        return f"needs `components`, a list from {listing(known_components)}"
    if not isinstance(config.get("pin_memory"), bool | None):
        return "needs true or false for `pin_memory`"
    if not isinstance(options, dict) or any(name not in components for name in options):
        return "takes `layer_options` only as a mapping by the names in `components`"
    if options and config["mode"] != "layer":
        return "takes `layer_options` only with `mode: layer`"
    return next((fault for name, own in options.items() if (fault := _layer_fault(name, own))), None)


def _layer_fault(component: str, options: Any) -> str | None:
    if not isinstance(options, dict) or options.keys() - {"weight_transfer", "resident_layers"}:
        return f"takes only `weight_transfer` and `resident_layers` for {component}"
    transfer, resident = options.get("weight_transfer", "rank-local"), options.get("resident_layers", 0)
    if transfer not in ("allgather", "rank-local"):
        return "needs a `weight_transfer` of allgather or rank-local"
    if type(resident) is not int or resident < 0:
        return "needs a whole number, at least 0, for `resident_layers`"
    if resident and (component != "dit" or transfer == "allgather"):
        return "takes `resident_layers` only for dit, with `weight_transfer: rank-local`"
    return None
