"""The keywords of `Omni(...)` and `AsyncOmni(...)`, beyond those that are flags too."""

import ast
import dataclasses
import inspect
import textwrap
from collections.abc import Callable, Collection, Iterator
from typing import Any

from vllm_omni.config import omni_config as typed
from vllm_omni.engine.arg_utils import orchestrator_field_names
from vllm_omni.engine.async_omni_engine import AsyncOmniEngine
from vllm_omni.entrypoints.async_omni import AsyncOmni
from vllm_omni.entrypoints.omni import Omni
from vllm_omni.entrypoints.utils import prepare_stage_config_inputs


def keyword_table(flags: Collection[str]) -> dict[str, list[str]]:
    classes = dict.fromkeys(base for cls in (Omni, AsyncOmni, AsyncOmniEngine) for base in cls.__mro__)
    own = [cls.__init__ for cls in classes if cls.__module__.startswith("vllm_omni") and "__init__" in vars(cls)]
    constructors = list(map(_parsed, own))
    removed = {
        name for function in (*constructors, _parsed(prepare_stage_config_inputs)) for name in _refused(function)
    }
    read = {name for function in constructors for name in _read(function)} - removed
    orchestrator = {
        *orchestrator_field_names(),
        *(it.name for it in dataclasses.fields(typed.VllmOmniOrchestratorConfig)),
    }
    for_stages = typed._global_stage_cli_fields()
    return {
        "removed": sorted(removed),
        "for_the_constructor": sorted(read - for_stages - set(flags)),
        "for_stages": sorted(for_stages - set(flags)),
        "tolerated": sorted((orchestrator | typed._frontend_cli_fields()) - read - for_stages - set(flags) - removed),
        "only_for_the_server": sorted((typed._frontend_cli_fields() & set(flags)) - read - orchestrator),
    }


def _parsed(function: Callable[..., Any]) -> ast.AST:
    return ast.parse(textwrap.dedent(inspect.getsource(function)))


def _read(function: ast.AST) -> Iterator[str]:
    """Its parameters, and what it takes out of `kwargs`."""
    for node in ast.walk(function):
        match node:
            case ast.arguments(args=parameters, kwonlyargs=others):
                yield from (it.arg for it in (*parameters, *others) if it.arg != "self")
            case ast.Call(ast.Attribute(ast.Name("kwargs"), "get" | "pop"), [ast.Constant(str(name)), *_]):
                yield name


def _refused(function: ast.AST) -> Iterator[str]:
    """The names for which it raises as soon as they are there."""
    for node in ast.walk(function):
        match node:
            case ast.If(ast.Compare(ast.Constant(str(name)), [ast.In()]), [ast.Raise()]):
                yield name
            case ast.For(iter=ast.Tuple(names), body=[ast.If(ast.Compare(ops=[ast.In()]), [ast.Raise()])]):
                yield from map(ast.literal_eval, names)
