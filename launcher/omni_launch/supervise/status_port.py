"""`--status-port`: readiness and metrics for load balancers and monitors. No inference passes through it."""

import json
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler
from typing import Any, get_args

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, generate_latest

from omni_launch.contracts.errors import LaunchError
from omni_launch.state.record import RunState, Status
from omni_launch.supervise.supervisor import Supervisor

_STALE_AFTER = 30.0


def metrics_page(status: Status) -> bytes:
    registry = CollectorRegistry()
    state = Gauge("omni_launch_state", "1 for the state that the run is in", ["run", "state"], registry=registry)
    ready = Gauge("omni_launch_ready", "1 while the run can serve", ["run"], registry=registry)
    serving = Gauge("omni_launch_serving", "1 while every stage takes requests", ["run"], registry=registry)
    role_ready = Gauge("omni_launch_role_ready", "1 while the role is ready", ["run", "role"], registry=registry)
    restarts = Counter("omni_launch_role_restarts", "Restarts after a failure", ["run", "role"], registry=registry)
    for name in get_args(RunState):
        state.labels(status.name, name).set(status.state == name)
    ready.labels(status.name).set(status.state == "ready")
    serving.labels(status.name).set(status.serving)
    for role in status.roles:
        role_ready.labels(status.name, role.name).set(role.state == "ready")
        restarts.labels(status.name, role.name).inc(role.recoveries)
    # A counter's creation time would be that of this page.
    return b"".join(line for line in generate_latest(registry).splitlines(True) if b"restarts_created" not in line)


def _answer(path: str, supervisor: Supervisor) -> tuple[int, str, bytes]:
    status = supervisor.status
    live = supervisor.last_tick is None or time.monotonic() - supervisor.last_tick < _STALE_AFTER
    if path == "/metrics":
        return 200, CONTENT_TYPE_LATEST, metrics_page(status)
    ready, serving = live and status.state == "ready", live and status.serving
    good = {"/serving": serving, "/ready": ready, "/live": live, "/status": True}.get(path)
    if good is None:
        return 404, "text/plain", b"The paths are /serving, /ready, /live, /status and /metrics.\n"
    return 200 if good else 503, "application/json", json.dumps(asdict(status)).encode() + b"\n"


@contextmanager
def serve_status(address: str, port: int, supervisor: Supervisor) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            code, content_type, body = _answer(self.path.partition("?")[0], supervisor)
            self.send_response(code)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, format: str, *args: Any) -> None:
            """Probes come every few seconds."""

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        allow_reuse_address = True
        daemon_threads = True

        def handle_error(self, request: Any, client_address: Any) -> None:
            """A client that hangs up is no news."""

    try:
        server = Server((address, port), Handler)
    except OSError as error:
        raise LaunchError(f"Cannot listen on {address}, port {port} (--status-port): {error.strerror}.") from error
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
