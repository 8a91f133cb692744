"""Connectors and edges that the engine leaves out."""

from collections.abc import Iterator, Sequence

from omni_config.model.fates import Outcome
from omni_config.model.findings import Finding, Fix
from omni_config.model.keys import CONNECTOR_MAPS
from omni_config.model.nodes import Node
from omni_config.model.placement import SHARED_MEMORY
from omni_config.model.reasons import Reason
from omni_config.resolve.resolution import Resolution
from omni_config.rules.building import is_authored, names_of, places_of, redundant, subject, with_fix
from omni_config.text.wording import closest, did_you_mean, listing, shorten


def broken(resolution: Resolution) -> Iterator[Finding]:
    """One finding, at the cause, for all that it makes the engine discard."""
    outcomes = (outcome for setting in resolution.written() for outcome in resolution.ledger.outcomes(setting))
    outcome = next((outcome for outcome in outcomes if outcome.reason == Reason.BROKEN_WIRING), None)
    if outcome is None or outcome.by is None:
        return
    definitions = resolution.wiring_section("connectors")
    defined = definitions.value if definitions and definitions.is_mapping else {}
    extras = [it.value["extra"] for it in defined.values() if it.is_mapping and "extra" in it.value]
    lost = [setting for extra in extras if extra.is_mapping for setting in extra.children()]
    message = outcome.detail + (f", without {names_of(lost)}" if lost else "")

    cause = outcome.by
    is_reference = isinstance(cause.value, str) and cause.address[0] is not None
    if is_reference and cause.value not in defined:
        meant = closest(cause.value, map(str, defined)) or (str(*defined) if len(defined) == 1 else None)
        known = f"name {listing((f'`{name}`' for name in defined), 'or')}, or " if defined else ""
        advice = did_you_mean(meant) or f"{known}define it under `connectors`"
        twins = [it for it in _references(resolution) if it.value == cause.value]
        related = places_of(twins, "also named here")
        finding = Finding.at(cause, "broken-wiring", message, severity="warning", help=advice, related=related)
        yield with_fix(finding, Fix("replace", tuple(twins), meant), resolution) if meant else finding
        return
    ends = [cause, *(it for it in _references(resolution) if it is not cause and _edge(it) == _edge(cause))]
    classes = [defined[end.value].value.get("name") for end in ends if _names_a_mapping(end, defined)]
    place = next(filter(is_authored, [*ends, *classes]), cause)
    if len(ends) > 1:
        advice = "use one class of connector at both ends of the edge"
        message = message.replace("the other end of the edge", f"the other end of the edge, `{ends[1].name}`,")
    else:
        advice = "a connector needs a `name`; its `extra`, and a stage's connector maps, must be mappings or left out"
    related = places_of(ends, "one end of the edge")
    yield Finding.at(place, "broken-wiring", message, severity="warning", help=advice, related=related)


def _names_a_mapping(reference: Node, defined: dict[str, Node]) -> bool:
    return isinstance(reference.value, str) and reference.value in defined and defined[reference.value].is_mapping


def _references(resolution: Resolution) -> Iterator[Node]:
    for entry in resolution.written_entries():
        for name in CONNECTOR_MAPS:
            if name in entry.value and entry.value[name].is_mapping:
                yield from entry.value[name].children()


def _edge(reference: Node) -> set[str]:
    return {str(reference.address[0]), reference.name.removeprefix("from_stage_").removeprefix("to_stage_")}


def unused_connectors(resolution: Resolution, definitions: Sequence[Node]) -> Iterator[Finding]:
    # If something names one, then that was either overridden on purpose or is reported itself.
    references = (it for it in resolution.written() if not set(CONNECTOR_MAPS).isdisjoint(it.path))
    named = {str(reference.value) for reference in references} if definitions else set()
    return (_unused(resolution, definition) for definition in definitions if definition.name not in named)


def _unused(resolution: Resolution, definition: Node) -> Finding:
    is_plain = definition.plain() in ({"name": SHARED_MEMORY}, {"name": SHARED_MEMORY, "extra": {}})
    if is_plain and all(link.transport == SHARED_MEMORY for link in resolution.links):
        return redundant(resolution, definition, "no edge names it, and plain shared memory is the default")
    in_use = [link.connector for link in resolution.links if link.connector]
    meant = closest(definition.name, in_use) or (in_use[0] if len(set(in_use)) == 1 else None)
    advice = "name it in `output_connectors` and `input_connectors`, or remove it"
    if meant and definition.is_mapping and "name" not in definition.value:
        advice = f"to change the connector that is in use, call it `{shorten(meant)}`"
    message = f"the connector {subject(definition)} has no effect: no stage names it"
    related = [(resolution.merged.get("connectors"), "defined here"), *places_of(definition.settings(), "lost")]
    return Finding.at(definition, "unused-connector", message, severity="warning", help=advice, related=related)


def idle_edge(resolution: Resolution, node: Node, fate: Outcome) -> Finding:
    """An edge that is wired already says what is true. Any other key in it is a wish that nothing grants."""
    if fate.by is not None:
        unread = [setting for key, setting in node.value.items() if key not in ("from", "to")]
        if not unread:
            message = f"this entry of `edges` changes nothing: {fate.detail}"
            finding = Finding.at(node, "redundant-setting", message, severity="note", help="remove it")
            return with_fix(finding, Fix("remove", (node,), safe=True), resolution)
        detail = "only `from` and `to` are read, and the edge has a connector already"
    else:
        unread, detail = list(node.settings()), fate.detail
    message = f"{names_of(unread)} in `edges` {'has' if len(unread) == 1 else 'have'} no effect: {detail}"
    related = [(resolution.merged.get("edges"), "changes no topology"), (node, "this edge"), *places_of(unread, "lost")]
    finding = Finding.at(unread[0], "unread-key", message, severity="warning", help="remove it", related=related)
    return with_fix(finding, Fix("remove", (node,), safe=True), resolution)
