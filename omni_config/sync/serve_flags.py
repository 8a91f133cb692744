"""The flags of `vllm serve --omni`."""

import argparse
import contextlib
import dataclasses
from typing import Any

from vllm_omni.entrypoints.cli.serve import OmniServeCommand

from omni_config.sync.installed import first_of, found, source, stage_reader
from omni_config.sync.schemas import field_names

_PARSER = first_of(
    "vllm_omni.utils.tracking_parser:TrackingArgumentParser", "vllm.utils.argparse_utils:FlexibleArgumentParser"
)
_add_vllm_flags = first_of(*(f"vllm.entrypoints.{it}.cli_args:make_arg_parser" for it in ("launchers", "openai")))
_as_mapping = first_of(
    *(f"vllm_omni.{it}:_convert_dataclasses_to_dict" for it in ("config.resolver", "entrypoints.utils"))
)
_ACTIONS = {
    argparse._StoreTrueAction: "true",
    argparse._StoreFalseAction: "false",
    argparse.BooleanOptionalAction: "toggle",
    argparse._AppendAction: "append",
}
_TYPES = {
    "int": "int",
    "float": "float",
    "human_readable_int": "size",
    "human_readable_int_or_auto": "size-or-auto",
    "loads": "json",
    "_json_object": "json-object",
    "_parse_stage_overrides": "json-object",
    "parse_dataclass": "json-object",
    "union_dict_and_str": "json-or-text",
    "_nonneg_finite_float": "non-negative",
}
# The server takes these out, or renames them, before the resolver sees the flags.
_TAKEN_BY_THE_SERVER = {
    "api_server_count",
    "collect_stage_metrics",
    "no_guardrails",
    "robot_openpi_idle_timeout",
}


def serve_parser() -> Any:
    return OmniServeCommand().subparser_init(_PARSER().add_subparsers(dest="subparser"))


def serve_flags() -> dict[str, dict[str, Any]]:
    server_reads = _names_read_by_the_server()
    stages = stage_reader()
    stage_flags = stages.stage_flags()
    of_the_api_server = {action.dest for action in _add_vllm_flags(_PARSER())._actions} | {"omni"}
    flags: dict[str, dict[str, Any]] = {}
    for action in serve_parser()._actions:
        if not action.option_strings or action.dest == "help":
            continue
        flag = flags.setdefault(action.dest, {"names": {}})
        flag["names"] |= dict.fromkeys(action.option_strings, _ACTIONS.get(type(action), "store"))
        if action.nargs != 0:
            flag |= _value_of(action)
        if action.dest in stage_flags:
            flag["for_stages"] = True
            if action.dest in server_reads:
                flag["for_server"] = True
        if action.dest not in _TAKEN_BY_THE_SERVER and not stages.diffusion_accepts(action.dest):
            flag["refused_by_diffusion"] = True
        if action.dest not in of_the_api_server:
            flag["refused_by_api_server"] = True
    return dict(sorted(flags.items()))


def _value_of(action: Any) -> dict[str, Any]:
    converters = _unwrap(action.type)
    names = [getattr(converter, "__name__", "") for converter in converters]
    value: dict[str, Any] = {"type": next((_TYPES[name] for name in names if name in _TYPES), "text")}
    if "<lambda>" in names and action.choices:
        value["type"] = "snake-case"
    if action.dest == "stage_overrides" and value["type"] == "text":
        # The engine parses the text later, and skips an empty one.
        value |= {"type": "json-object", "nullable": True}
    if "_optional_type" in names:
        value["nullable"] = True
    if action.nargs is not None:
        value["nargs"] = action.nargs
    if action.choices is not None:
        value["choices"] = sorted(action.choices, key=str)
    if "parse_dataclass" in names:
        value["keys"] = field_names(converters[-1].__defaults__[0])
        # The parsed object carries its defaults, and those beat the deploy file's values too.
        with contextlib.suppress(Exception):
            parsed = action.type("{}")
            value["fills"] = sorted(_as_mapping(parsed)) if dataclasses.is_dataclass(parsed) else []
    return value


def _unwrap(converter: Any) -> list[Any]:
    """A converter and, in turn, those that it wraps."""
    cells = [cell.cell_contents for cell in getattr(converter, "__closure__", None) or ()]
    return [converter, *(inner for cell in cells if callable(cell) for inner in _unwrap(cell))]


def _names_read_by_the_server() -> set[str]:
    return found(r"""\bargs\.(\w+)|getattr\(\s*(?:\w+\.)*args,\s*["'](\w+)""", source("entrypoints/openai"))
