"""The sizes and times that a stage logs while it starts."""

import re
from typing import cast

from omni_config.logs.lines import Line
from omni_config.logs.start import Figure, FigureName, StageLog

# Each pattern is tried only on a line that holds its cue. `#` stands for a number.
_WORDINGS = {
    "Model loading took": r"took (?P<weights_gib>#) GiB(?: memory)? and (?P<load_seconds>#) seconds",
    "Process-scoped GPU memory": r"after model loading: (?P<process_gib>#) GiB",
    "Available KV cache memory": r"memory: (?P<cache_gib>-?#) GiB",
    "KV cache size: ": r"size: (?P<cache_tokens>#) tokens",
    "Maximum concurrency for": r"concurrency for (?P<request_tokens>#) tokens",
    "Free memory on device": r"\((?P<free_gib>#)/(?P<total_gib>#) GiB\).*? utilization (?:is )?\((?P<share>#),",
    "for peak activation": r"(?P<activation_gib>#) GiB for peak activation",
    "Graph capturing finished": r"took (?P<graphs_gib>#) GiB",
    "Peak GPU memory (this request)": r"request\): (?P<peak_gib>#) GB reserved",
    "checkpoint shards": r"(?P<shards_read>#)/(?P<shards>#) \[(?P<shard_seconds>\d{1,4}(?::\d\d){1,2})<",
}
_NUMBER = r"\d{1,12}(?:,\d{3}){0,3}(?:\.\d{1,12})?"
_PATTERNS = {cue: pattern.replace("#", _NUMBER) for cue, pattern in _WORDINGS.items()}
_LARGEST_COUNTS = ("weights_gib", "load_seconds", "process_gib", "peak_gib")

CUES = tuple(_WORDINGS)


def figures_in(line: Line) -> dict[FigureName, Figure]:
    found = {}
    for cue, pattern in _PATTERNS.items():
        if cue in line.text and (match := re.search(pattern, line.text)):
            for name, text in match.groupdict().items():
                found[cast(FigureName, name)] = Figure(_number(text), line.number, line.text)
    return found


def record(stage: StageLog, figures: dict[FigureName, Figure]) -> None:
    """Where several ranks or requests log one figure, the largest size counts."""
    for name, figure in figures.items():
        if name not in _LARGEST_COUNTS or figure.value > (stage.value(name) or -1):
            stage.figures[name] = figure


def _number(text: str) -> float:
    """A duration such as `03:12` gives seconds."""
    value = 0.0
    for part in text.replace(",", "").split(":"):
        value = value * 60 + float(part)
    return value
