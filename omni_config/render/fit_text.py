"""What `fit` shows people: a bar for each GPU, a line for each stage, and machines that would do."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from omni_config.memory.choices import given_up
from omni_config.memory.report import Fit, GpuFit, StageFit
from omni_config.memory.search import MOST_GPUS, Machine
from omni_config.render.console import table, text
from omni_config.text.wording import listing

if TYPE_CHECKING:
    from omni_config.memory.measured import BesideTheLog

_BAR_WIDTH = 40
_FIGURES = {
    "weights_gib": ("weights", "{:.2f} GiB"),
    "cache_gib": ("KV cache", "{:.2f} GiB"),
    "cache_tokens": ("KV cache", "{:,.0f} tokens"),
}
_WEIGHTS, _CACHE, _HEADROOM = ("#", "blue"), ("=", "green"), (".", "dim")
_MARKS = "~ is an estimate, >= and <= are bounds, and ? is unknown. A stage's sizes are for one rank."


def fit_text(
    title: str, fit: Fit, machines: Sequence[Machine] | None, comparisons: "Sequence[BesideTheLog]"
) -> RenderableType:
    parts: list[RenderableType] = [text(title, "bold"), ""]
    if fit.gpus:
        headers = ["GPU", "Size", "", "# Weights", "= KV cache", ". Headroom", "Stages"]
        parts += [table(headers, map(_gpu_row, fit.gpus)), ""]
    headers = ["Stage", "Weights", "From", "KV a token", "Longest request"]
    if fit.gpus:
        headers += ["KV cache", "Requests at once"]
    parts += [table(headers, (_stage_row(stage)[: len(headers)] for stage in fit.stages)), "", text(_MARKS, "dim")]
    for stage in fit.stages:
        if stage.host_gib:
            parts.append(
                text(f"Offload keeps {stage.host_gib:.1f} GiB of the weights of stage {stage.stage_id} in host memory.")
            )
    if comparisons:
        parts += ["", table(["Stage", "Figure", "Logged", "Ours"], map(_comparison_row, comparisons))]
    if machines is not None:
        rows = [(it.gpus, "; ".join(given_up(it.layout)) or "nothing") for it in machines]
        none = f"No machine with up to {MOST_GPUS} common cards can start it."
        parts += ["", table(["Smallest machines", "What they give up"], rows) if rows else none]
    return Group(*parts)


def _comparison_row(comparison: "BesideTheLog") -> list[object]:
    name, form = _FIGURES[comparison.figure]
    ours = "?" if comparison.ours is None else form.format(comparison.ours)
    return [comparison.stage_id, name, form.format(comparison.logged), ours]


def _gpu_row(gpu: GpuFit) -> list[object]:
    size = f"{gpu.size_gib:.1f} GiB"
    if not gpu.stage_ids:
        return [gpu.index, size, _bar(gpu), "", "", "", "none"]
    unknown = "" if gpu.is_complete else " + ?"
    headroom = text(f"~{gpu.headroom_gib:.1f}{'' if gpu.is_complete else ' - ?'}", "red" * (gpu.headroom_gib < 0))
    weights, cache = (
        f"~{size:.1f}{unknown}" if size or not unknown else "?" for size in (gpu.weights_gib, gpu.cache_gib)
    )
    return [gpu.index, size, _bar(gpu), weights, cache, headroom, listing(gpu.stage_ids)]


def _bar(gpu: GpuFit) -> Text:
    def cells(gib: float) -> int:
        return min(_BAR_WIDTH, round(_BAR_WIDTH * gib / gpu.size_gib))

    weights, used = cells(gpu.weights_gib), cells(gpu.weights_gib + gpu.cache_gib)
    rest = _HEADROOM if gpu.is_complete else ("?", "yellow")
    lengths = [(_WEIGHTS, weights), (_CACHE, used - weights), (rest, _BAR_WIDTH - used)]
    end = ("]", "") if gpu.headroom_gib >= 0 else ("!", "bold red")
    return Text.assemble("[", *((mark * length, style) for (mark, style), length in lengths), end, no_wrap=True)


def _stage_row(stage: StageFit) -> list[object]:
    weights = "?" if stage.weights_gib is None else f"~{stage.weights_gib:.2f} GiB"
    weights += f" (>= {stage.least_weights_gib:.2f})" if stage.least_weights_gib else ""
    return [f"{stage.stage_id} {stage.model_stage}", weights, stage.source or "", *_cache_cells(stage), _at_once(stage)]


def _cache_cells(stage: StageFit) -> Iterator[str]:
    if stage.kv_bytes_per_token == 0:
        yield from ("none", "", "")
        return
    about = "" if stage.cache_is_fixed else "~"
    most = f" (<= {stage.most_cache_tokens:,})" if about and stage.most_cache_tokens is not None else ""
    yield "?" if stage.kv_bytes_per_token is None else f"{stage.kv_bytes_per_token / 1024:g} KiB"
    yield "?" if stage.max_model_len is None else f"{stage.max_model_len:,} tokens"
    yield "?" if stage.cache_tokens is None else f"{about}{stage.cache_tokens:,} tokens{most}"


def _at_once(stage: StageFit) -> str:
    limit = (stage.max_num_seqs or 0) * (stage.replicas or 1)
    if stage.requests_at_once is None:
        return f"<= {limit}"
    if stage.requests_at_once == limit or not stage.requests_at_once:
        return str(stage.requests_at_once)
    return f"{limit}, or {'' if stage.cache_is_fixed else '~'}{stage.requests_at_once} of full length"
