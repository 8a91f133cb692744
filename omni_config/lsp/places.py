"""What is written where in a buffer."""

from collections.abc import Iterator

from omni_config.analysis import Analysis
from omni_config.lsp.buffer import Buffer
from omni_config.model.nodes import Location, Node
from omni_config.resolve.resolution import Resolution


def nodes_in(buffer: Buffer, resolution: Resolution) -> Iterator[tuple[Node, Node]]:
    """Each key and item of the files that is written in the buffer, with what holds it. Holders come first."""
    roots = [it.root for it in (*resolution.documents, *resolution.other_documents) if it.root.source.kind != "flag"]
    waiting = [(node, root) for root in roots for node in root.children()]
    for node, holder in waiting:
        if buffer.holds(node.location):
            yield node, holder
            waiting += [(child, node) for child in node.children()]


def node_at(buffer: Buffer, analysis: Analysis, offset: int) -> Node | None:
    """The innermost key or item, or the flag that the word belongs to."""
    resolution = analysis.resolution
    nodes = [node for node, _ in nodes_in(buffer, resolution)] or [
        *(it.node for it in resolution.flags.written),
        *resolution.flags.skipped,
    ]
    covering = [node for node in nodes if _covers(buffer, node.location, offset)]
    return covering[-1] if covering else _flag_of_word(buffer, analysis, offset)


def _flag_of_word(buffer: Buffer, analysis: Analysis, offset: int) -> Node | None:
    """A flag's place is that of its name or of its JSON, so the other words are found by their nearness to it."""
    words = analysis.deployment.command.arguments if analysis.deployment.command else ()
    typed = next((word.shown for word in words if _covers(buffer, word.location, offset)), None)
    flags = [it.node for it in analysis.resolution.flags.written if typed in it.tokens]
    flags = [node for node in flags if buffer.holds(node.location)]
    return min(flags, key=lambda node: abs(buffer.span(node.location)[1] - offset), default=None)


def _covers(buffer: Buffer, place: Location, offset: int) -> bool:
    if not buffer.holds(place):
        return False
    start, end = buffer.span(place)
    return start <= offset <= end
