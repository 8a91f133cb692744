"""Asking a template for a fork. The process that asks must be the template's parent."""

import ctypes
import json
import os
import socket
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

LONGEST_MESSAGE = 2**18
ANSWER_WAIT = 20.0

_SET_CHILD_SUBREAPER = 36
_GET_CHILD_SUBREAPER = 37


class Refused(Exception):
    """The process has to start in the ordinary way. The text completes "because"."""


@dataclass(frozen=True)
class ForkRequest:
    """What a new process would get from its parent."""

    argv: list[str]
    """The interpreter, then a script or `-c` with code, then the arguments."""
    env: dict[str, str]
    descriptors: list[int]
    """The numbers at which it finds the descriptors that travel with the request."""
    new_session: bool
    cwd: str
    file_limits: tuple[int, int]
    cores: list[int]


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """A channel that keeps messages whole."""
    return socket.socketpair(type=socket.SOCK_SEQPACKET)


def send(channel: socket.socket, **message: Any) -> None:
    channel.send(json.dumps(message).encode())


class Template:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._lock = threading.Lock()

    @property
    def gone(self) -> bool:
        """Meaningful once it has finished importing."""
        try:
            return not self._channel.recv(1, socket.MSG_DONTWAIT | socket.MSG_PEEK)
        except OSError as error:
            return not isinstance(error, BlockingIOError)

    def finish_importing(self) -> bool:
        """Whether its imports have ended, without waiting. Ask until they have. Raises `Refused` if it is unfit."""
        try:
            _receive(self._channel, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        return True

    def fork(
        self, argv: Sequence[str], env: Mapping[str, str], descriptors: Mapping[int, int], *, new_session: bool = False
    ) -> int:
        """Start a child of this process and return its pid. `descriptors` maps the child's numbers to ours."""
        import resource  # Windows lacks it, and a dry run imports this module.

        ours, theirs = socket_pair()
        ours.settimeout(ANSWER_WAIT)
        try:
            limits, cores = resource.getrlimit(resource.RLIMIT_NOFILE), sorted(os.sched_getaffinity(0))
            request = ForkRequest(list(argv), dict(env), list(descriptors), new_session, os.getcwd(), limits, cores)
            with self._lock, _adopting_orphans():
                message = json.dumps(asdict(request)).encode()
                socket.send_fds(self._channel, [message], [theirs.fileno(), *descriptors.values()])
                theirs.close()
                # The fork tells its pid, and the template tells that the fork has become ours.
                pid = int((_receive(ours) | _receive(ours))["pid"])
            # Without this word it exits, so a fork that comes too late never runs beside its replacement.
            send(ours, go=True)
        except TimeoutError:
            self.close()
            raise Refused(f"the template gave no answer in {ANSWER_WAIT:g} s") from None
        except OSError as error:
            raise Refused(f"the template cannot be asked ({error.strerror})") from error
        finally:
            ours.close()
            theirs.close()
        return pid

    def close(self) -> None:
        """The template exits when it sees this."""
        self._channel.close()


def _receive(channel: socket.socket, flags: int = 0) -> dict[str, Any]:
    message: dict[str, Any] = json.loads(channel.recv(LONGEST_MESSAGE, flags) or "{}")
    if not message:
        raise Refused("the template or its fork ended")
    if message.get("refusal"):
        raise Refused(message["refusal"])
    return message


@contextmanager
def _adopting_orphans() -> Iterator[None]:
    """Meanwhile, a descendant whose parent exits becomes a child of this process."""
    prctl, before = ctypes.CDLL(None, use_errno=True).prctl, ctypes.c_int()
    prctl(_GET_CHILD_SUBREAPER, ctypes.byref(before), 0, 0, 0)
    if prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "this kernel has no subreapers")
    try:
        yield
    finally:
        prctl(_SET_CHILD_SUBREAPER, before.value, 0, 0, 0)
