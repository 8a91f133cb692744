"""The files as the editor has them, saved or not, and the deployments that they are part of."""

import os
from contextlib import suppress
from pathlib import Path

from pygls.workspace import PositionCodec

from omni_config.analysis import Analysis, analyse, without_repeats
from omni_config.locate.searches import Searches
from omni_config.lsp.buffer import Buffer
from omni_config.model.findings import ConfigError, Finding
from omni_config.sources.files import Reader, read_disk, reader_with


class Workspace:
    """Paths are absolute."""

    def __init__(self, codec: PositionCodec) -> None:
        self._codec = codec
        self._texts: dict[str, str] = {}
        self._read_for: dict[str, set[str]] = {}
        self._searches = Searches()

    def update(self, path: str, text: str) -> None:
        # Half of a surrogate pair is no UTF-8, and becomes one other character.
        self._texts[path] = text.encode(errors="replace").decode()

    def close(self, path: str) -> None:
        self._texts.pop(path, None)
        self._read_for.pop(path, None)

    @property
    def open_files(self) -> list[str]:
        return list(self._texts)

    def affected_by(self, path: str) -> list[str]:
        """The other open files whose last check read this one."""
        return [other for other, read in self._read_for.items() if other != path and os.path.realpath(path) in read]

    def buffer(self, path: str) -> Buffer:
        text = self._texts.get(path, "")
        if path not in self._texts:
            with suppress(OSError):
                text = read_disk(Path(path)).decode(errors="replace")
        return Buffer(path, text, self._codec)

    def findings(self, path: str, text: str | None = None) -> list[Finding]:
        """What `check` says of the file, or would say if it held `text`."""
        read, seen = self._reader(path, text), set()

        def read_and_note(file: Path) -> bytes:
            seen.add(os.path.realpath(file))
            return read(file)

        try:
            located = self._searches.locate(path, read_and_note)
            said = [finding for it in located.deployments for finding in analyse(it).findings]
            findings = [it for it in without_repeats([*located.notes, *said]) if os.path.abspath(it.file or "") == path]
        except ConfigError as error:
            findings = error.findings
        if text is None:
            self._read_for[path] = seen
        return findings

    def analyses(self, path: str, text: str | None = None) -> list[Analysis]:
        """Of the deployments that the file is part of. Raises ConfigError if the settings are wrong."""
        return list(map(analyse, self._searches.locate(path, self._reader(path, text)).deployments))

    def search_again(self) -> None:
        """Find out anew which file reads which. It may run in a thread."""
        self._searches.renew(self.open_files, self._reader())

    def _reader(self, path: str = "", text: str | None = None) -> Reader:
        texts = self._texts if text is None else self._texts | {path: text}
        return reader_with(dict(texts.items()))
