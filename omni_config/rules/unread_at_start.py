"""Settings that reach a stage, which then never reads them."""

from collections.abc import Iterator

from omni_config.model.fates import Outcome
from omni_config.model.findings import Finding, Fix, Severity
from omni_config.model.keys import HOST_WEIGHT_MODE
from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.model.rule_names import RuleName
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import clash, facts, is_authored, subject, with_fix
from omni_config.rules.diffusion_settings import conflicts
from omni_config.text.wording import closest, did_you_mean, listing

_EXPORT = "export the variables before `vllm serve`, or start the stage with `omni-launch`, which sets them"
_WORDING: dict[Reason | None, tuple[RuleName, str]] = {
    Reason.HEADLESS_ENV: ("headless-env", _EXPORT),
    Reason.READ_EARLIER: ("late-env", "export it before `vllm serve`"),
    Reason.DEVICES_DECIDE: ("late-env", "keep only `devices`"),
    Reason.ROLE_REPLICAS: ("role-replicas", "pass `--omni-dp-size-local`, or start the others with `--headless`"),
    Reason.NO_CACHE_BACKEND: ("inactive-setting", "choose a `cache_backend`"),
    Reason.CACHE_KEY: ("unread-key", "remove it"),
    Reason.NO_PAGED_CACHE: ("inactive-setting", "remove it; to need less memory, offload or quantize"),
    Reason.FIXED_CACHE: ("inactive-setting", "remove it, and change the fixed size to use more or less memory"),
    Reason.IN_ADDITIONAL_CONFIG: ("unread-key", "move it out of `additional_config`"),
    Reason.WEAKER_OFFLOAD: ("inactive-setting", "turn on one of them"),
    Reason.NO_DISTRIBUTED_OFFLOAD: ("inactive-setting", "turn that on, or remove this"),
    Reason.NO_STORE_MODE: ("unused-host-weights", f"set `{HOST_WEIGHT_MODE}: preferred`"),
    Reason.STORE_NEEDS_OFFLOAD: ("unused-host-weights", "set both, or remove the host weight settings"),
    Reason.STORE_CANNOT_HOLD: ("unused-host-weights", "remove the host weight settings"),
}
_EACH_ALONE = (Reason.READ_EARLIER, Reason.CACHE_KEY, Reason.IN_ADDITIONAL_CONFIG)
_ABOUT_OFFLOAD = (
    Reason.WEAKER_OFFLOAD,
    Reason.NO_DISTRIBUTED_OFFLOAD,
    Reason.NO_STORE_MODE,
    Reason.STORE_NEEDS_OFFLOAD,
    Reason.STORE_CANNOT_HOLD,
)
_AS_SETTING = {"DIFFUSION_CACHE_BACKEND": "cache_backend", "DIFFUSION_CACHE_ADAPTER": "cache_backend"}


def check(resolution: Resolution) -> Iterator[Finding]:
    for stage in resolution.stages:
        together: dict[object, tuple[Outcome, list[Node]]] = {}
        for fate in resolution.ledger.unread:
            with unless_unknown():
                if fate.block and fate.stage_id == stage.stage_id and _is_news(resolution, stage, fate.block, fate):
                    key = fate if fate.reason in _EACH_ALONE else fate.reason
                    together.setdefault(key, (fate, []))[1].append(fate.block)
        for fate, nodes in together.values():
            with unless_unknown():
                yield _finding(resolution, stage, nodes, fate)


def _is_news(resolution: Resolution, stage: ResolvedStage, node: Node, fate: Outcome) -> bool:
    # A flag for every stage does its job if one of them reads it.
    if fate.reason == Reason.NO_PAGED_CACHE:
        return all(outcome.status not in ("in-force", "unknown") for outcome in resolution.ledger.outcomes(node))
    if fate.reason == Reason.FIXED_CACHE:
        given_to = [it for it in resolution.stages if it.nodes.get("gpu_memory_utilization") is node]
        is_read = any(replica.reserved_share for it in given_to for replica in resolution.replicas_of(it))
        return is_authored(node) and not is_read
    if fate.reason == Reason.ROLE_REPLICAS:
        return stage.devices_fit and is_authored(node)
    # A stronger layer that picks a stronger strategy gets what it asked for.
    if fate.reason == Reason.WEAKER_OFFLOAD and fate.by and fate.by.source.rank > node.source.rank:
        return False
    return not (fate.reason in _ABOUT_OFFLOAD and any(conflicts(stage)))


def _finding(resolution: Resolution, stage: ResolvedStage, nodes: list[Node], fate: Outcome) -> Finding:
    node, meant = nodes[0], None
    rule, advice = _WORDING[fate.reason]
    severity: Severity = "warning"
    if fate.reason == Reason.CACHE_KEY:
        meant = closest(node.path[-1], facts(resolution)["cache_config_keys"])
        advice = did_you_mean(meant) or advice
    elif fate.reason == Reason.READ_EARLIER and node.name in _AS_SETTING:
        advice = f"set `{_AS_SETTING[node.name]}` on the stage"
    elif fate.reason == Reason.DEVICES_DECIDE and str(node.plain()) == stage.values["devices"]:
        severity = "note"
    elif fate.reason == Reason.ROLE_REPLICAS:
        advice = f"pass `--omni-dp-size-local {stage.values['num_replicas']}`, or start the others with `--headless`"
    elif fate.reason == Reason.STORE_CANNOT_HOLD:
        advice = f"the store holds only the plain weights of {listing(facts(resolution)['host_weight_classes'])}"
    has = "has" if len(nodes) == 1 else "have"
    message = f"{listing(map(subject, nodes))} {has} no effect on {stage.label}: {fate.detail}"
    finding = clash([*nodes, *fate.causes, *node.settings()], rule, message, advice, severity=severity)
    return with_fix(finding, Fix("rename", (node,), meant), resolution) if meant else finding
