"""Settings in a connector's `extra` that the pipeline's code converts to numbers."""

from collections.abc import Iterator, Mapping
from typing import Any

from omni_config.model.findings import Finding
from omni_config.model.nodes import Node
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import facts, quoted, stages_of


def check(resolution: Resolution) -> Iterator[Finding]:
    for stage in stages_of(resolution, "llm"):
        extra = _extra(resolution, stage)
        if not extra or resolution.pipeline is None:
            continue
        numbers, topology = facts(resolution).get("connector_numbers", {}), stage.topology
        readers = {
            stage.values.get("model_arch", topology.model_arch or resolution.pipeline.model_arch): "cannot start"
        }
        if stage.async_chunk:
            readers[topology.async_chunk_process_next_stage_input_func] = "fails on every request"
        for reader, outcome in readers.items():
            for key, number in numbers.get(reader, {}).items():
                if key in extra and not extra[key].unknown and not _accepts(number, extra[key].plain()):
                    wanted = "a whole number" if number["type"] == "int" else "a number"
                    wanted += f" of at least {number['least']}" if "least" in number else ""
                    message = f"{quoted(extra[key])} is not {wanted}, so {stage.label} {outcome}"
                    yield Finding.at(extra[key], "invalid-extra", message, help=f"write {wanted}, or remove it")


def _extra(resolution: Resolution, stage: ResolvedStage) -> Mapping[str, Node]:
    """An LLM stage has one connector: that of its incoming edge, else of its outgoing one."""
    own = str(stage.stage_id)
    links = [it for it in resolution.links if it.to_stage == own] or [
        it for it in resolution.links if it.from_stage == own
    ]
    extra = links[0].definition.value.get("extra") if links and links[0].definition else None
    return extra.value if extra and extra.is_mapping else {}


def _accepts(number: Mapping[str, Any], value: Any) -> bool:
    if number["optional"] and not value:
        return True
    try:
        converted = int(value) if number["type"] == "int" else float(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return bool(converted >= number.get("least", converted))
