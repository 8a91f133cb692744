"""`--strategy-config`: parallel degrees and replicas by the name of a stage."""

import math
from pathlib import Path
from typing import Any, Final

from omni_config.model.nodes import FLAG_RANK, Node, Source
from omni_config.model.reasons import Reason
from omni_config.model.replicas import device_ids
from omni_config.model.unknowns import UnknownError, known, unless_unknown
from omni_config.resolve.layers.inheritance import load_file
from omni_config.resolve.layers.overrides import Overrides
from omni_config.resolve.layers.shapes import list_items, mapping_items
from omni_config.resolve.working import StageEntry, Working, WorkingStage
from omni_config.text.wording import closest, counted, did_you_mean, listing, show

_KEY_BY_AXIS = {
    "tp": "tensor_parallel_size",
    "dp": "data_parallel_size",
    "pp": "pipeline_parallel_size",
    "ep": "enable_expert_parallel",
    "stage_replica": "num_replicas",
}
_DEGREES = ("tensor_parallel_size", "data_parallel_size", "pipeline_parallel_size")
_POLICY_BY_ROUTING = {"random": "random", "round_robin": "round-robin", "least_queue": "least-queue-length"}
_RULE: Final = "invalid-strategy"


def load_strategy(working: Working) -> Node | None:
    """The mapping of stage names to axes. Raises ConfigError if the file cannot be read."""
    flag = working.flags.nodes.get("strategy_config")
    if flag is None or flag.unknown:
        return None
    document = load_file(working, Path(flag.value), Source("strategy", FLAG_RANK - 1), flag)
    working.other_documents.append(document)
    root = document.root
    for key, node in root.value.items() if "strategies" in root.value else ():
        if key != "strategies":
            working.ledger.ignore(node, Reason.STRATEGY_KEY, "only `strategies` is read in a strategy file")
    roles: Node = root.value.get("strategies", root)
    return roles


def apply_strategy(working: Working, roles: Node, entries: dict[Any, StageEntry]) -> dict[int, Overrides]:
    """What the strategy sets on each stage that it names."""
    by_stage = {}
    for role, axes in mapping_items(working.ledger, roles, may_be_null=False).items():
        stages = [stage for stage in working.stages if stage.topology.model_stage == str(role)]
        if len(stages) != 1:
            names = [stage.topology.model_stage for stage in working.stages]
            message = f"`{role}` names {counted(len(stages), 'stage')}; the pipeline has {working.stage_list()}"
            working.ledger.refuse(axes, _RULE, message, did_you_mean(closest(role, names)))
            continue
        stage_id = stages[0].stage_id
        try:
            by_stage[stage_id] = _read_axes(working, axes)
        except UnknownError as error:
            working.ledger.hide_settings(error.unknown)
            continue
        with unless_unknown():
            _check_against_file(working, stages[0].label, by_stage[stage_id], entries[stage_id])
    return by_stage


def _read_axes(working: Working, axes: Node) -> Overrides:
    sizes: Overrides = {}
    for axis in list_items(working.ledger, axes, may_be_null=False):
        if fault := _fault(axis, sizes):
            working.ledger.refuse(axis, _RULE, fault)
            if not axis.is_mapping:
                working.ledger.discard(axes)
            continue
        for key, node in axis.value.items():
            if key in ("axis", "routing", "l1_owner", "name"):
                working.ledger.use(node)
            elif key != "size":
                working.ledger.ignore(
                    node, Reason.STRATEGY_KEY, "an axis has `axis`, `size`, `routing`, `l1_owner`, `name`"
                )
        size = axis.value["size"]
        size.value = int(size.value)
        sizes[_KEY_BY_AXIS[axis.value["axis"].value]] = size
        if axis.value["axis"].value == "stage_replica" and size.value > 1:
            with unless_unknown():
                _set_policy(working, axis)
    if experts := sizes.get("enable_expert_parallel"):
        ranks = _product(sizes, _DEGREES[:2])
        if experts.value != ranks:
            working.ledger.refuse(experts, _RULE, f"the `ep` size must be tp x dp, which is {ranks}")
        working.ledger.use(experts)
        sizes["enable_expert_parallel"] = experts.holding(True)
    return sizes


def _fault(axis: Node, earlier: Overrides) -> str | None:
    written = axis.plain()
    if not isinstance(written, dict) or not {"axis", "size"} <= written.keys():
        return "each entry of a strategy needs an `axis` and a `size`"
    kind, routing = str(written["axis"]), written.get("routing")
    if kind not in _KEY_BY_AXIS:
        return f"the engine supports the axes {listing(_KEY_BY_AXIS)}, not {show(kind)}"
    if _KEY_BY_AXIS[kind] in earlier:
        return f"the axis `{kind}` is given twice for this stage"
    try:
        if int(written["size"]) < 1:
            return f"the `size` of `{kind}` must be at least 1"
    except (TypeError, ValueError, OverflowError):
        return f"the `size` of `{kind}` must be a whole number, not {show(written['size'])}"
    if routing is not None and kind not in ("dp", "stage_replica"):
        return "only `dp` and `stage_replica` take `routing`"
    if routing and str(routing) not in _POLICY_BY_ROUTING:
        return f"`routing` must be {listing(_POLICY_BY_ROUTING, 'or')}, not {show(routing)}"
    owner = "delegated" if kind == "stage_replica" else "engine"
    return None if written.get("l1_owner") in (None, owner) else f"the `l1_owner` of `{kind}` must be `{owner}`"


def _set_policy(working: Working, axis: Node) -> None:
    policy = _POLICY_BY_ROUTING[axis.plain().get("routing") or "round_robin"]
    typed = working.flags.get("omni_lb_policy", "random")
    if working.load_balancing not in (None, policy) or typed not in ("random", policy):
        message = f"this axis routes by {policy}, but the deployment's one policy is {working.load_balancing or typed}"
        working.ledger.refuse(
            axis, _RULE, message, related=[(working.flags.nodes.get("omni_lb_policy"), "also set here")]
        )
    working.load_balancing = policy


def _check_against_file(working: Working, label: str, sizes: Overrides, entry: StageEntry) -> None:
    for key, size in sizes.items():
        candidates = (entry.fields.get(key), working.top_level.get(key))
        written = next((node for node in candidates if node and not node.is_null), None)
        written = written if key == "num_replicas" else entry.extras.get(key, written)
        allowed = (1, size.value) if key == "num_replicas" else (size.value,)
        if written is not None and written.value not in allowed:
            message = f"the strategy sets `{key}` to {show(size.value)} on {label}, but it is {show(written.plain())}"
            working.ledger.refuse(
                size, _RULE, message, "remove one of the two", related=[(written, "already set here")]
            )
    # The engine counts the file's devices before it applies any flag, and takes an axis left out as 1.
    replicas = sizes.get("num_replicas") or entry.fields.get("num_replicas")
    known(working.ledger.hidden_file)
    count = replicas.value if replicas and isinstance(replicas.value, int) else 1
    _check_devices(working, label, entry.fields.get("devices"), _product(sizes, _DEGREES), count)


def check_resolved_stage(working: Working, stage: WorkingStage) -> None:
    with unless_unknown():
        size = math.prod(stage.values.get(name, 1) for name in _DEGREES)
        _check_devices(working, stage.label, stage.nodes.get("devices"), size, stage.values.get("num_replicas", 1))


def _check_devices(working: Working, label: str, devices: Node | None, world_size: int, replicas: int) -> None:
    listed = len(device_ids(devices.value)) if devices and isinstance(devices.value, str) else 0
    if listed not in (0, world_size, world_size * replicas):
        needed = listing(dict.fromkeys([world_size, world_size * replicas]), "or")
        message = f"{label} lists {counted(listed, 'device')} in `devices`, but with the strategy it needs {needed}"
        working.ledger.refuse(
            devices, "device-count", message, related=[(working.flags.nodes["strategy_config"], "set here")]
        )


def _product(sizes: Overrides, keys: tuple[str, ...]) -> int:
    return math.prod(int(sizes[key].value) for key in keys if key in sizes)
