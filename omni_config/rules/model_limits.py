"""Settings that the model's own config rules out."""

from collections.abc import Iterator

from omni_config.checkpoint.attention import Attention
from omni_config.memory.footprint import cache_footprint
from omni_config.memory.stage_model import StageModel
from omni_config.model.findings import Finding
from omni_config.model.occupancy import gib
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules import checkpoint_files, diffusion_limits, model_classes
from omni_config.rules.building import clash, is_authored, local_stages, number, quoted
from omni_config.text.wording import listing, show

_TENSOR, _ULYSSES, _LENGTH = "tensor_parallel_size", "ulysses_degree", "max_model_len"
_MOST_RANKS_OFFERED = 16
# Any other size that divides the heads seldom divides the feed-forward layers and the towers too.
_TENSOR_SIZES_OFFERED = (1, 2, 4, 8, 16)


def check(resolution: Resolution) -> Iterator[Finding]:
    models = [StageModel(resolution, stage, spares_the_hub=True) for stage in local_stages(resolution)]
    for model in models:
        with unless_unknown():
            yield from model_classes.check(resolution, model)
        if model.stage.topology.kind == "diffusion":
            yield from diffusion_limits.check(resolution, model)
        has_cache = model.stage.topology.execution_type == "llm_ar"
        for limit in (_heads, _length, _fixed_cache) if has_cache else (_heads,):
            with unless_unknown():
                yield from limit(model)
    for across_stages in (checkpoint_files.check, _custom_code):
        with unless_unknown():
            yield from across_stages(resolution, models)


def _heads(model: StageModel) -> Iterator[Finding]:
    stage = model.stage
    tensor, ulysses = number(stage, _TENSOR), number(stage, _ULYSSES)
    if tensor == ulysses == 1:
        return
    shape, features = model.attention, model.features or ()
    if stage.topology.execution_type == "llm_generation":
        # Its config is checked, but no attention is built from it.
        shape = Attention(heads=shape.heads)
    if stage.topology.kind == "diffusion" and "ranks_divide_heads" not in features:
        tensor = 1
    if not shape.splits_over(tensor):
        parts = {"attention heads": shape.heads, "output channels": shape.width, "key-value heads": shape.kv_heads}
        odd = next(f"{count} {name}" for name, count in parts.items() if count and count % tensor)
        sizes = [size for size in _TENSOR_SIZES_OFFERED if shape.splits_over(size, ulysses)]
        message = f"{_degree(stage, _TENSOR)} cannot share out the {odd} of {stage.label}, so it cannot start"
        yield clash([stage.nodes[_TENSOR]], "indivisible-heads", message, f"use {listing(sizes or [1], 'or')}")
    elif shape.heads and "ulysses_divides_heads" in features and stage.values.get("ulysses_mode", "strict") == "strict":
        on_a_rank = shape.heads // tensor
        if on_a_rank % ulysses:
            heads = f"{on_a_rank} attention heads{f' on each of the {tensor} ranks' if tensor > 1 else ''}"
            message = f"{_degree(stage, _ULYSSES)} does not divide the {heads} of {stage.label}, so it cannot serve"
            sizes = [size for size in range(1, _MOST_RANKS_OFFERED + 1) if on_a_rank % size == 0]
            advice = f"use {listing(sizes, 'or')}, or set `ulysses_mode: advanced_uaa`"
            yield clash(map(stage.nodes.get, (_ULYSSES, _TENSOR)), "indivisible-heads", message, advice)


def _degree(stage: ResolvedStage, key: str) -> str:
    return f"a `{key}` of {stage.values[key]}"


def _length(model: StageModel) -> Iterator[Finding]:
    stage, node = model.stage, model.stage.nodes.get(_LENGTH)
    if not (node and is_authored(node)):
        return
    limit = model.attention.length
    if limit and number(stage, _LENGTH, 0) > limit:
        message = (
            f"{quoted(node)} is past the {limit:,} positions that the model of {stage.label} is made for; "
            "the engine starts all the same, and a longer request gives nonsense or crashes it"
        )
        yield Finding.at(node, "length-past-model", message, severity="warning", help=f"lower it to at most {limit}")


def _fixed_cache(model: StageModel) -> Iterator[Finding]:
    stage = model.stage
    key = next((key for key in ("num_gpu_blocks_override", "kv_cache_memory_bytes") if stage.values.get(key)), None)
    if key is None:
        return
    cache = cache_footprint(model, stage.values)
    if cache.is_certain and cache.fixed_cache and cache.length and cache.fixed_cache < cache.request_bytes:
        block_bytes = cache.block_tokens * (cache.kv_bytes_per_token or 1)
        least = cache.request_bytes // (block_bytes if key == "num_gpu_blocks_override" else 1)
        longest = (cache.tokens_in(cache.fixed_cache) or 0) - cache.block_tokens
        message = (
            f"{quoted(stage.nodes[key])} gives {stage.label} {gib(cache.fixed_cache)} of KV cache, and one request of "
            f"{cache.length:,} tokens (`{_LENGTH}`) needs {gib(cache.request_bytes)}, so it cannot start"
        )
        advice = f"raise it to {least}" + (f", or lower `{_LENGTH}` to {longest}" if longest > 0 else "")
        yield clash(map(stage.nodes.get, (key, _LENGTH)), "kv-cache-too-small", message, advice)


def _custom_code(resolution: Resolution, models: list[StageModel]) -> Iterator[Finding]:
    def needs_trust(model: StageModel) -> bool:
        classes, kind = model.config.get("auto_map"), model.config.get("model_type")
        is_foreign = isinstance(kind, str) and kind not in resolution.release.table("models")["config_types"]
        return isinstance(classes, dict) and "AutoConfig" in classes and is_foreign

    key = "trust_remote_code"
    wary = [it for it in models if it.stage.topology.kind == "llm" and not it.stage.values.get(key)]
    if failing := [model for model in wary if needs_trust(model)]:
        stages = [model.stage for model in failing]
        message = (
            f"the model's type {show(failing[0].config['model_type'])} exists only in its own code, "
            f"so {listing(stage.label for stage in stages)} cannot start without `{key}`"
        )
        nodes = [*(stage.nodes.get(key) for stage in stages), *(stage.listed_at for stage in stages)]
        yield clash(nodes, "untrusted-code", message, "if you trust the checkpoint, pass `--trust-remote-code`")
