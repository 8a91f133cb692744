"""What the engine sets on a stage by itself."""

from typing import Any

from omni_config.resolve.working import Working, WorkingStage


def implied_settings(working: Working, stage: WorkingStage) -> dict[str, Any]:
    """They follow from its topology, and any written value beats them."""
    assert working.pipeline is not None
    topology = stage.topology
    implied: dict[str, Any] = {
        "model_arch": topology.model_arch or working.pipeline.model_arch or None,
        "model_subdir": topology.model_subdir,
        "tokenizer_subdir": topology.tokenizer_subdir,
    }
    if topology.kind == "diffusion":
        implied["model_class_name"] = implied["model_arch"] if working.is_generic else topology.model_arch
    elif not topology.requires_multimodal_data and working.release.switches.skips_mm_profiling:
        implied["skip_mm_profiling"] = True
    if topology.execution_type == "llm_ar":
        implied["async_scheduling"] = True
    elif topology.execution_type == "llm_generation":
        implied |= {"disable_hybrid_kv_cache_manager": True, "enable_prefix_caching": False}
    return {key: value for key, value in implied.items() if value is not None}
