"""The engine's own parser, resolver and device checks, run in this process with no model loaded."""

import contextlib
import copy
import dataclasses
import enum
import functools
import io
import json
import logging
import uuid
import warnings
from pathlib import Path
from unittest import mock

from vllm_omni.config import stage_config
from vllm_omni.config.omni_config import extract_diffusion_stage_config_kwargs
from vllm_omni.config.resolver import resolve_omni_config
from vllm_omni.config.yaml_util import load_yaml_config, to_dict
from vllm_omni.engine import stage_init_utils as init
from vllm_omni.engine.arg_utils import OmniEngineArgs
from vllm_omni.entrypoints.cli import serve
from vllm_omni.entrypoints.utils import prepare_stage_config_inputs
from vllm_omni.platforms import current_omni_platform
from vllm_omni.utils.tracking_parser import TrackingArgumentParser

BUNDLED = stage_config._DEPLOY_DIR

_LLM_KEYS = {field.name for field in dataclasses.fields(OmniEngineArgs)}
# Start-up code and the API server read these from the stage's config.
_READ_BESIDE_THE_WORKER = {"custom_voice_dir", "model_arch", "model_subdir", "tokenizer_subdir"}
# The server takes these out of the flags before it builds the engine.
_SERVER_KEYS = ("model", "robot_openpi_idle_timeout", "collect_stage_metrics", "enable_ar_profiler", "tokenizer")


class RefusedError(Exception):
    """`late` is true if the resolver had passed and a device check then failed."""

    def __init__(self, cause, late=False):
        super().__init__(f"{type(cause).__name__}: {cause}")
        self.late = late


class Choice:
    """A member of an enum, which a file may give by its name or by its value."""

    def __init__(self, member):
        self._member = member

    def __eq__(self, other):
        return repr(other) == repr(self) or other in (self._member.name, self._member.value)

    def __repr__(self):
        return repr(self._member)


def stub_model(folder, model_type=None, **files):
    """A folder that the engine's detection takes for a model. `files` maps a JSON file's stem to its content."""
    folder.mkdir(parents=True, exist_ok=True)
    for stem, content in ({"config": {"model_type": model_type}} if model_type else files).items():
        (folder / f"{stem}.json").write_text(json.dumps(content))
    return str(folder)


def resolve(model, flags=(), platform="cuda"):
    """The engine's resolution of `vllm serve MODEL --omni FLAGS`. Raises RefusedError."""
    try:
        with _as_if_on(platform):
            args = _parse(model, flags)
            kwargs = {key: value for key, value in args.get_explicit_kwargs_dict().items() if key not in _SERVER_KEYS}
            inputs = prepare_stage_config_inputs(model, kwargs, trust_remote_code=kwargs.get("trust_remote_code"))
            resolution = resolve_omni_config(
                model,
                trust_remote_code=inputs.trust_remote_code,
                cli_overrides=inputs.kwargs,
                deploy_config_path=inputs.deploy_config_path,
                stage_overrides=inputs.stage_overrides,
                strategy_config_path=inputs.strategy_config_path,
            )
    except (Exception, SystemExit) as error:
        raise RefusedError(error) from error
    return resolution, args


def engine_config(model, flags=(), platform="cuda"):
    """What each stage would be started with, as plain data. Raises RefusedError."""
    resolution, args = resolve(model, flags, platform)
    try:
        with _as_if_on(platform):
            replicas, devices = init.compute_replica_layout(resolution.stage_configs)
            transfer = init.load_omni_transfer_config_for_model(model, resolution.config_path)
            stages = [
                _stage(stage, args, replicas[index], devices.get(index))
                for index, stage in enumerate(resolution.stage_configs)
            ]
    except Exception as error:
        raise RefusedError(error, late=True) from error
    links = {
        ends: {"name": spec.name, "extra": {key: item for key, item in spec.extra.items() if key != "wakeup_scope"}}
        for ends, spec in (transfer.connectors if transfer else {}).items()
    }
    policy = resolution.omni_lb_policy or args.omni_lb_policy
    return {"pipeline": resolution.pipeline_config.model_type, "stages": stages, "links": links, "policy": policy}


def plain(value):
    if isinstance(value, enum.Enum):
        return Choice(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value) if field.init}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(item) for item in value]
    if hasattr(value, "get_name"):
        return value.get_name()
    return value if isinstance(value, str | int | float | None) else repr(value)


def _stage(stage, args, replicas, replica_devices):
    projected = init._project_omni_stage_engine_args(stage)
    projected.pop("model_path_resolver", None)
    beside = {key: projected[key] for key in _READ_BESIDE_THE_WORKER & projected.keys()}
    if stage.stage_type == "diffusion":
        passed = extract_diffusion_stage_config_kwargs(projected, stage_id=0, include_engine_adapter_metadata=True)
        passed = {key: value for key, value in passed.items() if key not in ("host", "port")}
    else:
        has_tokenizer = "tokenizer" in projected or "tokenizer_subdir" in projected
        init.apply_cli_tokenizer(projected, cli_tokenizer=args.tokenizer, stage_defines_tokenizer=has_tokenizer)
        init._check_stage_device_layout(stage, projected)
        passed = {key: value for key, value in projected.items() if key in _LLM_KEYS}
    runtime, pooling = stage.runtime_config, stage.pooling_config
    is_pooling = stage.stage_type != "diffusion" and (pooling.runner or "").lower() == "pooling"
    return {
        "stage_id": stage.stage_id,
        "model_stage": stage.model_stage,
        "execution_type": stage.stage_pipeline_config.execution_type.value,
        "input_sources": stage.input_sources,
        "final_output_type": stage.final_output_type if stage.final_output else None,
        "scheduler_cls": stage.scheduler_cls,
        "model_runner": "v2" if stage.model_config.use_v2_model_runner else "v1",
        "async_chunk": stage.connector_config.async_chunk,
        "devices": runtime.devices,
        "num_replicas": replicas,
        "replica_devices": replica_devices or [runtime.devices],
        "world_size": init.get_stage_devices_per_replica(stage),
        "env": {name: str(value) for name, value in (runtime.env or {}).items()},
        "default_sampling_params": plain(stage.model_config.default_sampling_params or {}),
        "engine_args": plain(passed | beside),
        "pooling": repr(pooling.default_pooling_params) if is_pooling else None,
        "cuda_mps": getattr(runtime, "cuda_mps", False),
    }


@functools.cache
def _parser():
    parser = TrackingArgumentParser()
    serve.OmniServeCommand().subparser_init(parser.add_subparsers(dest="subparser"))
    return parser


def _parse(model, flags):
    args = _parser().parse_args(["serve", model, "--omni", *map(str, flags)])
    serve.OmniServeCommand().validate(args)
    # `cmd` rewrites some flags before it starts the server.
    starters = dict.fromkeys(["uvloop", "omni_run_server", "run_headless", "log_logo"], mock.Mock())
    with mock.patch.multiple(serve, **starters):
        serve.OmniServeCommand.cmd(args)
    return args


@functools.lru_cache(maxsize=512)
def _loaded(path, content):
    return to_dict(load_yaml_config(path))


@contextlib.contextmanager
def _as_if_on(platform):
    """Also keeps the engine quiet, and spares it parsing an unchanged file again, which is most of its time."""
    logging.disable(logging.ERROR)
    try:
        with (
            mock.patch.object(current_omni_platform, "device_name", platform, create=True),
            mock.patch.object(stage_config, "load_yaml_config", lambda path: _loaded(path, Path(path).read_bytes())),
            mock.patch.object(stage_config, "to_dict", copy.deepcopy),
            # A KV transfer config draws an id.
            mock.patch("uuid.uuid4", return_value=uuid.UUID(int=0)),
            contextlib.redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        logging.disable(logging.NOTSET)
