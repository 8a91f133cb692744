"""Ties a headless stage to a frontend that someone else runs.

Upstream's stages never notice that their frontend has gone, and have no port that says when they are ready.
"""

import socket
import threading
from collections.abc import Iterable
from contextlib import suppress

from omni_live.messages import down_event

# Once loaded, a replica connects to the head's request, response and coordinator sockets.
_CONNECTIONS_WHEN_ATTACHED = 3
_REPORT_MS = 1000
_RETRY_SECONDS = 0.25
_CONNECT_MS = 2000


def report_down(coordinator: str, stage_id: int, addresses: Iterable[str]) -> None:
    """Tell the coordinator what a killed replica cannot. The thread is no daemon, so a last report is not lost."""
    threading.Thread(target=_report_down, args=(coordinator, stage_id, list(addresses))).start()


def _report_down(coordinator: str, stage_id: int, addresses: list[str]) -> None:
    import zmq

    with suppress(zmq.ZMQError), zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
        dealer.linger = _REPORT_MS
        dealer.connect(coordinator)
        for address in addresses:
            dealer.send_json(down_event(stage_id, address))


class FrontendLink:
    """A silent connection to the master port, which breaks when that frontend ends."""

    def __init__(self, master: tuple[str, int]) -> None:
        self.peer: str | None = None
        """The frontend's address, once it has answered."""
        self.broken = False
        self._master = master
        self._cancelled = threading.Event()
        threading.Thread(target=self._hold, daemon=True).start()

    def cancel(self) -> None:
        self._cancelled.set()

    def is_attached(self, pids: Iterable[int]) -> bool:
        import psutil

        connections = []
        for pid in pids:
            with suppress(psutil.Error):
                connections += psutil.Process(pid).net_connections("tcp")
        own_ports = {each.laddr.port for each in connections if each.laddr}
        listening = {each.laddr.port for each in connections if each.laddr and each.status == psutil.CONN_LISTEN}
        to_frontend = {
            each.raddr.port
            for each in connections
            if each.raddr and each.status == psutil.CONN_ESTABLISHED and each.laddr
            if each.laddr.port not in listening and each.raddr.ip.removeprefix("::ffff:") == self.peer
        }
        return len(to_frontend - own_ports - {self._master[1]}) >= _CONNECTIONS_WHEN_ATTACHED

    def _hold(self) -> None:
        while self.peer is None and not self._cancelled.is_set():
            with suppress(OSError, UnicodeError):  # The name of a frontend's pod appears only with the pod.
                self._stay_connected(socket.gethostbyname(self._master[0]))
            if self.peer is None:
                self._cancelled.wait(_RETRY_SECONDS)
        self.broken = True

    def _stay_connected(self, address: str) -> None:
        """Returns when this one attempt has failed, or its connection has ended."""
        import zmq
        from zmq.utils.monitor import recv_monitor_message

        # Retrying a closed local port can connect a socket to itself, and a REQ refuses another REQ.
        with zmq.Context() as context, context.socket(zmq.REQ) as link, link.get_monitor_socket() as events:
            link.linger, link.reconnect_ivl, link.connect_timeout = 0, -1, _CONNECT_MS
            # A machine that dies closes nothing.
            link.tcp_keepalive, link.tcp_keepalive_idle, link.tcp_keepalive_intvl, link.tcp_keepalive_cnt = 1, 5, 5, 4
            link.connect(f"tcp://{address}:{self._master[1]}")
            while not self._cancelled.is_set():
                event = recv_monitor_message(events)["event"] if events.poll(_CONNECT_MS) else None
                if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                    self.peer = address
                elif event in (zmq.EVENT_CLOSED, zmq.EVENT_DISCONNECTED):
                    break
            link.disable_monitor()
