"""Decides which pods a plan becomes and what each one runs."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from omni_config import CheckResult, Plan, ServeFlags, mask_argv
from omni_config.model.keys import REPLICA_SETTINGS
from omni_config.model.placement import FRONTEND, Placement
from omni_config.text.wording import listing, printable
from omni_config.text.yaml_output import to_yaml
from omni_launch.contracts.errors import LaunchError
from omni_launch.describe import per_host
from omni_launch.describe.groups import device_count, grouped, new_warnings, portable
from omni_launch.describe.layout import DEFAULT_PORT, DEPLOY_FILE, LayoutOptions, plan_of
from omni_launch.describe.variables import left_behind, travelling
from omni_launch.export.application import CONFIG_FOLDER, POD_IP, Application, ExportOptions, Pod, master_service
from omni_launch.export.quoting import digest, name_for, require_valid
from omni_launch.export.secrets import Secrets
from omni_launch.machine.group import KILL_WAIT

ENTRY_PATH = "pipelines/entry.yaml"

_OWN_ADDRESS = f"$({POD_IP})"
_GPU_RESOURCES = {"cuda": "nvidia.com/gpu", "rocm": "amd.com/gpu"}
_STATUS_PORTS = (8081, 8082, 8083)
# A Service goes on sending requests to a deleted pod for a moment.
_UNLISTING_SECONDS = 5
_CONFIG_MAP_BYTES = 2**20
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
    deploy_file = (
        _ignores(placed, plan, [model, *engine_flags]) + secrets.deploy_file(plan.deploy) if plan.deploy else None
    )
    files = _files(deploy_file, plan.pipeline_entry)
    common = [
        *("serve", *secrets.arguments([model, *engine_flags])),
        *(["--deploy-config", f"{CONFIG_FOLDER}/{DEPLOY_FILE}"] if DEPLOY_FILE in files else []),
        *(["--pipelines", f"{CONFIG_FOLDER}/{os.path.dirname(ENTRY_PATH)}"] if ENTRY_PATH in files else []),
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
                _settings_digest(plan, stages, is_head=is_head),
                # A stage's launcher does not see the requests, so its pod outwaits the frontend's drain.
                _UNLISTING_SECONDS + (0 if is_head else math.ceil(options.drain)),
            )
        )

    secret = name if options.secret is None else require_valid("--secret", options.secret)
    variables = secrets.variables(travelling(environ))
    requests = {"cpu": options.cpu_request, "memory": options.memory_request}
    return Application(
        name=name,
        namespace=None if options.namespace is None else require_valid("--namespace", options.namespace),
        image=require_valid("--image", options.image),
        pods=pods,
        files=files,
        variables=variables,
        secret=secret,
        secret_uses=secrets.uses(),
        gpu_resource=_gpu_resource(plan.platform, options.gpu_resource),
        requests={kind: require_valid(f"--{kind}-request", it) for kind, it in requests.items() if it is not None},
        model_cache=None if options.model_cache is None else require_valid("--model-cache", options.model_cache),
        # Beside stages in other pods, a second frontend would divide them.
        rolls=len(pods) == 1 and not options.recreate,
        http_port=http_port,
        status_port=status_port,
        master_port=master_port,
        start_seconds=math.ceil(lineup.init_timeout),
        stop_seconds=math.ceil(options.drain + options.grace + KILL_WAIT) + 10,
        warnings=new_warnings(checked, in_pods) if checked.placement is None else (),
        notes=[
            *(f"the Secret {secret} needs the key {key}: {origin}" for key, origin in secrets.origins.items()),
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


def _settings_digest(plan: Plan, stage_ids: Sequence[int], *, is_head: bool) -> str:
    """Of the stored form, since a digest of a short credential would give it away."""
    stored = plan.stored_form()
    held = [stage for stage in stored["stages"] if stage["stage_id"] in stage_ids]
    if is_head:
        held += [_as_the_frontend_holds(stage) for stage in stored["stages"] if stage["stage_id"] not in stage_ids]
    shared = {key: value for key, value in stored["deploy"].items() if key != "stages"}
    return digest(json.dumps([held, shared, plan.pipeline_entry], default=str))


def _as_the_frontend_holds(stage: Mapping[str, Any]) -> dict[str, Any]:
    # The frontend admits media by the token budget, so a replica's may not shrink alone.
    own = {*REPLICA_SETTINGS} - {"max_num_batched_tokens"}
    engine_args = {key: value for key, value in stage["engine_args"].items() if key not in own}
    return {**stage, "engine_args": engine_args, "memory_share": None, "env": None}


def _ignores(placed: CheckResult, plan: Plan, flags: Sequence[str]) -> str:
    """A bundled file draws no warnings, and its copy would: they would fail a strict check of the manifests."""
    path = f"{CONFIG_FOLDER}/{DEPLOY_FILE}"
    copy = placed.again(serve_flags=[*flags, "--deploy-config", path], texts={path: plan.deploy_yaml()})
    before, after = ({it.rule for it in each.findings if it.severity == "warning"} for each in (placed, copy))
    if not (rules := sorted(after - before)):
        return ""
    return f"# For settings of the engine's bundled file.\n# omni-config: ignore-file[{', '.join(rules)}]\n"


def _files(deploy_file: str | None, entry: Mapping[str, Any] | None) -> dict[str, str]:
    texts = {DEPLOY_FILE: deploy_file, ENTRY_PATH: to_yaml(entry) if entry else None}
    files = {path: text for path, text in texts.items() if text}
    if sum(len(text.encode()) for text in files.values()) > _CONFIG_MAP_BYTES:
        raise LaunchError("The deploy file is larger than the 1 MiB that a ConfigMap holds.")
    return files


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
