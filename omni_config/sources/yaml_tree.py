"""Parses YAML into located nodes, with the rules of the engine's loader (OmegaConf)."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

from omni_config.model.findings import ConfigError, Finding, refusal
from omni_config.model.nodes import Location, Node, Source, assign_paths
from omni_config.sources.yaml_limits import TOO_DEEP, within_limits
from omni_config.text.wording import printable, shorten

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_LONGEST_NUMBER = 200
# YAML 1.1 reads these as text because they lack a dot or a sign; the engine's loader reads numbers.
_EXPONENT = re.compile(r"[-+]?[0-9]+(_[0-9]+)*(\.[0-9_]*)?[eE][-+]?[0-9]+")
_NO_BREAK_SPACE = re.compile(r"[ -]*(\w[\w.-]*:)?\xa0")

_resolver = yaml.resolver.Resolver()
_constructor = yaml.constructor.SafeConstructor()


def parse_yaml(text: str, file: str, source: Source) -> Node:
    """The root of the one document in `text`; its value is None if there is none."""
    try:
        root = _Composer(iter(within_limits(yaml.parse(text, Loader=_Parser), file)), file, source).document()
    except yaml.YAMLError as error:
        raise syntax_error(error, text, file) from None
    assign_paths(root)
    return root


def syntax_error(error: yaml.YAMLError, text: str, file: str) -> ConfigError:
    if isinstance(error, yaml.reader.ReaderError):
        before = text.encode()[: error.position].decode(errors="ignore").split("\n")
        place = Location(file, len(before), len(before[-1]) + 1)
        return refusal(
            place, "invalid-yaml", "YAML does not allow the control character here", "remove it", fault="syntax"
        )
    assert isinstance(error, yaml.MarkedYAMLError)
    mark = error.problem_mark or error.context_mark
    line, column = (mark.line, mark.column) if mark else (0, 0)
    lines = text.splitlines() or [""]
    if line >= len(lines):
        line, column = len(lines) - 1, len(lines[-1])
    place = Location(file, line + 1, column + 1)
    # libyaml reads ahead, and can meet its own, higher limit before the events reach ours.
    if "nesting depth" in str(error.problem):
        return refusal(place, "limit-exceeded", TOO_DEEP)
    if re.match(r"[ -]*\t", lines[line]):
        return refusal(place, "invalid-yaml", "YAML cannot be indented with tabs", "indent with spaces", fault="syntax")
    if lines[line].startswith("```"):
        return refusal(place, "invalid-yaml", "this Markdown code fence is not YAML", "remove the line", fault="syntax")
    # The parser takes a no-break space for text, and gives up only further down.
    for number, earlier in enumerate(lines[: line + 1], 1):
        if space := _NO_BREAK_SPACE.match(earlier):
            message = "YAML does not take this no-break space for a space"
            return refusal(
                Location(file, number, space.end()), "invalid-yaml", message, "type a plain space", fault="syntax"
            )
    context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    return refusal(place, "invalid-yaml", f"this is not valid YAML: {error.problem}{context}", fault="syntax")


class _Composer:
    def __init__(self, events: Iterator[Any], file: str, source: Source) -> None:
        self._events = events
        self._file = file
        self._source = source
        self._anchors: dict[str, Node] = {}

    def document(self) -> Node:
        next(self._events)
        if isinstance(next(self._events), yaml.StreamEndEvent):
            return Node(None, Location(self._file, 1, 1, 1, 1), self._source)
        root = self._node(next(self._events))
        next(self._events)
        following = next(self._events)
        if not isinstance(following, yaml.StreamEndEvent):
            message = "a second YAML document starts here, and the engine reads files with one"
            raise refusal(self._place(following), "invalid-yaml", message, "move it to a file of its own")
        return root

    def _node(self, event: Any) -> Node:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(self._scalar(event), self._place(event), self._source, (), None if event.style else event.value)
        elif event.tag not in (None, "!", f"{_TAG}map", f"{_TAG}seq"):
            raise self._unknown_tag(event)
        elif isinstance(event, yaml.MappingStartEvent):
            node = self._mapping(event)
        else:
            node = self._sequence(event)
        if event.anchor is not None:
            if event.anchor in self._anchors:
                message = f"the anchor `&{event.anchor}` is defined twice"
                raise refusal(self._place(event), "invalid-yaml", message, "give one of them another name")
            self._anchors[event.anchor] = node
        return node

    def _value(self, event: Any) -> Node:
        node = self._node(event)
        if node.text in ("=", "<<") and getattr(event, "tag", None) is None:
            message = f"the engine's loader takes a bare `{node.text}` only as a key"
            raise refusal(node.location, "invalid-yaml", message, "quote it")
        return node

    def _alias(self, event: Any) -> Node:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            message = f"`*{event.anchor}` refers to no anchor that is complete at this point"
            raise refusal(self._place(event), "invalid-yaml", message)
        copy = _shared_copy(anchor)
        copy.location = self._place(event)
        return copy

    def _sequence(self, start: Any) -> Node:
        items = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event))
        end = self._place(event) if start.flow_style else items[-1].location
        return Node(items, _span(self._place(start), end), self._source)

    def _mapping(self, start: Any) -> Node:
        merged: dict[Any, Node] = {}
        own: dict[Any, Node] = {}
        end = self._place(start)
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._node(event)
            value = self._value(next(self._events))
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
            tag = _implicit_tag(text)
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

    def _place(self, event: Any) -> Location:
        start, end = event.start_mark, event.end_mark
        return Location(self._file, start.line + 1, start.column + 1, end.line + 1, end.column + 1)


@lru_cache(4096)
def _implicit_tag(text: str) -> str:
    if _EXPONENT.fullmatch(text):
        return f"{_TAG}float"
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
