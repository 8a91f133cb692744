"""Which findings stand when some values are known only at run time."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from omni_config.model.command_line import Unknown
from omni_config.model.findings import Finding
from omni_config.resolve.resolution import Resolution
from omni_config.rules import rule_of
from omni_config.text.wording import listing, shorten

if TYPE_CHECKING:
    from omni_config.rules.catalogue import Basis

_MOST_NAMED = 6

# With one of these unknown, any setting may be another than it seems.
_WHOLE_FILES = {"deploy_config", "base_config", "plan", "config", "stages", "platforms"}
_MANY_SETTINGS = {"stage_overrides", "strategy_config", "forced_aligner_config"}
_ROLES = "stage_id|headless|omni_dp_size_local|place|on_host"
_LAYOUT = rf"{_ROLES}|devices|num_replicas|num_gpus|nnodes|env|usp|ring|.*(parallel|degree|hsdp|executor_backend).*"
_PIPELINE = "pipeline|pipelines|platform|deploy_config|base_config|plan|config"
_KEYS_OF: dict["Basis", str] = {
    "pipeline": f"{_PIPELINE}|forced_aligner.*",
    "model": f"{_PIPELINE}|model",
    "flags": "stage_id|headless|omni_.*|lora_.*|api_server_count|disable_log_stats|config",
    "token-limits": "max_num_.*|max_model_len|enable_chunked_prefill",
    "layout": _LAYOUT,
    "memory": f"{_LAYOUT}|gpu_memory_utilization|kv_cache_memory_bytes",
    "wiring": ".*connectors|edges",
    "stage-ids": "stage_id",
}


def certain(findings: Sequence[Finding], unknown: Sequence[Unknown], resolution: Resolution) -> list[Finding]:
    """The findings that depend on nothing unknown, and one note that says what is."""
    if not unknown:
        return list(findings)
    kept = [it for it in findings if not any(_depends(it, other, resolution) for other in unknown)]
    names = shown(unknown)
    names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)
    one = len(names) == 1
    message = (
        f"{listing(names)} {'is' if one else 'are'} known only at run time, "
        f"so the rules that depend on {'it' if one else 'them'} were skipped"
    )
    place = next((it.location for it in unknown if it.location.file), None)
    return [*kept, Finding.at(place, "known-at-run-time", message, severity="note")]


def shown(unknown: Sequence[Unknown]) -> list[str]:
    return list(dict.fromkeys(f"`{shorten(it.shown)}`" for it in unknown))


def _depends(finding: Finding, unknown: Unknown, resolution: Resolution) -> bool:
    basis, keys = rule_of(finding).rests_on, unknown.keys
    if basis in ("nothing", "findings"):
        return basis == "findings"
    if basis in _KEYS_OF and any(re.fullmatch(_KEYS_OF[basis], key) for key in keys):
        return True
    if basis in ("pipeline", "model"):
        return False
    if not keys or keys[0] in _MANY_SETTINGS:
        # Flags could mend a deploy file that is wrong in itself, but nobody keeps one for that.
        is_wrong_in_itself = basis != "flags" and _is_within_own_file(finding, resolution)
        return not is_wrong_in_itself or (bool(keys) and basis in ("layout", "memory"))
    if keys[-1] in _WHOLE_FILES:
        return True
    flag = resolution.release.flags.get(keys[0], {})
    only_serves = (
        bool(flag) and not flag.get("for_stages") and not re.fullmatch(f"{_LAYOUT}|async_chunk|diffusion.*", keys[0])
    )
    return basis == "settings" and not only_serves


def _is_within_own_file(finding: Finding, resolution: Resolution) -> bool:
    own = {it.file for it in resolution.documents if not it.root.source.bundled}
    is_written = finding.node is not None and finding.node.source.kind == "deploy"
    return is_written and finding.file in own
