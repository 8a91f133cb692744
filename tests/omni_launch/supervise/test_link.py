"""What a stage's launcher hears from and tells a frontend, on real ZeroMQ sockets."""

import zmq

from omni_launch.supervise.watch.link import FrontendLink, report_down
from tests.engine.deployment import free_port, wait_for


def test_the_link_waits_for_a_frontend_and_breaks_when_it_goes():
    link = FrontendLink(("localhost", port := free_port()))
    with zmq.Context() as context, context.socket(zmq.ROUTER) as master:
        master.bind(f"tcp://127.0.0.1:{port}")
        assert wait_for(lambda: link.peer, "the handshake") == "127.0.0.1"
        assert (link.broken, master.poll(0)) == (False, 0)
    wait_for(lambda: link.broken, "the link to break")


def test_a_dead_replica_is_reported():
    with zmq.Context() as context, context.socket(zmq.ROUTER) as coordinator:
        port = coordinator.bind_to_random_port("tcp://127.0.0.1")
        report_down(f"tcp://127.0.0.1:{port}", 1, ["tcp://127.0.0.1:1"])
        coordinator.recv()
        event = coordinator.recv_json()
    assert (event["input_addr"], event["stage_id"], event["status"]) == ("tcp://127.0.0.1:1", 1, "down")
