"""Token budgets, which vLLM's scheduler checks when a stage starts."""

from collections.abc import Iterator
from typing import Final

from omni_config.model.findings import Finding
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import clash, number, stages_of

_RULE: Final = "token-budget"


def check(resolution: Resolution) -> Iterator[Finding]:
    for stage in stages_of(resolution, "llm"):
        for limit in (_unchunked_prefill, _long_prefill):
            with unless_unknown():
                yield from limit(stage)


def _unchunked_prefill(stage: ResolvedStage) -> Iterator[Finding]:
    budget, length = number(stage, "max_num_batched_tokens", 0), number(stage, "max_model_len", 0)
    if 0 < budget < length and stage.values.get("enable_chunked_prefill") is False:
        message = (
            f"`max_num_batched_tokens` ({budget}) is below `max_model_len` ({length}) "
            f"while `enable_chunked_prefill` is off, so {stage.label} cannot start"
        )
        keys = ("max_num_batched_tokens", "max_model_len", "enable_chunked_prefill")
        advice = f"raise `max_num_batched_tokens` to {length}, or lower `max_model_len`"
        yield clash(map(stage.nodes.get, keys), _RULE, message, advice)


def _long_prefill(stage: ResolvedStage) -> Iterator[Finding]:
    threshold, length = number(stage, "long_prefill_token_threshold", 0), number(stage, "max_model_len", 0)
    if 0 < length < threshold:
        message = (
            f"`long_prefill_token_threshold` ({threshold}) exceeds `max_model_len` ({length}), "
            f"so {stage.label} cannot start"
        )
        keys = ("long_prefill_token_threshold", "max_model_len")
        yield clash(map(stage.nodes.get, keys), _RULE, message, f"lower it to at most {length}")
