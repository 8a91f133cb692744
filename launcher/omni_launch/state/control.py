"""How other commands reach a live launcher: lines of JSON on an abstract socket, which needs no disk.

The client sends one request and reads answers until the launcher hangs up. By closing its own half it calls the
request off.
"""

import hashlib
import json
import os
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from omni_launch.machine import proc

Message = dict[str, Any]

_CONNECT_SECONDS = 2.0
_PEER = struct.Struct("3i")


def _prefix(home: Path) -> str:
    """Containers may share a network and the path of their state folder, and still have runs of their own."""
    owner = f"{proc.machine_id()} {os.geteuid()} {os.path.realpath(home)}"
    return f"omni-launch/{hashlib.sha256(os.fsencode(owner)).hexdigest()[:12]}/"


def _is_own_user(connection: socket.socket) -> bool:
    """An abstract socket has no permissions."""
    _, user, _ = _PEER.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER.size))
    return bool(user == os.geteuid())


def listening_names(home: Path) -> set[str]:
    prefix = f" @{_prefix(home)}"
    lines = proc.read("net/unix").decode(errors="replace").splitlines()
    return {line.partition(prefix)[2] for line in lines if prefix in line}


class ControlCall:
    """The client's end."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")

    def answers(self) -> Iterator[Message]:
        with suppress(OSError, ValueError):
            while line := self._lines.readline():
                yield json.loads(line)

    def call_off(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)


@contextmanager
def call(home: Path, name: str, request: Message, *, timeout: float | None = None) -> Iterator[ControlCall | None]:
    """None if no launcher of this user listens here."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.settimeout(_CONNECT_SECONDS)
            connection.connect(f"\0{_prefix(home)}{name}")
            if trusted := _is_own_user(connection):
                connection.sendall(json.dumps(request).encode() + b"\n")
        except OSError:
            trusted = False
        connection.settimeout(timeout)
        yield ControlCall(connection) if trusted else None


class Caller:
    """The launcher's end."""

    def __init__(self, request: Message) -> None:
        self.request = request
        self.called_off = threading.Event()
        self.answers: SimpleQueue[Message | None] = SimpleQueue()

    def say(self, text: str) -> None:
        """Never blocks, however slowly the client reads."""
        self.answers.put({"say": text})

    def give(self, result: Any) -> None:
        self.answers.put({"result": result})


Handler = Callable[[Caller], None]


@contextmanager
def listen(home: Path, name: str, handle: Handler) -> Iterator[None]:
    """Handle each call in a thread of its own."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(f"\0{_prefix(home)}{name}")
        except OSError:  # Another user has the name. The run's folder then has to do.
            yield
            return
        listener.listen()
        threading.Thread(target=_accept, args=(listener, handle), daemon=True).start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)  # Wakes the thread, which would otherwise keep the name.


def _accept(listener: socket.socket, handle: Handler) -> None:
    with suppress(OSError):
        while True:
            threading.Thread(target=_converse, args=(listener.accept()[0], handle), daemon=True).start()


def _converse(connection: socket.socket, handle: Handler) -> None:
    def work() -> None:
        try:
            handle(caller)
        finally:
            caller.answers.put(None)

    def await_hang_up() -> None:
        with suppress(OSError):
            connection.recv(1)
        caller.called_off.set()

    with connection, suppress(OSError, ValueError):
        if not _is_own_user(connection):
            return
        with connection.makefile("rb") as lines:
            caller = Caller(json.loads(lines.readline()))
        for task in (work, await_hang_up):
            threading.Thread(target=task, daemon=True).start()
        for answer in iter(caller.answers.get, None):
            connection.sendall(json.dumps(answer).encode() + b"\n")
        connection.shutdown(socket.SHUT_RDWR)
