"""Runs roles on this machine."""

import os
import shutil
import subprocess
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from omni_config.model import nvml
from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.host import Connections, RoleReport
from omni_launch.contracts.spec import Needs, ProcessSpec, temp_path
from omni_launch.machine import proc, scratch, shm
from omni_launch.machine.child import Child, Start, start_cold
from omni_launch.machine.connections import count_connections, listens_on
from omni_launch.machine.device_locks import DeviceLocks
from omni_launch.machine.group import Group, Scanner, Trace
from omni_launch.machine.guardian import LEDGER_PATTERN, Guardian, ProcessLedger, stop_groups
from omni_launch.machine.installation import find_program
from omni_launch.machine.ports import HeldPorts
from omni_launch.machine.preflight import unmet_needs
from omni_launch.machine.templates import Templates
from omni_live import MARKER_VARIABLE
from omni_live.warm.client import Refused

_STEADY_SCAN_INTERVAL = 1.0


class LocalHost:
    """A `Host`. If the process that holds it dies in any way, a guardian process stops its roles."""

    def __init__(self, ledger_dir: Path, grace: float, ports: HeldPorts | None = None) -> None:
        self._ports = ports or HeldPorts()
        self._ledger = ProcessLedger(ledger_dir / LEDGER_PATTERN.replace("*", uuid.uuid4().hex[:12]), grace)
        self._guardian = Guardian(self._ledger.path)
        self._grace = grace
        self._children: dict[str, Child] = {}
        self._templates = Templates(self._launch)
        self._notes: dict[str, tuple[str, ...]] = {}
        self._scanner = Scanner()
        self._device_locks = DeviceLocks()
        self._next_scan = 0.0
        self._shm_seen: set[str] = set()
        self._shm_examined: set[str] = set()
        self._zombies: set[int] = set()

    def preflight(self, needs: Needs) -> list[str]:
        return unmet_needs(needs, self._ports)

    def choose_port(self, flag: str, candidates: Sequence[int] = ()) -> int:
        return self._ports.choose(flag, candidates)

    def keep_ports(self, needs: Needs) -> None:
        self._ports.keep_only(needs)

    def prepare(self, spec: ProcessSpec) -> str | None:
        if spec.template_env is None:
            return None
        importing = self._templates.importing_for(spec, _program(spec))
        self._save()
        return "the engine's imports" if importing else None

    def gpu_sizes(self) -> list[int | None]:
        try:
            return [gpu.total_bytes for gpu in nvml.visible_gpus(os.environ.get("CUDA_VISIBLE_DEVICES"))]
        except nvml.DriverError:
            return []

    def begin_loading(self, spec: ProcessSpec) -> str | None:
        return self._device_locks.try_take(spec)

    def end_loading(self, name: str) -> None:
        self._device_locks.release(name)

    def start(self, spec: ProcessSpec) -> int:
        start: Start = start_cold if spec.template_env is None else partial(self._start_warm, spec)
        child = self._children[spec.name] = self._launch(spec, start)
        self._save()
        return child.pid

    def stop(self, names: Sequence[str], grace: float) -> None:
        groups = [self._children[name].group for name in names if name in self._children]
        self._scanner.scan(groups, everything=True)
        for group in groups:
            group.stop(grace)
            group.advance()

    def poll(self, steady: bool) -> dict[str, RoleReport]:
        groups = self._groups()
        earlier_members = {name: child.group.members for name, child in self._children.items()}
        if not steady or time.monotonic() >= self._next_scan:
            present = {path for path in shm.scratch_files() if not shm.payload_of(path)}
            self._scanner.scan(groups, everything=False)
            self._claim_new_shm(present, steady)
            for group in groups:
                group.refresh_payload_locks()
        if time.monotonic() >= self._next_scan:
            self._next_scan = time.monotonic() + _STEADY_SCAN_INTERVAL
            self._reap_orphans()
        self._scanner.advance(groups)
        self._templates.reap()
        reports = {}
        for name, child in list(self._children.items()):
            gone = child.group.phase == "gone"
            # The output is read last, so that a report of an exit holds the lines that explain it.
            exit_code = child.exit_code()
            deaths = child.group.deaths_among(earlier_members[name])
            output = (*child.read_lines(last=gone or exit_code is not None), *deaths)
            members, notes = tuple(child.group.members), self._notes.pop(name, ())
            reports[name] = RoleReport(child.group.phase, exit_code, members, output, notes=notes)
            if gone:
                self._children.pop(name).release()
        self._save()
        return reports

    def exchange(self, name: str, message: str) -> str | None:
        return self._children[name].mailbox.exchange(message) if name in self._children else None

    def listens(self, name: str, port: int | str) -> bool:
        members = self._children[name].group.members if name in self._children else []
        return any(listens_on(member.pid, port) for member in members)

    def connections(self, port: int | str) -> Connections | None:
        return count_connections(port)

    def close(self) -> list[int]:
        self._templates.close()
        survivors = stop_groups(self._groups(), self._grace)
        self._save()
        for child in self._all_children():
            child.release()
        self._children.clear()
        self._device_locks.close()
        self._templates.children.clear()
        self._guardian.dismiss()
        self._ports.close()
        return survivors

    def _all_children(self) -> list[Child]:
        return [*self._children.values(), *self._templates.children]

    def _groups(self) -> list[Group]:
        return [child.group for child in self._all_children() if child.group.phase != "gone"]

    def _save(self, *coming: Group) -> None:
        record = self._ledger.record([*self._groups(), *coming])
        with suppress(OSError):  # Tried again at the next poll.
            self._guardian.watch(record)
        self._ledger.write(record)

    def _launch(self, spec: ProcessSpec, start: Start) -> Child:
        program = _program(spec)
        try:
            folder = scratch.make_folder(spec.files)
            try:
                trace = Trace(spec.name, uuid.uuid4().hex, folder, time.time())
                trace.unix_socket = spec.unix_socket and os.path.abspath(spec.unix_socket)
                # On record before it exists: the launcher may be killed at any moment.
                self._save(Group(trace))
                paths = {temp_path(name): os.path.join(folder, name) for name in spec.files}
                argv = [program, *(paths.get(token, token) for token in spec.argv[1:])]
                return Child(start, argv, scratch.environment(spec, folder) | {MARKER_VARIABLE: trace.marker}, trace)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
        except (OSError, ValueError) as error:
            raise LaunchError(f"Cannot start {spec.name}: {error}.") from error

    def _start_warm(
        self, spec: ProcessSpec, argv: list[str], env: dict[str, str], output: int
    ) -> subprocess.Popen[bytes] | int:
        try:
            return self._templates.fork(spec, argv, env, output)
        except Refused as reason:
            self._notes[spec.name] = (f"{spec.name} starts cold, because {reason}.",)
            return start_cold(argv, env, output)

    def _claim_new_shm(self, present: set[str], steady: bool) -> None:
        """Reading a process's mappings is slow, so do it once for a file, and not for the payloads of requests."""
        lasting = present & self._shm_seen if steady else present
        if lasting - self._shm_examined:
            for group in self._groups():
                group.claim_shm()
        self._shm_seen, self._shm_examined = present, lasting

    def _reap_orphans(self) -> None:
        """Process 1 inherits every orphan. A zombie that is still there a second later has nobody waiting for it."""
        if os.getpid() != 1:
            return
        dead = {found.pid for found in map(proc.stat, proc.all_pids()) if found and not found.alive}
        zombies = dead - {child.pid for child in self._all_children()}
        for pid in zombies & self._zombies:
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
        self._zombies = zombies


def _program(spec: ProcessSpec) -> str:
    program = find_program(spec.argv[0])
    if program is None:
        raise LaunchError(f"Cannot start {spec.name}: `{spec.argv[0]}` was not found.")
    return program
