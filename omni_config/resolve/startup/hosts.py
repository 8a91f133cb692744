"""Reads `--place`."""

import re
from collections.abc import Sequence

from omni_config.model.findings import Finding
from omni_config.model.nodes import Location
from omni_config.model.placement import FRONTEND, Placement
from omni_config.model.rule_names import RuleName
from omni_config.model.unknowns import UnknownError
from omni_config.resolve.working import Working
from omni_config.text.wording import listing, printable, shorten

_STAGE_ID = re.compile(r"[0-9]{1,9}")
_HOST_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,251}[A-Za-z0-9])?")


def read_placement(working: Working) -> Placement | None:
    """None unless the values give each stage exactly one host."""
    for option in working.inputs.unknown:
        if option.keys[0] in ("place", "on_host"):
            raise UnknownError(option)
    if not (working.inputs.place and working.pipeline):
        return None
    if working.ledger.hidden_file:
        raise UnknownError(working.ledger.hidden_file)
    known = working.pipeline.stage_ids
    hosts, findings = _parse(working.inputs.place, known, working.pipeline.model_type)
    if not findings and (missing := [stage for stage in known if stage not in hosts]):
        advice = f"add `--place {','.join(map(str, missing))}=HOST`"
        findings.append(_finding("unplaced-stage", f"`--place` gives no host to {_stages(missing)}", advice))
    for finding in findings:
        working.ledger.add(finding, late=True)
    if findings:
        return None
    return Placement({stage: hosts[stage] for stage in known}, hosts.get(FRONTEND, hosts[known[0]]))


def _parse(specs: Sequence[str], known: list[int], pipeline: str) -> tuple[dict[int | str, str], list[Finding]]:
    hosts: dict[int | str, str] = {}
    findings = []
    for spec in specs:
        typed = f"`--place {shorten(printable(spec))}`"
        left, equals, host = (part.strip() for part in spec.partition("="))
        names = [name.strip() for name in left.split(",")]
        if not equals or not all(name == FRONTEND or _STAGE_ID.fullmatch(name) for name in names):
            hint = f"STAGES lists stage ids or `{FRONTEND}`, as in `--place 0=host-a --place 1,2=host-b`"
            findings.append(_finding("invalid-placement", f"{typed} is not of the form STAGES=HOST", hint))
            continue
        if not _HOST_NAME.fullmatch(host):
            hint = "write a host name or an IPv4 address, without a port or a user"
            findings.append(_finding("invalid-placement", f"{typed} does not name a host", hint))
            continue
        host = host.lower()  # As in DNS, so that two spellings are not taken for two machines.
        for name in names:
            role = name if name == FRONTEND else int(name)
            if role != FRONTEND and role not in known:
                message = f"{typed} names stage {role}, which the {pipeline} pipeline lacks"
                findings.append(_finding("invalid-placement", message, f"it has {_stages(known)}"))
            elif hosts.setdefault(role, host) != host:
                what = "the frontend" if role == FRONTEND else f"stage {role}"
                message = f"`--place` puts {what} on both {hosts[role]} and {host}"
                findings.append(_finding("invalid-placement", message, "give it one host; replicas stay together"))
    return hosts, findings


def _stages(ids: Sequence[int]) -> str:
    return f"stage{'s' if len(ids) > 1 else ''} {listing(ids)}"


def _finding(rule: RuleName, message: str, help: str) -> Finding:
    return Finding.at(Location(flag="--place"), rule, message, help=help)
