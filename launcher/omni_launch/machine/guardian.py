"""The record of a host's processes, and the sweep that ends them when their launcher cannot.

Run as a program, it is the guardian: it waits until the launcher's end of its standard input closes, which SIGKILL
cannot prevent, and sweeps. It gets the record on that same channel, so it needs no disk. The file is for when it was
killed too.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from omni_launch.contracts.errors import LaunchError
from omni_launch.machine import proc
from omni_launch.machine.group import Group, Scanner, Trace
from omni_launch.machine.private_files import write_json

LEDGER_VERSION = 1
LEDGER_PATTERN = "ledger-*.json"
_LONGEST_RECORD = 2**20


class ProcessLedger:
    def __init__(self, path: Path, grace: float) -> None:
        self.path = path
        self._grace = grace
        self._written: dict[str, Any] = {}

    def record(self, groups: Iterable[Group]) -> dict[str, Any]:
        traces = [asdict(group.trace) for group in groups if group.phase != "gone"]
        return {"ledger_version": LEDGER_VERSION, "machine": proc.machine_id(), "grace": self._grace, "roles": traces}

    def save(self, groups: Iterable[Group]) -> None:
        self.write(self.record(groups))

    def write(self, record: dict[str, Any]) -> None:
        """Where the disk allows: one that is full, or a folder that has gone, must not end a deployment."""
        with suppress(OSError):
            if not record["roles"]:
                self.path.unlink(missing_ok=True)
            elif record != self._written or not self.path.exists():
                write_json(self.path, record)
                self._written = record


class Guardian:
    """The launcher's side of its guardian process."""

    def __init__(self, ledger_path: Path) -> None:
        self._ledger_path = ledger_path
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._sent: dict[str, Any] = {}

    def watch(self, record: dict[str, Any]) -> None:
        """Tell it what to stop. One that has died is replaced. Never waits."""
        if self._running and self._running[0].poll() is not None:
            self.dismiss()
        if self._running is None and record["roles"]:
            self._running = self._start()
        if self._running and record != self._sent:
            self._running[1].send(json.dumps(record).encode(), socket.MSG_DONTWAIT)
            self._sent = record

    def dismiss(self) -> None:
        if self._running:
            process, channel = self._running
            process.kill()
            process.wait()
            channel.close()
        self._running, self._sent = None, {}

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        # A packet arrives whole or not at all, whenever its sender is killed.
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, self._ledger_path],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        return process, ours


def _load(path: Path, sent: bytes = b"") -> tuple[list[Group], float]:
    try:
        record = json.loads(sent or path.read_bytes())
        if record["ledger_version"] != LEDGER_VERSION:
            raise ValueError(f"its format, {record['ledger_version']}, is unknown to this release")
        traces = record["roles"] if record["machine"] == proc.machine_id() else []
        return [Group(Trace(**trace)) for trace in traces], record["grace"]
    except FileNotFoundError:
        return [], 0
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LaunchError(f"Cannot read {path} ({error}); remove it once that run's processes are gone.") from error


def recorded_pids(folder: Path) -> list[int]:
    """The live processes in the ledgers of a folder."""
    groups = [group for path in folder.glob(LEDGER_PATTERN) for group in _load(path)[0]]
    return [pid for group in groups for pid, started in group.trace.processes if proc.is_alive(pid, started)]


def stop_groups(groups: list[Group], grace: float) -> list[int]:
    """Stop the groups, wait for the outcome and return the pids that survived."""
    scanner = Scanner()
    scanner.scan(groups, everything=True)
    for group in groups:
        group.stop(grace)
    while waiting := [group for group in groups if group.phase == "stopping"]:
        scanner.advance(waiting)
        time.sleep(0.05)
    return [member.pid for group in groups for member in group.members]


def sweep(path: Path, sent: bytes = b"") -> list[int]:
    """End all that a ledger records, or `sent` in its place. Survivors stay in it. Safe to run twice at once."""
    groups, grace = _load(path, sent)
    survivors = stop_groups(groups, grace)
    ProcessLedger(path, grace).save(groups)
    return survivors


def guard(path: Path) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    latest = b""
    while packet := os.read(0, _LONGEST_RECORD):
        latest = packet if packet.startswith(b"{") else latest
    sweep(path, latest)


if __name__ == "__main__":
    guard(Path(sys.argv[1]))
