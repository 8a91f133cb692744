"""All the processes of one role: finding them, stopping them and removing what they leave."""

import errno
import os
import re
import shutil
import signal
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from omni_launch.contracts.host import Kind, Member, Phase
from omni_launch.machine import proc, shm
from omni_live import MARKER_VARIABLE
from omni_live.deaths import death_notice

TRACKER_WAIT = 2.0
KILL_WAIT = 10.0

_ENGINE_TITLE = re.compile(rb"[\w-]+::[\w-]+")


@dataclass
class Trace:
    """What is kept on disk about a role: enough for another process to clean up after it."""

    role: str
    marker: str
    """In the environment of each of its processes, which finds those that left the session and lost their parent."""
    temp_dir: str
    created: float
    leader: int | None = None
    processes: list[list[int]] = field(default_factory=list)
    """Pairs of pid and start time."""
    shm_files: dict[str, int] = field(default_factory=dict)
    unix_socket: str | None = None


class Group:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.phase: Phase = "running"
        self.members: list[Member] = []
        self._started = {pair[0]: pair[1] for pair in trace.processes}
        self._sessions: set[int] = set()
        self._kill_at = float("inf")
        self._tracker_kill_at: float | None = None
        self._terminated: set[int] = set()
        self._payload_locks: dict[str, int] = {}

    def adopt(self, candidates: Iterable[proc.Stat]) -> None:
        """Take in the candidates that belong to this role."""
        self._look()
        marker = f"{MARKER_VARIABLE}={self.trace.marker}".encode()
        # Oldest first, so that a parent is taken in before its children.
        for found in sorted(candidates, key=lambda each: (each.started, each.pid)):
            if found.pid not in self._started and (
                found.session in self._sessions
                or found.parent in self._started
                or marker in proc.read(f"{found.pid}/environ").split(b"\0")
            ):
                self._started[found.pid] = found.started
                self._sessions |= self._own_sessions([found])

    def _own_sessions(self, members: Iterable[proc.Stat]) -> set[int]:
        """Those that one of the role's processes has founded. A marker vouches for its bearer, not for its session."""
        founders = {*self._started, *self._sessions}
        if self.trace.leader and proc.stat(self.trace.leader) is None:
            founders.add(self.trace.leader)
        return {found.session for found in members} & founders

    def claim_shm(self) -> None:
        files = shm.scratch_files(since=self.trace.created - 1)  # File times come from a coarser clock.
        held = shm.held_inodes(self._started) if files else set()
        known = self.trace.shm_files
        # The folder of a wake-up pipe outlives the pipe, so that entry is kept for the folder's sake.
        kept = {path: inode for path, inode in known.items() if path in files or Path(path).parent != shm.SHM}
        self.trace.shm_files = kept | {path: inode for path, inode in files.items() if inode in held}

    def refresh_payload_locks(self) -> None:
        """Keeps the last view from before a crash, after which the tracker may act sooner than we do."""
        if any(member.kind == "leader" for member in self.members) and self.phase == "running":
            self._payload_locks = {}
            self._note_payload_locks()

    def stop(self, grace: float) -> None:
        self._kill_at = min(self._kill_at, time.monotonic() + grace)
        if self.phase == "running":
            self.phase = "stopping"
            self.claim_shm()

    def advance(self) -> None:
        """Look at the members again and take the next step of stopping."""
        self._look()
        if self.phase == "running":
            return
        if not self.members:
            self._clean()
            return
        now = time.monotonic()
        others = [member for member in self.members if member.kind != "tracker"]
        if others and now < self._kill_at:
            self._terminate(others)
        elif others:
            self._kill(others)
        else:
            # The tracker unlinks shared memory once everyone else has gone, and then exits by itself.
            self._tracker_kill_at = self._tracker_kill_at or now + TRACKER_WAIT
            if now >= self._tracker_kill_at:
                self._kill(self.members)
            else:
                self._terminate([member for member in self.members if member.frozen])
        if now > self._kill_at + KILL_WAIT:
            self.phase = "stuck"

    def deaths_among(self, earlier: list[Member]) -> list[str]:
        """Of stage processes that their parent has yet to reap. Once it has, the plugin inside it tells."""
        lost = {it.pid for it in earlier if it.kind == "engine"} - {it.pid for it in self.members}
        signals = {pid: proc.ending_signal(pid) for pid in lost if self.phase == "running"}
        return [death_notice(pid, number) for pid, number in signals.items() if number]

    def _terminate(self, members: list[Member]) -> None:
        self._note_payload_locks()
        for member in members:
            if member.pid not in self._terminated:
                self._terminated.add(member.pid)
                self._signal(member, signal.SIGTERM)
            if member.frozen:
                self._signal(member, signal.SIGCONT)

    def _kill(self, members: list[Member]) -> None:
        self._note_payload_locks()
        for member in members:
            self._signal(member, signal.SIGKILL)

    def _signal(self, member: Member, number: int) -> None:
        proc.send_signal(member.pid, self._started[member.pid], number)

    def _note_payload_locks(self) -> None:
        for path, inode in shm.scratch_files(since=self.trace.created - 1).items():
            if (payload := shm.payload_of(path)) and payload.exists():
                self._payload_locks[path] = inode

    def _clean(self) -> None:
        # Nobody holds the lock of an unread payload. A reader removes both, so where only the payload
        # went while this role stopped, it was this role's tracker that took it.
        orphaned = {
            path: inode
            for path, inode in self._payload_locks.items()
            if (payload := shm.payload_of(path)) and not payload.exists()
        }
        shm.remove(self.trace.shm_files | orphaned)
        shutil.rmtree(self.trace.temp_dir, ignore_errors=True)
        if self.trace.unix_socket:
            _remove_dead_socket(Path(self.trace.unix_socket))
        self.phase = "gone"

    def _look(self) -> None:
        stats = [found for pid, started in self._started.items() if (found := proc.stat(pid, started))]
        self._started = {found.pid: found.started for found in stats}
        # A session's id cannot be reused while one of our processes, even a zombie, is in it.
        self._sessions = self._own_sessions(stats)
        live = [found for found in stats if found.alive]
        commands = {found.pid: proc.read(f"{found.pid}/cmdline") for found in live}
        self.members = [
            Member(found.pid, *self._describe(found, commands), found.state == "T", found.cpu_seconds) for found in live
        ]
        self.trace.processes = [[found.pid, found.started] for found in stats]
        for found in stats:
            # Orphans become our children when we are process 1 of a container.
            if not found.alive and found.parent == os.getpid() and found.pid != self.trace.leader:
                with suppress(ChildProcessError):
                    os.waitpid(found.pid, os.WNOHANG)

    def _describe(self, found: proc.Stat, commands: dict[int, bytes]) -> tuple[Kind, str]:
        command = commands[found.pid]
        from_leader = found.parent == self.trace.leader
        if found.pid == self.trace.leader:
            return "leader", "main process"
        if command and command == commands.get(found.parent):
            return ("fork", "coordinator") if from_leader else ("other", "child process")
        if b"multiprocessing.resource_tracker" in command:
            return "tracker", "resource tracker"
        if title := _ENGINE_TITLE.match(command):
            return "engine", title[0].decode()
        if from_leader and b"multiprocessing.spawn" in command:
            return "engine", "stage process"
        return "other", "child process"


def _remove_dead_socket(path: Path) -> None:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if path.is_socket() and probe.connect_ex(str(path)) == errno.ECONNREFUSED:
            path.unlink()


class Scanner:
    """Offers the machine's processes to groups."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def scan(self, groups: Iterable[Group], *, everything: bool) -> None:
        """Unless `everything`, only pids that the last scan did not see, which keeps a crowded machine cheap."""
        pids = proc.all_pids()
        candidates = [found for pid in (pids if everything else pids - self._seen) if (found := proc.stat(pid))]
        self._seen = pids
        for group in groups:
            group.adopt(candidates)

    def advance(self, groups: list[Group]) -> None:
        """Advance the groups. One that is stopping gets a full scan, lest a process that has just forked is missed."""
        if any(group.phase == "stopping" for group in groups):
            self.scan(groups, everything=True)
        for group in groups:
            group.advance()
