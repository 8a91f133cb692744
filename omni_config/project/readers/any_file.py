"""Hands a file to the reader of its kind."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from omni_config.model.findings import ConfigError, refusal
from omni_config.model.limits import NESTING
from omni_config.project.command import Command, Surroundings
from omni_config.project.filesystem import Filesystem, as_text
from omni_config.project.kinds import kind_of_snippet
from omni_config.project.readers.compose import read_compose
from omni_config.project.readers.dockerfile import read_dockerfile
from omni_config.project.readers.kubernetes import read_kubernetes
from omni_config.project.readers.manifests import read_documents
from omni_config.project.readers.markdown import code_blocks
from omni_config.project.readers.shell import Reading, read_script, read_scripts
from omni_config.project.readers.systemd import read_unit
from omni_config.project.tree import Tree
from omni_config.project.words import Text


def read_commands(kind: str, path: str, content: bytes, tree: Tree) -> list[Command]:
    """Raises ConfigError if the file cannot be read, or is past a limit."""
    text = as_text(content, tree.label(path))
    host = Filesystem(tree, tuple(tree.folders_above(path)), is_complete=tree.is_whole)
    try:
        return _in_markdown(text, host) if kind == "markdown" else _in_text(kind, text, host, path)
    except RecursionError:
        message = f"the file exceeds the limit of {NESTING} levels of nesting"
        raise refusal(text[:1].location, "limit-exceeded", message) from None


def _in_text(kind: str, text: Text, host: Filesystem, path: str | None = None) -> list[Command]:
    if kind == "script":
        return _with_documents(read_script(text, Surroundings(host), path), host)
    if kind == "dockerfile":
        return read_dockerfile(text, host)
    if kind == "unit":
        return read_unit(text, host, path)
    if kind == "python":
        from omni_config.project.readers.python import read_python

        return read_python(text, host, path)
    documents = read_documents(text)
    if kind == "workflow":
        from omni_config.project.readers.workflows import read_workflow

        return [command for document in documents for command in read_workflow(document, host)]
    services = [command for document in documents for command in read_compose(document, host)]
    return services + read_kubernetes(documents, host)


def _in_markdown(text: Text, host: Filesystem) -> list[Command]:
    host = replace(host, is_complete=False)
    blocks = list(code_blocks(text))
    typed = read_scripts([block for kind, block in blocks if kind == "script"], Surroundings(host))
    commands = _with_documents(typed, host) + _in_snippets([it for it in blocks if it[0] != "script"], host)
    return sorted(commands, key=lambda command: (command.callers or [command.place])[0].line or 0)


def _with_documents(reading: Reading, host: Filesystem) -> list[Command]:
    """A script may write a Compose file, a unit or another script, or pipe a manifest to `kubectl`."""
    kinds = [(kind_of_snippet(text.value.encode(errors="replace")), text) for text in reading.documents]
    written = _in_snippets(kinds, replace(host, is_complete=False))
    # A script that is written and then run has been read as it is run.
    return reading.commands + [it for it in written if all(it.place != other.place for other in reading.commands)]


def _in_snippets(snippets: Sequence[tuple[str | None, Text]], host: Filesystem) -> list[Command]:
    commands = []
    for kind, text in snippets:
        # It may be a fragment.
        with suppress(ConfigError):
            commands += _in_text(kind, text, host) if kind else []
    return commands
