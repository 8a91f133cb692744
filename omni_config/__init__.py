"""Compiles and checks vLLM-Omni deployments without importing the engine."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from omni_config.api import CheckResult, check, compile_plan, diagnose, release_switches
    from omni_config.diagnosis.findings import Diagnosis
    from omni_config.diff.results import compare
    from omni_config.model.findings import ConfigError, Finding
    from omni_config.model.plan import Edge, Plan, StagePlan
    from omni_config.releases.flag_parser import ServeFlags
    from omni_config.report import format_findings
    from omni_config.sources.stored_plans import load_plan, supply_credentials
    from omni_config.text.credentials import credential_values, is_credential, mask_argv, mask_env

__all__ = [
    "CheckResult",
    "ConfigError",
    "Diagnosis",
    "Edge",
    "Finding",
    "Plan",
    "ServeFlags",
    "StagePlan",
    "check",
    "compare",
    "compile_plan",
    "credential_values",
    "diagnose",
    "format_findings",
    "is_credential",
    "load_plan",
    "mask_argv",
    "mask_env",
    "release_switches",
    "supply_credentials",
]

# Where the names above live. They are imported on first use, so that a command pays only for what it needs.
_HOMES = (
    "text.credentials",
    "model.findings",
    "report",
    "releases.flag_parser",
    "api",
    "model.plan",
    "sources.stored_plans",
    "diff.results",
    "diagnosis.findings",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home in _HOMES if name in __all__ else ():
            if hasattr(module := import_module(f"{__name__}.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
