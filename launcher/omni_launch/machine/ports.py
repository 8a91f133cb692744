"""Holds the ports of a run from the moment that they are chosen, although the engine binds them much later.

Each hold is two sockets, which the kernel closes however the launcher ends:

- The port itself, bound with SO_REUSEADDR and not listening. The engine can still bind it, and the kernel gives it to
  nobody who asks for any free port.
- A name in the abstract namespace, which other launchers look for. That namespace has the same reach as the ports,
  and knows no users or state folders.
"""

import errno
import hashlib
import os
import re
import socket
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import Needs, Port
from omni_launch.machine import proc

_ALL_INTERFACES = {"0.0.0.0", "::"}
_TRIES = 100


class HeldPorts:
    def __init__(self) -> None:
        self._held: dict[Port | str, ExitStack] = {}
        """A string is the path of a Unix socket."""

    def choose(self, flag: str, candidates: Sequence[int] = ()) -> int:
        """Hold the first of these ports that is free on all interfaces. Without any, the kernel offers them."""
        for number in candidates or (_any_free_port() for _ in range(_TRIES)):
            port = Port("0.0.0.0", number, flag)
            with suppress(LaunchError):
                self._held[port] = _take(port, own_addresses=set())
                return number
        raise LaunchError(f"Found no free port: choose one with {flag}.")

    def hold(self, port: Port) -> None:
        if (port := _numeric(port)) not in self._held:
            twins = [each for each in self._ports() if (each.number, each.flag) == (port.number, port.flag)]
            self._held[port] = _take(port, own_addresses={twin.address for twin in twins})

    def hold_all(self, needs: Needs) -> list[str]:
        """Returns a sentence for each thing that cannot be had."""
        problems = []
        for port in needs.ports:
            try:
                self.hold(port)
            except LaunchError as error:
                problems.append(str(error))
        if needs.unix_socket and needs.unix_socket not in self._held:
            try:
                self._held[needs.unix_socket] = _take_path(needs.unix_socket)
            except LaunchError as error:
                problems.append(str(error))
        return problems

    def keep_only(self, needs: Needs) -> None:
        for each in self._held.keys() - {*map(_numeric, needs.ports), needs.unix_socket}:
            self._held.pop(each).close()

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1].close()

    def _ports(self) -> list[Port]:
        return [each for each in self._held if isinstance(each, Port)]


def looks_free(number: int) -> bool:
    """For a dry run, which must take nothing from a real one."""
    with suppress(OSError), _bound("", number):
        return not _claimed_addresses(number)
    return False


def _take(port: Port, own_addresses: set[str]) -> ExitStack:
    """`own_addresses` are those on which this run has the same port already, and its engine may be listening."""
    with ExitStack() as sockets:
        try:
            sockets.enter_context(_bound(port.address, port.number))
        except (OSError, OverflowError, UnicodeError, TypeError) as error:
            if not isinstance(error, OSError) or error.errno != errno.EADDRINUSE:
                where = f"{port.address}, port {port.number} ({port.flag})"
                raise LaunchError(f"Cannot listen on {where}: {getattr(error, 'strerror', None) or error}.") from None
            if not own_addresses:
                raise LaunchError(
                    f"Port {port.number} is already in use: stop what listens there or choose another with {port.flag}."
                ) from None
        # The claim comes before the look, so of two launchers at the same moment at least one sees the other.
        claimed = _claim(sockets, f"port/{port.number}/{port.address}")
        others = _claimed_addresses(port.number) - {port.address, *own_addresses}
        if not claimed or (others and _ALL_INTERFACES & {port.address, *others}):
            raise LaunchError(f"Port {port.number} is already in use by a run: choose another with {port.flag}.")
        return sockets.pop_all()


def _take_path(path: str) -> ExitStack:
    sockets = ExitStack()
    if os.path.lexists(path):
        raise LaunchError(f"{path} already exists: remove it or choose another path with --uds.")
    if not _claim(sockets, f"path/{hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()}"):
        raise LaunchError(f"{path} is already in use by a run: choose another path with --uds.")
    return sockets


def _claim(sockets: ExitStack, name: str) -> bool:
    if not hasattr(socket, "AF_UNIX"):  # On Windows only a dry run works.
        return True
    try:
        claim = sockets.enter_context(socket.socket(socket.AF_UNIX))
        claim.bind(f"\0omni-launch/{name}")
    except OSError as error:
        # Any other error comes from a system without that namespace, where only a dry run works.
        return error.errno != errno.EADDRINUSE
    return True


def _claimed_addresses(number: int) -> set[str]:
    return set(re.findall(rf" @omni-launch/port/{number}/(\S+)", os.fsdecode(proc.read("net/unix"))))


def _numeric(port: Port) -> Port:
    """So that each address has one spelling. Binding says what is wrong with one that does not resolve."""
    with suppress(OSError, UnicodeError, TypeError):
        return replace(port, address=socket.gethostbyname(port.address or "0.0.0.0"))
    return port


def _bound(address: str, number: int) -> socket.socket:
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as bound:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((address, number))
        return bound.dup()


def _any_free_port() -> int:
    with _bound("", 0) as bound:
        return int(bound.getsockname()[1])
