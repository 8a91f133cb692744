"""What the rules need to know of the checks that the engine makes after it has resolved a config."""

import ast
import inspect
import re
import textwrap
import typing
from collections.abc import Iterator
from typing import Any

from vllm.config.kernel import MoEBackend
from vllm.config.model import _STR_DTYPE_TO_TORCH_DTYPE
from vllm.model_executor.layers.quantization import QuantizationMethods
from vllm.v1.attention.backends.registry import AttentionBackendEnum
from vllm_omni.diffusion import data as diffusion_data
from vllm_omni.diffusion import registry as diffusion_registry
from vllm_omni.diffusion.attention.backends.registry import DiffusionAttentionBackendEnum
from vllm_omni.distributed.omni_connectors.utils import initialization
from vllm_omni.distributed.omni_connectors.utils.config import TRANSFER_ENGINE_CONNECTOR_NAMES
from vllm_omni.engine import stage_init_utils
from vllm_omni.quantization import factory as quantization

from omni_config.sync.installed import PACKAGE, first_of, source
from omni_config.sync.schemas import field_names

_SETTINGS_HOLDER = re.compile("extra|cfg|config|option|setting", re.IGNORECASE)
_OTHER_HOLDER = re.compile("attr|info|meta")
_SETTING_NAME = re.compile("[a-z][a-z0-9_]+")


def rule_facts() -> dict[str, Any]:
    diffusion_engine = source("diffusion/diffusion_engine.py")
    llm_quantization = {*typing.get_args(QuantizationMethods), *quantization.QUANTIZATION_METHODS}
    return {
        "choices": {
            "llm": {
                "dtype": sorted({"auto", *_STR_DTYPE_TO_TORCH_DTYPE}),
                "quantization": sorted(llm_quantization),
                "attention_backend": sorted({"AUTO", *AttentionBackendEnum.__members__}),
                "moe_backend": sorted(typing.get_args(MoEBackend)),
            },
            "diffusion": {
                "dtype": _diffusion_dtypes(),
                "quantization": sorted({"none", *llm_quantization, *quantization._OVERRIDES}),
                "diffusion_attention_backend": sorted({"AUTO", *DiffusionAttentionBackendEnum.__members__}),
                "cache_backend": _cache_backends(),
            },
        },
        "diffusion_quality": list(first_of("vllm_omni.inputs.data:DIFFUSION_QUALITY_LEVELS", default=())),
        "cache_config_keys": _cache_config_keys(),
        "connector_extras": _connector_extras(),
        "transfer_engines": sorted(TRANSFER_ENGINE_CONNECTOR_NAMES),
        "port_steps": {
            "kv_transfer": initialization.KV_TRANSFER_PORT_OFFSET,
            "replica": initialization.KV_REPLICA_PORT_STRIDE,
            "rank": initialization.KV_RANK_PORT_STRIDE,
        },
        "platforms": sorted(path.parent.name for path in (PACKAGE / "platforms").glob("*/platform.py")),
        "read_before_launch": _variables_read_by(diffusion_data.normalize_omni_diffusion_kwargs),
        "host_weight_classes": _diffusion_classes_with("host_weight_restore_contract ="),
        "cache_config_readers": _diffusion_classes_with(r"od_config\.cache_config"),
        "ray_diffusion_workers": "ray_worker_env" in inspect.getsource(stage_init_utils.build_diffusion_config),
        "refuses_unbatched_sequences": "not self.supports_request_batch and _max_num_seqs(" in diffusion_engine,
        "unbatched_dlo_exception": "> 1 and not _uses_dlo_dp_concurrency(" in diffusion_engine,
    }


def _texts(tree: ast.AST) -> Iterator[str]:
    return (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str))


def _cache_backends() -> list[str]:
    # Read, not imported: the module pulls in every cache library.
    tree = ast.parse((PACKAGE / "diffusion" / "cache" / "selector.py").read_text("utf-8"))
    return sorted({text for node in ast.walk(tree) if isinstance(node, ast.Compare) for text in _texts(node)})


def _diffusion_dtypes() -> list[str]:
    tree = ast.parse(textwrap.dedent(inspect.getsource(diffusion_data.OmniDiffusionConfig.__post_init__)))
    tables = (node for node in ast.walk(tree) if isinstance(node, ast.Dict))
    return sorted(next(names for table in tables if "bfloat16" in (names := set(_texts(table)))))


def _variables_read_by(function: Any) -> list[str]:
    return sorted(set(re.findall(r'environ\.get\("(\w+)"', inspect.getsource(function))))


def _cache_config_keys() -> list[str]:
    """The declared keys, and the others that some backend asks the config object for."""
    asked = re.compile(r"""(?:getattr|hasattr)\(\s*[\w.]*(?:config|cfg),\s*"(\w+)"|cache_config(?:\.get\("|\.)(\w+)""")
    names = {quoted or dotted for quoted, dotted in asked.findall(source("diffusion/cache"))}
    names.update(field_names(diffusion_data.DiffusionCacheConfig))
    return sorted(name for name in names if not name.startswith("_"))


def _connector_extras() -> list[str]:
    """Names looked up in a mapping of settings by code that deals with connectors. Errs towards too many."""
    names: set[str] = set()
    for path in PACKAGE.rglob("*.py"):
        text = path.read_text("utf-8")
        if "omni_connectors" in path.parts or ("connector" in text and re.search(r"extra(\b|_c)", text)):
            names.update(_setting_names(ast.parse(text)))
    return sorted(name for name in names if _SETTING_NAME.fullmatch(name))


def _setting_names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            parts = [node.func, *node.args]
            # A local helper such as `_int("name", 5)` closes over the mapping.
            subject = "".join(map(ast.unparse, [node.func, *node.args[:1]]))
            is_helper = isinstance(node.func, ast.Name) and not _OTHER_HOLDER.search(subject)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            parts, is_helper = [node.value, node.slice], False
        elif isinstance(node, ast.Compare):
            parts, is_helper = [node.left, *node.comparators], False
        else:
            continue
        texts = [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]
        holders = (ast.unparse(part) for part in parts if not isinstance(part, ast.Constant))
        if texts and (is_helper or any(map(_SETTINGS_HOLDER.search, holders))):
            yield from texts


def _diffusion_classes_with(pattern: str) -> list[str]:
    """The diffusion pipelines whose model's source matches."""
    models = PACKAGE / "diffusion" / "models"
    paths = (path for path in models.rglob("*.py") if re.search(pattern, path.read_text("utf-8")))
    folders = {path.relative_to(models).parts[0] for path in paths}
    return sorted(name for name, (folder, *_) in diffusion_registry._DIFFUSION_MODELS.items() if folder in folders)
