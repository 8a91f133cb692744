"""Works a signature's advice out from the log's figures, the plan and the releases."""

from collections.abc import Callable, Mapping

from omni_config.diagnosis.advice import installation, memory, starting
from omni_config.diagnosis.advice.case import Advice, Case

ADVISERS: Mapping[str, Callable[[Case], Advice]] = {
    "allocation": memory.allocation,
    "cache": memory.cache,
    "divisors": starting.divisors,
    "driver": starting.driver,
    "flag": installation.flag,
    "gated": starting.gated,
    "newer_model": installation.newer_model,
    "package": installation.package,
    "port": starting.port,
    "ranks": starting.ranks,
    "renamed": installation.renamed,
    "share": memory.share,
    "shared_memory": memory.shared_memory,
    "timeout": starting.timeout,
    "versions": installation.versions,
    "weight_files": starting.weight_files,
}
"""By the names in the signatures' `advice`."""
