"""Settings that the engine accepts and never uses."""

from collections.abc import Iterator

from omni_config.model.fates import Outcome
from omni_config.model.findings import Finding, Fix
from omni_config.model.nodes import Node, is_stage_number
from omni_config.model.reasons import Reason
from omni_config.model.rule_names import RuleName
from omni_config.model.unknowns import known, unless_unknown
from omni_config.resolve.resolution import Resolution
from omni_config.rules import dropped_wiring, unread_keys
from omni_config.rules.building import (
    is_authored,
    names_of,
    places_of,
    quoted,
    redundant,
    stages_of,
    subject,
    with_fix,
)
from omni_config.rules.running import reads_the_same
from omni_config.rules.stages import absence
from omni_config.text.wording import listing, shorten

_RULES: dict[Reason | None, RuleName] = {
    Reason.NOT_PASSED_ON: "dropped-setting",
    Reason.RECOMPUTED: "dropped-setting",
    Reason.DROPPED_OVERRIDE: "dropped-setting",
    Reason.UNPARSED: "dropped-setting",
    Reason.NO_CHUNKING: "inactive-setting",
    Reason.INACTIVE: "inactive-setting",
    Reason.INERT_FLAG: "inert-flag",
}
_MISREAD = (Reason.UNPARSED, Reason.UNCHECKED_VALUE)
# What to write in place of a setting that a diffusion stage drops, or of a flag that does nothing.
_INSTEAD = {
    "attention_backend": "a diffusion stage takes `diffusion_attention_backend`",
    "load_format": "a diffusion stage takes `diffusion_load_format`",
    "kv_cache_dtype": "a diffusion stage takes `diffusion_kv_cache_dtype`",
    "seed": "give a diffusion stage its `seed` under `default_sampling_params`",
    "max_generated_image_size": "pass `--max-generated-image-size`",
    "tts_max_instructions_length": "pass `--tts-max-instructions-length`",
    "sequence_parallel_size": "set `ulysses_degree` or `ring_degree`",
    "num_gpus": "set `devices` and the parallel degrees on the stage",
    "default_sampling_params": "set `default_sampling_params` on the stage, in the deploy file",
    "parallel_config": "give the degrees as flat keys, such as `tensor_parallel_size`",
    "worker_backend": "every stage starts on this host; start a stage elsewhere with `--stage-id N --headless`",
}


def check(resolution: Resolution) -> Iterator[Finding]:
    blocks: dict[Node, Outcome] = {}
    for setting, fate in resolution.fates():
        if fate in resolution.ledger.unread:
            continue
        if fate.status == "ignored" and fate.block is not None and is_authored(setting):
            blocks.setdefault(fate.block, fate)
        # Text that cannot be parsed is in force if it erased a weaker value, and still not what was meant.
        elif fate.status == "in-force" and is_authored(setting):
            blocks.update((setting, it) for it in resolution.ledger.outcomes(setting) if it.reason in _MISREAD)
    together: dict[object, list[Node]] = {}
    for position, (block, fate) in enumerate(blocks.items()):
        if fate.reason in (Reason.GENERIC_DIFFUSION, Reason.BESIDE_ENGINE_ARGS):
            together.setdefault((fate.reason, fate.by, block.source.kind), []).append(block)
        elif fate.reason == Reason.UNKNOWN_KEY:
            with unless_unknown():
                yield unread_keys.dropped_by_the_stage(resolution, block, fate, position)
        elif fate.reason not in (Reason.BROKEN_WIRING, Reason.UNUSED_CONNECTOR):
            with unless_unknown():
                yield from _ignored(resolution, block, fate)
    for nodes in together.values():
        with unless_unknown():
            yield from _lost_together(resolution, nodes, blocks[nodes[0]])
    unused = [block for block, fate in blocks.items() if fate.reason == Reason.UNUSED_CONNECTOR]
    with unless_unknown():
        yield from dropped_wiring.unused_connectors(resolution, unused)
    with unless_unknown():
        if not resolution.links:
            yield from dropped_wiring.broken(resolution)
    yield from _flags_that_skip_diffusion(resolution)


def _ignored(resolution: Resolution, node: Node, fate: Outcome) -> Iterator[Finding]:
    match fate.reason:
        case Reason.HOLDER:
            return
        case Reason.UNSET:
            yield from _unset(resolution, node, fate)
        case Reason.FIXED_BY_PIPELINE:
            yield _fixed_by_pipeline(resolution, node, fate)
        case Reason.UNKNOWN_STAGE | Reason.UNLISTED_STAGE:
            yield from _lost_entry(resolution, node, fate)
        case Reason.UNCHECKED_VALUE:
            yield Finding.at(fate.block, "invalid-value", fate.detail, severity="warning")
        case Reason.OTHER_PLATFORM:
            yield from unread_keys.platform_name(resolution, node)
        case Reason.STRAY_KEYWORD:
            from omni_config.releases.key_advice import advise_on_keyword

            message = f"`{shorten(node.name)}` has no effect: {fate.detail}"
            advice = advise_on_keyword(resolution.release, node.name)
            yield Finding.at(node, "unknown-keyword", message, severity="warning", help=advice)
        case Reason.REDUNDANT_EDGE:
            yield dropped_wiring.idle_edge(resolution, node, fate)
        case reason if reason in _RULES:
            yield _dropped(resolution, node, fate, _RULES[reason])
        case _:
            yield unread_keys.unread(resolution, node, fate)


def _on_stage(resolution: Resolution, node: Node) -> str:
    return "".join(f" on {stage.label}" for stage in resolution.stages if stage.stage_id == node.address[0])


def _fixed_by_pipeline(resolution: Resolution, node: Node, fate: Outcome) -> Finding:
    message = f"{subject(node)} has no effect{_on_stage(resolution, node)}: {fate.detail}"
    related = places_of(node.settings(), "lost")
    finding = Finding.at(node, "fixed-by-pipeline", message, severity="warning", help="remove it", related=related)
    return with_fix(finding, Fix("remove", (node,), safe=True), resolution)


def _dropped(resolution: Resolution, node: Node, fate: Outcome, rule: RuleName) -> Finding:
    if fate.reason != Reason.UNPARSED and reads_the_same(resolution, node):
        return redundant(resolution, node, fate.detail)
    key = node.path[-1]
    message = f"{subject(node)} has no effect{_on_stage(resolution, node)}: {fate.detail}"
    if node.source.kind == "flag" and len(node.path) > 1 and "--stage-overrides" not in message:
        message = f"in `{node.location.flag}`, {message}"
    related = [(fate.by, "because of this"), *places_of(node.settings(), "lost")]
    alias = resolution.release.keys.get(key, {}).get("diffusion", {}).get("alias_of")
    advice, fix = _INSTEAD.get(key), None
    if alias and fate.reason == Reason.NOT_PASSED_ON and node.source.kind == "deploy":
        advice, fix = f"write `{alias}`", Fix("rename", (node,), alias)
    elif advice is None and fate.reason == Reason.DROPPED_OVERRIDE and key in resolution.release.keys:
        advice = "set it on the stage, in the deploy file"
    elif advice is None and fate.reason in (Reason.NOT_PASSED_ON, Reason.INERT_FLAG):
        advice, fix = "remove it", Fix("remove", (node,), safe=True)
    finding = Finding.at(node, rule, message, severity="warning", help=advice, related=related)
    return with_fix(finding, fix, resolution) if fix else finding


def _unset(resolution: Resolution, node: Node, fate: Outcome) -> Iterator[Finding]:
    stage_id, path = node.address
    stage = next((stage for stage in resolution.stages if stage.stage_id == stage_id), None)
    survivors = []
    if stage is not None and path == ("default_sampling_params",):
        survivors = [other for other in stage.sampling.values() if other.source.kind != "pipeline"]
    elif stage is not None and len(path) == 1 and (survivor := stage.fields.get(path[0], stage.nodes.get(path[0]))):
        survivors = [survivor]
    is_layer = node.platform is not None
    survivors = [it for it in survivors if it.source.rank < node.source.rank or (is_layer and it.platform is None)]
    if survivors and (node.is_mapping or node.source.kind == "flag" or is_layer):
        message = f"{quoted(node)} does not clear the setting here: {listing(map(quoted, survivors))} stays in force"
        advice = "write `null` to erase a mapping" if node.is_mapping else "give the value that you want"
        related = places_of(survivors, "still in force")
        yield Finding.at(node, "overridden-setting", message, severity="warning", help=advice, related=related)
    elif node.value is None:
        yield redundant(resolution, node, fate.detail)


def _lost_entry(resolution: Resolution, entry: Node, fate: Outcome) -> Iterator[Finding]:
    pipeline = resolution.merged.get("pipeline")
    if pipeline is not None and pipeline.source.rank > entry.source.rank:
        # A file that picks a smaller pipeline cannot take stages out of its base.
        return
    lost = [setting for setting in entry.settings() if setting is not fate.by and setting is not entry]
    place = fate.by or entry
    what = "this entry" if entry.source.kind == "deploy" else f"`--stage-overrides` for `stage_id` {entry.name}"
    message = f"{what} is dropped{f', with {names_of(lost)}' if lost else ''}: {fate.detail}"
    missing, places = absence(resolution) if entry.source.kind == "deploy" else ("", [])
    related = places_of(lost, "lost") + places
    if entry.location.line != place.location.line:
        related.insert(0, (entry, "dropped"))
    is_quoted = fate.by is not None and str(fate.by.value) in [str(stage.stage_id) for stage in resolution.stages]
    if fate.reason == Reason.UNLISTED_STAGE:
        advice = f"add `- stage_id: {place.value}` to `stages`"
        yield Finding.at(place, "unlisted-stage", message, severity="warning", help=advice, related=related)
    elif is_quoted:
        advice = f"write `stage_id: {place.value}`, without quotes"
        finding = Finding.at(place, "unknown-stage", message, severity="warning", help=advice, related=related)
        yield with_fix(finding, Fix("replace", (place,), int(place.value)), resolution)
    elif entry.source.kind == "flag" and not is_stage_number(entry.name):
        advice = """write it as '{"0": {"max_num_seqs": 8}}'"""
        yield Finding.at(place, "unknown-stage", message, severity="warning", help=advice, related=related)
    else:
        advice = f"{missing}; was that meant?" if missing else "an entry cannot add a stage; remove it"
        yield Finding.at(place, "unknown-stage", message, severity="warning", help=advice, related=related)


def _lost_together(resolution: Resolution, nodes: list[Node], fate: Outcome) -> Iterator[Finding]:
    differing = [node for node in nodes if node.value is not None and not reads_the_same(resolution, node)]
    if not differing:
        yield from (redundant(resolution, node, fate.detail) for node in nodes)
        return
    lost = sorted(differing, key=lambda node: (-node.source.rank, node.location.line or 0))
    lost += [setting for node in lost for setting in node.settings() if setting is not node]
    details = dict.fromkeys(outcome.detail for node in lost if (outcome := resolution.ledger.fate(node)))
    message = f"{names_of(lost)} {'has' if len(lost) == 1 else 'have'} no effect: {listing(details)}"
    related: list[tuple[Node | None, str]] = [(fate.by, "only this is read"), *places_of(lost, "lost")]
    rule: RuleName
    if fate.reason == Reason.BESIDE_ENGINE_ARGS:
        rule, advice = "misplaced-setting", "write all keys of the entry flat, without `engine_args`"
    else:
        rule, advice = "dropped-setting", "pass flags or `--stage-overrides` instead"
        related += [(it.root.value.get("stages"), "not read") for it in resolution.documents[:1]]
    yield Finding.at(lost[0], rule, message, severity="warning", help=advice, related=related)


def _flags_that_skip_diffusion(resolution: Resolution) -> Iterator[Finding]:
    """Any other flag is known to be for one kind of stage. These read as if they were for all."""
    skipped = stages_of(resolution, "diffusion")
    for name in sorted(resolution.release.names("skipped_by_diffusion") & resolution.flags.nodes.keys()):
        node = resolution.flags.nodes[name]
        fate = resolution.ledger.fate(node)
        if skipped and fate and fate.status == "in-force" and not (name == "seed" and _all_seeded(resolution, node)):
            message = f"{quoted(node)} has no effect on {listing(it.label for it in skipped)}: only LLM stages get it"
            yield Finding.at(node, "dropped-setting", message, severity="warning", help=_INSTEAD.get(name))


def _all_seeded(resolution: Resolution, flag: Node) -> bool:
    seeds = [stage.sampling.get("seed") for stage in stages_of(resolution, "diffusion")]
    known(resolution.ledger.hidden_file)
    return all(seed is not None and seed.value == flag.value for seed in seeds)
