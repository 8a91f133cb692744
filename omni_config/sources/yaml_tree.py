"""Parses YAML into located nodes, with the rules of the engine's loader (OmegaConf)."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from omni_config import limits
from omni_config.findings import ConfigError, Finding, refusal
from omni_config.sources.nodes import Location, Node, Source, assign_paths
from omni_config.wording import printable, shorten

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_LONGEST_NUMBER = 200
_TOO_DEEP = f"the file exceeds the limit of {limits.NESTING} levels of nesting"
_ENGINE_NODE_LIMIT = "OMEGACONF_MAX_YAML_EXPANDED_NODES"
# YAML 1.1 reads these as text because they lack a dot or a sign; the engine's loader reads numbers.
_EXPONENT = re.compile(r"[-+]?[0-9]+(_[0-9]+)*(\.[0-9_]*)?[eE][-+]?[0-9]+")
_NO_BREAK_SPACE = re.compile(r"[ -]*(\w[\w.-]*:)?\xa0")

_resolver = yaml.resolver.Resolver()
_constructor = yaml.constructor.SafeConstructor()


class _Anchor(NamedTuple):
    node: Node
    size: int
    height: int


def parse_yaml(text: str, file: str, source: Source) -> Node:
    """The root of the one document in `text`; its value is None if there is none."""
    try:
        root = _Composer(yaml.parse(text, Loader=_Parser), file, source).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, file) from None
    except yaml.reader.ReaderError as error:
        before = text.encode()[: error.position].decode(errors="ignore").split("\n")
        place = Location(file, len(before), len(before[-1]) + 1)
        raise refusal(place, "invalid-yaml", "YAML does not allow the control character here", "remove it") from None
    assign_paths(root)
    return root


def _syntax_error(error: yaml.MarkedYAMLError, text: str, file: str) -> ConfigError:
    mark = error.problem_mark or error.context_mark
    line, column = (mark.line, mark.column) if mark else (0, 0)
    lines = text.splitlines() or [""]
    if line >= len(lines):
        line, column = len(lines) - 1, len(lines[-1])
    place = Location(file, line + 1, column + 1)
    # libyaml reads ahead, and can meet its own, higher limit before the events reach ours.
    if "nesting depth" in str(error.problem):
        return refusal(place, "limit-exceeded", _TOO_DEEP)
    if re.match(r"[ -]*\t", lines[line]):
        return refusal(place, "invalid-yaml", "YAML cannot be indented with tabs", "indent with spaces")
    if lines[line].startswith("```"):
        return refusal(place, "invalid-yaml", "this Markdown code fence is not YAML", "remove the line")
    # The parser takes a no-break space for text, and gives up only further down.
    for number, earlier in enumerate(lines[: line + 1], 1):
        if space := _NO_BREAK_SPACE.match(earlier):
            message = "YAML does not take this no-break space for a space"
            return refusal(Location(file, number, space.end()), "invalid-yaml", message, "type a plain space")
    context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    return refusal(place, "invalid-yaml", f"this is not valid YAML: {error.problem}{context}")


class _Composer:
    """Works on events, so that a limit stops the parse before the input has cost anything."""

    def __init__(self, events: Iterator[Any], file: str, source: Source) -> None:
        self._events = events
        self._file = file
        self._source = source
        self._anchors: dict[str, _Anchor] = {}
        self._expanded = 0
        self._written = 0
        self._deepest = 0

    def document(self) -> Node:
        next(self._events)
        if isinstance(next(self._events), yaml.StreamEndEvent):
            return Node(None, Location(self._file, 1, 1, 1, 1), self._source)
        root = self._node(next(self._events), 0)
        next(self._events)
        following = next(self._events)
        if not isinstance(following, yaml.StreamEndEvent):
            message = "a second YAML document starts here, and the engine reads files with one"
            raise refusal(self._place(following), "invalid-yaml", message, "move it to a file of its own")
        self._check_engine_limits(root)
        return root

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        size_before, deepest_before, self._deepest = self._expanded, self._deepest, 0
        self._written += 1
        self._grow(event, 1, depth + (not isinstance(event, yaml.ScalarEvent)))
        if isinstance(event, yaml.ScalarEvent):
            node = Node(self._scalar(event), self._place(event), self._source, (), None if event.style else event.value)
        elif event.tag not in (None, "!", f"{_TAG}map", f"{_TAG}seq"):
            raise self._unknown_tag(event)
        elif isinstance(event, yaml.MappingStartEvent):
            node = self._mapping(event, depth + 1)
        else:
            node = self._sequence(event, depth + 1)
        if event.anchor is not None:
            if event.anchor in self._anchors:
                message = f"the anchor `&{event.anchor}` is defined twice"
                raise refusal(self._place(event), "invalid-yaml", message, "give one of them another name")
            self._anchors[event.anchor] = _Anchor(node, self._expanded - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _value(self, event: Any, depth: int) -> Node:
        node = self._node(event, depth)
        if node.text in ("=", "<<") and getattr(event, "tag", None) is None:
            message = f"the engine's loader takes a bare `{node.text}` only as a key"
            raise refusal(node.location, "invalid-yaml", message, "quote it")
        return node

    def _alias(self, event: Any, depth: int) -> Node:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            message = f"`*{event.anchor}` refers to no anchor that is complete at this point"
            raise refusal(self._place(event), "invalid-yaml", message)
        self._grow(event, anchor.size, depth + anchor.height)
        copy = _shared_copy(anchor.node)
        copy.location = self._place(event)
        return copy

    def _grow(self, event: Any, nodes: int, depth: int) -> None:
        self._expanded += nodes
        self._deepest = max(self._deepest, depth)
        if self._expanded > limits.NODES:
            message = f"the file exceeds the limit of {limits.NODES:,} nodes after alias expansion"
            raise refusal(self._place(event), "limit-exceeded", message)
        if depth > limits.NESTING:
            raise refusal(self._place(event), "limit-exceeded", _TOO_DEEP)

    def _sequence(self, start: Any, depth: int) -> Node:
        items = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event, depth))
        end = self._place(event) if start.flow_style else items[-1].location
        return Node(items, _span(self._place(start), end), self._source)

    def _mapping(self, start: Any, depth: int) -> Node:
        merged: dict[Any, Node] = {}
        own: dict[Any, Node] = {}
        end = self._place(start)
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._node(event, depth)
            value = self._value(next(self._events), depth)
            end = key.location if value.text == "" else value.location
            value.location = _span(key.location, end)
            if key.text == "<<":
                merged.update(self._merged_in(value))
            elif key.value is None or isinstance(key.value, dict | list):
                raise refusal(key.location, "invalid-yaml", "a key must be text or a number")
            elif isinstance(key.value, str) and key.value in own:
                raise _duplicate(key.value, own[key.value], value)
            else:
                own[key.value] = value
        entries = {key: node for key, node in merged.items() if key not in own} | own
        return Node(entries, _span(self._place(start), self._place(event) if start.flow_style else end), self._source)

    def _merged_in(self, value: Node) -> dict[Any, Node]:
        parts = value.value if isinstance(value.value, list) else [value]
        if not all(part.is_mapping for part in parts):
            raise refusal(value.location, "invalid-yaml", "`<<` takes a mapping or a list of mappings")
        return {key: node for part in reversed(parts) for key, node in part.value.items()}

    def _scalar(self, event: Any) -> Any:
        text, tag = event.value, event.tag
        if tag in (None, "!"):
            if event.style:
                return text
            if len(text) > _LONGEST_NUMBER:
                return text
            tag = f"{_TAG}float" if _EXPONENT.fullmatch(text) else _implicit_tag(text)
        kind = tag.removeprefix(_TAG)
        if kind in ("str", "merge") or (kind in ("timestamp", "value") and event.tag is None):
            return text
        if kind not in ("null", "bool", "int", "float"):
            raise self._unknown_tag(event)
        try:
            if len(text) > _LONGEST_NUMBER:
                raise ValueError(text)
            return getattr(_constructor, f"construct_yaml_{kind}")(yaml.ScalarNode(tag, text))
        except (ValueError, LookupError, OverflowError):
            message = f"`{shorten(printable(text))}` is not a valid {kind}"
            raise refusal(self._place(event), "invalid-yaml", message, "quote it if it is text") from None

    def _unknown_tag(self, event: Any) -> ConfigError:
        message = f"the YAML tag `{shorten(printable(event.tag or event.value))}` is not supported"
        return refusal(self._place(event), "invalid-yaml", message, "write a plain value")

    def _check_engine_limits(self, root: Node) -> None:
        allowed = os.environ.get(_ENGINE_NODE_LIMIT, "10000").strip()
        if not allowed.isdecimal():
            return
        if self._expanded > int(allowed):
            message = f"the file expands to {self._expanded:,} nodes; the engine's loader has a limit of {allowed}"
        elif self._expanded > max(1000, 100 * self._written):
            message = "aliases grow the file more than 100 times, which is the limit of the engine's loader"
        else:
            return
        raise refusal(root.location, "limit-exceeded", message, f"shrink it, or serve with {_ENGINE_NODE_LIMIT}=none")

    def _place(self, event: Any) -> Location:
        start, end = event.start_mark, event.end_mark
        return Location(self._file, start.line + 1, start.column + 1, end.line + 1, end.column + 1)


def _implicit_tag(text: str) -> str:
    return str(_resolver.resolve(yaml.ScalarNode, text, (True, False)))  # type: ignore[no-untyped-call]


def _span(start: Location, end: Location) -> Location:
    return Location(start.file, start.line, start.column, end.end_line, end.end_column)


def _shared_copy(node: Node) -> Node:
    node.shared = True
    if node.is_mapping:
        return node.holding({key: _shared_copy(child) for key, child in node.value.items()})
    if isinstance(node.value, list):
        return node.holding([_shared_copy(child) for child in node.value])
    return node.holding(node.value)


def _duplicate(key: str, first: Node, second: Node) -> ConfigError:
    second.path = (key,)
    message = f"`{shorten(printable(key))}` is written twice in this mapping, which the engine refuses"
    related = [(first, "first written here")]
    return ConfigError([Finding.at(second, "duplicate-key", message, help="keep one of them", related=related)])
