"""Wiring that the engine accepts and that then fails at launch, or stalls at the first request."""

from collections.abc import Iterator

from omni_config.model.findings import Finding, Fix
from omni_config.model.nodes import Node, is_stage_number
from omni_config.model.unknowns import unless_unknown
from omni_config.resolve.resolution import Link, Resolution, ResolvedStage
from omni_config.rules.building import clash, facts, names_of, number, places_of, quoted, stages_of, with_fix
from omni_config.text.wording import closest, did_you_mean, listing, shorten, show

_NIXL = "NixlConnector"
_HIGHEST_PORT = 65535


def check(resolution: Resolution) -> Iterator[Finding]:
    for definition in dict.fromkeys(link.definition for link in resolution.links if link.definition):
        yield from _class_name(resolution, definition)
        yield from _extras(resolution, definition)
    if not resolution.stages:
        return
    for link in resolution.links:
        with unless_unknown():
            if finding := _stray(resolution, link):
                yield finding
    strayed_to = {
        link.to_stage for link in resolution.links if (link.from_stage, link.to_stage) not in _edges(resolution)
    }
    for stage in stages_of(resolution, "llm"):
        if str(stage.stage_id) not in strayed_to:
            with unless_unknown():
                yield from _directions(resolution, stage)
    for link in resolution.links:
        with unless_unknown():
            yield from _port(resolution, link)


def _edges(resolution: Resolution) -> list[tuple[str, str]]:
    return [(str(source), str(it.stage_id)) for it in resolution.stages for source in it.topology.input_sources]


def _part(link: Link, name: str) -> Node | None:
    part: Node | None = link.definition.value.get(name) if link.definition else None
    return part


def _extra(link: Link) -> dict[str, Node]:
    extra = _part(link, "extra")
    return extra.value if extra and extra.is_mapping else {}


def _class_name(resolution: Resolution, definition: Node) -> Iterator[Finding]:
    node, classes = definition.value["name"], resolution.release.names("connector_classes")
    if isinstance(node.value, str) and node.value in classes:
        return
    stems = {name.removesuffix("Connector"): name for name in classes}
    stem = node.value if isinstance(node.value, str) and node.value in stems else closest(node.value, stems)
    meant = closest(node.value, classes) or stems.get(stem or "")
    message = f"{quoted(node)} is not a connector class, so the stages that use `{definition.name}` cannot start"
    advice = did_you_mean(meant) or f"the classes are {listing(sorted(classes))}"
    finding = Finding.at(node, "unknown-connector-class", message, help=advice)
    if not (resolution.release.switches.connectors_without_chunks or resolution.async_chunk):
        # The engine may never build it.
        finding = Finding.at(
            node, finding.rule, f"{quoted(node)} is not a connector class", severity="warning", help=advice
        )
    yield with_fix(finding, Fix("replace", (node,), meant), resolution) if meant else finding


def _extras(resolution: Resolution, definition: Node) -> Iterator[Finding]:
    extra = definition.value.get("extra")
    # The models of a pipeline that the release lacks may read anything.
    if extra is None or not extra.is_mapping or resolution.added_entry:
        return
    known = facts(resolution)["connector_extras"]
    unread = [node for key, node in extra.value.items() if not node.source.bundled and key not in known]
    if not unread:
        return
    them = "it" if len(unread) == 1 else "them"
    meant = closest(unread[0].name, known) if len(unread) == 1 else None
    message = f"nothing in this release reads {names_of(unread)} in the `extra` of `{shorten(definition.name)}`"
    advice = did_you_mean(meant) or f"remove {them}, unless code of your own reads {them}"
    related = places_of(unread, "not read")
    finding = Finding.at(unread[0], "unread-extra", message, severity="note", help=advice, related=related)
    # The known names are too many for a near one to be more than a hint.
    yield finding if meant else with_fix(finding, Fix("remove", tuple(unread)), resolution)


def _stray(resolution: Resolution, link: Link) -> Finding | None:
    """A link between stages of which the one does not feed the other."""
    node = link.wired_at
    edges, ends = _edges(resolution), (link.from_stage, link.to_stage)
    if ends in edges:
        return None
    real = f"its edges are {listing(f'{source} -> {target}' for source, target in edges)}" if edges else "it has none"
    if not all(map(is_stage_number, ends)):
        prefix = "from" if node.path[-2:-1] == ("input_connectors",) else "to"
        message = f"`{shorten(node.name)}` does not name a stage, so its connector is never used for that edge"
        advice = f"write `{prefix}_stage_N`, where N is a stage id" if link.definition else "write stage ids"
        if not resolution.release.switches.typed_stages:
            # Such a release takes any text for a stage's id.
            message = f"`{shorten(node.name)}` does not name a stage"
            return Finding.at(node, "stray-connector", message, severity="warning", help=advice)
        # The engine converts both ends of a transfer engine's edge, and gives up if it cannot.
        fails = link.transport in facts(resolution)["transfer_engines"] and is_stage_number(link.from_stage)
        # A stage with such a key among its inputs is set up as if it had none.
        if (stage := _stage(resolution, link.to_stage)) and _starves_without_input(resolution, stage):
            fails, message = True, f"{message}, and {stage.label} never takes a chunk"
        return Finding.at(node, "stray-connector", message, severity="error" if fails else "warning", help=advice)
    if _stage(resolution, link.to_stage) is None and node.source.rank < 0:
        # A base that wires a stage which this file's pipeline leaves out.
        return None
    name = f"`{node.name}`" if link.definition else "this entry of `edges`"
    message = f"{name} wires stage {ends[0]} to stage {ends[1]}, which is no edge of the pipeline"
    return Finding.at(node, "stray-connector", message, severity="warning", help=f"wiring changes no topology; {real}")


def _directions(resolution: Resolution, stage: ResolvedStage) -> Iterator[Finding]:
    """An LLM stage has one connector for both directions: that of its first link."""
    own = str(stage.stage_id)
    incoming = next((link for link in resolution.links if link.to_stage == own), None)
    outgoing = next((link for link in resolution.links if link.from_stage == own), None)
    if outgoing is None or not stage.topology.input_sources:
        return
    leaving = f"`{shorten(outgoing.wired_at.name)}`" if outgoing.definition else "an entry of `edges`"
    if incoming is None:
        if _starves_without_input(resolution, stage):
            key = f"from_stage_{stage.topology.input_sources[0]}"
            message = (
                f"{leaving} wires the output of {stage.label}, but no `{key}` in `input_connectors` wires its input, "
                "so it only sends and requests wait for ever"
            )
            nodes = [outgoing.wired_at, stage.fields.get("output_connectors"), stage.listed_at]
            yield clash(nodes, "unwired-input", message, f"add `{key}` to its `input_connectors`")
        return
    nodes = [outgoing.wired_at, incoming.wired_at, *(_receiving_end(resolution, it) for it in (incoming, outgoing))]
    if incoming.transport == _NIXL != outgoing.transport:
        message = (
            f"{stage.label} receives over {_NIXL} but sends over {shorten(str(outgoing.transport))} ({leaving}), "
            "so it cannot start"
        )
        yield clash(nodes, "mixed-transports", message, f"use {_NIXL} on both of its edges, or on neither")
    elif incoming.transport != _NIXL and (lost := _lost_on_the_way_out(incoming, outgoing)):
        message = f"{stage.label} sends with the connector of its incoming edge, so it does not get {lost} ({leaving})"
        advice = "give both of its edges the same connector"
        yield clash(nodes, "mixed-transports", message, advice, severity="warning")


def _starves_without_input(resolution: Resolution, stage: ResolvedStage) -> bool:
    """With a connector only for its output, a stage takes the role of a sender, and senders read no chunks."""
    outgoing = next((link for link in resolution.links if link.from_stage == str(stage.stage_id)), None)
    sources = [resolution.stages[source].topology for source in stage.topology.input_sources]
    is_chunked = stage.async_chunk and any(it.async_chunk_process_next_stage_input_func for it in sources)
    return is_chunked and stage.topology.kind == "llm" and outgoing is not None and "role" not in _extra(outgoing)


def _stage(resolution: Resolution, end: str) -> ResolvedStage | None:
    return next((stage for stage in resolution.stages if str(stage.stage_id) == end), None)


def _receiving_end(resolution: Resolution, link: Link) -> Node | None:
    target = _stage(resolution, link.to_stage)
    wiring = target.fields.get("input_connectors") if target else None
    return wiring.value.get(f"from_stage_{link.from_stage}") if wiring and wiring.is_mapping else None


def _lost_on_the_way_out(incoming: Link, outgoing: Link) -> str:
    if incoming.transport != outgoing.transport:
        return shorten(str(outgoing.transport))
    kept = {key: node.plain() for key, node in _extra(incoming).items()}
    return names_of(node for key, node in _extra(outgoing).items() if key not in kept or kept[key] != node.plain())


def _port(resolution: Resolution, link: Link) -> Iterator[Finding]:
    node = _extra(link).get("zmq_port")
    sender = _stage(resolution, link.from_stage)
    if node is None or sender is None or link.transport not in facts(resolution)["transfer_engines"]:
        return
    # Text may name a variable, which the engine expands.
    port = int(node.value) if is_stage_number(node.value) else node.value
    if not isinstance(port, int):
        return
    steps = facts(resolution)["port_steps"]
    sends_cache = (sender.topology.omni_kv_config or {}).get("need_send_cache")
    offset = sender.stage_id + (steps["kv_transfer"] if sends_cache else 0)
    offset += steps["replica"] * (number(sender, "num_replicas") - 1)
    offset += steps["rank"] * (number(sender, "tensor_parallel_size") - 1)
    if not 1 <= port + offset <= _HIGHEST_PORT:
        message = f"with {quoted(node)}, {sender.label} would listen on port {show(port + offset)}, which cannot exist"
        advice = f"the engine adds up to {offset} for stage, replica and rank; use at most {_HIGHEST_PORT - offset}"
        yield clash([node, sender.nodes.get("num_replicas")], "connector-port", message, advice)
