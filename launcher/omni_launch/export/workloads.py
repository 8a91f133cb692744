"""Decides which pods a plan becomes and what each one runs."""

import math
import os
from collections.abc import Mapping, Sequence

from omni_config import CheckResult, Plan, ServeFlags, mask_argv
from omni_config.model.placement import FRONTEND, Placement
from omni_config.text.wording import listing, printable
from omni_launch.contracts.errors import LaunchError
from omni_launch.describe import per_host
from omni_launch.describe.groups import device_count, grouped, new_warnings, portable
from omni_launch.describe.layout import DEFAULT_PORT, LayoutOptions, plan_of
from omni_launch.describe.variables import left_behind, travelling
from omni_launch.export.application import (
    CONFIG_FOLDER,
    POD_IP,
    Application,
    ExportOptions,
    ModelCache,
    Pod,
    master_service,
)
from omni_launch.export.image import release_notes
from omni_launch.export.pod_files import DEPLOY_PATH, ENTRY_PATH, pod_files
from omni_launch.export.quoting import name_for, require_valid
from omni_launch.export.scheduling import node_labels, toleration
from omni_launch.export.secrets import Secrets
from omni_launch.machine.group import KILL_WAIT

_OWN_ADDRESS = f"$({POD_IP})"
_GPU_RESOURCES = {"cuda": "nvidia.com/gpu", "rocm": "amd.com/gpu"}
_STATUS_PORTS = (8081, 8082, 8083)
# A Service goes on sending requests to a deleted pod for a moment.
_UNLISTING_SECONDS = 5
_PER_POD_FLAGS = ("stage_id", "headless", "omni_master_address", "omni_replica_address", "uds")


def arrange(checked: CheckResult, options: ExportOptions, environ: Mapping[str, str]) -> Application:
    _refuse_per_pod_flags(checked.flags)
    in_pods, nodes = _placed_in_pods(checked, options)
    placed = portable(in_pods)
    lineup = per_host.describe(placed, LayoutOptions(split=options.layout == "split"))
    plan, flags, placement, model = plan_of(placed, "An export"), placed.flags, placed.placement, lineup.model
    assert placement is not None
    name = name_for(mask_argv([model])[0]) if options.name is None else require_valid("--name", options.name)
    http_port = flags.get("port") if "port" in flags else DEFAULT_PORT
    master_port = lineup.master[1] if lineup.master else None
    if http_port == master_port or not all(0 < port < 2**16 for port in (http_port, master_port or 1)):
        raise LaunchError("--port and --omni-master-port must be two different ports between 1 and 65535.")
    status_port = next(port for port in _STATUS_PORTS if port not in (http_port, master_port))

    secrets = Secrets()
    engine_flags = placed.plan_flags.without("omni", "model", "host", "port", "omni_master_port")
    if plan.deploy:
        secrets.deploy_file(plan.deploy)  # The keys are then numbered alike for every pod.
    common = [
        *("serve", *secrets.arguments([model, *engine_flags])),
        *(["--deploy-config", DEPLOY_PATH] if plan.deploy else []),
        *(["--pipelines", f"{CONFIG_FOLDER}/{os.path.dirname(ENTRY_PATH)}"] if plan.pipeline_entry else []),
        *("--platform", plan.platform, "--target", plan.target, "--layout", options.layout),
        *("--drain", f"{options.drain:g}", "--grace", f"{options.grace:g}", "--echo-logs"),
        *("--status-host", _OWN_ADDRESS, "--status-port", str(status_port)),
    ]
    serving = ["--host", flags.get("host") or "0.0.0.0", "--port", str(http_port)]
    serving += ["--probe-interval", f"{options.probe_interval:g}"] if options.probe_interval else []
    pods = []
    for component, stages in placement.stages_by_host().items():
        is_head = component == placement.frontend
        joining = _joining(placement, component, name, master_port) if master_port else []
        pods.append(
            Pod(
                component,
                [*common, *joining, *(serving if is_head else [])],
                is_head,
                device_count(placed, component) if stages else _frontend_devices(plan),
                lineup.needs[component].shm_bytes,
                nodes.get(component),
                pod_files(placed, [model, *engine_flags], secrets, stages, is_head=is_head),
                # A stage's launcher does not see the requests, so its pod outwaits the frontend's drain.
                _UNLISTING_SECONDS + (0 if is_head else math.ceil(options.drain)),
            )
        )

    secret = name if options.secret is None else require_valid("--secret", options.secret)
    variables = secrets.variables(travelling(environ))
    requests = {"cpu": options.cpu_request, "memory": options.memory_request}
    # Beside stages in other pods, a second frontend would divide them.
    rolls = len(pods) == 1 and not options.recreate
    may_span_nodes = len(set(nodes.values())) > 1 if nodes else len(pods) > 1 or rolls
    return Application(
        name=name,
        namespace=None if options.namespace is None else require_valid("--namespace", options.namespace),
        image=require_valid("--image", options.image),
        pods=pods,
        variables=variables,
        secret=secret,
        secret_uses=secrets.uses(),
        gpu_resource=_gpu_resource(plan.platform, options.gpu_resource),
        requests={kind: require_valid(f"--{kind}-request", it) for kind, it in requests.items() if it is not None},
        node_labels=node_labels(options.node_selector),
        tolerations=list(map(toleration, options.toleration)),
        pull_secrets=[require_valid("--image-pull-secret", it) for it in options.image_pull_secret],
        has_disruption_budget=options.disruption_budget,
        has_pod_monitor=options.pod_monitor,
        model_cache=_model_cache(options, nodes),
        rolls=rolls,
        http_port=http_port,
        status_port=status_port,
        master_port=master_port,
        start_seconds=math.ceil(lineup.init_timeout),
        stop_seconds=math.ceil(options.drain + options.grace + KILL_WAIT) + 10,
        warnings=new_warnings(checked, in_pods) if checked.placement is None else (),
        notes=[
            *(f"the Secret {secret} needs the key {key}: {origin}" for key, origin in secrets.origins.items()),
            *release_notes(options.image, plan.target),
            *_cache_notes(options, may_span_nodes=may_span_nodes),
            *_variable_notes(variables, left_behind(environ)),
            *_path_notes([model, *engine_flags]),
            *_frontend_notes(plan, placed_by_user=bool(nodes)),
        ],
    )


def _refuse_per_pod_flags(flags: ServeFlags) -> None:
    for name in _PER_POD_FLAGS:
        if name in flags:
            raise LaunchError(f"The manifests give each pod its role and addresses: drop --{name.replace('_', '-')}.")
    if flags.get("host") not in (None, "", "0.0.0.0", "::"):
        raise LaunchError(f"A Service could not reach a pod that listens on {flags.get('host')}: drop --host.")


def _placed_in_pods(checked: CheckResult, options: ExportOptions) -> tuple[CheckResult, dict[str, str]]:
    """The deployment with pods for hosts, and the node of each pod that the user has placed."""
    split = options.layout == "split"
    by_user = checked.placement is not None
    if options.share_frontend and (by_user or not split):
        raise LaunchError("--share-frontend goes with neither --place nor --layout single, which place it themselves.")
    placement = grouped(checked, lambda _, stages: _component(stages), split=split).placement
    assert placement is not None
    hosts = placement.stages_by_host()
    head = FRONTEND if split else "server"
    saves_a_gpu = _frontend_devices(plan_of(checked, "An export")) > 0
    shared = by_user or not split or (saves_a_gpu if options.share_frontend is None else options.share_frontend)
    pods = {host: head if shared and host == placement.frontend else _component(ids) for host, ids in hosts.items()}
    in_pods = Placement({stage_id: pods[host] for stage_id, host in placement.hosts.items()}, head)
    nodes = {pod: require_valid("--place", host) for host, pod in pods.items()} if by_user else {}
    return checked.again(place=in_pods.specs()), nodes


def _component(stages: Sequence[int]) -> str:
    # The first id alone makes it unique.
    return "-".join(["stage", *map(str, stages[:5])])


def _joining(placement: Placement, component: str, name: str, master_port: int) -> list[str]:
    """The frontend binds its pod's own address. The stages find that through the headless Service."""
    if component == placement.frontend:
        addresses = ["--omni-master-address", _OWN_ADDRESS]
    else:
        addresses = ["--omni-master-address", master_service(name), "--own-address", _OWN_ADDRESS]
    places = [token for spec in placement.specs() for token in ("--place", spec)]
    return [*places, "--on-host", component, *addresses, "--omni-master-port", str(master_port)]


def _frontend_devices(plan: Plan) -> int:
    """The engine builds each LLM stage's config in the frontend too, and fails there if it finds no accelerator."""
    return int(plan.platform != "cpu" and any(stage.execution_type != "diffusion" for stage in plan.stages))


def _model_cache(options: ExportOptions, nodes: Mapping[str, str]) -> ModelCache | None:
    if options.model_cache_size is not None:
        if options.model_cache is not None or options.model_cache_access is not None:
            raise LaunchError("--model-cache-size makes new claims, so it takes no other --model-cache option.")
        return ModelCache(size=require_valid("--model-cache-size", options.model_cache_size), binds_to_one_node=True)
    if options.model_cache is None:
        if options.model_cache_access is not None:
            raise LaunchError("--model-cache-access describes the claim that --model-cache names: give that too.")
        return None
    is_once = options.model_cache_access == "ReadWriteOnce"
    if is_once and len(set(nodes.values())) > 1:
        raise LaunchError(
            "--place names several nodes, and only one can mount a ReadWriteOnce claim: "
            "use a ReadWriteMany claim, or give each pod its own with --model-cache-size."
        )
    return ModelCache(require_valid("--model-cache", options.model_cache), binds_to_one_node=is_once)


def _cache_notes(options: ExportOptions, *, may_span_nodes: bool) -> list[str]:
    if options.model_cache is None or options.model_cache_access is not None or not may_span_nodes:
        return []
    return [
        f"pods on different nodes may mount {options.model_cache} at once, so it must be ReadWriteMany; if it is not, "
        "pass --model-cache-access ReadWriteOnce, which keeps them on one node"
    ]


def _gpu_resource(platform: str, typed: str | None) -> str:
    if typed is not None:
        return require_valid("--gpu-resource", typed)
    if platform != "cpu" and platform not in _GPU_RESOURCES:
        raise LaunchError(f"Give --gpu-resource: the name under which your cluster offers {platform} devices.")
    return _GPU_RESOURCES.get(platform, "")


def _variable_notes(carried: Mapping[str, str], dropped: Sequence[str]) -> list[str]:
    notes = [f"the pods get {listing(carried)} from this environment"] if carried else []
    return notes + ([f"the pods do not get {listing(dropped)}, which may describe this machine"] if dropped else [])


def _path_notes(tokens: Sequence[str]) -> list[str]:
    values = [token.partition("=")[2] if token.startswith("--") else token for token in mask_argv(tokens)]
    return [
        f"{printable(value)} is a path on this machine: put it in the image or mount it in every pod"
        for value in dict.fromkeys(values)
        if os.path.exists(value)
    ]


def _frontend_notes(plan: Plan, *, placed_by_user: bool) -> list[str]:
    if FRONTEND in plan.placement.values() or plan.frontend_host != FRONTEND or not _frontend_devices(plan):
        return []
    remedy = "placing it on a host that has stages" if placed_by_user else "--share-frontend"
    return [f"the frontend's pod takes a GPU, without which the engine cannot set up an LLM stage; {remedy} saves it"]
