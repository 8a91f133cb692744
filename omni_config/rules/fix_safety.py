"""A fix is safe only if its proof rests on no guess: of the release, the pipeline, a variable or who uses the file."""

from collections.abc import Iterator

from omni_config.model.findings import Fix
from omni_config.model.keys import CONNECTOR_MAPS
from omni_config.model.nodes import KeyPath, Node
from omni_config.model.reasons import Reason
from omni_config.releases.selection import select_release
from omni_config.resolve.resolution import Resolution
from omni_config.sources.yaml_tree import parse_yaml

_NEVER_READ = (Reason.UNKNOWN_TOP_LEVEL, Reason.PLATFORM_KEY, Reason.RUNTIME_KEY, Reason.CONNECTOR_KEY)
_DECIDE_FOR_OTHERS = {"base_config", "pipeline", "async_chunk", "stage_id", "from", "to", *CONNECTOR_MAPS}


def vetted(fix: Fix, resolution: Resolution) -> Fix | None:
    """The fix, as safe as it really is. None if it would put a variable's value in the place of the variable."""
    if fix.action == "replace" and not {node.path for node in fix.nodes}.isdisjoint(_variables(resolution)):
        return None
    if fix.safe and (
        not knows_the_release(resolution)
        or any(_is_for_other_readers(node, resolution) for node in fix.nodes)
        or (any(map(_is_named_by_overlays, fix.nodes)) and not is_never_read(fix, resolution))
        or not (can_prove(fix, resolution) or is_never_read(fix, resolution))
    ):
        return fix._replace(safe=False)
    return fix


def knows_the_release(resolution: Resolution) -> bool:
    """A release that we have no data for may read any key."""
    inputs = resolution.inputs
    is_nearest = select_release(inputs.target, inputs.pipelines)[1] is not None
    return not (is_nearest or inputs.target_stands_in or resolution.by_names)


def is_never_read(fix: Fix, resolution: Resolution) -> bool:
    """Whether the keys stand where the engine does not look, whatever the pipeline and the values."""
    unread = {node.location for node, fate in resolution.fates() if fate.reason in _NEVER_READ}
    return all(setting.location in unread for node in fix.nodes for setting in node.settings())


def can_prove(fix: Fix, resolution: Resolution) -> bool:
    """Whether an unchanged plan of this deployment shows that the fix does it no harm."""
    resolution = resolution.without_further_flags
    if resolution.pipeline is None or resolution.pipeline_is_guessed or resolution.ledger.hidden_settings:
        return False
    settings = [setting for node in fix.nodes for setting in node.settings()]
    causes = [fate.by for setting in settings if (fate := resolution.ledger.fate(setting)) and fate.by]
    names = {node.path[-1] for node in (*fix.nodes, *settings, *causes) if node.path}
    return all(path[-1] not in names and _DECIDE_FOR_OTHERS.isdisjoint(path) for path in _variables(resolution))


def _is_for_other_readers(node: Node, resolution: Resolution) -> bool:
    """A top-level key such as `metadata` is no slip, and may serve another tool."""
    fate = resolution.ledger.fate(next(node.settings()))
    return fate is not None and fate.reason is Reason.UNKNOWN_TOP_LEVEL and node.name not in resolution.release.keys


def _is_named_by_overlays(node: Node) -> bool:
    """A connector or a stage's entry: an overlay that we cannot see may build on it."""
    return node.path[0] == "connectors" or node.path[:2] == ("runtime", "connectors") or _holds_a_stage(node)


def _holds_a_stage(node: Node) -> bool:
    return any(setting.path[-1] == "stage_id" for setting in node.settings())


def _variables(resolution: Resolution) -> Iterator[KeyPath]:
    """The interpolated settings of the files that read the environment."""
    for document in resolution.documents:
        if document.text and "oc.env" in document.text:
            root = parse_yaml(document.text, document.file, document.root.source)
            yield from (node.path for node in root.settings() if "${" in str(node.plain()))
