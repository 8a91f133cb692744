"""How many requests one replica of a stage runs at once."""

from omni_config.memory.options import is_pinned
from omni_config.model.occupancy import Footprint
from omni_config.resolve.resolution import Resolution, ResolvedStage

SEQUENCES = "max_num_seqs"
_VLLM_DEFAULT = 256
"""vLLM takes 1024 on some large GPUs."""


def batch_limit(stage: ResolvedStage) -> int:
    return int(stage.values.get(SEQUENCES) or (_VLLM_DEFAULT if stage.topology.kind == "llm" else 1))


def largest_batch_limit(resolution: Resolution, stage: ResolvedStage) -> float:
    """How far a layout may raise it. Where the release's own file says 1, the model may be unable to batch."""
    if stage.topology.kind == "diffusion" or is_pinned(stage, SEQUENCES) or _is_bundled_with_one(resolution, stage):
        return batch_limit(stage)
    return float(stage.values.get("max_num_batched_tokens") or "inf")


def requests_at_once(footprint: Footprint, cache_bytes: float | None, limit: int) -> int | None:
    """Each of full length. None if the cache may hold fewer than the limit, and how many is unknown."""
    if footprint.kv_bytes_per_token == 0:
        return limit
    tokens = None if cache_bytes is None else footprint.tokens_in(cache_bytes)
    return min(limit, tokens // footprint.length) if tokens is not None and footprint.length else None


def _is_bundled_with_one(resolution: Resolution, stage: ResolvedStage) -> bool:
    name = resolution.pipeline.default_deploy_config_name if resolution.pipeline else None
    bundled = resolution.release.bundled.get(name or "", {}).get("stages", ())
    limits = {entry.get("stage_id"): entry[SEQUENCES] for entry in bundled if SEQUENCES in entry}
    return bool(limits.get(stage.stage_id, stage.values.get(SEQUENCES)) == 1)
