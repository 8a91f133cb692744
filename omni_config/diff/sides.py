"""The error for one of several inputs."""

from collections.abc import Sequence

from omni_config.model.findings import Finding
from omni_config.report import format_findings
from omni_config.resolve.resolution import Resolution
from omni_config.sources.files import Reader
from omni_config.text.wording import printable

PLATFORMS = ("cuda", "rocm", "musa", "xpu", "npu", "cpu")


class SideError(Exception):
    """An input cannot be used. It keeps its reader, since the lines to quote may not be those on the disk."""

    def __init__(self, title: str, findings: Sequence[Finding], read: Reader) -> None:
        super().__init__(title)
        self.title = title
        self.findings = list(findings)
        self.read = read

    def __str__(self) -> str:
        return f"{format_findings(self.findings, read=self.read)}\n\n{printable(self.title)}".lstrip("\n")


def errors_of(resolution: Resolution) -> list[Finding]:
    """Why there is no plan. An unknown pipeline need not be an error to a check, but here it is the reason."""
    errors = [finding for finding in resolution.ledger.findings if finding.severity == "error"]
    return errors if errors or resolution.pipeline else list(resolution.ledger.findings)


def named_platforms(*resolutions: Resolution) -> list[str]:
    """The platforms that have a section in one of the files or their bases."""
    sections = [
        node.value
        for resolution in resolutions
        if (node := resolution.merged.get("platforms")) and node.is_known_mapping
    ]
    return [name for name in PLATFORMS if any(name in section for section in sections)]
