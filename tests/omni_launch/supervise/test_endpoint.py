"""The health check against small real servers."""

import shutil
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from omni_launch.contracts.spec import HeadEndpoint
from omni_launch.supervise.watch import endpoint
from omni_launch.supervise.watch.endpoint import HealthWatch, requests_in_engine, work_done
from tests.engine.deployment import wait_for

METRICS = b"""# TYPE vllm_omni:num_requests_running gauge
vllm_omni:num_requests_running{model_name="a b"} 2.0
vllm_omni:num_requests_waiting{model_name="a b"} 1.0
vllm_omni:requests_success_total{finished_reason="stop",model_name="a b"} 4.0
vllm_omni:requests_success_total{finished_reason="length",model_name="a b"} 1.0
vllm_omni:requests_success_created{finished_reason="stop",model_name="a b"} 1.7e+09
"""


def check_health(head):
    watch = HealthWatch(head, 300)
    wait_for(lambda: watch.health != "unknown", "the first answer")
    watch.cancel()
    return watch.health


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(METRICS)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_server_with_a_certificate_for_another_name(tmp_path, monkeypatch):
    monkeypatch.setattr(endpoint, "_METRICS_TIMEOUT", 30)
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=omni.example"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        head = HeadEndpoint("127.0.0.1", server.server_port, tls=True)
        assert (check_health(head), requests_in_engine(head), work_done(head)) == ("healthy", 3, 5)
        server.shutdown()


def test_closed_and_silent_ports(monkeypatch):
    monkeypatch.setattr(endpoint, "_HEALTH_TIMEOUT", 0.05)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        head = HeadEndpoint(*listener.getsockname())
        assert (check_health(head), requests_in_engine(head)) == ("closed", None)
        listener.listen()
        assert check_health(head) == "silent"
