"""Waits for the requests in flight. Where it cannot tell whether there are any, it waits as if there were."""

import threading
import time
from contextlib import suppress

from omni_launch.contracts.errors import HostLost
from omni_launch.contracts.host import Connections, Host
from omni_launch.supervise.watch.endpoint import requests_in_engine
from omni_launch.supervise.watch.head import HeadWatch


class Drain:
    def __init__(self, head: HeadWatch, host: Host, seconds: float) -> None:
        self.found_requests = False
        self._head = head
        self._host = host
        self._deadline = time.monotonic() + seconds
        self._first_serial = head.serial
        self._gauge_reader: threading.Thread | None = None
        self._gauges: int | None = None

    def is_over(self) -> bool:
        if time.monotonic() >= self._deadline:
            return True
        busy = self._is_busy()
        self.found_requests |= bool(busy)
        return busy is False

    def _is_busy(self) -> bool | None:
        """None while an answer is on its way."""
        head = self._head
        clients = self._clients()
        if clients and clients.in_transit:
            return True
        if "in_flight" in head.news:
            return bool(head.news["in_flight"]) if head.news["serial"] > self._first_serial else None
        # The gauges miss a request that is being read or encoded, a paused stream and a quiet WebSocket. So without
        # the plugin every client counts, and the server drops an idle one after 5 s.
        if clients is None or clients.open:
            return True
        has_gauges = head.endpoint.counts_requests and not head.endpoint.needs_client_certificate
        return self._gauges_say_busy() if has_gauges else False

    def _clients(self) -> Connections | None:
        with suppress(HostLost):
            return self._host.connections(self._head.endpoint.uds or self._head.endpoint.port)
        return None

    def _gauges_say_busy(self) -> bool | None:
        """Read in a thread, because a busy server is slow to answer."""
        if self._gauge_reader is None:
            self._gauge_reader = threading.Thread(target=self._read_gauges, daemon=True)
            self._gauge_reader.start()
        if self._gauge_reader.is_alive():
            return None
        self._gauge_reader = None
        return self._gauges != 0

    def _read_gauges(self) -> None:
        self._gauges = requests_in_engine(self._head.endpoint)
