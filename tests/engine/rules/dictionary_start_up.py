"""The start-up checks of a release that starts stages from dictionaries, without a model or a device."""

import os
import types
from unittest import mock

from vllm_omni.distributed.omni_connectors.factory import OmniConnectorFactory
from vllm_omni.distributed.omni_connectors.utils import config as connector_config
from vllm_omni.engine import stage_init_utils as init
from vllm_omni.engine import stage_runtime
from vllm_omni.engine.stage_engine_startup import get_headless_replica_devices
from vllm_omni.platforms import current_omni_platform

from tests.engine.config import oracle
from tests.engine.config.dictionary_stages import devices_of, llm_arguments, without_downloads
from tests.engine.rules.worker_checks import check_diffusion_config, check_llm_settings

_DEVICES = ",".join(map(str, range(16)))


def start_up(model, flags, platform):
    """The plan of each stage. Raises what the engine raises."""
    resolution, args = oracle.resolve(model, flags, platform)
    stages = list(resolution.stage_configs)
    with oracle._as_if_on(platform), without_downloads():
        if args.stage_id is not None:
            own = {stage.stage_id: stage for stage in stages}[args.stage_id]
            if args.headless:
                get_headless_replica_devices(own, args.stage_id, args.omni_dp_size_local)
        plans = _stage_plans(model, resolution, args)
        for replica in (replica for plan in plans for replica in plan.replicas):
            devices = devices_of(replica.stage_cfg)
            if replica.metadata.stage_type == "diffusion":
                _launch_diffusion(model, replica, devices)
            elif spec := replica.stage_connector_spec:
                # The name is looked up for real. The classes would open sockets, so none is built.
                with mock.patch.dict(
                    OmniConnectorFactory._registry, dict.fromkeys(OmniConnectorFactory._registry, dict)
                ):
                    OmniConnectorFactory.create_connector(connector_config.ConnectorSpec(**spec))
    return plans


def starved_stages(plans):
    """The stages that are fed chunks and would not take them."""
    receives = getattr(connector_config, "stage_receives_chunks", lambda _: True)
    starved = []
    for replica in (plan.replicas[0] for plan in plans):
        is_chunked = replica.stage_cfg.engine_args.get("async_chunk") and replica.metadata.engine_input_source
        config = types.SimpleNamespace(async_chunk=True, stage_connector_config=replica.stage_connector_spec)
        if is_chunked and not receives(config):
            starved.append(replica.metadata.stage_id)
    return starved


def _stage_plans(model, resolution, args):
    is_head = args.stage_id is not None and not args.headless
    runtime = object.__new__(stage_runtime.DistStageRuntime if is_head else stage_runtime.StageRuntime)
    stages = list(resolution.stage_configs)
    vars(runtime).update(
        _model=model,
        _stage_configs=stages,
        _config_path=resolution.config_path,
        _async_chunk=stages[0].engine_args.get("async_chunk", False),
        _tokenizer=None,
        _single_stage_id_filter=args.stage_id,
        _omni_dp_size_local=args.omni_dp_size_local,
    )
    with (
        mock.patch.multiple(stage_runtime, prepare_engine_environment=mock.Mock(), build_vllm_config=_vllm_config),
        # It imports the models' own code, which takes long and checks nothing here.
        mock.patch.object(init, "importlib"),
    ):
        return runtime._prepare_stage_plans()


def _vllm_config(stage, model, *, engine_args_dict, **_):
    check_llm_settings(model, llm_arguments(stage, engine_args_dict))
    return mock.Mock(), None


def _launch_diffusion(model, replica, devices):
    visible = {"VISIBLE_TO_THE_STAGE": devices or _DEVICES}
    with (
        mock.patch.dict(os.environ, visible),
        mock.patch.object(current_omni_platform, "device_control_env_var", *visible, create=True),
    ):
        check_diffusion_config(init.build_diffusion_config(model, replica.stage_cfg, replica.metadata))
