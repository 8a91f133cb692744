"""Where a key belongs that a stage does not take."""

from typing import Any, NamedTuple

from omni_config.model.findings import Fault
from omni_config.model.keys import KIND_WORDS
from omni_config.model.nodes import Node
from omni_config.model.rule_names import RuleName
from omni_config.releases.history import change_of
from omni_config.releases.release import Release
from omni_config.releases.renames import RENAMED_STAGE_KEYS, TOPOLOGY_KEYS
from omni_config.text.wording import closest, did_you_mean

_MOST_SUGGESTIONS = 50


class KeyAdvice(NamedTuple):
    rule: RuleName
    """The error that it is where the release refuses the key."""
    fault: Fault
    text: str | None
    meant: str | None
    aside: str = ""
    """For the end of the message: when the key came or went."""


def advise_on_keyword(release: Release, name: str) -> str:
    """For one that `Omni(...)` does not have."""
    if name == "engine_args":
        return "pass its entries as keywords of their own"
    if name in release.keys:
        return f"""set it on a stage, as in `stage_overrides={{"0": {{"{name}": ...}}}}`"""
    table = release.table("keywords")
    keywords = [*release.flags, *table["for_the_constructor"], *table["for_stages"], "parallel_config"]
    return did_you_mean(RENAMED_STAGE_KEYS.get(name) or closest(name, keywords)) or "remove it"


def advise_on_key(release: Release, key: Any, node: Node, kind: str | None, findings_so_far: int) -> KeyAdvice:
    keys, names = release.keys, release.names
    rule: RuleName = "misplaced-key"
    fault: Fault = "place"
    suggestion, advice = None, None
    if key in RENAMED_STAGE_KEYS and (kind or "llm") in keys.get(RENAMED_STAGE_KEYS[key], ()):
        rule, fault, suggestion = "renamed-key", "key", RENAMED_STAGE_KEYS[key]
        advice = f"it is now `{suggestion}`"
    elif key in TOPOLOGY_KEYS:
        fault, advice = "key", "the pipeline's registry entry decides this; remove it"
    elif key == "runtime" and node.platform is not None:
        advice = "in a platform entry `runtime` needs `engine_args` beside it; write its keys flat"
    elif key in names("stage_reserved"):
        place = "the deploy file's stage entry" if node.source.kind == "flag" else "the stage entry"
        advice = f"write it directly in {place}"
    elif key in release.table("sections")[f"{kind or 'llm'}_sampling"]:
        advice = "write it under `default_sampling_params`"
    elif key in keys:
        advice = f"only {KIND_WORDS[next(iter(keys[key]))]} takes it"
    elif key in names("top_level"):
        advice = "write it at the top level of the file"
    elif _may_be_a_key(release, key) and (change := change_of(release, lambda it: key in it.keys)):
        return KeyAdvice("unknown-key", "key", f"leave it out, or {change.advice}", None, f" (it was {change})")
    elif key in release.flags and release.flags[key].get("for_stages"):
        rule, fault = "unknown-key", "key"
        advice = f"vLLM has this option, but vLLM-Omni {release.version} gives it to no stage"
    elif key in release.flags:
        advice = f"it is a flag of the server: `{next(iter(release.flags[key]['names']))}`"
    else:
        rule, fault = "unknown-key", "key"
        if findings_so_far < _MOST_SUGGESTIONS:
            known = [name for name, kinds in keys.items() if kind is None or kind in kinds]
            suggestion = closest(key, [*known, *names("stage_reserved")])
        advice = did_you_mean(suggestion)
    return KeyAdvice(rule, fault, advice, suggestion)


def _may_be_a_key(release: Release, key: Any) -> bool:
    """A flag of the server belongs on the command line, whatever an earlier release took."""
    return key not in release.flags or bool(release.flags[key].get("for_stages"))
