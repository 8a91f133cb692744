"""Who holds the GPU's memory, and the share, length or option that would start."""

import math
import re

from omni_config.diagnosis.advice.case import Advice, Case
from omni_config.logs.start import Figure, StageLog
from omni_config.model.occupancy import gib
from omni_config.text.wording import listing

_GIB_IN = {"GiB": 1.0, "MiB": 2**-10, "KiB": 2**-20, "bytes": 2**-30}
_SIZE = r"(\d{1,9}(?:\.\d{1,9})?) (GiB|MiB|KiB|bytes)"
_BLOCK_TOKENS = 16
_LARGEST_SHARE = 0.97
_OWN_OVERHEAD_GIB = 1.5
"""A process's CUDA context, which it does not count as its own."""


def cache(case: Case) -> Advice:
    """The KV cache is what a share leaves after the weights and activations."""
    length, needed, available = (_field(case, name) for name in ("length", "needed", "available"))
    shorter = _length_that_fits(case, length, needed, available)
    shorten = [f"set `max_model_len` of {case.stage_name} to at most {shorter}"] if shorter else []
    settings = [(case.stage, "max_model_len")] if shorter else []
    if case.setting("kv_cache_memory_bytes"):
        help = ", or ".join([*shorten, "raise its `kv_cache_memory_bytes`, beside which the share does nothing"])
        return Advice(help, settings=[*settings, (case.stage, "kv_cache_memory_bytes")], will_recur=True)
    free, total, share = (case.own.value(name) for name in ("free_gib", "total_gib", "share"))
    if free and total and share and free < share * total:
        capped = _capped(case, free, total)
        return capped._replace(help=", or ".join([*shorten, capped.help or ""]), settings=[*settings, *capped.settings])
    weights = case.own.figures.get("weights_gib")
    help = ", or ".join([*shorten, _larger_share(case, needed, available)])
    evidence = [(weights, "its weights")] if weights else []
    detail = f"; the weights alone take {weights.value:.1f} GiB" if weights and needed is None else ""
    return Advice(help, detail, evidence, [*settings, (case.stage, "gpu_memory_utilization")])


def share(case: Case) -> Advice:
    free, total = float(case.fields["free"]), float(case.fields["total"])
    holders, evidence = _holders(case)
    fitting = math.floor(100 * free / total) / 100 if total else 0
    lower = f"lower `gpu_memory_utilization` of {case.stage_name} to at most {fitting:.2f}"
    help = f"{lower}, or {_make_room(case, total)}"
    return Advice(help, f"; {holders} the rest", evidence, [(case.stage, "gpu_memory_utilization")])


def allocation(case: Case) -> Advice:
    """PyTorch's message has the sizes, and the traceback tells what the memory was for."""
    text = case.text
    wanted, total = _size("Tried to allocate #", text), _size("total capacity of #", text)
    free = _size("of which # is free", text)
    own = _size("this process has # memory in use", text) or _size("allocated memory # is allocated", text)
    activity, help, keys = _remedy(case)
    detail = f" {activity}" if activity else ""
    evidence: list[tuple[Figure, str]] = []
    settings = [(case.stage, key) for key in keys]
    if wanted and total and free is not None:
        detail += f": it asked for {wanted:.2f} GiB more, and {free:.2f} of {total:.2f} GiB were free"
        foreign = total - free - (own or total)
        if foreign > _OWN_OVERHEAD_GIB:
            holders, evidence = _holders(case)
            detail += f"; {holders} {foreign:.1f} GiB"
            help = f"{_make_room(case, total)}; or {help}"
        if (_size("and # is reserved by PyTorch but unallocated", text) or 0) > wanted:
            help = f"the memory is fragmented, so set `PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`; or {help}"
    if _was_loading(case) and (weights := case.footprint().likely_weights):
        detail += f"; the weights of one rank take about {gib(weights)}"
    return Advice(help, detail, evidence, settings)


def shared_memory(case: Case) -> Advice:
    least = 2 * float(case.fields["needed"])
    return Advice(detail=f"; each worker makes one more, so it takes at least {least:.0f} MiB")


def _remedy(case: Case) -> tuple[str, str, list[str]]:
    """What it was doing, what takes less memory for that, and the keys concerned."""
    event = case.cause.suspect.event
    is_diffusion = event.process.startswith("Diffusion") or case.raised_within("/diffusion/", "/diffusers/")
    offload = _not_yet_on(case, "enable_cpu_offload", "enable_layerwise_offload")
    if _was_loading(case):
        options = [*offload, "`--use-hsdp`"] if is_diffusion else []
        options += ["`--quantization fp8`", "a larger GPU", "a larger `tensor_parallel_size` with more `devices`"]
        help = f"take less for the weights with {listing(options, 'or')}; `gpu_memory_utilization` does not limit them"
        return "while it loaded the weights", help, ["tensor_parallel_size", "devices"]
    if is_diffusion and case.raised_within("vae.decode", "vae.encode", "autoencoder", "_vae"):
        options = [*_not_yet_on(case, "vae_use_tiling", "vae_use_slicing"), "`--vae-patch-parallel-size` on more GPUs"]
        return "in the VAE", f"pass {listing(options, 'or')}, or ask for a lower resolution or fewer frames", []
    if is_diffusion:
        options = [*offload, *_not_yet_on(case, "vae_use_tiling"), "`--quantization fp8`", "`--usp` on more GPUs"]
        return "", f"ask for a lower resolution or fewer frames, or pass {listing(options, 'or')}", []
    if case.raised_within("capture_model", "cudagraph", "cuda_graph") and not event.while_serving:
        help = "lower this stage's `gpu_memory_utilization` or `max_num_seqs`, or set `enforce_eager: true`"
        return "while it captured CUDA graphs, which are outside its share", help, ["gpu_memory_utilization"]
    if case.raised_within("profile_run"):
        help = "lower this stage's `max_num_batched_tokens`, `max_num_seqs` or `limit_mm_per_prompt`"
        return "in the trial run that measures its activations", help, ["max_num_batched_tokens"]
    help = "lower this stage's `max_num_seqs`, or `gpu_memory_utilization`, which leaves more beside the KV cache"
    return "", help, ["max_num_seqs", "gpu_memory_utilization"]


def _was_loading(case: Case) -> bool:
    """Where the traceback is cut short, a stage that never said what its weights take has not loaded them."""
    event, start = case.cause.suspect.event, case.start
    if case.raised_within("load_model", "load_weights", "from_pretrained") or "Failed to load model" in event.text:
        return True
    if event.while_serving or start.stage_count is None or case.raised_within("forward", "_run", "capture", "decode"):
        return False
    return not any("weights_gib" in log.figures for stage, log in start.stages.items() if stage in (case.stage, None))


def _not_yet_on(case: Case, *keys: str) -> list[str]:
    return [f"`--{key.replace('_', '-')}`" for key in keys if not case.setting(key)]


def _capped(case: Case, free: float, total: float) -> Advice:
    holders, evidence = _holders(case)
    detail = f"; its share was capped to the {free:g} GiB that were free of {total:g}, because {holders} the rest"
    help = f"{_make_room(case, total)}; a larger share for {case.stage_name} does nothing"
    settings = [(stage, "gpu_memory_utilization") for stage in case.neighbours()]
    evidence = [*evidence, (case.own.figures["free_gib"], "the cap")]
    return Advice(help, detail, evidence, [*settings, (case.stage, "devices")])


def _holders(case: Case) -> tuple[str, list[tuple[Figure, str]]]:
    """With the verb, as in `stage 0 holds`."""
    neighbours = case.neighbours()
    evidence = [
        (log.figures[name], f"the {what} of stage {stage}")
        for stage, log in neighbours.items()
        for name, what in (("weights_gib", "weights"), ("cache_gib", "KV cache"))
        if name in log.figures
    ]
    names = listing(f"stage {stage}" for stage in neighbours) or "another process"
    return f"{names} {'hold' if len(neighbours) > 1 else 'holds'}", evidence


def _make_room(case: Case, total: float) -> str:
    move = f"move {case.stage_name} to another GPU with `devices`"
    if not (neighbours := case.neighbours()):
        return f"stop the other process that `nvidia-smi` shows on that GPU, or {move}"
    stage, log = max(neighbours.items(), key=lambda item: _spare_gib(item[1]) or 0)
    lower = f"lower `gpu_memory_utilization` of stage {stage}"
    if spare := _spare_gib(log):
        lower += f", which can spare {spare:.1f} GiB ({math.floor(100 * spare / total) / 100:.2f} of the GPU)"
    return f"{lower}, or {move}"


def _spare_gib(log: StageLog) -> float | None:
    """What its KV cache has beyond one request of full length."""
    size, tokens, request = (log.value(name) for name in ("cache_gib", "cache_tokens", "request_tokens"))
    return max(0, size * (1 - request / tokens)) if size and tokens and request else None


def _length_that_fits(case: Case, length: float | None, needed: float | None, available: float | None) -> int | None:
    if estimate := re.search(r"estimated maximum model length is (\d{1,12})", case.text):
        return int(estimate[1])
    if length and needed and available:
        return int(length * available / needed) // _BLOCK_TOKENS * _BLOCK_TOKENS
    return None


def _larger_share(case: Case, needed: float | None, available: float | None) -> str:
    raise_it = f"raise `gpu_memory_utilization` of {case.stage_name}"
    spread = "a larger `tensor_parallel_size`, a quantized checkpoint or a larger GPU"
    share, weights = case.setting("gpu_memory_utilization"), case.own.value("weights_gib")
    if needed is None or available is None:
        now = f" from {share:g}" if isinstance(share, float) else ""
        return f"{raise_it}{now}; if the GPU has no more to give, it takes {spread}"
    if not (isinstance(share, float) and weights):
        return f"{raise_it} by {needed - available:.2f} GiB"
    # The share held at least the weights and the cache, so this much more is enough on a GPU of any size.
    enough = math.ceil(100 * share * (weights + needed) / (weights + available)) / 100
    if enough > _LARGEST_SHARE:
        return f"find {needed - available:.2f} GiB more with {spread}"
    return f"{raise_it} from {share:g} to {enough:.2f}, for {needed - available:.2f} GiB more"


def _field(case: Case, name: str) -> float | None:
    return float(case.fields[name]) if name in case.fields else None


def _size(pattern: str, text: str) -> float | None:
    match = re.search(pattern.replace("#", _SIZE), text)
    return float(match[1]) * _GIB_IN[match[2]] if match else None
