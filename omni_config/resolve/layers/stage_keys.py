"""The keys that a stage does not take."""

from typing import Any

from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.resolve.working import Working


def reject_key(working: Working, key: Any, node: Node, label: str, kind: str | None) -> None:
    """Refuse or drop it, as the release does. `kind` is None when the pipeline is unknown."""
    if not working.release.switches.typed_stages:
        working.ledger.ignore(node, Reason.UNKNOWN_KEY, f"{label} has no such setting, and drops it")
        return
    from omni_config.releases.key_advice import advise_on_key

    rule, fault, advice, meant, aside = advise_on_key(working.release, key, node, kind, len(working.ledger.findings))
    message = f"{label} does not take the key `{key}`{aside}"
    working.ledger.refuse(node, rule, message, advice, suggestion=meant, fault=fault)
