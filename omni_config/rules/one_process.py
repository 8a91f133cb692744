"""Settings that work only while one process starts every stage itself."""

from collections.abc import Iterator

from omni_config.model.findings import Finding
from omni_config.model.nodes import Node
from omni_config.model.replicas import device_ids, device_index
from omni_config.resolve.resolution import Resolution
from omni_config.rules.building import clash, local_stages
from omni_config.text.wording import listing


def check(resolution: Resolution) -> Iterator[Finding]:
    # Only the process with the frontend looks at these.
    if resolution.flags.get("headless"):
        return
    yield from _mps(resolution)
    yield from _api_servers(resolution)
    yield from _session_policy(resolution)


def _api_servers(resolution: Resolution) -> Iterator[Finding]:
    """The resolver refuses the same with `--stage-id`."""
    node = resolution.flags.nodes.get("api_server_count")
    if node and resolution.is_split and node.value > 1:
        message = f"`{node.name}` cannot be {node.value} with the split layout, so the frontend cannot start"
        yield clash([node, _cause(resolution)], "needs-one-process", message, "drop it, or use `--layout single`")


def _session_policy(resolution: Resolution) -> Iterator[Finding]:
    session = resolution.top_level.get("duplex_session")
    policy = session.value.get("replica_policy") if session and session.is_mapping else None
    if policy is None or policy.value != "least_sessions" or resolution.session_mode != "duplex":
        return
    if resolution.is_split:
        way, remedy = "the split layout", "`--layout single`"
    elif "stage_id" in resolution.flags:
        way, remedy = "`--stage-id`", "start every stage with one command"
    else:
        return
    message = f"`replica_policy: least_sessions` cannot be combined with {way}, so the server cannot start"
    yield clash(
        [policy, _cause(resolution)], "needs-one-process", message, f"use `replica_policy: legacy`, or {remedy}"
    )


def _cause(resolution: Resolution) -> Node | None:
    """What puts the stages in processes of their own."""
    options = resolution.inputs.launcher_options
    if options and resolution.is_split:
        return options.node("--layout") or options.node("--backend") or options.node("--place")
    return resolution.flags.nodes.get("stage_id")


def _mps(resolution: Resolution) -> Iterator[Finding]:
    node = resolution.top_level.get("cuda_mps")
    if node is None or node.value is not True:
        return
    if (platform := resolution.inputs.platform) != "cuda":
        advice = f"set `cuda_mps: false` under `platforms.{platform}`"
        yield clash([node], "needs-one-process", f"`cuda_mps: true` does not run on {platform}", advice)
        return
    local, advice = local_stages(resolution), "set `cuda_mps: false`"
    if resolution.is_split:
        message = "`cuda_mps` needs every stage in one process, and the split layout gives each its own"
        yield clash([node, _cause(resolution)], "needs-one-process", message, f"{advice}, or use `--layout single`")
        return
    if remote := [stage.label for stage in resolution.stages if stage not in local]:
        message = f"`cuda_mps` needs every stage in one process, and `--stage-id` leaves {listing(remote)} to another"
        yield clash([node, resolution.flags.nodes["stage_id"]], "needs-one-process", message, advice)
        return
    for stage in local:
        has_one_gpu = all(_is_one_number(replica.listed) for replica in resolution.replicas_of(stage))
        if stage.topology.kind == "diffusion" or not has_one_gpu:
            message = f"`cuda_mps` needs LLM stages with one GPU number in `devices`, so {stage.label} cannot start"
            yield clash([node, stage.nodes.get("devices")], "needs-one-process", message, advice)


def _is_one_number(devices: str | None) -> bool:
    ids = device_ids(devices)
    return len(ids) == 1 and device_index(ids[0]) is not None
