"""Findings as text, JSON, GitHub annotations and SARIF."""

from omni_config.report.text import format_findings

__all__ = ["format_findings"]
