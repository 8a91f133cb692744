"""Reads a stored plan back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Final

from pydantic import ValidationError

from omni_config.model.findings import ConfigError, Finding, refusal
from omni_config.model.nodes import PIPELINE, Location
from omni_config.model.plan import Plan
from omni_config.model.withholding import restore
from omni_config.sources.files import decode, parse_document, read_disk
from omni_config.text.credentials import json_object
from omni_config.text.wording import listing, show

_RULE: Final = "invalid-plan"


def load_plan(path: str | Path) -> Plan:
    """Read what `render --format json` or `--format yaml` wrote."""
    place = Location(str(path))
    try:
        text = decode(read_disk(Path(path)), str(path))
    except OSError as error:
        raise refusal(place, "unreadable-file", f"cannot read `{path}`: {str(error.strerror).lower()}") from None
    data = json_object(text) or parse_document(text, str(path), PIPELINE, interpolated=False).root.plain()
    if "plan_version" not in data:
        raise refusal(place, _RULE, f"`{path}` is not a plan", "`omni-config render --format json` writes one")
    if data["plan_version"] != 1:
        message = f"`{path}` has plan_version {data['plan_version']!r}, and this omni-config reads 1"
        raise refusal(place, _RULE, message, "upgrade omni-config, or render the plan again")
    if data.get("unknown"):
        message = f"`{path}` was rendered without the values of {show(data['unknown'])}, so it cannot be launched"
        raise refusal(place, _RULE, message, "render it again where those are known")
    try:
        return Plan.model_validate(data)
    except ValidationError as error:
        problems = [f"`{'.'.join(map(str, it['loc']))}` in the plan: {it['msg']}" for it in error.errors()]
        raise ConfigError([Finding.at(place, _RULE, problem) for problem in problems]) from None


def supply_credentials(plan: Plan, environ: Mapping[str, str], serve_flags: Sequence[str] = ()) -> Plan:
    """The plan with what it withheld: a flag from `serve_flags`, anything else from the variable of its name."""
    data = plan.model_dump()
    if missing := restore(data, environ, serve_flags):
        raise refusal(None, "missing-credential", f"the plan withholds credentials that are needed: {listing(missing)}")
    return Plan.model_validate(data | {"withheld": []})
