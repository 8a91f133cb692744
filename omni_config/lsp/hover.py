"""What a key or flag means, and what becomes of it."""

import re
from itertools import islice

from lsprotocol import types

from omni_config.analysis import Analysis
from omni_config.lsp.buffer import Buffer
from omni_config.lsp.places import node_at
from omni_config.lsp.workspace import Workspace
from omni_config.model.nodes import Node
from omni_config.releases.value_types import describe
from omni_config.render.explanation import explained, parse_key
from omni_config.resolve.resolution import Resolution
from omni_config.schemas.descriptions import describe_key
from omni_config.text.meanings import meanings
from omni_config.text.wording import listing, printable

_MOST_DEPLOYMENTS = 8
_MOST_ROWS = 12
_SECTIONS = ("stages", "platforms", "engine_args", "engine_extras", "runtime", "connectors")


def hover(workspace: Workspace, buffer: Buffer, offset: int) -> types.Hover | None:
    found = []
    for analysis in islice(workspace.analyses(buffer.path), _MOST_DEPLOYMENTS):
        if node := node_at(buffer, analysis, offset):
            analysis = _on_platform_of(node, analysis)
            found.append((analysis, node_at(buffer, analysis, offset) or node))
    if not found:
        return None
    resolution, node = found[0][0].resolution, found[0][1]
    start = buffer.span(node.location)[0]
    # The blanks and comments inside a section belong to no key.
    if node.children() and node.source.kind != "flag" and node.is_mapping and offset > buffer.line_around(start)[1]:
        return None
    stories: dict[str, list[str]] = {}
    for analysis, its_node in found:
        if story := _story(analysis, its_node):
            stories.setdefault(story, []).append(_code(analysis.deployment.place))
    parts = [f"**{_code(node.name)}** {_meaning(resolution, node)}".rstrip()]
    for story, places in stories.items():
        parts += [f"In {listing(places)}:", story] if len(stories) > 1 else [story]
    contents = types.MarkupContent(types.MarkupKind.Markdown, "\n\n".join(parts))
    return types.Hover(contents, buffer.first_line_of(node.location))


def _on_platform_of(node: Node, analysis: Analysis) -> Analysis:
    """A platform's section is explained for that platform, unless a command decides on another."""
    resolution = analysis.resolution
    if analysis.deployment.command or node.platform not in (*resolution.release.table("facts")["platforms"], "cpu"):
        return analysis
    return analysis.again(platform=node.platform)


def _meaning(resolution: Resolution, node: Node) -> str:
    stage_id, path = node.address
    if not path:
        return "".join(stage.label for stage in resolution.stages if stage.stage_id == stage_id)
    key = str(path[-1])
    if len(path) > 1 and path[0] != "parallel_config":
        is_known = path[0] == "default_sampling_params" or key == "extra"
        return meanings().get(key, "") if is_known else ""
    if key == "stage_id":
        own = "Runs only this stage." if node.source.kind == "flag" else meanings()[key]
        return f"{own} The pipeline has {printable(resolution.stage_list())}." if resolution.pipeline else own
    if node.source.kind == "flag" and not resolution.release.flags.get(key, {}).get("for_stages") and stage_id is None:
        return meanings().get(key, "")
    schemas = {describe(spec["schema"]) for spec in resolution.release.keys.get(key, {}).values() if spec["schema"]}
    takes = f" It takes {schemas.pop()}." if len(schemas) == 1 else ""
    return describe_key(resolution.release, key) + takes


def _story(analysis: Analysis, node: Node) -> str:
    """What `explain` says of it."""
    resolution = analysis.resolution
    stage_id, path = node.address
    if path == ("stage_overrides",) and node.is_known_mapping:
        stories = (_story(analysis, setting) for entry in node.children() for setting in entry.children())
        return "\n\n".join(filter(None, islice(stories, _MOST_ROWS)))
    fates = [fate for setting in node.settings() if (fate := resolution.ledger.fate(setting))]
    if not path or path[-1] in (*_SECTIONS, "stage_id") or resolution.pipeline is None:
        is_lost = fates and all(fate.status != "in-force" for fate in fates)
        return _block([f"{fates[0].status}: {fates[0].detail}"]) if is_lost else ""
    lines = []
    for title, rows in explained(analysis, parse_key(".".join(map(str, path)))[1], stage_id):
        lines.append(title)
        for status, assignment, origin, reason in (map(str, row) for row in rows[:_MOST_ROWS]):
            lines += [f"  {status:10}  {assignment}  ({origin})", *([f"{'':14}{reason}"] if reason else [])]
        if len(rows) > _MOST_ROWS:
            lines.append(f"  and {len(rows) - _MOST_ROWS} more")
    return _block(lines) if lines else ""


def _block(lines: list[str]) -> str:
    """Values from the file stay text, whatever Markdown they hold."""
    text = "\n".join(map(printable, lines))
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _code(name: object) -> str:
    return f"`{printable(str(name)).replace('`', '')}`"
