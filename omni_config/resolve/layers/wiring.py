"""Connectors: which edges have one, and which definition each uses."""

from typing import Any

from omni_config.model.keys import CONNECTOR_MAPS
from omni_config.model.nodes import Node
from omni_config.model.placement import SHARED_MEMORY
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import known
from omni_config.resolve.layers.shapes import INVALID, typed_value
from omni_config.resolve.layers.top_level import ignore_top_level
from omni_config.resolve.resolution import Link
from omni_config.resolve.working import Working
from omni_config.text.wording import closest, show


class _BrokenWiringError(Exception):
    def __init__(self, node: Node, problem: str) -> None:
        super().__init__(problem)
        self.node = node


def resolve_wiring(working: Working) -> None:
    ledger = working.ledger
    known(ledger.hidden_file)
    _settle_runtime_section(working)
    definitions, edges = working.wiring_section("connectors"), working.wiring_section("edges")
    try:
        links, references = _wire(working, definitions)
    except _BrokenWiringError as broken:
        maps = [entry.value.get(name) for entry in working.written_entries() for name in CONNECTOR_MAPS]
        detail = f"{broken}, so the engine discards every connector and falls back to plain shared memory"
        for node in filter(None, [definitions, edges, working.merged.get("runtime"), *maps]):
            ledger.ignore(node, Reason.BROKEN_WIRING, detail, by=broken.node)
        return

    for reference in references:
        first = links[reference.from_stage, reference.to_stage]
        if first.definition is reference.definition:
            ledger.use(reference.wired_at)
        else:
            ledger.override(reference.wired_at, first.wired_at, Reason.OTHER_END)
        if reference.connector is not None and reference.definition is not None:
            ledger.use(reference.definition.value["name"])
    _settle_definitions(working, definitions, {link.connector for link in links.values()})
    _add_edges(working, edges, links)
    working.links = list(links.values())


def _settle_runtime_section(working: Working) -> None:
    runtime = working.merged.get("runtime")
    if runtime is not None and not (runtime.is_mapping and runtime.value):
        ignore_top_level(working, runtime)
    for key, node in runtime.value.items() if runtime and runtime.is_mapping else ():
        if key not in ("connectors", "edges"):
            ignore_top_level(working, node)
        elif key in working.merged:
            working.ledger.override(working.merged[key], node, Reason.RUNTIME_SECTION)


def _wire(working: Working, definitions: Node | None) -> tuple[dict[tuple[str, str], Link], list[Link]]:
    """The link that serves each edge, and every reference to a connector."""
    runtime = working.merged.get("runtime")
    if runtime is not None and runtime.value and not runtime.is_mapping:
        raise _BrokenWiringError(runtime, "the top-level `runtime` is not a mapping")
    links: dict[tuple[str, str], Link] = {}
    references = []
    for entry in working.written_entries():
        own_id = str(entry.value["stage_id"].plain())
        for name in CONNECTOR_MAPS:
            for key, node in _map_items(working, entry.value.get(name)).items():
                is_input = name == "input_connectors"
                other_id = key.replace("from_stage_" if is_input else "to_stage_", "")
                ends = (other_id, own_id) if is_input else (own_id, other_id)
                link = _link(ends, node, definitions)
                first = links.setdefault(ends, link)
                if first.transport != link.transport:
                    problem = f"`{key}` is a {link.transport}, but the other end of the edge is a {first.transport}"
                    raise _BrokenWiringError(node, problem)
                references.append(link)
    return links, references


def _map_items(working: Working, node: Node | None) -> dict[str, Node]:
    if node is None:
        return {}
    if not node.is_mapping or not all(isinstance(key, str) for key in node.value):
        raise _BrokenWiringError(node, f"`{node.name}` is {show(node.plain())} and not a mapping of edges")
    if not node.value:
        working.ledger.unset(node)
    items: dict[str, Node] = node.value
    return items


def _link(ends: tuple[str, str], node: Node, definitions: Node | None) -> Link:
    name = node.value if isinstance(node.value, str) else None
    defined = definitions.value if definitions and definitions.is_mapping else {}
    if name is not None and name not in defined:
        near = closest(name, map(str, defined))
        hint = f" (there is `{near}`)" if near else ""
        raise _BrokenWiringError(node, f"`{node.name}` names the connector {show(name)}, which is not defined{hint}")
    definition = node if name is None else defined[name]
    if not definition.is_mapping or "name" not in definition.value:
        raise _BrokenWiringError(definition, f"the connector `{definition.name}` has no `name`")
    extra = definition.value.get("extra")
    if extra is not None and not extra.is_mapping:
        raise _BrokenWiringError(extra, f"the `extra` of `{definition.name}` is {show(extra.plain())}, not a mapping")
    return Link(*ends, node, name, definition, definition.value["name"].plain())


def _settle_definitions(working: Working, definitions: Node | None, in_use: set[str | None]) -> None:
    if definitions is not None and not (definitions.is_mapping and definitions.value):
        working.ledger.unset(definitions)
    for name, definition in definitions.value.items() if definitions and definitions.is_mapping else ():
        if name not in in_use:
            working.ledger.ignore(definition, Reason.UNUSED_CONNECTOR, f"no edge uses the connector `{name}`")
            continue
        for key, node in definition.value.items():
            if key in ("name", "extra"):
                working.ledger.use(node)
            else:
                working.ledger.ignore(node, Reason.CONNECTOR_KEY, "only `name` and `extra` are read in a connector")


def _add_edges(working: Working, edges: Node | None, links: dict[tuple[str, str], Link]) -> None:
    if edges is None:
        return
    is_a_list = isinstance(edges.value, list) and edges.value and all(edge.is_mapping for edge in edges.value)
    if not (is_a_list and working.written_entries()):
        working.ledger.ignore(
            edges, Reason.REDUNDANT_EDGE, "`edges` is read only as a list of mappings, beside `stages`"
        )
        return
    for edge in edges.value:
        written: dict[Any, Any] = edge.plain()
        ends = (str(written.get("from")), str(written.get("to")))
        if written.get("from") is None or written.get("to") is None:
            working.ledger.ignore(edge, Reason.REDUNDANT_EDGE, "an edge needs both `from` and `to`")
        elif ends in links:
            detail = "the edge has a connector already, and `edges` only adds shared memory where there is none"
            working.ledger.ignore(edge, Reason.REDUNDANT_EDGE, detail, by=links[ends].wired_at)
        else:
            links[ends] = Link(*ends, edge, None, None, SHARED_MEMORY)
            for key, node in edge.value.items():
                if key in ("from", "to"):
                    working.ledger.use(node)
                else:
                    working.ledger.ignore(node, Reason.REDUNDANT_EDGE, "only `from` and `to` are read in an edge")


def take_connector_maps(working: Working, fields: dict[Any, Node], into: dict[str, Node]) -> None:
    for name in CONNECTOR_MAPS:
        node = fields.get(name)
        if (
            node
            and node.as_written()
            and typed_value(working.ledger, node, {"schema": {"type": "object"}}) is not INVALID
        ):
            into[name] = node
