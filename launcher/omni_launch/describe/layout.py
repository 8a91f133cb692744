"""Turns a checked deployment into process descriptions. Pure, so `--dry-run` shows what every backend runs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import omni_cpu
from omni_config import CheckResult, Plan, ServeFlags, StagePlan
from omni_config.model.occupancy import Demand
from omni_config.model.replicas import Replica, device_ids, devices_used
from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.policy import StartPolicy
from omni_launch.contracts.spec import LOCAL_HOST, HeadEndpoint, Lineup, Needs, Port, ProcessSpec, Recovery, temp_path
from omni_launch.describe.needs import indexes, longest_queue, needs_of

DEFAULT_PORT = 8000
DEPLOY_FILE = "deploy.yaml"

_INIT_TIMEOUTS = {"stage_init_timeout": 300, "init_timeout": 600}
_ROLE_FLAGS = ("omni", "model", "stage_id", "headless", "omni_master_address", "omni_master_port", "stage_overrides")

Overrides = Mapping[int, Mapping[str, Any]]


@dataclass(frozen=True)
class LayoutOptions:
    """The user's choices, which hold for every later check of the same run."""

    split: bool | None = None
    """None means split for a placed plan, and otherwise single."""
    master_address: str = "127.0.0.1"
    master_port: int = 26000
    """With `master_address`, used by the split layout unless the flags name others."""
    environ: Mapping[str, str] = field(default_factory=dict)
    """The caller's environment."""
    head_address: str | None = None
    """Where the supervisor reaches the head, if that listens on all interfaces of another machine."""
    self_contained: bool = False
    """Run the plan's own deploy file and flags instead of the user's, which may not be there."""
    policy: StartPolicy = field(default_factory=StartPolicy)
    warm: bool = False


def describe(checked: CheckResult, options: LayoutOptions) -> Lineup:
    return _ProcessLayout(checked, options).lineup()


def plan_of(checked: CheckResult, needed_by: str) -> Plan:
    if checked.plan is None:
        raise LaunchError(f"{needed_by} needs the model's stages, and its pipeline is unknown: add --pipeline KEY.")
    return checked.plan


def overrides_flag(flags: ServeFlags, *layers: Overrides) -> list[str]:
    """The typed `--stage-overrides` with more settings merged in."""
    typed = flags.get("stage_overrides") or {}
    merged = dict(json.loads(typed) if isinstance(typed, str) else typed)
    for layer in layers:
        for stage_id, settings in layer.items():
            merged[str(stage_id)] = {**merged.get(str(stage_id), {}), **settings}
    return ["--stage-overrides", json.dumps(merged)] if merged else []


class _ProcessLayout:
    def __init__(self, checked: CheckResult, options: LayoutOptions) -> None:
        assert checked.release is not None
        self.plan = checked.plan
        self.stages = checked.plan.stages if checked.plan else []
        self.platform = checked.inputs.platform
        self.options = options
        self.typed = flags = checked.flags
        self.flags = checked.plan_flags if options.self_contained else flags
        self.model = flags.model or checked.inputs.model
        self.switches = checked.release.switches
        self.replicas = checked.replicas
        # With --stage-id, the one role runs here wherever --place would put it.
        self.placement = None if "stage_id" in flags else checked.placement
        self.head_host = self.placement.frontend if self.placement else LOCAL_HOST
        self.split = bool(self.placement) if options.split is None else options.split
        if self.split or checked.inputs.place:
            plan_of(checked, "--place" if checked.inputs.place else "--layout split")
        # This machine's device mask says nothing about the others; each role inherits its own host's.
        self.mask = None if self.placement else options.environ.get("CUDA_VISIBLE_DEVICES")
        self.master = (
            str(flags.get("omni_master_address") or options.master_address),
            int(flags.get("omni_master_port") or options.master_port),
        )

    def lineup(self) -> Lineup:
        plan, flags = self.plan, self.typed
        assert self.model is not None
        if self.split:
            roles = self._split()
        elif "stage_id" in flags:
            roles = [self._one_role(str(flags.get("stage_id")))]
        else:
            roles = [(self._process("server", [], is_head=True, stages=self.stages), list(self.replicas))]

        processes = [spec for spec, _ in roles]
        seats = [(spec.host, spec.devices) for spec in processes]
        if "stage_id" in flags and self.platform != "cpu":
            # The stages of other launchers may share this machine, and then load in turn too.
            seats = [(replica.host or LOCAL_HOST, replica.visible) for replica in self.replicas]
        queue = max(longest_queue(seats), self.options.policy.queue_length(plan) if plan else 1)
        typed = {name: flags.get(name) for name in _INIT_TIMEOUTS if name in flags}
        timeouts = _INIT_TIMEOUTS | typed
        if queue > 1:
            # A stage's wait includes its time in the queue, so neither limit may undercut the one that was typed.
            raised = {name: max([timeouts[name] * queue, *typed.values()]) for name in timeouts if name not in typed}
            added = [token for name, value in raised.items() for token in (f"--{name.replace('_', '-')}", str(value))]
            processes = [replace(spec, argv=(*spec.argv, *added)) if spec.is_head else spec for spec in processes]
            timeouts |= raised

        has_head = processes[0].is_head
        distributed = self.split or "stage_id" in flags
        own_stages = {stage_id for spec in processes for stage_id in spec.stages}
        return Lineup(
            processes=tuple(processes),
            endpoint=self._endpoint() if has_head else None,
            master=self.master if distributed else None,
            external_stages={
                stage.stage_id: self._recovery(stage)
                for stage in self.stages
                if has_head and stage.stage_id not in own_stages
            },
            needs={
                host: self._needs(host, roles, distributed) for host in dict.fromkeys(spec.host for spec in processes)
            },
            init_timeout=max(timeouts.values()),
            heartbeat_timeout=flags.get("omni_heartbeat_timeout") or 30,
            model=self.model,
            pipeline=plan.pipeline if plan else "",
            outputs=tuple(stage.final_output_type for stage in self.stages),
        )

    def _split(self) -> list[tuple[ProcessSpec, list[Replica]]]:
        frontend = self._frontend()
        # The frontend's INFO lines are the only sign that a replica has attached.
        if self.options.environ.get("VLLM_LOGGING_LEVEL", "INFO").upper() not in ("INFO", "DEBUG"):
            frontend = replace(frontend, env=frontend.env | {"VLLM_LOGGING_LEVEL": "INFO"})
        roles: list[tuple[ProcessSpec, list[Replica]]] = [(frontend, [])]
        for stage in self.stages:
            replicas = self._replicas(stage)
            for replica in replicas:
                devices = indexes(replica.visible, self.mask)
                self._refuse_hidden_devices(stage, devices)
                name, own = f"stage-{stage.stage_id}", {}
                if len(replicas) > 1:
                    # The frontend waits for `num_replicas`; each process starts one, on its part of `devices`.
                    name = f"{name}-r{replica.number}"
                    listed = {"devices": replica.listed} if replica.listed else {}
                    own = {stage.stage_id: {"num_replicas": 1, **listed}}
                spec = self._headless(name, stage, own)
                roles.append((replace(spec, host=replica.host or LOCAL_HOST, devices=devices), [replica]))
        return roles

    def _one_role(self, stage_id: str) -> tuple[ProcessSpec, list[Replica]]:
        stage = next((stage for stage in self.stages if str(stage.stage_id) == stage_id), None)
        if stage is None:
            return self._unknown_stage(int(stage_id)) if stage_id.isdecimal() else self._frontend(), []
        name = f"stage-{stage.stage_id}"
        replicas = self._replicas(stage)
        if self.typed.get("headless"):
            devices = indexes(devices_used(replicas), self.mask)
            return replace(self._headless(name, stage, {}), devices=devices), replicas
        spec = self._process(name, self._joining(stage_id), is_head=True, stages=[stage])
        return replace(spec, stage_id=stage.stage_id), replicas

    def _unknown_stage(self, stage_id: int) -> ProcessSpec:
        is_head = not self.typed.get("headless")
        arguments = [*([] if is_head else self._as_headless()), *self._joining(str(stage_id))]
        spec = self._process(f"stage-{stage_id}", arguments, is_head=is_head, stages=[])
        return replace(spec, stage_id=stage_id, stages=(stage_id,))

    def _frontend(self) -> ProcessSpec:
        return self._process("frontend", self._joining(self.switches.frontend_stage_id), is_head=True, stages=[])

    def _headless(self, name: str, stage: StagePlan, own: Overrides) -> ProcessSpec:
        arguments = [*self._as_headless(), *self._joining(str(stage.stage_id))]
        spec = self._process(name, arguments, is_head=False, stages=[stage], own=own)
        spec = replace(spec, demand=None if self.platform == "cpu" else Demand(stage.stage_id))
        # The engine applies a stage's `env` only to the stages that a head starts.
        return replace(spec, env=spec.env | stage.env, stage_id=stage.stage_id, recovery=self._recovery(stage))

    def _as_headless(self) -> list[str]:
        """Unlike any other stage, a headless one keeps no statistics unless asked, and the metrics then read 0."""
        is_decided = "log_stats" in self.flags or "disable_log_stats" in self.flags
        return ["--headless"] if is_decided else ["--log-stats", "--headless"]

    def _joining(self, stage_id: str) -> list[str]:
        address, port = self.master
        return ["--stage-id", stage_id, "--omni-master-address", address, "--omni-master-port", str(port)]

    def _process(
        self, name: str, arguments: list[str], *, is_head: bool, stages: list[StagePlan], own: Overrides | None = None
    ) -> ProcessSpec:
        files, deploy = {}, []
        if self.options.self_contained and self.plan and self.plan.deploy:
            files = {DEPLOY_FILE: self.plan.deploy_yaml()}
            deploy = ["--deploy-config", temp_path(DEPLOY_FILE)]
        # The engine refuses an API server count on a process that has no API server.
        passed = self.flags.without(*_ROLE_FLAGS, *([] if is_head else ["api_server_count"]))
        from_policy = self.options.policy.stage_overrides(self.plan) if self.plan else {}
        overrides = overrides_flag(self.flags, from_policy, self._executors(), own or {})
        return ProcessSpec(
            name=name,
            argv=("vllm", "serve", str(self.model), "--omni", *deploy, *passed, *overrides, *arguments),
            env=self._environment(),
            host=self.head_host,
            is_head=is_head,
            stages=tuple(stage.stage_id for stage in stages),
            files=files,
            template_env=self._environment() if self.options.warm else None,
            unix_socket=self.typed.get("uds") if is_head else None,
        )

    def _executors(self) -> Overrides:
        """The frontend builds each LLM stage's config too, and vLLM picks no executor for GPUs that it cannot see."""
        return {
            stage.stage_id: {"distributed_executor_backend": "mp"}
            for stage in self.stages
            if self.placement
            and self.placement.hosts[stage.stage_id] != self.head_host
            and self.platform == "cuda"
            and stage.execution_type != "diffusion"
            and stage.world_size > 1
            and not stage.engine_args.get("distributed_executor_backend")
        }

    def _environment(self) -> dict[str, str]:
        on_cpu = {omni_cpu.PLATFORM_VARIABLE: "cpu"} if self.platform == "cpu" else {}
        variables = omni_cpu.environment(self.plan) if self.plan else on_cpu
        allowed = self.options.environ.get("VLLM_PLUGINS")
        if allowed is not None:
            variables["VLLM_PLUGINS"] = f"{allowed},omni_live{',omni_cpu' if variables else ''}".lstrip(",")
        if self.mask is not None:
            variables["CUDA_VISIBLE_DEVICES"] = self.mask
        return variables

    def _replicas(self, stage: StagePlan) -> list[Replica]:
        return [replica for replica in self.replicas if replica.stage_id == stage.stage_id]

    def _refuse_hidden_devices(self, stage: StagePlan, devices: tuple[str, ...]) -> None:
        if self.mask is None or (self.platform == "cpu" and not self.mask):
            return
        count = len(device_ids(self.mask))
        for device in devices:
            if device.isdecimal() and int(device) >= count:
                raise LaunchError(
                    f"Stage {stage.stage_id} uses device {device}, counting from 0, "
                    f"but CUDA_VISIBLE_DEVICES lists {count}: change `devices` or make more GPUs visible."
                )

    def _recovery(self, stage: StagePlan) -> Recovery:
        if stage.execution_type != "diffusion":
            return "replica"
        return "replica-if-detached" if self.switches.diffusion_replica_reattaches else "deployment"

    def _http_port(self) -> int:
        return int(self.typed.get("port")) if "port" in self.typed else DEFAULT_PORT

    def _needs(self, host: str, roles: list[tuple[ProcessSpec, list[Replica]]], distributed: bool) -> Needs:
        here = [each for spec, replicas in roles if spec.host == host for each in replicas]
        needs = needs_of(self.plan, here, self.mask) if self.plan else Needs(self.platform)
        head = roles[0][0]
        if not head.is_head or head.host != host:
            return needs
        ports = [] if head.unix_socket else [Port(self.typed.get("host") or "", self._http_port(), "--port")]
        ports += [Port(*self.master, "--omni-master-port")] if distributed else []
        return replace(needs, ports=tuple(ports), unix_socket=head.unix_socket)

    def _endpoint(self) -> HeadEndpoint:
        flags = self.typed
        host = flags.get("host") or "0.0.0.0"
        loopback = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host)
        return HeadEndpoint(
            host=(self.options.head_address or loopback) if loopback else host,
            port=self._http_port(),
            uds=flags.get("uds"),
            tls=bool(flags.get("ssl_certfile")),
            needs_client_certificate=flags.get("ssl_cert_reqs") == 2,
            counts_requests=not flags.get("disable_log_stats"),
        )
