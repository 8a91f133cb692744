"""What the installed engine is made of. Releases keep things in different modules, or lack them."""

import importlib
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import vllm_omni

PACKAGE = Path(vllm_omni.__file__).parent


def first_of(*names: str, default: Any = None) -> Any:
    """The first that exists of some `module:attribute`."""
    for module, _, attribute in (name.partition(":") for name in names):
        try:
            return getattr(importlib.import_module(module), attribute)
        except (ModuleNotFoundError, AttributeError):
            continue
    return default


@cache
def source(*folders: str) -> str:
    """The text of some files or folders of the package, as far as they exist."""
    paths = [PACKAGE / folder for folder in folders]
    files = [file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
    return "\n".join(file.read_text("utf-8") for file in files if file.exists())


def found(pattern: str, text: str) -> set[str]:
    """Whatever any group of the pattern matches."""
    return {group for match in re.finditer(pattern, text) for group in match.groups() if group}


def can_be_resolved() -> bool:
    """Before this table, pipelines came from files and several loaders, which the compiler does not reproduce."""
    return first_of("vllm_omni.config.pipeline_registry:OMNI_PIPELINES") is not None


def stage_reader() -> ModuleType:
    """The module that knows how this release starts a stage: from a typed config, or from a dictionary."""
    is_typed = find_spec("vllm_omni.config.resolver") is not None
    return importlib.import_module(f"omni_config.sync.{'typed' if is_typed else 'dictionary'}_stages")
