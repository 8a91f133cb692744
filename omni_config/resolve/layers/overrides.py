"""Works out which flags and `--stage-overrides` reach each stage."""

from typing import Any

from omni_config.model.keys import KIND_WORDS
from omni_config.model.nodes import Node, is_stage_number
from omni_config.model.reasons import Reason
from omni_config.releases.flag_values import parse_json
from omni_config.releases.pipeline_entries import StageTopology
from omni_config.resolve.layers.stage_entries import ignore_unknown_stage
from omni_config.resolve.working import Working
from omni_config.text.wording import show

Overrides = dict[Any, Node]

# Not stage keys themselves: a diffusion stage turns them into these.
DIFFUSION_FLAGS = {
    "diffusion_attention_backend": "diffusion_attention_backend",
    "diffusion_quantization_config": "quantization_config",
    "fastvideo_vsa_topk": "fastvideo_vsa_topk",
}
_IDENTITY_KEYS = ("model", "model_arch", "stage_id")


def read_stage_overrides(working: Working) -> dict[int, Overrides]:
    """The entries of `--stage-overrides` for the stages that exist."""
    flag = working.flags.nodes.get("stage_overrides")
    if flag is not None and flag.unknown:
        return {}
    if flag is not None and not flag.value:
        working.ledger.unset(flag)
    by_stage: dict[int, Overrides] = {}
    for name, node in flag.value.items() if flag and flag.value else ():
        if not is_stage_number(name) and node.is_mapping and not working.release.switches.typed_stages:
            working.ledger.ignore(node, Reason.UNKNOWN_STAGE, f"{show(name)} is not the id of a stage")
        elif not is_stage_number(name):
            available = f"; the pipeline has {working.stage_list()}" if working.pipeline else ""
            message = f"`--stage-overrides` is keyed by stage id, and {show(name)} is not one{available}"
            working.ledger.refuse(node, "invalid-stage-id", message, """write it as '{"0": {"max_num_seqs": 8}}'""")
        elif node.unknown:
            working.ledger.hide_settings(node.unknown)
        elif not node.is_mapping:
            message = f"`--stage-overrides` needs a JSON object for stage {name}, not {show(node.plain())}"
            working.ledger.refuse(node, "invalid-flag-value", message)
        elif working.pipeline is not None and name not in map(str, working.pipeline.stage_ids):
            ignore_unknown_stage(working, node, None, int(name) if name == str(int(name)) else name)
        elif not node.value:
            working.ledger.unset(node)
        else:
            by_stage[int(name)] = dict(node.value)
    return by_stage


def stage_flags(working: Working) -> Overrides:
    """The typed flags that are meant for stages."""
    flags = {}
    for name, node in working.flags.nodes.items():
        if working.flags.descriptions[name].get("for_stages") or name in DIFFUSION_FLAGS:
            if node.is_null:
                working.ledger.unset(node)
            else:
                flags[name] = node
    if "no_guardrails" in working.flags.nodes and "model_config" in working.release.names("owner_only_flags"):
        flags["model_config"] = guardrails_off(working)
    return flags


def _names_for_diffusion(working: Working) -> dict[str, str]:
    """The flags and keywords that a diffusion stage knows under another key."""
    descriptions = working.flags.descriptions
    return DIFFUSION_FLAGS | {name: it["alias_of"] for name, it in descriptions.items() if "alias_of" in it}


def guardrails_off(working: Working) -> Node:
    flag = working.flags.nodes["no_guardrails"]
    working.ledger.use(flag)
    if flag.unknown:
        return flag
    return Node.of({"guardrails": False}, flag.location, flag.source, flag.path)


def apply_aliases(working: Working, flags: Overrides, by_stage: dict[int, Overrides]) -> None:
    """Turn the flags that a pipeline gives another meaning into stage overrides."""
    assert working.pipeline is not None
    for name, (stage_id, key) in working.pipeline.stage_cli_aliases.items():
        for other_id, overrides in by_stage.items():
            if other_id != stage_id and name in overrides and not overrides[name].is_null:
                message = f"in this pipeline `{name}` belongs to stage {stage_id}, as `{key}`"
                working.ledger.refuse(overrides.pop(name), "misplaced-key", message)
        if (flag := flags.pop(name, None)) is None:
            continue
        own = by_stage.setdefault(stage_id, {})
        if key in own and not own[key].is_null:
            working.ledger.override(flag, own[key], Reason.FLAG)
        else:
            working.ledger.put(own, key, flag, Reason.FLAG)


def refuse_unowned_flags(working: Working, flags: Overrides) -> None:
    assert working.pipeline is not None
    kinds = {stage.kind for stage in working.pipeline.stages}
    exempt = {*_names_for_diffusion(working), *working.release.names("owner_only_flags")}
    if "diffusion" in kinds:
        exempt |= working.release.names("skipped_by_diffusion")
        refuse_flags_unknown_to_diffusion(working)
    for name in [
        name for name in flags if name not in exempt and not any(_owns(working, kind, name) for kind in kinds)
    ]:
        node = flags.pop(name)
        owners = [kind for kind in KIND_WORDS if _owns(working, kind, name)]
        advice = f"only {KIND_WORDS[owners[0]]} takes it" if owners else "vLLM-Omni gives it to no stage; remove it"
        message = f"no stage of the {working.pipeline.model_type} pipeline takes `{node.name}`"
        working.ledger.refuse(node, "unowned-flag", message, advice)


def refuse_flags_unknown_to_diffusion(working: Working) -> None:
    """A diffusion stage checks every typed flag, even those meant for the other stages."""
    for name, node in working.flags.nodes.items():
        if working.flags.descriptions[name].get("refused_by_diffusion"):
            message = f"`{node.name}` is refused by every pipeline that has a diffusion stage"
            for_llm = _owns(working, "llm", name) and not working.is_generic
            advice = f"set `{name}` on the LLM stage, in the file or in `--stage-overrides`" if for_llm else "remove it"
            working.ledger.refuse(node, "unowned-flag", message, advice)


def overrides_for(working: Working, stage: StageTopology, flags: Overrides, own: Overrides) -> Overrides:
    """The global flags that the stage takes, with its own overrides in their place."""
    ledger, stage_id, is_typed = working.ledger, stage.stage_id, working.release.switches.typed_stages
    reaching: Overrides = {}
    for name, node in flags.items():
        if stage.kind == "diffusion" and (key := _names_for_diffusion(working).get(name)):
            ledger.put(reaching, key, node, Reason.FLAG, stage_id)
        elif not _owns(working, stage.kind, name):
            ledger.ignore(node, Reason.NOT_PASSED_ON, f"{KIND_WORDS[stage.kind]} does not take it", stage_id)
        elif name != "cache_config" or not is_typed:
            reaching[name] = node
        elif (parsed := parsed_cache_config(working, node)) is not None:
            reaching[name] = parsed
    for key, node in own.items():
        if not _can_override(working, stage, key, node):
            continue
        if node.is_null and (stage.kind == "llm" or key in reaching or not is_typed):
            ledger.unset(node)
        elif key in reaching and node.source.kind == "strategy":
            ledger.override(node, reaching[key], Reason.FLAG)
        else:
            ledger.put(reaching, key, node, Reason.FLAG, stage_id)
    return reaching


def parsed_cache_config(working: Working, node: Node) -> Node | None:
    """`cache_config` given as JSON text; None if the engine would skip it."""
    if node.unknown or not isinstance(node.value, str):
        return node
    try:
        parsed = Node.of(parse_json(node.value), node.location, node.source, node.path)
    except ValueError as error:
        working.ledger.ignore(node, Reason.UNPARSED, f"the text {error}, so the engine uses the cache's defaults")
        if working.ledger.displaced_something(node):
            working.ledger.use(node)
        return None
    working.ledger.use_as(node, parsed)
    return parsed


def _can_override(working: Working, stage: StageTopology, key: str, node: Node) -> bool:
    release = working.release
    if release.switches.typed_stages and stage.kind == "diffusion":
        if key not in _IDENTITY_KEYS:
            return True
        working.ledger.refuse(
            node, "misplaced-key", f"`{key}` cannot be overridden on {stage.label}", "set it in the file"
        )
        return False
    if key in release.names("not_overridable") or (key == "step_execution" and stage.kind == "llm"):
        detail = f"`--stage-overrides` cannot set `{key}` on {KIND_WORDS[stage.kind]}"
        working.ledger.ignore(node, Reason.DROPPED_OVERRIDE, detail)
        return False
    return True


def _owns(working: Working, kind: str, name: str) -> bool:
    spec = working.release.keys.get(name, {}).get(kind)
    return spec is not None and not spec.get("unowned")
