"""What the head says about itself over HTTP."""

import http.client
import socket
import threading
from collections import defaultdict
from contextlib import closing
from typing import Literal

from omni_launch.contracts.spec import HeadEndpoint
from omni_launch.state.logs import OWN_REQUEST_TAG

Health = Literal["unknown", "healthy", "unhealthy", "closed", "silent"]

_HEALTH_TIMEOUT = 5.0
_METRICS_TIMEOUT = 5.0


def _get(endpoint: HeadEndpoint, path: str, timeout: float) -> tuple[int, bytes]:
    with closing(http.client.HTTPConnection(endpoint.host, endpoint.port)) as connection:
        if endpoint.uds:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(timeout)
            connection.sock.connect(endpoint.uds)
        else:
            connection.sock = socket.create_connection((endpoint.host, endpoint.port), timeout)
        if endpoint.needs_client_certificate:
            return 200, b""  # We have none, but the head listens only once it is ready.
        if endpoint.tls:
            import ssl

            # The certificate is for the public name, and we send nothing secret.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            connection.sock = context.wrap_socket(connection.sock)
        connection.request("GET", f"{path}?{OWN_REQUEST_TAG}", headers={"Connection": "close"})
        response = connection.getresponse()
        return response.status, response.read()


def check_health(endpoint: HeadEndpoint) -> Health:
    try:
        status, _ = _get(endpoint, "/health", _HEALTH_TIMEOUT)
    except TimeoutError:
        return "silent"
    except (OSError, http.client.HTTPException):
        return "closed"
    # Any other refusal comes from the user's own middleware, which shows that the server is up.
    return "unhealthy" if status >= 500 else "healthy"


def _read_metrics(endpoint: HeadEndpoint) -> dict[str, float] | None:
    """Each metric summed over its labels; None if the head does not tell."""
    from prometheus_client.parser import text_string_to_metric_families

    totals: dict[str, float] = defaultdict(float)
    try:
        status, page = _get(endpoint, "/metrics", _METRICS_TIMEOUT)
        lines = page.decode().splitlines()
        # Most of the page is histograms, which are slow to parse.
        text = "\n".join(line for line in lines if line.startswith("vllm") and "_bucket{" not in line)
        for family in text_string_to_metric_families(text):
            for sample in family.samples:
                totals[sample.name] += sample.value
    except (OSError, ValueError, http.client.HTTPException):
        return None
    return totals if status == 200 else None


def requests_in_engine(endpoint: HeadEndpoint) -> int | None:
    if (metrics := _read_metrics(endpoint)) is None:
        return None
    return int(sum(metrics.get(f"vllm_omni:num_requests_{state}", 0) for state in ("running", "waiting")))


def work_done(endpoint: HeadEndpoint) -> float:
    """A number that grows when the engine finishes a request or makes a token."""
    names = ("vllm_omni:requests_success_total", "vllm_omni:generation_tokens_total", "vllm:generation_tokens_total")
    metrics = _read_metrics(endpoint) or {}
    return sum(metrics.get(name, 0) for name in names)


class HealthWatch:
    """Polls `/health` from a thread, because a hung head must not hold up the supervisor."""

    def __init__(self, endpoint: HeadEndpoint, interval: float) -> None:
        self.health: Health = "unknown"
        self._cancelled = threading.Event()
        threading.Thread(target=self._watch, args=(endpoint, interval), daemon=True).start()

    def cancel(self) -> None:
        self._cancelled.set()

    def _watch(self, endpoint: HeadEndpoint, interval: float) -> None:
        while not self._cancelled.is_set():
            self.health = check_health(endpoint)
            self._cancelled.wait(0.1 if self.health == "closed" else interval)
