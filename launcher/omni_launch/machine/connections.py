"""Asks the kernel which clients of a port are waiting for an answer.

The engine's gauges miss a request that it is still reading or whose answer it is still encoding, and a count of
connections would mistake idle keep-alive clients for requests.
"""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from omni_launch.contracts.host import Connections

# From linux/netlink.h, linux/sock_diag.h, linux/inet_diag.h and linux/tcp.h.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_REQUEST_AND_DUMP = 0x301
_DONE = 3
_ESTABLISHED = 1
_UNCONNECTED = b"01"
_INET_DIAG_INFO = 2
_HEADER = struct.Struct("=IHHII")
_REQUEST = struct.Struct("=BBBxI48x")
_LOCAL_PORT = struct.Struct("!4xH")
_QUEUES = struct.Struct("=56xII8x")
_ATTRIBUTE = struct.Struct("=HH")
_TCP_INFO = struct.Struct("=44xI4xI64xQQ")


def count_connections(port: int | str) -> Connections | None:
    """`port` may be the path of a Unix socket. None where the kernel does not tell."""
    try:
        if isinstance(port, str):
            return Connections(open=_unix_clients(port), unanswered=0)
        messages = list(_established(socket.AF_INET))
    except OSError:
        return None
    with suppress(OSError):  # A kernel may be built without IPv6.
        messages += _established(socket.AF_INET6)
    clients = [message for message in messages if _LOCAL_PORT.unpack_from(message)[0] == port]
    return Connections(open=len(clients), unanswered=sum(map(_is_unanswered, clients)))


def listens_on(pid: int, port: int | str) -> bool:
    import psutil

    try:
        sockets = psutil.Process(pid).net_connections("unix" if isinstance(port, str) else "tcp")
    except psutil.AccessDenied:  # A program with file capabilities hides its descriptors, even from its parent.
        return True
    except psutil.NoSuchProcess:
        return False
    if isinstance(port, str):
        return any(str(each.laddr) == port for each in sockets)
    return any(each.status == psutil.CONN_LISTEN and each.laddr and each.laddr.port == port for each in sockets)


def _unix_clients(path: str) -> int:
    """The server's end of each connection has the listener's path."""
    rows = [line.split(maxsplit=7) for line in Path("/proc/net/unix").read_bytes().splitlines()]
    return sum(row[7:] == [os.fsencode(path)] and row[5] != _UNCONNECTED for row in rows)


def _established(family: int) -> Iterator[bytes]:
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, 1 << (_INET_DIAG_INFO - 1), 1 << _ESTABLISHED)
    header = _HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _REQUEST_AND_DUMP, 1, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as link:
        link.settimeout(1)
        link.send(header + request)
        while data := link.recv(1 << 16):
            while data:
                length, kind, *_ = _HEADER.unpack_from(data)
                if kind == _DONE:
                    return
                if kind != _SOCK_DIAG_BY_FAMILY:
                    raise OSError("the kernel does not list its sockets")
                yield data[_HEADER.size : length]
                data = data[_aligned(length) :]


def _is_unanswered(message: bytes) -> bool:
    if any(_QUEUES.unpack_from(message)):
        return True
    offset = _QUEUES.size
    while offset < len(message):
        length, kind = _ATTRIBUTE.unpack_from(message, offset)
        if kind == _INET_DIAG_INFO and length >= _ATTRIBUTE.size + _TCP_INFO.size:
            return _client_spoke_last(message[offset + _ATTRIBUTE.size : offset + length])
        offset += _aligned(length)
    return False


def _client_spoke_last(info: bytes) -> bool:
    ms_since_sent, ms_since_received, bytes_answered, bytes_received = _TCP_INFO.unpack_from(info)
    return bool(bytes_received and (not bytes_answered or ms_since_received < ms_since_sent))


def _aligned(length: int) -> int:
    return (length + 3) & ~3
