"""How each stage's output reaches the stages that take it."""

from omni_config.model.placement import SHARED_MEMORY, Route
from omni_config.resolve.working import Working, WorkingStage


def list_routes(working: Working) -> list[Route]:
    return [
        _route(working, working.stages[source], stage)
        for stage in working.stages
        for source in stage.topology.input_sources
    ]


def _route(working: Working, producer: WorkingStage, consumer: WorkingStage) -> Route:
    ends = (str(producer.stage_id), str(consumer.stage_id))
    link = next((link for link in working.links if (link.from_stage, link.to_stage) == ends), None)
    transport = str(link.transport) if link else SHARED_MEMORY if _needs_connector(producer, consumer) else None
    return Route(
        from_stage=producer.stage_id,
        to_stage=consumer.stage_id,
        connector=link.connector if link else None,
        transport=transport,
    )


def _needs_connector(producer: WorkingStage, consumer: WorkingStage) -> bool:
    """Whether workers pass data directly, which without a connector they do through shared memory."""
    other_fields = consumer.topology.written
    return bool(
        (producer.async_chunk and consumer.async_chunk)
        or other_fields.get("requires_full_payload_input")
        or other_fields.get("stage_input_payload_keys")
        or consumer.values.get("omni_kv_config", {}).get("need_recv_cache")
    )
