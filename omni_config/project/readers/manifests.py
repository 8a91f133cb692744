"""The YAML of other tools: several documents, any tags, and every scalar as located text."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import yaml

from omni_config.project.words import Text
from omni_config.sources.yaml_limits import measured
from omni_config.sources.yaml_tree import syntax_error

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class ManifestEntry:
    """A value in a manifest. Asking for what is absent, or of another shape, gives an empty answer."""

    def __init__(self, node: Any, source: Text, key: Any = None) -> None:
        self._node = node
        self._source = source
        self._key = key

    def __bool__(self) -> bool:
        return self._node is not None and self._node.tag not in ("tag:yaml.org,2002:null", "!reset")

    def __getitem__(self, key: str) -> "ManifestEntry":
        return self.mapping.get(key, _ABSENT)

    @cached_property
    def mapping(self) -> dict[str, "ManifestEntry"]:
        merged: dict[str, ManifestEntry] = {}
        own = {}
        for key, value in self._node.value if isinstance(self._node, yaml.MappingNode) else ():
            entry = ManifestEntry(value, self._source, key)
            if key.value == "<<":
                for part in entry.items or [entry]:
                    merged = part.mapping | merged
            elif isinstance(key.value, str):
                own[key.value] = entry
        return merged | own

    @property
    def items(self) -> list["ManifestEntry"]:
        return [ManifestEntry(item, self._source) for item in self._node.value] if self.is_list else []

    @property
    def is_list(self) -> bool:
        return isinstance(self._node, yaml.SequenceNode)

    @property
    def is_quoted(self) -> bool:
        return bool(getattr(self._node, "style", None))

    @property
    def replaces(self) -> bool:
        """Whether Compose drops what the earlier files say here."""
        return self._node is not None and self._node.tag in ("!reset", "!override")

    @property
    def file(self) -> str:
        return (self._source.pieces[0].file or "") if self._source else ""

    @property
    def plain(self) -> str:
        return str(self._node.value) if self and isinstance(self._node, yaml.ScalarNode) else ""

    @property
    def text(self) -> Text:
        if not self.plain:
            return Text()
        written = self._source[self._node.start_mark.index : self._node.end_mark.index]
        if self._node.style in ("|", ">"):
            written = written.partition("\n")[1] or written
        return written.decoded_as(self.plain)

    @property
    def written(self) -> Text:
        """From its key on, without what an alias brings in."""
        if self._key is None:
            return Text()
        return self._source[self._key.start_mark.index : max(self._key.end_mark.index, self._node.end_mark.index)]

    def descendants(self) -> Iterator["ManifestEntry"]:
        yield self
        for child in (*self.mapping.values(), *self.items):
            yield from child.descendants()


_ABSENT = ManifestEntry(None, Text())


def read_documents(text: Text) -> list[ManifestEntry]:
    """Raises ConfigError for what is not YAML, or is past a limit."""
    file = text.location.file or ""
    try:
        measured(yaml.parse(text.value, Loader=_Loader), file)
        return [ManifestEntry(node, text) for node in yaml.compose_all(text.value, Loader=_Loader)]
    except yaml.YAMLError as error:
        raise syntax_error(error, text.value, file) from None
