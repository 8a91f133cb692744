"""Sampling defaults, from which the engine builds an object before any worker starts."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from omni_config.model.findings import Finding, Fix
from omni_config.model.nodes import Node
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import clash, facts, quoted, with_fix
from omni_config.text.wording import closest, did_you_mean, listing, shorten

# Names from transformers and the OpenAI API, for which the engine has others.
_RENAMED = {
    "max_new_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "max_length": "max_tokens",
    "min_new_tokens": "min_tokens",
    "eos_token_id": "stop_token_ids",
    "num_return_sequences": "n",
    "steps": "num_inference_steps",
    "num_steps": "num_inference_steps",
    "cfg_scale": "guidance_scale",
    "num_images_per_prompt": "num_outputs_per_prompt",
}
_MAY_BE_NULL = {"max_tokens", "logprobs", "prompt_logprobs", "stream_interval"}
_RANGES: dict[str, tuple[Callable[[float], bool], str]] = {
    "n": (lambda n: isinstance(n, int) and n >= 1, "a whole number that is at least 1"),
    "temperature": (lambda t: 0 <= t <= 2, "a number from 0 to 2"),
    "top_p": (lambda p: 0 < p <= 1, "a number above 0 and at most 1"),
    "top_k": (lambda k: isinstance(k, int) and k >= -1, "a whole number that is at least -1"),
    "min_p": (lambda p: 0 <= p <= 1, "a number from 0 to 1"),
    "presence_penalty": (lambda p: -2 <= p <= 2, "a number from -2 to 2"),
    "frequency_penalty": (lambda p: -2 <= p <= 2, "a number from -2 to 2"),
    "repetition_penalty": (lambda p: 0 < p < math.inf, "a number above 0"),
    "max_tokens": (lambda count: count >= 1, "a number that is at least 1"),
    "min_tokens": (lambda count: count >= 0, "a number that is at least 0"),
    "stream_interval": (lambda count: count >= 1, "a number that is at least 1"),
    "logprobs": (lambda count: count == -1 or count >= 0, "-1 or a number that is at least 0"),
    "prompt_logprobs": (lambda count: count == -1 or count >= 0, "-1 or a number that is at least 0"),
}


def check(resolution: Resolution) -> Iterator[Finding]:
    for stage in resolution.stages:
        with unless_unknown():
            yield from _check_stage(resolution, stage)


def _check_stage(resolution: Resolution, stage: ResolvedStage) -> Iterator[Finding]:
    runner, sections = stage.nodes.get("runner"), resolution.release.table("sections")
    if stage.topology.kind == "llm" and runner is not None and str(runner.value).lower() == "pooling":
        return
    parameters = sections[f"{stage.topology.kind}_sampling"]
    invalid = []
    for key, node in stage.sampling.items():
        with unless_unknown():
            if key not in parameters:
                yield _unknown_key(resolution, stage, node, sections)
            elif wanted := _requirement(resolution, stage, key, node.plain()):
                invalid.append(_invalid_value(stage, node, wanted))
    yield from invalid
    if stage.topology.kind == "llm" and not (invalid or resolution.ledger.hidden_file):
        yield from _conflicts(stage, parameters)


def _unknown_key(resolution: Resolution, stage: ResolvedStage, node: Node, sections: Mapping[str, Any]) -> Finding:
    key, kind = node.name, stage.topology.kind
    known = [name for name in sections[f"{kind}_sampling"] if not name.startswith("_")]
    meant = _RENAMED[key] if _RENAMED.get(key) in known else None
    other_kind = "diffusion" if kind == "llm" else "llm"
    if key in sections[f"{other_kind}_sampling"]:
        advice = f"only {'LLM' if other_kind == 'llm' else other_kind} stages take it; remove it"
    elif kind in resolution.release.keys.get(key, {}):
        advice = "it is a setting of the stage; move it out of `default_sampling_params`"
    else:
        meant = meant or closest(key, known)
        advice = did_you_mean(meant) or "remove it, or put it under `extra_args` if the model reads it there"
    message = f"`{shorten(key)}` is not a sampling parameter, so {stage.label} cannot start"
    finding = Finding.at(node, "unknown-sampling-key", message, help=advice)
    return with_fix(finding, Fix("rename", (node,), meant), resolution) if meant else finding


def _requirement(resolution: Resolution, stage: ResolvedStage, key: str, value: Any) -> str | None:
    """What the value should have been, if the engine refuses it. Unlike stage keys, these are never converted."""
    if stage.topology.kind == "diffusion":
        levels = facts(resolution)["diffusion_quality"]
        refused = key == "quality" and value not in (None, *levels)
        return listing([f"`{level}`" for level in levels], "or") if refused else None
    if key in _RANGES and not (value is None and key in _MAY_BE_NULL):
        accepts, wanted = _RANGES[key]
        return None if isinstance(value, int | float) and accepts(value) else wanted
    if key == "stop_token_ids" and value is not None:
        valid = isinstance(value, list) and all(isinstance(item, int) for item in value)
        return None if valid else "a list of whole numbers"
    if key in ("stop", "bad_words") and value is not None:
        words = [value] if isinstance(value, str) else value
        valid = isinstance(words, list) and all(isinstance(word, str) and word for word in words)
        return None if valid else "a list of texts, none of them empty"
    return None


def _invalid_value(stage: ResolvedStage, node: Node, wanted: str) -> Finding:
    message = f"{quoted(node)} is not a valid sampling value, so {stage.label} cannot start"
    unquote = ", without quotes" if isinstance(node.value, str) and node.text is None and "number" in wanted else ""
    return Finding.at(node, "invalid-sampling-value", message, help=f"write {wanted}{unquote}")


def _conflicts(stage: ResolvedStage, known: Mapping[str, Any]) -> Iterator[Finding]:
    def value(key: str) -> Any:
        return stage.sampling[key].plain() if key in stage.sampling else known[key].get("default")

    def conflict(keys: tuple[str, str], problem: str, advice: str) -> Finding:
        message = f"{problem}, so {stage.label} cannot start"
        return clash(map(stage.sampling.get, keys), "invalid-sampling-value", message, advice)

    least, most = value("min_tokens"), value("max_tokens")
    if most is not None and least > most:
        limit = f"`max_tokens: {most}`" if "max_tokens" in stage.sampling else f"the default `max_tokens` of {most}"
        yield conflict(("min_tokens", "max_tokens"), f"`min_tokens: {least}` exceeds {limit}", "raise `max_tokens`")
    if value("n") > 1 and value("temperature") == 0:
        problem = f"`n: {value('n')}` asks for several samples, but `temperature: 0` gives only one"
        yield conflict(("n", "temperature"), problem, "raise `temperature`, or remove `n`")
    if value("stop") and not value("detokenize"):
        problem = "`stop` strings need `detokenize`, which is off"
        yield conflict(("stop", "detokenize"), problem, "use `stop_token_ids` instead")
