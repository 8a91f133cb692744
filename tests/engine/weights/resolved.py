"""Print the store settings that the engine resolves for each stage, given a JSON list of `vllm serve` commands."""

import json
import sys

from vllm_omni.config.resolver import resolve_omni_config
from vllm_omni.entrypoints.cli import serve
from vllm_omni.utils.tracking_parser import TrackingArgumentParser

SETTINGS = ("host_weight_runtime_mode", "host_weight_runtime_root", "dlo_host_registration_limit_gib", "pin_cpu_memory")


def settings_of(stage):
    return (
        {name: getattr(stage.diffusion_config, name) for name in SETTINGS} if hasattr(stage, "diffusion_config") else {}
    )


def resolve(argv):
    parser = TrackingArgumentParser()
    serve.OmniServeCommand().subparser_init(parser.add_subparsers(dest="subparser"))
    args = parser.parse_args(argv[argv.index("serve") :])
    inputs = serve.prepare_stage_config_inputs(args.model_tag, args.get_explicit_kwargs_dict(), trust_remote_code=None)
    resolved = resolve_omni_config(
        inputs.model,
        trust_remote_code=None,
        cli_overrides=inputs.kwargs,
        deploy_config_path=inputs.deploy_config_path,
        stage_overrides=inputs.stage_overrides,
        strategy_config_path=None,
    )
    return [settings_of(stage) for stage in resolved.stage_configs]


if __name__ == "__main__":
    print(json.dumps([resolve(argv) for argv in json.load(sys.stdin)]))
