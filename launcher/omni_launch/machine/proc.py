"""Processes as /proc shows them. A process is a pid together with its start time, because pids are reused."""

import os
import signal
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

_OWN_DISKS = (b"ext2 ", b"ext3 ", b"ext4 ", b"xfs ", b"btrfs ", b"zfs ", b"f2fs ", b"tmpfs ", b"overlay ")


class Stat(NamedTuple):
    pid: int
    started: int
    """In clock ticks since boot."""
    parent: int
    session: int
    state: str
    threads: int
    cpu_seconds: float

    @property
    def alive(self) -> bool:
        # A main thread turns into a zombie while other threads may still hold ports and device memory.
        return self.state not in "ZX" or self.threads > 1


@cache
def machine_id() -> str:
    """Names the boot and the pid namespace, outside of which a recorded pid means nothing."""
    return f"{read('sys/kernel/random/boot_id').decode().strip()}/{Path('/proc/self/ns/pid').stat().st_ino}"


def is_on_own_disk(path: Path) -> bool:
    """Whether it lies on a kind of file system that only one kernel can have mounted."""
    try:
        handle = os.open(path, os.O_PATH)
    except OSError:
        return False
    try:
        mount_id = read(f"self/fdinfo/{handle}").partition(b"mnt_id:")[2].split()[:1]
    finally:
        os.close(handle)
    mounts = (line for line in read("self/mountinfo").splitlines() if line.split()[:1] == mount_id)
    return any(line.partition(b" - ")[2].startswith(_OWN_DISKS) for line in mounts)


def read(path: str) -> bytes:
    """A file under /proc; empty if the process has gone or is someone else's."""
    try:
        with open(f"/proc/{path}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def all_pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def stat(pid: int, started: int | None = None) -> Stat | None:
    """None if there is no such process, or if the one with this pid did not start at `started`."""
    fields = read(f"{pid}/stat").rpartition(b")")[2].split()
    # One that is reaped during the read shows no session.
    if not fields or int(fields[3]) < 0 or started not in (None, int(fields[19])):
        return None
    return Stat(
        pid=pid,
        started=int(fields[19]),
        parent=int(fields[1]),
        session=int(fields[3]),
        state=fields[0].decode(),
        threads=int(fields[17]),
        cpu_seconds=(int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
    )


def ending_signal(pid: int) -> int | None:
    """The signal that killed a process, for as long as its parent has not reaped it."""
    fields = read(f"{pid}/stat").rpartition(b")")[2].split()
    status = int(fields[49]) if len(fields) > 49 else 0
    return os.WTERMSIG(status) if os.WIFSIGNALED(status) else None


def is_alive(pid: int, started: int) -> bool:
    found = stat(pid, started)
    return found is not None and found.alive


def send_signal(pid: int, started: int, number: int) -> None:
    """Signal exactly this process, if it is still there and we may."""
    with ExitStack() as stack, suppress(ProcessLookupError, PermissionError):
        handle = None
        with suppress(OSError, AttributeError):  # Old kernels and some sandboxes have no pidfd.
            handle = os.pidfd_open(pid)
            stack.callback(os.close, handle)
        # Checked after the handle is open, so the handle cannot refer to a later owner of the pid.
        if stat(pid, started) is None:
            return
        if handle is None:
            os.kill(pid, number)
        else:
            signal.pidfd_send_signal(handle, number)
