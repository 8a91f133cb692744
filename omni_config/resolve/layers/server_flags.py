"""The flags that are meant for the server and not for a stage."""

from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.model.rule_names import RuleName
from omni_config.model.unknowns import known, unless_unknown
from omni_config.resolve.layers.aligner import ALIGNER_FLAGS, has_aligner
from omni_config.resolve.layers.generic import GENERIC_FLAGS
from omni_config.resolve.layers.overrides import DIFFUSION_FLAGS
from omni_config.resolve.layers.shapes import has_only_keys
from omni_config.resolve.working import Working
from omni_config.text.wording import closest, did_you_mean, listing, shorten, show

_UNREAD = ("batch_timeout", "log_file", "ray_address", "replica_id", "shm_threshold_bytes")
_SETTLED_ELSEWHERE = ("async_chunk", "stage_overrides", *DIFFUSION_FLAGS)
_MANY_SETTINGS = ("stage_overrides", "strategy_config", "forced_aligner_config")
_OPTIONS_LIKE_A_FILE = ("plan", "pipeline", "pipelines", "platform")
_ONE_SERVER_ONLY = ("stage_id", "omni_master_address", "omni_master_port", "enable_sleep_mode", "headless")


def take_flags(working: Working) -> None:
    """Record what the parser refused, and the flags that lost to a later use."""
    _take_unknowns(working)
    for finding in working.flags.findings:
        working.ledger.add(finding)
    for node in working.flags.skipped:
        negation = f"--no-{node.key}".replace("_", "-")
        detail = f"the engine skips {show(node.plain())} in a `--config` file"
        if negation in working.release.flags.get(node.key, {}).get("names", ()):
            detail += f", where `{negation[2:]}: true` works"
        working.ledger.ignore(node, Reason.INERT_FLAG, detail)
    refusals = {finding.node: finding.message for finding in working.flags.findings}
    for dest, node, _ in working.flags.written:
        flag = working.flags.descriptions[dest] if dest else {}
        if dest is None:
            working.ledger.discard(node, refusals.get(node))
        elif "append" in flag["names"].values():
            working.ledger.use(node)
        elif working.flags.nodes[dest] is not node:
            working.ledger.override(node, working.flags.nodes[dest], Reason.REPEATED_FLAG)
        elif "keys" in flag and node.is_known_mapping:
            has_only_keys(working.ledger, node, flag["keys"])


def _take_unknowns(working: Working) -> None:
    ledger, flags = working.ledger, working.flags
    ledger.unknown += [*working.inputs.unknown, *flags.unknown]
    for option in working.inputs.unknown:
        if option.keys[0] in _OPTIONS_LIKE_A_FILE:
            ledger.hide_file(option)
    many_settings = [flags.nodes[name].unknown for name in _MANY_SETTINGS if name in flags.nodes]
    for unknown in filter(None, [*many_settings, flags.further]):
        ledger.hide_settings(unknown)


def settle_server_flags(working: Working) -> None:
    for name, node in working.flags.nodes.items():
        flag = working.flags.descriptions[name]
        if flag.get("for_server"):
            working.ledger.use(node)
        elif flag.get("for_stages") or name in _SETTLED_ELSEWHERE or working.ledger.fate(next(node.settings())):
            continue
        elif flag.get("needs_a_registered_pipeline") and working.is_generic:
            message = f"the model has no registry entry, and then the engine refuses the keyword `{shorten(name)}`"
            working.ledger.refuse(node, "unknown-keyword", message, "leave the stage out of its name")
        elif flag.get("is_a_stray"):
            _settle_stray_keyword(working, name, node)
        elif detail := _why_inert(working, name, node):
            working.ledger.ignore(node, Reason.INERT_FLAG, detail)
        else:
            working.ledger.use(node)


def _settle_stray_keyword(working: Working, name: str, node: Node) -> None:
    """The constructor takes any keyword. Only a diffusion stage looks at those that are left."""
    diffusion = next((stage for stage in working.stages if stage.topology.kind == "diffusion"), None)
    description = working.flags.descriptions[name]
    if description["for_generic_diffusion"] and (working.pipeline is None or working.ledger.hidden_file):
        working.ledger.use(node)
    elif diffusion is None or working.ledger.hidden_file or not description["stops_diffusion"]:
        working.ledger.ignore(
            node, Reason.STRAY_KEYWORD, "the engine takes any keyword, and here nothing reads this one"
        )
    else:
        from omni_config.releases.key_advice import advise_on_keyword

        message = f"the engine has no keyword `{shorten(name)}`, so {diffusion.label} cannot start"
        working.ledger.refuse(node, "unknown-keyword", message, advise_on_keyword(working.release, name))


def _why_inert(working: Working, name: str, node: Node) -> str | None:
    if working.flags.descriptions[name].get("only_for_the_server"):
        return "only the API server reads it, and a call starts none"
    if name in _UNREAD or (name == "worker_backend" and node.as_written() == "ray"):
        return f"nothing in vLLM-Omni {working.release.version} reads it"
    if name == "api_server_count" and not working.release.switches.typed_stages:
        return f"vLLM-Omni {working.release.version} always starts one API server"
    if name == "config":
        return "the engine reads the file only when it is written `--config FILE`, without `=`"
    if working.pipeline is None or working.ledger.hidden_file:
        return None
    if name in ALIGNER_FLAGS and not working.release.switches.aligner_is_a_stage:
        return None
    if name in ALIGNER_FLAGS and not (has_aligner(working) or working.flags.further):
        return "no aligner stage is added: that takes `--forced-aligner` and a registered pipeline"
    if working.is_generic and name == "strategy_config":
        return "the model has no registry entry, and then no strategy is applied"
    if not working.is_generic and name in (*GENERIC_FLAGS, "no_guardrails"):
        return "it reaches only the stage of a diffusion model that has no registry entry"
    return None


def check_server_flags(working: Working) -> None:
    """The checks of the engine's `serve` command, none of which stop its resolver."""
    if working.flags.is_a_call:
        return
    for check in (_check_stage_id, _check_roles, _check_balancing, _check_server_count, _check_lora, _check_metrics):
        with unless_unknown():
            check(working)


def _refuse(
    working: Working, name: str, problem: str, advice: str | None = None, rule: RuleName = "conflicting-flags"
) -> None:
    node = working.flags.nodes[name]
    working.ledger.refuse(node, rule, f"`{node.name}` {problem}", advice, late=True)


def _check_stage_id(working: Working) -> None:
    flags, pipeline = working.flags, working.pipeline
    stage_id = flags.get("stage_id")
    is_a_stage = stage_id in pipeline.stage_ids if pipeline else isinstance(stage_id, int)
    if stage_id not in (None, "none") and not is_a_stage:
        known(working.ledger.hidden_file)
        available = f"the pipeline has {working.stage_list()}; " if pipeline else ""
        problem = (
            f"must be the id of a stage or `none`, not {show(stage_id)}: {available}`none` runs the frontend alone"
        )
        _refuse(working, "stage_id", problem, rule="invalid-stage-id")
    elif stage_id == "none" and flags.get("headless"):
        problem = "cannot be `none` with `--headless`: that would run neither a stage nor the frontend"
        _refuse(working, "stage_id", problem)
    elif stage_id is not None and not ("omni_master_address" in flags and "omni_master_port" in flags):
        _refuse(working, "stage_id", "needs both `--omni-master-address` and `--omni-master-port`")


def _check_roles(working: Working) -> None:
    flags = working.flags
    headless = flags.get("headless")
    if headless and flags.get("stage_id") is None:
        _refuse(working, "headless", "needs `--stage-id`")
    if headless and flags.get("worker_backend") == "ray":
        _refuse(working, "worker_backend", "cannot be `ray` with `--headless`")
    if not headless and "omni_replica_address" in flags:
        _refuse(working, "omni_replica_address", "needs `--headless`")
    if flags.get("omni_dp_size_local", 1) < 1:
        _refuse(working, "omni_dp_size_local", "must be at least 1", rule="invalid-flag-value")
    elif flags.get("omni_dp_size_local", 1) > 1 and flags.get("stage_id") in (None, "none"):
        advice = "otherwise set `num_replicas` on the stage"
        _refuse(working, "omni_dp_size_local", "needs the `--stage-id` of a stage", advice)
    if flags.get("omni_heartbeat_timeout", 1) <= 0:
        _refuse(working, "omni_heartbeat_timeout", "must be above 0", rule="invalid-flag-value")


def _check_balancing(working: Working) -> None:
    policy, policies = (
        working.flags.nodes.get("omni_lb_policy"),
        sorted(working.release.names("load_balancing_policies")),
    )
    if policy is not None and policy.value not in policies:
        advice = did_you_mean(closest(policy.value, policies))
        _refuse(working, "omni_lb_policy", f"must be {listing(policies, 'or')}", advice, "invalid-flag-value")


def _check_server_count(working: Working) -> None:
    flags = working.flags
    servers, headless = flags.get("api_server_count"), flags.get("headless")
    if not working.release.switches.typed_stages:
        return
    if servers is not None and servers < 1 and not headless:
        _refuse(working, "api_server_count", "must be at least 1", rule="invalid-flag-value")
    elif servers is not None and (servers > 1 or (servers and headless)):
        clashing = [flags.nodes[name].name for name in _ONE_SERVER_ONLY if flags.get(name) not in (None, False)]
        if clashing or working.is_generic:
            other = f"`{clashing[0]}`" if clashing else "a diffusion model"
            _refuse(working, "api_server_count", f"cannot be {servers} with {other}")


def _check_lora(working: Working) -> None:
    flags = working.flags
    if flags.get("lora_backend") == "distill" and not flags.get("lora_path"):
        _refuse(working, "lora_backend", "needs `--lora-path` when it is `distill`")
    elif flags.get("lora_backend", "peft") == "peft" and len(flags.get("lora_path", ())) > 1:
        _refuse(working, "lora_path", "takes one path unless `--lora-backend` is `distill`")


def _check_metrics(working: Working) -> None:
    flags = working.flags
    if flags.get("collect_stage_metrics") is False and not (flags.get("headless") or flags.get("disable_log_stats")):
        _refuse(working, "collect_stage_metrics", "needs `--disable-log-stats`")
