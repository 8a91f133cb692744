"""The start-up checks of a release with typed stages, as far as they run without a model or a device."""

import os
import types
from unittest import mock

from vllm_omni.distributed.omni_connectors.factory import OmniConnectorFactory
from vllm_omni.distributed.omni_connectors.utils.config import ConnectorSpec, stage_receives_chunks
from vllm_omni.distributed.omni_connectors.utils.initialization import resolve_connector_spec
from vllm_omni.engine import stage_init_utils as init
from vllm_omni.engine import stage_runtime
from vllm_omni.engine.stage_engine_startup import get_headless_replica_devices
from vllm_omni.entrypoints.openai.api_server import _should_serve_duplex
from vllm_omni.platforms import current_omni_platform

from tests.engine.config import oracle
from tests.engine.rules.worker_checks import check_diffusion_config, check_llm_settings

_DEVICES = ",".join(map(str, range(16)))


def start_up(model, flags, platform):
    """The plan of each stage. Raises what the engine raises."""
    resolution, args = oracle.resolve(model, flags, platform)
    with oracle._as_if_on(platform):
        runtime = _runtime(model, resolution, args)
        plans = _stage_plans(runtime)
        if not args.headless:
            _should_serve_duplex(model, {"deploy_config": args.deploy_config})
        else:
            get_headless_replica_devices(resolution.stage_by_id(args.stage_id), args.stage_id, args.omni_dp_size_local)
        for replica in (replica for plan in plans for replica in plan.replicas):
            _open_connector(replica)
            if replica.metadata.stage_type == "diffusion":
                _launch_diffusion(model, replica)
            elif replica.launch_mode == "local" and not args.headless:
                _start_mps(runtime, replica, platform)
    return plans


def starved_stages(plans):
    """The stages that are fed chunks and would not take them."""
    starved = []
    for replica in (plan.replicas[0] for plan in plans):
        chunked = replica.stage_cfg.connector_config.async_chunk and replica.stage_cfg.input_sources
        config = types.SimpleNamespace(async_chunk=True, stage_connector_config=replica.stage_connector_spec)
        starved += [replica.metadata.stage_id] * bool(chunked and not stage_receives_chunks(config))
    return starved


def _runtime(model, resolution, args):
    is_head = args.stage_id is not None and not args.headless
    runtime = object.__new__(stage_runtime.DistStageRuntime if is_head else stage_runtime.StageRuntime)
    stages = list(resolution.stage_configs)
    vars(runtime).update(
        _model=model,
        _stage_configs=stages,
        _config_path=resolution.config_path,
        _async_chunk=stages[0].connector_config.async_chunk,
        _tokenizer=None,
        _client_count=1,
        _parallel_stage_init=False,
        _api_process_rank=0,
        _single_stage_id_filter=args.stage_id,
        _omni_dp_size_local=args.omni_dp_size_local,
        _init_visible_devices_baseline=None,
        _mps_servers={},
    )
    return runtime


def _stage_plans(runtime):
    with (
        mock.patch.multiple(
            stage_runtime,
            prepare_engine_environment=mock.Mock(),
            build_engine_args_dict_from_omni_stage_config=lambda stage, *_, **__: _projected(stage),
            build_vllm_config=_vllm_config_without_a_model,
        ),
        mock.patch.object(runtime, "_prepare_replica_vllm_config", lambda config, *_, **__: config),
        # These import the models' own code, which takes long and checks nothing here.
        mock.patch.object(init, "_resolve_omni_metadata_hook"),
    ):
        return runtime._prepare_stage_plans()


def _projected(stage):
    return init._project_omni_stage_engine_args(stage)


def _vllm_config_without_a_model(stage, model, *, engine_args_dict, **_):
    """The parts of vLLM's config that can be built, and so checked, from the settings alone."""
    settings = {key: value for key, value in engine_args_dict.items() if value is not None}
    init._check_stage_device_layout(stage, settings)
    check_llm_settings(model, settings)
    return types.SimpleNamespace(kv_transfer_config=settings.get("kv_transfer_config")), None


def _open_connector(replica):
    if spec := replica.stage_connector_spec:
        role, stage_id = spec["extra"].get("role"), replica.metadata.stage_id
        resolved = resolve_connector_spec(
            ConnectorSpec(**spec), stage_id=stage_id, role=role, replica_id=replica.replica_id
        )
        # The name is looked up for real. The classes would open sockets, so none is built.
        with mock.patch.dict(OmniConnectorFactory._registry, dict.fromkeys(OmniConnectorFactory._registry, dict)):
            OmniConnectorFactory.create_connector(resolved)


def _start_mps(runtime, replica, platform):
    """The engine checks `cuda_mps` only as it spawns a replica. No daemon is started here."""
    settings = replica.metadata.runtime_cfg
    if getattr(settings, "cuda_mps", False):
        with (
            mock.patch.object(current_omni_platform, "is_cuda", return_value=platform == "cuda"),
            mock.patch.object(current_omni_platform, "device_control_env_var", "VISIBLE_TO_THE_STAGE", create=True),
            mock.patch.multiple(stage_runtime, physical_gpu_uuid=str, CudaMPSServer=mock.Mock()),
        ):
            devices = runtime._resolve_replica_physical_devices(replica.metadata.stage_id, settings)
            runtime._mps_environment(devices, settings)


def _launch_diffusion(model, replica):
    visible = {"VISIBLE_TO_THE_STAGE": replica.stage_cfg.runtime_config.devices or _DEVICES}
    with (
        mock.patch.dict(os.environ, visible),
        mock.patch.object(current_omni_platform, "device_control_env_var", *visible, create=True),
        mock.patch.object(init, "_resolve_model_tokenizer_paths", lambda model, _: model),
        mock.patch.object(init, "_resolve_model_path", lambda model, _: model),
        mock.patch("vllm_omni.diffusion.data.OmniDiffusionConfig._resolve_master_port"),
    ):
        config = init.build_diffusion_config(model, replica.stage_cfg, replica.metadata)
    check_diffusion_config(config)
