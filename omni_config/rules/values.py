"""Values that the resolver lets through, and that the engine later refuses or reads as something else."""

from collections.abc import Callable, Iterator, Sequence

from omni_config.model.findings import Finding, Fix
from omni_config.model.nodes import Node
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import facts, quoted, with_fix
from omni_config.text.wording import closest, did_you_mean, listing, show

_MOST_CHOICES_LISTED = 10
_COMMON_SPELLINGS = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}
# These platforms come as plugins, which bring methods and backends of their own.
_EXTENDED_ON = ("npu", "musa")
_SESSION_MODES = ("duplex", "turn")


def _snake_case(text: str) -> str:
    return text.lower().replace("-", "_")


# How the engine spells a value before it looks it up; as written if not listed.
_LOOKED_UP_AS: dict[tuple[str, str], Callable[[str], str]] = {
    ("llm", "dtype"): str.lower,
    ("llm", "attention_backend"): str.upper,
    ("llm", "moe_backend"): _snake_case,
    ("diffusion", "dtype"): str.lower,
    ("diffusion", "quantization"): _snake_case,
    ("diffusion", "diffusion_attention_backend"): str.upper,
}
_SAME_CHOICES = {"quantization_config": "quantization", "diffusion_quantization_config": "quantization"}


def check(resolution: Resolution) -> Iterator[Finding]:
    for stage in resolution.stages:
        for key, node in stage.nodes.items():
            with unless_unknown():
                yield from _stage_value(resolution, stage, key, node)
    for top_level in (_async_chunk, _session_mode):
        with unless_unknown():
            yield from top_level(resolution)


def _stage_value(resolution: Resolution, stage: ResolvedStage, key: str, node: Node) -> Iterator[Finding]:
    kind = stage.topology.kind
    choices = facts(resolution)["choices"][kind]
    name = _SAME_CHOICES.get(key, key) if kind == "diffusion" else key
    if name in choices and isinstance(node.value, str):
        if _LOOKED_UP_AS.get((kind, name), str)(node.value) not in choices[name]:
            yield from _unknown_choice(resolution, stage, name, node, choices[name])
    elif node.plain() in ("None", ["None"]) and key != "devices":
        yield _none_as_text(resolution, node)
    elif _is_rounded(node.value, stage.values.get(key)):
        message = f"{quoted(node)} is read as {stage.values[key]}"
        yield Finding.at(node, "reinterpreted-value", message, severity="warning", help="write a whole number")


def _is_rounded(written: object, read: object) -> bool:
    if type(read) is not int:
        return False
    return isinstance(written, bool) or (isinstance(written, float) and written != read)


def _unknown_choice(
    resolution: Resolution, stage: ResolvedStage, key: str, node: Node, choices: Sequence[str]
) -> Iterator[Finding]:
    if node.value.lower() == "none":
        yield _misspelt_none(resolution, stage, node, key, choices)
        return
    meant = _COMMON_SPELLINGS.get(node.value.lower()) if key == "dtype" else None
    meant = meant or closest(node.value, choices)
    if resolution.inputs.platform in _EXTENDED_ON and key not in ("dtype", "cache_backend"):
        return
    shown = [f"`{choice}`" for choice in choices[:_MOST_CHOICES_LISTED]]
    if len(choices) > len(shown):
        shown.append(f"{len(choices) - len(shown)} others")
    advice = did_you_mean(meant) or f"write {listing(shown, 'or')}"
    if key == "dtype" and stage.topology.kind == "diffusion":
        message = f"{quoted(node)} is unknown to {stage.label}, which runs in bfloat16 instead"
        finding = Finding.at(node, "reinterpreted-value", message, severity="warning", help=advice)
    else:
        when = "fails after it has loaded its weights" if key == "cache_backend" else "cannot start"
        message = f"{quoted(node)} is not a value that the engine knows, so {stage.label} {when}"
        finding = Finding.at(node, "unknown-choice", message, help=advice)
    yield with_fix(finding, Fix("replace", (node,), meant), resolution) if meant else finding


def _misspelt_none(
    resolution: Resolution, stage: ResolvedStage, node: Node, key: str, choices: Sequence[str]
) -> Finding:
    message = f"{quoted(node)} is read as the name {show(node.value)}, which {stage.label} does not know"
    falls_back = key == "dtype" and stage.topology.kind == "diffusion"
    if "none" in choices:
        advice, fix = "write `none`, in lower case", Fix("replace", (node,), "none")
    else:
        advice, fix = _how_to_unset(node), Fix("replace", (node,), None)
    finding = Finding.at(node, "none-as-text", message, severity="warning" if falls_back else "error", help=advice)
    return with_fix(finding, fix, resolution)


def _none_as_text(resolution: Resolution, node: Node) -> Finding:
    message = f'{quoted(node)} is read as the text "None", not as no value'
    finding = Finding.at(node, "none-as-text", message, severity="warning", help=_how_to_unset(node))
    return with_fix(finding, Fix("replace", (node,), None), resolution)


def _how_to_unset(node: Node) -> str:
    return "leave it out" if node.source.kind == "flag" else "write `null`, or leave it out"


def _async_chunk(resolution: Resolution) -> Iterator[Finding]:
    chunking = resolution.top_level.get("async_chunk")
    is_on = any(stage.async_chunk for stage in resolution.stages)
    if chunking and isinstance(chunking.value, str) and is_on and chunking.value.lower() not in ("true", "yes", "on"):
        message = f"{quoted(chunking)} turns streaming between stages on, because any text counts as true"
        finding = Finding.at(chunking, "reinterpreted-value", message, severity="warning", help="write `false`")
        yield with_fix(finding, Fix("replace", (chunking,), False), resolution)
    automatic = resolution.release.switches.async_chunk_is_automatic
    if chunking and chunking.value is None and not automatic and len(resolution.stages) > 1:
        message = "an empty `async_chunk` turns streaming between stages off, while leaving it out turns it on"
        yield Finding.at(chunking, "reinterpreted-value", message, severity="warning", help="write `true` or `false`")


def _session_mode(resolution: Resolution) -> Iterator[Finding]:
    mode = resolution.top_level.get("session_mode")
    if mode and mode.value not in (None, *_SESSION_MODES):
        meant = closest(mode.value, _SESSION_MODES)
        refused = bool(resolution.pipeline and resolution.pipeline.duplex_plugin)
        outcome = "the engine refuses it" if refused else "the engine serves turn by turn"
        finding = Finding.at(
            mode,
            "unknown-choice",
            f"{quoted(mode)} is not a session mode, and {outcome}",
            severity="error" if refused else "warning",
            help=did_you_mean(meant) or "write `turn` or `duplex`",
        )
        yield with_fix(finding, Fix("replace", (mode,), meant), resolution) if meant else finding
