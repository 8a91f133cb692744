"""Keeps the engine's gauges true, and its statistics out of the log.

A stage reports its gauges only along with an output, and at most once a second. So they keep their last values once
the stage is idle or gone.
"""

import logging
import sys
from typing import Any

from omni_live.hooks import Hook

_OF_REQUESTS = (
    "vllm:num_requests_running",
    "vllm:num_requests_waiting",
    "vllm:num_requests_waiting_by_reason",
    "vllm:kv_cache_usage_perc",
    "vllm_omni:stage_waiting_requests",
)


def hooks() -> dict[str, Hook]:
    return {
        "vllm_omni.entrypoints.omni_base:OmniBase._publish_request_gauges": _zero_when_idle,
        "vllm_omni.engine.orchestrator:OrchestratorBase._remove_stage_replica_waiting": _forget_replica,
    }


def quieten() -> None:
    """0.30.0 logs three tables for each request, which later releases keep for debugging."""
    logger = logging.getLogger("vllm_omni.metrics.stats")
    if "--log-stats" not in sys.argv:
        logger.addFilter(lambda record: record.msg != "\n%s" or logger.isEnabledFor(logging.DEBUG))


def _gauges() -> dict[str, Any]:
    from prometheus_client import REGISTRY, Gauge

    return {name: it for name, it in list(REGISTRY._names_to_collectors.items()) if isinstance(it, Gauge)}


def _zero_when_idle(_: None, engine: Any, requests: int) -> None:
    if requests == 0:
        for name, gauge in _gauges().items():
            for series in list(gauge._metrics.values()) if name in _OF_REQUESTS else ():
                series.set(0)


def _forget_replica(_: None, orchestrator: Any, stage_id: int, replica_id: int) -> None:
    for gauge in _gauges().values():
        for values in list(gauge._metrics) if "replica" in gauge._labelnames else ():
            labels = dict(zip(gauge._labelnames, values, strict=True))
            if (labels.get("stage"), labels["replica"]) == (str(stage_id), str(replica_id)):
                gauge.remove(*values)
    # Should the replica return, the engine then makes its series anew. It numbers them by the length of this table.
    numbers = orchestrator._stage_replica_to_engine_idx
    if (number := numbers.pop((stage_id, replica_id), None)) is not None:
        numbers["gone", number] = number
