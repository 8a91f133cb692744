"""The protocol: which message leads to what."""

import asyncio
import os
import traceback
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from omni_config.lsp.actions import code_actions
from omni_config.lsp.buffer import Buffer
from omni_config.lsp.completion import completions
from omni_config.lsp.definitions import definition
from omni_config.lsp.diagnostics import diagnostic
from omni_config.lsp.hover import hover
from omni_config.lsp.workspace import Workspace
from omni_config.model.findings import ConfigError


class Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, because pygls splits lines at more characters than an editor does when it applies a change.
        super().__init__("omni-config", version("omni-config"), types.TextDocumentSyncKind.Full)
        self.uris: dict[str, str] = {}
        """Each open file's URI as the editor spells it, by path."""
        self._stale: list[str] = []
        self._publishing: asyncio.Task[None] | None = None

    @cached_property
    def files(self) -> Workspace:
        return Workspace(self.workspace.position_codec)

    def buffer(self, uri: str) -> Buffer | None:
        path = _path(uri)
        return self.files.buffer(path) if path in self.uris else None

    def check_soon(self, paths: Iterable[str]) -> None:
        """These come first. Keystrokes that arrive meanwhile share one check."""
        self._stale = list(dict.fromkeys([*paths, *self._stale]))
        if self._publishing is None or self._publishing.done():
            self._publishing = asyncio.create_task(self._publish_stale())

    async def _publish_stale(self) -> None:
        while self._stale:
            if (path := self._stale.pop(0)) in self.uris:
                self._publish(path)
            await asyncio.sleep(0)

    def _publish(self, path: str) -> None:
        uri, buffer = self.uris[path], self.files.buffer(path)
        try:
            diagnostics = [diagnostic(self.files, buffer, finding) for finding in self.files.findings(path)]
        except Exception as error:  # A fault of ours must neither end the server nor pass for a clean file.
            self.window_log_message(types.LogMessageParams(types.MessageType.Error, traceback.format_exc()))
            message = f"omni-config failed on this file with {type(error).__name__}; the server's log has the details"
            diagnostics = [types.Diagnostic(buffer.range(0, 0), message, source="omni-config")]
        at_version = self.workspace.get_text_document(uri).version
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics, at_version))


server = Server()


def serve() -> None:
    server.start_io()


def _path(uri: str) -> str:
    """Empty for a buffer that has no place on a disk, such as the old side of a diff."""
    path = to_fs_path(uri)
    return os.path.abspath(path) if path else ""


@server.feature(types.INITIALIZED)
def _enter_workspace(ls: Server, params: types.InitializedParams) -> None:
    """Relative paths then mean what they do to `omni-config check` in the project's folder."""
    folders = [ls.workspace.root_path, *(_path(uri) for uri in ls.workspace.folders)]
    with suppress(OSError):
        os.chdir(next(filter(None, folders), "."))


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    _changed(ls, params)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(ls: Server, params: types.DidChangeTextDocumentParams | types.DidOpenTextDocumentParams) -> None:
    uri = params.text_document.uri
    if path := _path(uri):
        ls.uris[path] = uri
        ls.files.update(path, ls.workspace.get_text_document(uri).source)
        ls.check_soon([path, *ls.files.affected_by(path)])


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    path = _path(params.text_document.uri)
    if uri := ls.uris.pop(path, None):
        ls.files.close(path)
        ls.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        ls.check_soon(ls.files.affected_by(path))


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
async def _saved(ls: Server, params: types.DidSaveTextDocumentParams) -> None:
    await asyncio.to_thread(ls.files.search_again)
    ls.check_soon(ls.files.open_files)


@server.feature(types.TEXT_DOCUMENT_HOVER)
def _hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    # Wrong settings are a diagnostic already.
    with suppress(ConfigError):
        if buffer := ls.buffer(params.text_document.uri):
            return hover(ls.files, buffer, buffer.offset(params.position))
    return None


@server.feature(types.TEXT_DOCUMENT_COMPLETION)
def _complete(ls: Server, params: types.CompletionParams) -> list[types.CompletionItem]:
    with suppress(ConfigError):
        if buffer := ls.buffer(params.text_document.uri):
            return completions(ls.files, buffer, buffer.offset(params.position))
    return []


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def _define(ls: Server, params: types.DefinitionParams) -> types.Location | None:
    with suppress(ConfigError):
        if buffer := ls.buffer(params.text_document.uri):
            return definition(ls.files, buffer, buffer.offset(params.position))
    return None


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])
)
def _act(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    buffer = ls.buffer(params.text_document.uri)
    return code_actions(ls.files, buffer, params.text_document.uri, params.range) if buffer else []
