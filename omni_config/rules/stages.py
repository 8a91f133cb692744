"""What a file leaves out: stages, and the values of the bundled file that it replaces."""

from collections.abc import Iterator, Mapping
from typing import Any

from omni_config.model.findings import Finding
from omni_config.model.nodes import Location, Node
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import is_authored
from omni_config.text.wording import closest, listing

_MOST_DEFAULTS_NAMED = 6


def check(resolution: Resolution) -> Iterator[Finding]:
    # An error, so it holds for a bundled file that is merely used, too.
    with unless_unknown():
        yield from _missing_session_mode(resolution)
    if not resolution.documents or resolution.documents[0].root.source.bundled:
        return
    if not resolution.documents[0].root.value:
        message = "the file is empty, so every stage starts with engine defaults, not with the bundled ones"
        place = Location(resolution.documents[0].file, 1, 1)
        yield Finding.at(place, "empty-file", message, severity="warning", help="`omni-config init MODEL` fills one")
    elif resolution.resolves and not resolution.is_generic:
        yield from _missing_stages(resolution)
        yield from _lost_defaults(resolution)


def absence(resolution: Resolution) -> tuple[str, list[tuple[Node, str]]]:
    """Which stages `stages` lacks, in words and as a place, for the finding that explains why."""
    missing = listing(stage.label for stage in _unlisted(resolution))
    stages = _stages_key(resolution)
    if not missing:
        return "", []
    return f"`stages` has no entry for {missing}", [(stages, f"lacks {missing}")] if stages else []


def _unlisted(resolution: Resolution) -> list[ResolvedStage]:
    if not resolution.documents or resolution.ledger.hidden_file:
        return []
    return [stage for stage in resolution.stages if stage.listed_at is None]


def _stages_key(resolution: Resolution) -> Node | None:
    return next((it.root.value["stages"] for it in resolution.documents if "stages" in it.root.value), None)


def _is_explained(resolution: Resolution) -> bool:
    """Whether a misspelt key or a wrong id, which is reported itself, is why a stage is missing."""
    for setting, fate in resolution.fates():
        if setting.source.kind != "deploy" or not is_authored(setting):
            continue
        if fate.reason in (Reason.UNKNOWN_STAGE, Reason.UNLISTED_STAGE, Reason.REPEATED_STAGE):
            return True
        if fate.reason == Reason.UNKNOWN_TOP_LEVEL and closest(setting.path[0], ("stages", "base_config")):
            return True
    return False


def _missing_stages(resolution: Resolution) -> Iterator[Finding]:
    missing, stages = _unlisted(resolution), _stages_key(resolution)
    # With one stage, the top level can say all there is to say.
    if not missing or (stages is None and len(resolution.stages) == 1) or _is_explained(resolution):
        return
    starts = "it still starts" if len(missing) == 1 else "they still start"
    message = f"`stages` has no entry for {listing(stage.label for stage in missing)}; {starts}, with engine defaults"
    advice = "the pipeline decides which stages run; give each an entry, or choose another `pipeline`"
    if stages is not None and is_authored(stages):
        yield Finding.at(stages, "missing-stage", message, severity="warning", help=advice)
    elif stages is None or is_authored(resolution.merged.get("pipeline")):
        yield Finding.at(_start_of_file(resolution), "missing-stage", message, severity="warning", help=advice)


def _missing_session_mode(resolution: Resolution) -> Iterator[Finding]:
    pipeline, mode = resolution.pipeline, resolution.merged.get("session_mode")
    if pipeline and resolution.lacks_session_mode:
        message = f"the {pipeline.model_type} pipeline can serve duplex sessions, so it needs a `session_mode`"
        advice = "add `session_mode: turn` or `session_mode: duplex`"
        yield Finding.at(mode or _start_of_file(resolution), "missing-session-mode", message, help=advice)


def _start_of_file(resolution: Resolution) -> Node | Location:
    if not resolution.documents:
        return Location()
    document = resolution.documents[0]
    return document.root.value.get("pipeline") or Location(document.file, 1, 1)


def _lost_defaults(resolution: Resolution) -> Iterator[Finding]:
    name = resolution.pipeline.default_deploy_config_name if resolution.pipeline else None
    if len(resolution.documents) > 1 or name not in resolution.release.bundled:
        return
    entries, wired = _bundled_entries(resolution.release.bundled, name)
    lost = ["connectors"] if wired and not resolution.links else []
    keys, fixed = resolution.release.keys, resolution.release.names("stage_metadata")
    for stage in resolution.stages:
        present = {*stage.values, *stage.fields, *stage.sampling, "parallel_config", *fixed}
        needs_no_share = stage.topology.kind == "diffusion" or "kv_cache_memory_bytes" in stage.values
        for key, value in entries.get(stage.stage_id, {}).items():
            if key == "gpu_memory_utilization" and needs_no_share:
                continue
            description = keys.get(key, {}).get(stage.topology.kind, {})
            is_passed_on = description and not description.get("dropped")
            if key == "default_sampling_params" and isinstance(value, dict):
                lost += [name for name in value if name not in stage.sampling]
            elif key not in present and is_passed_on and value not in (None, description.get("default")):
                lost.append(key)
    if not lost:
        return
    names = [f"`{key}`" for key in dict.fromkeys(lost)]
    if len(names) > _MOST_DEFAULTS_NAMED + 1:
        names[_MOST_DEFAULTS_NAMED:] = [f"{len(names) - _MOST_DEFAULTS_NAMED} more"]
    message = f"this file replaces the bundled {name} and so goes without its values for {listing(names)}"
    advice = "to keep them, start from `omni-config init`, or name a copy of that file as `base_config`"
    yield Finding.at(_start_of_file(resolution), "lost-defaults", message, severity="note", help=advice)


def _bundled_entries(bundled: Mapping[str, Mapping[str, Any]], name: Any) -> tuple[dict[Any, dict[str, Any]], bool]:
    """The keys of each stage of a bundled file and its bases, and whether any is wired to a connector."""
    entries: dict[Any, dict[str, Any]] = {}
    while name in bundled:
        for entry in bundled[name].get("stages") or ():
            entries[entry["stage_id"]] = entry | entries.get(entry["stage_id"], {})
        name = bundled[name].get("base_config")
    return entries, any("input_connectors" in entry or "output_connectors" in entry for entry in entries.values())
