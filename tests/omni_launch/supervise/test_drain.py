"""What a stop waits for. Whatever cannot be told from a request counts as one."""

import socket
from dataclasses import replace
from types import SimpleNamespace

import pytest

from omni_launch.contracts.host import Connections
from omni_launch.contracts.spec import HeadEndpoint
from omni_launch.machine import connections
from omni_launch.supervise.watch import endpoint
from tests.engine.deployment import wait_for
from tests.omni_launch.standin.clients import client


def assert_waits(bench, supervisor, recorder):
    supervisor.request_stop()
    wait_for(lambda: "Waiting up to 300 s for the requests in flight." in recorder.said, "the drain")
    assert not (bench.folder / "head.terminated").exists()


def test_slow_metrics_are_not_an_idle_server(bench, monkeypatch):
    monkeypatch.setattr(endpoint, "_METRICS_TIMEOUT", 0.5)
    bench.set("head.slow-metrics")
    with bench.supervise(bench.single(), drain=300) as (supervisor, recorder):
        bench.wait("ready")
        assert_waits(bench, supervisor, recorder)
        bench.unset("head.slow-metrics")
        bench.wait("stopped")


@pytest.mark.parametrize("needs_certificate", [False, True])
def test_without_the_plugin_every_open_connection_counts(bench, needs_certificate):
    lineup = bench.single()
    lineup = replace(lineup, endpoint=replace(lineup.endpoint, needs_client_certificate=needs_certificate))
    with bench.supervise(lineup, drain=300) as (supervisor, recorder):
        bench.wait("ready")
        with client(bench) as connection:
            connection.connect()
            assert_waits(bench, supervisor, recorder)
        bench.wait("stopped")


def test_bytes_that_the_server_has_not_read_are_in_transit():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as caller:
        port = server.getsockname()[1]
        with server.accept()[0] as accepted:
            assert connections.count_connections(port) == Connections(open=1, in_transit=0)
            caller.sendall(b"POST")
            wait_for(lambda: connections.count_connections(port).in_transit == 1, "the bytes")
            accepted.recv(4)
            assert connections.count_connections(port) == Connections(open=1, in_transit=0)


def test_client_of_a_unix_socket_counts_without_gauges(bench):
    path, lineup = str(bench.folder / "a socket"), bench.single()
    (server,) = lineup.processes
    server = replace(server, argv=(*server.argv, "--uds", path), unix_socket=path)
    lineup = replace(lineup, processes=(server,), endpoint=HeadEndpoint("", 0, path, counts_requests=False))
    with bench.supervise(lineup, drain=300) as (supervisor, recorder):
        bench.wait("ready")
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(path)
            assert_waits(bench, supervisor, recorder)
        bench.wait("stopped")


def test_kernel_that_does_not_list_connections_shows_no_idle_server(bench, monkeypatch):
    monkeypatch.setattr(connections, "proc", SimpleNamespace(read=lambda _: b""))
    lineup = bench.single()
    lineup = replace(lineup, endpoint=replace(lineup.endpoint, counts_requests=False))
    with bench.supervise(lineup, drain=300) as (supervisor, recorder):
        bench.wait("ready")
        assert_waits(bench, supervisor, recorder)


def test_plugin_counts_requests_without_the_gauges(bench):
    bench.set("plugin", "head.slow-metrics")
    with bench.supervise(bench.single(), drain=300) as (supervisor, recorder):
        bench.wait("ready")
        bench.set("head.job")
        assert_waits(bench, supervisor, recorder)
        bench.unset("head.job")
        bench.wait("stopped")
