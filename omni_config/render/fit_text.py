"""What `fit` shows people: a bar for each GPU, a line for each stage, and machines that would do."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from omni_config.memory.choices import given_up
from omni_config.memory.report import GpuFit, StageFit
from omni_config.memory.search import MOST_GPUS, Machine
from omni_config.render.console import table, text
from omni_config.text.wording import listing

_BAR_WIDTH = 40
_WEIGHTS, _CACHE, _HEADROOM = ("#", "blue"), ("=", "green"), (".", "dim")
_MARKS = "~ is an estimate, >= and <= are bounds, and ? is unknown. A stage's figures are for one rank."


def fit_text(
    title: str, stages: Sequence[StageFit], gpus: Sequence[GpuFit], machines: Sequence[Machine] | None
) -> RenderableType:
    parts: list[RenderableType] = [text(title, "bold"), ""]
    if gpus:
        parts += [
            table(["GPU", "Size", "", "# Weights", "= KV cache", ". Headroom", "Stages"], map(_gpu_row, gpus)),
            "",
        ]
    headers = ["Stage", "Weights", "KV a token", "Longest request"]
    if gpus:
        headers += ["KV cache", "Full requests"]
    parts += [table(headers, (_stage_row(stage)[: len(headers)] for stage in stages)), "", text(_MARKS, "dim")]
    if machines is not None:
        rows = [(it.gpus, "; ".join(given_up(it.layout)) or "nothing") for it in machines]
        none = f"No machine with up to {MOST_GPUS} common cards can start it."
        parts += ["", table(["Smallest machines", "What they give up"], rows) if rows else none]
    return Group(*parts)


def _gpu_row(gpu: GpuFit) -> list[object]:
    size = f"{gpu.size_gib:.1f} GiB"
    if not gpu.stage_ids:
        return [gpu.index, size, _bar(gpu), "", "", "", "none"]
    unknown = "" if gpu.is_complete else " + ?"
    headroom = text(
        f"~{gpu.headroom_gib:.1f}{'' if gpu.is_complete else ' - ?'}", "red" if gpu.headroom_gib < 0 else ""
    )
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
    return [f"{stage.stage_id} {stage.model_stage}", weights, *_cache_cells(stage)]


def _cache_cells(stage: StageFit) -> Iterator[str]:
    if stage.kv_bytes_per_token == 0:
        yield from ("none", "", "", "")
        return
    about = "" if stage.cache_is_fixed else "~"
    most = f" (<= {stage.most_cache_tokens:,})" if about and stage.most_cache_tokens is not None else ""
    yield "?" if stage.kv_bytes_per_token is None else f"{stage.kv_bytes_per_token / 1024:g} KiB"
    yield "?" if stage.max_model_len is None else f"{stage.max_model_len:,} tokens"
    yield "?" if stage.cache_tokens is None else f"{about}{stage.cache_tokens:,} tokens{most}"
    yield "?" if stage.full_requests is None else f"{about}{stage.full_requests:.1f}"
