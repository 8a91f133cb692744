"""Advice on time-outs, parallel sizes, ports, the driver and the hub."""

import json
import math

from omni_config.diagnosis.advice.case import Advice, Case
from omni_config.model.hub_ids import is_hub_id
from omni_config.text.wording import listing

_DEFAULT_TIMEOUT = 600
_TIMEOUT_STEP = 300
_TIMEOUT_MARGIN = 1.5
_MOST_RANKS = 8
_DEFAULT_PORT = 8000


def timeout(case: Case) -> Advice:
    """The speed at which the shards were read gives the time that the rest would have taken."""
    given = case.fields.get("seconds") or case.flag("init_timeout")
    waited = float(given) if isinstance(given, str | int | float) else _DEFAULT_TIMEOUT
    needed, detail, evidence = 2 * waited, "", []
    read, shards, seconds = (case.own.value(name) for name in ("shards_read", "shards", "shard_seconds"))
    loads = [log.figures["load_seconds"] for log in case.start.stages.values() if "load_seconds" in log.figures]
    if read and shards and seconds and read < shards:
        whole = seconds * shards / read
        needed = _TIMEOUT_MARGIN * (waited + whole - seconds)
        detail = f"; it had read {read:.0f} of {shards:.0f} shards, and all take {whole:.0f} s at this disk's speed"
        evidence = [(case.own.figures["shards_read"], "how far it came")]
    elif loads:
        detail = f"; loading the weights took {sum(load.value for load in loads):.0f} s of that"
        evidence = [(load, "a stage's loading") for load in loads]
    rounded = math.ceil(needed / _TIMEOUT_STEP) * _TIMEOUT_STEP
    help = (
        f"pass `--init-timeout {rounded} --stage-init-timeout {rounded}`, or download the model to a faster disk first"
    )
    return Advice(help, detail, evidence)


def ranks(case: Case) -> Advice:
    settings = [(case.stage, "tensor_parallel_size"), (case.stage, "devices")]
    size, devices = case.flag("tensor_parallel_size"), case.own.devices
    if isinstance(size, int) and size > 1 and case.start.stage_count != 1 and len(devices) < size:
        own = {"1" if case.stage is None else str(case.stage): {"tensor_parallel_size": len(devices) or 1}}
        detail = f"; `--tensor-parallel-size {size}` reaches every stage"
        detail += f", and this one has `devices` {','.join(devices)}" if devices else ""
        help = f"set the size per stage, as in `--stage-overrides '{json.dumps(own)}'`, or give it {size} `devices`"
        return Advice(help, detail, settings=settings)
    return Advice(detail=f": {case.cause.suspect.event.text.partition(': ')[2]}", settings=settings)


def divisors(case: Case) -> Advice:
    heads = int(float(case.fields["heads"]))
    if "ulysses" in case.text:
        fitting = listing((size for size in range(1, _MOST_RANKS + 1) if heads % size == 0), "or")
        help = f"set `ulysses_degree` (`--usp`) to {fitting}, or set `ulysses_mode: advanced_uaa`"
        return Advice(help, settings=[(case.stage, "ulysses_degree")])
    # Any other size that divides the heads seldom divides the feed-forward layers too.
    fitting = listing((size for size in (1, 2, 4, 8) if heads % size == 0), "or")
    help = f"set `tensor_parallel_size` of {case.stage_name} to {fitting}"
    if case.flag("tensor_parallel_size") and case.start.stage_count != 1:
        help += "; the flag reaches every stage, and `--stage-overrides` one"
    return Advice(help, settings=[(case.stage, "tensor_parallel_size")])


def port(case: Case) -> Advice:
    if case.start.arguments is None or case.start.stage_count is not None:
        return Advice()
    return Advice(detail=f": {case.flag('port') or _DEFAULT_PORT}, the HTTP port")


def driver(case: Case) -> Advice:
    """PyTorch reports the driver's CUDA version as 1000 times the major plus 10 times the minor."""
    if "found" not in case.fields:
        return Advice()
    major, rest = divmod(int(float(case.fields["found"])), 1000)
    return Advice(detail=f"; it supports CUDA up to {major}.{rest // 10}")


def weight_files(case: Case) -> Advice:
    """The hub's cache may have been in the middle of a download."""
    return Advice(will_recur=case.model is not None and not is_hub_id(case.model))


def gated(case: Case) -> Advice:
    if "403 " in case.text:
        return Advice("accept the licence on the model's page with the account of the token, and wait for access")
    if "401 " in case.text:
        return Advice(detail=" and the request carried no valid token")
    return Advice()
