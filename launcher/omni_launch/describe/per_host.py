"""The processes of a placed plan, and the share of them that one host runs."""

import ipaddress
from contextlib import suppress
from dataclasses import replace

from omni_config import CheckResult
from omni_launch.contracts.spec import Lineup
from omni_launch.describe import layout
from omni_launch.describe.layout import LayoutOptions


def describe(checked: CheckResult, options: LayoutOptions) -> Lineup:
    """For hosts that each start their own share."""
    layout.plan_of(checked, "--on-host")
    assert checked.placement is not None
    # Every host must arrive at the same port, so it cannot depend on what is free here.
    options = replace(options, master_address=checked.placement.frontend, master_port=LayoutOptions.master_port)
    return layout.describe(checked, options)


def share(whole: Lineup, name: str, own_address: str | None) -> Lineup:
    host = name.lower()
    added = ("--omni-replica-address", own_address) if own_address else ()
    here = tuple(
        spec if spec.is_head else replace(spec, argv=(*spec.argv, *added))
        for spec in whole.processes
        if spec.host == host
    )
    has_head = any(spec.is_head for spec in here)
    elsewhere = {stage: spec.recovery for spec in whole.processes if spec.host != host for stage in spec.stages}
    return replace(
        whole,
        processes=here,
        endpoint=whole.endpoint if has_head else None,
        external_stages=elsewhere if has_head else {},
        needs={host: whole.needs[host]},
    )


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
