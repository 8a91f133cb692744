"""Holding ports before the engine binds them."""

import socket
from contextlib import closing

import pytest

from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import Needs, Port
from omni_launch.machine.ports import HeldPorts, looks_free


@pytest.fixture
def ours():
    with closing(HeldPorts()) as ports:
        yield ports


@pytest.fixture
def theirs():
    with closing(HeldPorts()) as ports:
        yield ports


def needs(address, number):
    return Needs("cpu", (Port(address, number, "--port"),))


def test_a_chosen_port_is_left_to_the_engine_and_to_no_other_launcher(ours, theirs):
    number, other = ours.choose("--port"), theirs.choose("--port")
    theirs.close()
    assert not looks_free(number)
    assert theirs.choose("--port", [number, other]) == other
    with pytest.raises(LaunchError, match="no free port"):
        theirs.choose("--port", [number])

    socket.create_server(("127.0.0.1", number)).close()
    ours.close()
    assert looks_free(number)


@pytest.mark.parametrize(
    ("first", "second", "clashes"),
    [
        ("", "127.0.0.1", True),
        ("127.0.0.1", "", True),
        ("localhost", "127.0.0.1", True),
        ("127.0.0.1", "127.0.0.2", False),
    ],
)
def test_addresses_that_overlap(ours, theirs, first, second, clashes):
    number = ours.choose("--port")
    assert ours.hold_all(needs(first, number)) == []
    ours.keep_only(needs(first, number))
    refusal = f"Port {number} is already in use by a run: choose another with --port."
    assert theirs.hold_all(needs(second, number)) == ([refusal] if clashes else [])


def test_a_run_may_move_to_another_address_while_its_engine_listens(ours):
    number = ours.choose("--port")
    ours.hold_all(needs("127.0.0.1", number))
    ours.keep_only(needs("127.0.0.1", number))
    with socket.create_server(("127.0.0.1", number)):
        assert ours.hold_all(needs("127.0.0.1", number)) == ours.hold_all(needs("", number)) == []


def test_two_flags_cannot_share_a_port(ours):
    number = ours.choose("--omni-master-port")
    assert "choose another with --port" in ours.hold_all(needs("127.0.0.1", number))[0]


def test_the_path_of_a_unix_socket_is_held_too(ours, theirs, tmp_path):
    wanted = Needs("cpu", unix_socket=str(tmp_path / "socket"))
    assert ours.hold_all(wanted) == []
    assert "in use by a run" in theirs.hold_all(wanted)[0]
    (tmp_path / "socket").touch()
    assert ours.hold_all(wanted) == []
