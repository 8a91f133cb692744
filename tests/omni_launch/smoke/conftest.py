import socket

import pytest

from tests.omni_launch.smoke.server import TcpServer, UnixServer


@pytest.fixture
def serve():
    servers = []

    def start(routes, socket_path=None):
        servers.append(UnixServer(str(socket_path), routes) if socket_path else TcpServer(("127.0.0.1", 0), routes))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def closed_url():
    """A port of ours that refuses connections."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"
