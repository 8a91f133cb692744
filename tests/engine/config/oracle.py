"""The engine's own parser, resolver and device checks, run in this process with no model loaded."""

import contextlib
import copy
import functools
import importlib.util
import io
import logging
import re
import uuid
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from vllm_omni.config import stage_config
from vllm_omni.config.yaml_util import load_yaml_config, to_dict
from vllm_omni.engine import stage_init_utils as init
from vllm_omni.entrypoints.cli import serve
from vllm_omni.platforms import current_omni_platform
from vllm_omni.utils.tracking_parser import TrackingArgumentParser

from tests.recorded.inputs import stub_model
from tests.recorded.plans import connector

__all__ = ["BUNDLED", "IS_TYPED", "RefusedError", "as_started", "construct", "engine_config", "resolve", "stub_model"]

BUNDLED = stage_config._DEPLOY_DIR
IS_TYPED = importlib.util.find_spec("vllm_omni.config.resolver") is not None

_stages = importlib.import_module(f"tests.engine.config.{'typed' if IS_TYPED else 'dictionary'}_stages")


class RefusedError(Exception):
    """`late` is true if the resolver had passed and a device check then failed."""

    def __init__(self, cause, late=False):
        super().__init__(f"{type(cause).__name__}: {cause}")
        self.late = late


def resolve(model, flags=(), platform="cuda"):
    """The engine's resolution of `vllm serve MODEL --omni FLAGS`. Raises RefusedError."""
    try:
        with _as_if_on(platform):
            args = _parse(model, flags)
            resolution = _stages.resolve(model, args)
    except (Exception, SystemExit) as error:
        raise RefusedError(error) from error
    return resolution, args


class _Resolved(BaseException):
    """Ends a constructor once it has resolved its stages."""


def construct(constructor, model, keywords, platform="cuda"):
    """The resolution that `Omni` or `AsyncOmni` comes to, before it starts a stage. Raises RefusedError."""
    from vllm_omni.engine.omni_engine_base import OmniEngineBase

    resolve_stages = OmniEngineBase._resolve_stage_configs

    def resolve_and_end(engine, *arguments, **options):
        resolve_stages(engine, *arguments, **options)
        raise _Resolved(engine._config_resolution, SimpleNamespace(tokenizer=engine.tokenizer, omni_lb_policy="random"))

    try:
        with _as_if_on(platform), mock.patch.object(OmniEngineBase, "_resolve_stage_configs", resolve_and_end):
            constructor(model=model, **copy.deepcopy(keywords))
    except _Resolved as resolved:
        return resolved.args
    except Exception as error:
        raise RefusedError(error) from error
    raise AssertionError("the constructor resolved no stages")


def engine_config(model, flags=(), platform="cuda"):
    """What each stage would be started with, as plain data. Raises RefusedError."""
    return as_started(model, *resolve(model, flags, platform), platform)


def as_started(model, resolution, args, platform="cuda"):
    try:
        with _as_if_on(platform):
            replicas, devices = init.compute_replica_layout(resolution.stage_configs)
            transfer = init.load_omni_transfer_config_for_model(model, resolution.config_path)
            stages = [
                _stages.describe(stage, args, replicas[index], devices.get(index))
                for index, stage in enumerate(resolution.stage_configs)
            ]
    except Exception as error:
        raise RefusedError(error, late=True) from error
    links = {ends: connector(spec.name, spec.extra) for ends, spec in (transfer.connectors if transfer else {}).items()}
    policy = resolution.omni_lb_policy or args.omni_lb_policy
    return {"pipeline": resolution.pipeline_config.model_type, "stages": stages, "links": links, "policy": policy}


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


def _files_of(platform):
    """The platform's class cannot be imported without its device."""
    source = (BUNDLED.parent / "platforms" / platform / "platform.py").read_text()
    return re.search(r'def get_default_stage_config_path.*\s+return "(.*)"', source)[1]


@contextlib.contextmanager
def _as_if_on(platform):
    """Also keeps the engine quiet, and spares it parsing an unchanged file again, which is most of its time."""
    own_files = functools.partial(_files_of, platform)
    logging.disable(logging.ERROR)
    try:
        with (
            mock.patch.object(current_omni_platform, "device_name", platform, create=True),
            mock.patch.object(current_omni_platform, "get_default_stage_config_path", own_files, create=True),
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
