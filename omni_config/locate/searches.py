"""For an editor, which asks about the same file after every keystroke."""

import os
from collections.abc import Iterable
from contextlib import suppress

from omni_config.analysis import analyse
from omni_config.checkpoint.hub import Hub
from omni_config.locate.discovery import Found, as_skipped
from omni_config.locate.naming import Located
from omni_config.locate.project import Project
from omni_config.model.findings import ConfigError
from omni_config.project.tree import Tree
from omni_config.sources.files import Reader


class Searches:
    """Remembers which file reads which, and reads only those afresh."""

    def __init__(self) -> None:
        self._by_root: dict[str, Project] = {}

    def locate(self, path: str, read: Reader) -> Located:
        """The deployments of the repository that a file is part of. Raises ConfigError if its settings are wrong."""
        given = {"hub": Hub.offline()}  # A keystroke must not wait for the network.
        first = Project(Tree.around(path, read), given)
        project = Project(Tree.around(path, read), given, earlier=self._by_root.setdefault(first.tree.root, first))
        own, readers = project.deployments_in(project.tree.label(path)), []
        with suppress(ConfigError):  # The settings of another folder are not this file's mistake.
            readers = project.readers_of(os.path.abspath(path))
        if any(it.command and not it.runs_plain_vllm and path in analyse(it).checked_files for it in readers):
            own = []
        if readers:
            own = [it for it in own if not it.command]
        notes = list(map(as_skipped, project.unreadable.values()))
        return Located([*own, *readers], notes, Found(), project)

    def renew(self, paths: Iterable[str], read: Reader) -> None:
        """It may run in a thread: until it ends, the old answers hold."""
        renewed = Searches()
        for path in paths:
            with suppress(ConfigError):
                renewed.locate(path, read)
        self._by_root = renewed._by_root
