"""The packages that installing a release brings, and those that only its extras do."""

from importlib.metadata import requires
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def package_table() -> dict[str, Any]:
    required: dict[str, str] = {}
    extras: dict[str, set[str]] = {}
    for line in requires("vllm-omni") or ():
        requirement = Requirement(line)
        name = str(canonicalize_name(requirement.name))
        _, is_extra, extra = str(requirement.marker).rpartition("extra == ")
        if is_extra:
            extras.setdefault(extra.strip('"'), set()).add(name)
        else:
            required[name] = ",".join(sorted(map(str, requirement.specifier)))
    return {
        "required": dict(sorted(required.items())),
        "extras": {extra: sorted(names) for extra, names in sorted(extras.items())},
    }
