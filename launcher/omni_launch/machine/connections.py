"""Asks the kernel who listens on a port, and which of its clients have bytes under way."""

import os
from pathlib import Path

from omni_launch.contracts.host import Connections
from omni_launch.machine import proc

_ESTABLISHED = b"01"
_UNCONNECTED = b"01"
_EMPTY_QUEUES = b"00000000:00000000"


def count_connections(port: int | str) -> Connections | None:
    """`port` may be the path of a Unix socket. None where the kernel does not tell."""
    if isinstance(port, str):
        table = proc.read("net/unix")
        clients = sum(row[5] != _UNCONNECTED for row in _unix_rows(table, port))
        return Connections(open=clients, in_transit=0) if table else None
    # psutil reads these two files too, but leaves out the queues.
    rows = [line.split() for name in ("tcp", "tcp6") for line in proc.read(f"net/{name}").splitlines()]
    if not rows:
        return None
    queues = [row[4] for row in rows if row[1].endswith(b":%04X" % port) and row[3] == _ESTABLISHED]
    return Connections(open=len(queues), in_transit=len(queues) - queues.count(_EMPTY_QUEUES))


def listens_on(pid: int, port: int | str) -> bool:
    import psutil

    try:
        if isinstance(port, str):
            return _holds_unix_socket(pid, port)
        sockets = psutil.Process(pid).net_connections("tcp")
    except (PermissionError, psutil.AccessDenied):
        return True  # A program with file capabilities hides its descriptors, even from its parent.
    except (OSError, psutil.NoSuchProcess):
        return False
    return any(each.status == psutil.CONN_LISTEN and each.laddr and each.laddr.port == port for each in sockets)


def _holds_unix_socket(pid: int, path: str) -> bool:
    """psutil 7.2 loses a path that has a space in it."""
    wanted = {f"socket:[{int(row[6])}]" for row in _unix_rows(proc.read("net/unix"), path)}
    return any(os.path.basename(os.path.realpath(link)) in wanted for link in Path(f"/proc/{pid}/fd").iterdir())


def _unix_rows(table: bytes, path: str) -> list[list[bytes]]:
    """The listener, and the server's end of each connection."""
    rows = [line.split(maxsplit=7) for line in table.splitlines()]
    return [row for row in rows if row[7:] == [os.fsencode(path)]]
