"""The rules that rest on a behaviour which some releases lack, or which was not held against them."""

from omni_config.model.findings import Finding
from omni_config.model.rule_names import RuleName
from omni_config.releases.release import Release

NEEDED_SWITCH: dict[RuleName, str] = {
    "connector-port": "typed_stages",
    "host-weights-conflict": "typed_stages",
    "kv-transfer-layout": "typed_stages",
    "mixed-transports": "connectors_without_chunks",
    "unwired-input": "senders_take_no_chunks",
}
"""Each is skipped on a release that has its switch off. docs/releases.md lists them."""


def holds_on(release: Release, finding: Finding) -> bool:
    switch = NEEDED_SWITCH.get(finding.rule)
    return switch is None or bool(getattr(release.switches, switch))
