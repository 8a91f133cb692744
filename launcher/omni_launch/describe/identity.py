"""Tells each role which deployment it belongs to, so that a frontend can refuse the replicas of another."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace

from omni_config import CheckResult
from omni_launch.contracts.spec import Lineup
from omni_live import IDENTITY_VARIABLE
from omni_live.identity import Identity

NAME_VARIABLE = "OMNI_LAUNCH_DEPLOYMENT"


def with_identity(lineup: Lineup, checked: CheckResult, token: str, environ: Mapping[str, str]) -> Lineup:
    """`token` is random, and the same for as long as the launcher lives."""
    if lineup.master is None:
        return lineup
    is_one_role = "stage_id" in checked.flags
    is_whole = not is_one_role and lineup.endpoint is not None and not lineup.external_stages
    identity = Identity(
        launch=token if is_whole else "",
        name=environ.get(NAME_VARIABLE) or ("" if is_one_role or is_whole else _digest_of_plan(checked)),
        model=lineup.model,
        revision=checked.flags.get("revision") or "",
        pipeline=lineup.pipeline,
    )
    variables = {IDENTITY_VARIABLE: json.dumps(identity)}
    return replace(lineup, processes=tuple(replace(it, env=it.env | variables) for it in lineup.processes))


def _digest_of_plan(checked: CheckResult) -> str:
    """The hosts of a placed plan run one command. The stored form holds no credential that a digest could give away."""
    assert checked.plan is not None
    shared = [checked.plan.placement, checked.plan.frontend_host, checked.plan.stored_form()["deploy"]]
    return hashlib.sha256(json.dumps(shared, default=str).encode()).hexdigest()[:16]
