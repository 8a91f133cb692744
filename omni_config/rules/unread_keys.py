"""Keys in places where the engine does not look, and where they were meant to go."""

from collections.abc import Iterable, Iterator

from omni_config.model.fates import Outcome
from omni_config.model.findings import Finding, Fix
from omni_config.model.keys import RUNTIME_KEYS
from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.model.rule_names import RuleName
from omni_config.releases.history import change_of
from omni_config.releases.renames import RENAMED_STAGE_KEYS
from omni_config.resolve.resolution import Resolution
from omni_config.rules.building import facts, places_of, redundant, subject, with_fix
from omni_config.rules.running import reads_the_same
from omni_config.text.wording import closest, did_you_mean, listing

_PLATFORM_NICKNAMES = {"gpu": "cuda", "nvidia": "cuda", "amd": "rocm", "hip": "rocm", "ascend": "npu", "intel": "xpu"}


def unread(resolution: Resolution, node: Node, fate: Outcome) -> Finding:
    if node.value not in (None, {}) and fate.reason != Reason.CONNECTOR_KEY and reads_the_same(resolution, node):
        return redundant(resolution, node, fate.detail)
    right_place = _right_place(resolution, node, fate.reason)
    advice, fix = right_place or _other_release(resolution, node, fate.reason), None
    if advice is None and (meant := closest(node.name, _keys_read(resolution, fate.reason))):
        advice, fix = did_you_mean(meant), Fix("rename", (node,), meant)
    elif advice is None:
        advice, fix = "remove it", Fix("remove", (node,), safe=True)
    rule: RuleName = "misplaced-setting" if right_place else "unread-key"
    message = f"{subject(node)} has no effect: {fate.detail}"
    related = places_of(node.settings(), "lost")
    finding = Finding.at(node, rule, message, severity="warning", help=advice, related=related)
    return with_fix(finding, fix, resolution) if fix else finding


def dropped_by_the_stage(resolution: Resolution, node: Node, fate: Outcome, others: int) -> Finding:
    """What a release with typed stages would refuse. With very many `others`, no spelling is suggested."""
    from omni_config.releases.key_advice import advise_on_key

    kind = next((it.topology.kind for it in resolution.stages if it.stage_id == node.address[0]), None)
    advice = advise_on_key(resolution.release, node.path[-1], node, kind, others)
    rule: RuleName = "misplaced-setting" if advice.fault == "place" else "unread-key"
    message = f"{subject(node)} has no effect: {fate.detail}{advice.aside}"
    finding = Finding.at(node, rule, message, severity="warning", help=advice.text or "remove it")
    if advice.meant:
        return with_fix(finding, Fix("rename", (node,), advice.meant), resolution)
    return finding if advice.text else with_fix(finding, Fix("remove", (node,), safe=True), resolution)


def _right_place(resolution: Resolution, node: Node, reason: Reason | None) -> str | None:
    release, key = resolution.release, node.name
    in_entry = "in the entry of each stage that should have it"
    if reason == Reason.FLAT_DEGREE:
        return "set it under `parallel_config`, in the entry of the diffusion stage"
    if reason == Reason.AMONG_ENGINE_ARGS:
        return "move it directly into the entry"
    if reason == Reason.PLATFORM_WIRING:
        return "wire it in `stages`; a platform that needs other connectors needs a file of its own"
    if reason == Reason.CONNECTOR_KEY:
        return "move it under `extra`" if key in facts(resolution)["connector_extras"] else None
    if reason == Reason.STRATEGY_KEY:
        return None
    if key in RENAMED_STAGE_KEYS:
        return f"write `{RENAMED_STAGE_KEYS[key]}` {'in the entry itself' if node.address[0] is not None else in_entry}"
    is_stage_key = key in release.keys or key in release.names("stage_reserved")
    if reason == Reason.RUNTIME_KEY:
        return "move it out of `runtime`, directly into the entry" if is_stage_key else None
    if reason == Reason.PLATFORM_KEY:
        if is_stage_key and key != "async_chunk":
            return f"set it under `platforms.{node.platform}.stages`, {in_entry}"
        return "it can be set only at the top level, for all platforms" if key in release.names("top_level") else None
    if key in release.flags and not release.flags[key].get("for_stages") and key not in release.names("stage_reserved"):
        return f"pass `{next(iter(release.flags[key]['names']))}` on the command line"
    if is_stage_key:
        return f"set it under `stages`, {in_entry}"
    if key in release.table("sections")["llm_sampling"] or key in release.table("sections")["diffusion_sampling"]:
        return f"set it under `default_sampling_params`, {in_entry}"
    return "move it under `platforms`" if key in facts(resolution)["platforms"] else None


def _keys_read(resolution: Resolution, reason: Reason | None) -> Iterable[str]:
    names = resolution.release.names
    by_place: dict[Reason | None, Iterable[str]] = {
        Reason.UNKNOWN_TOP_LEVEL: {*names("top_level"), "base_config"},
        Reason.PLATFORM_KEY: names("platform_section"),
        Reason.RUNTIME_KEY: RUNTIME_KEYS,
        Reason.CONNECTOR_KEY: ("name", "extra"),
    }
    return by_place.get(reason, ())


def _other_release(resolution: Resolution, node: Node, reason: Reason | None) -> str | None:
    group = {Reason.UNKNOWN_TOP_LEVEL: "top_level", Reason.PLATFORM_KEY: "platform_section"}.get(reason or Reason.UNSET)
    change = change_of(resolution.release, lambda it: node.name in it.names(group)) if group else None
    return f"it was {change}; leave it out, or {change.advice}" if change else None


def platform_name(resolution: Resolution, section: Node) -> Iterator[Finding]:
    platforms = facts(resolution)["platforms"]
    if section.name in (*platforms, "cpu"):
        return
    meant = _PLATFORM_NICKNAMES.get(section.name.lower()) or closest(section.name, platforms)
    message = f"the platform section {subject(section)} is never applied: no platform has that name"
    advice = did_you_mean(meant) or f"the platforms are {listing(platforms)}"
    related = places_of((it for it in section.settings() if it.name != "stage_id"), "lost")
    finding = Finding.at(section, "unknown-platform", message, severity="warning", help=advice, related=related)
    yield with_fix(finding, Fix("rename", (section,), meant), resolution) if meant else finding
