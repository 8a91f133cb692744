"""The runs on this machine: their records and their names."""

import itertools
import json
import os
import re
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from omni_config.model.launcher_options import RUN_NAME
from omni_launch.contracts.errors import LaunchError
from omni_launch.machine import guardian, proc
from omni_launch.machine.private_files import owner_only, write_json
from omni_launch.state import control
from omni_launch.state.earlier import EarlierStart, Ending, earlier_starts, keep_start
from omni_launch.state.record import Launcher, RunRecord, Status

HEARTBEAT_SECONDS = 10
_UNHEARD_SECONDS = 120
_RECORD_SECONDS = 1


def home() -> Path:
    if chosen := os.environ.get("OMNI_LAUNCH_HOME"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "omni-launch"


def default_name(model: str, role: str | None = None) -> str:
    base = re.sub(r"[^a-z0-9._]+", "-", Path(model).name.lower()).strip("-._")[:48] or "run"
    return f"{base}-{role}" if role else base


class Run:
    """One named run's folder."""

    def __init__(self, name: str) -> None:
        if not RUN_NAME.fullmatch(name):
            raise LaunchError(
                f"{name!r} cannot name a run: use up to 80 letters, digits, '.', '_' and '-', a letter or digit first."
            )
        self.name = name
        self.folder = home() / "runs" / name
        self._state_file = self.folder / "state.json"
        self.handlers: dict[str, control.Handler] = {}
        """By command, in the launcher that has claimed the run."""
        self._published: dict[str, Any] | None = None
        self._applied_file = self.folder / "applied.json"
        self._applied: dict[str, Any] | None = None
        self._locks: list[int] = []
        self._holds_lock = False

    def exists(self) -> bool:
        return self._state_file.exists() or self._record_from_launcher() is not None

    def log_path(self, role: str) -> Path:
        return self.folder / "logs" / f"{role}.log"

    def record(self) -> RunRecord:
        """From the launcher itself if it answers, because the disk may be full or the folder gone."""
        try:
            return RunRecord.from_stored(self._record_from_launcher() or json.loads(self._state_file.read_bytes()))
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise LaunchError(f"Cannot read the state of run {self.name} in {self._state_file}: {error}.") from error

    def publish(self, status: Status, notes: dict[str, Any]) -> None:
        """Record the status, and `notes` for other commands, under the name of this process."""
        self._published = RunRecord(Launcher.this_process(self.folder), status, notes).stored()
        if self._locks and not (self.folder / "lock").exists():  # The folder was deleted.
            self._take_lock()
            self._make_log_folder()
            self.keep_applied(self._applied)
        write_json(self._state_file, self._published)

    def applied(self) -> dict[str, Any] | None:
        """The record of the last `apply` to this name, which outlives its launcher."""
        with suppress(FileNotFoundError):
            self._applied = dict(json.loads(self._applied_file.read_bytes()))
        return self._applied

    def keep_applied(self, record: dict[str, Any] | None) -> None:
        if record is None:
            self._applied_file.unlink(missing_ok=True)
        else:
            write_json(self._applied_file, record)
        self._applied = record

    def earlier_starts(self) -> list[EarlierStart]:
        return earlier_starts(self.folder / "earlier")

    def call(self, request: control.Message, **options: Any) -> AbstractContextManager[control.ControlCall | None]:
        return control.call(home(), self.name, request, **options)

    def answer(self, caller: control.Caller) -> None:
        command = caller.request.get("command", "")
        if command == "record":
            caller.answers.put(self._published)
            return
        try:
            if command not in self.handlers:
                raise LaunchError(f"Run {self.name} cannot take `{command}` yet: try again in a moment.")
            self.handlers[command](caller)
            caller.answers.put({"error": None})
        except LaunchError as error:
            caller.answers.put({"error": str(error)})

    def notes(self) -> dict[str, Any]:
        """What `serve` left for other commands: `pipeline`, `outputs`, `stop_seconds` and `was_ready`."""
        return self.record().notes

    def launcher(self) -> tuple[int, int] | None:
        """The pid and start time of the run's launcher, while it lives."""
        launcher = self.record().launcher
        process = (launcher.pid, launcher.started)
        return process if launcher.machine == proc.machine_id() and proc.is_alive(*process) else None

    def elsewhere(self) -> str | None:
        """The host of the run's launcher, if that lives out of this one's sight and shares the state folder."""
        import fcntl  # Windows lacks it, and a dry run imports this module.

        record = self.record()
        if record.launcher.machine == proc.machine_id() or record.status.ended:
            return None
        host = record.launcher.host or "another host"
        if self._holds_lock:
            return None
        with suppress(OSError), open(self.folder / "lock") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return host
            if record.launcher.shares_this_kernel or (record.launcher.on_own_disk and proc.is_on_own_disk(self.folder)):
                return None
        # Not every shared file system carries locks from one host to another.
        with suppress(OSError):
            is_fresh = time.time() - self._state_file.stat().st_mtime < _UNHEARD_SECONDS
            if is_fresh and record.launcher.other_host:
                return host
        return None

    def require_here(self) -> None:
        if host := self.elsewhere():
            raise LaunchError(f"Run {self.name} is going on {host}: give the command there.")

    def require_going(self) -> None:
        self.require_here()
        if (status := self.status()).ended or status.state == "stopping":
            raise LaunchError(f"Run {self.name} is {status.state}: start it again with `omni-launch serve`.")

    def status(self) -> Status:
        """What is true now, even if the launcher died before it could say so."""
        supervised = self.launcher() is not None  # Asked first: a launcher writes its last state before it exits.
        record = self.record()
        status = record.status
        if supervised:
            return status
        if host := self.elsewhere():
            return replace(status, elsewhere=host)
        survivors = guardian.recorded_pids(self.folder)
        if status.ended:
            return replace(status, survivors=survivors)
        roles = [
            replace(role, state="stopping", detail="")
            if role.pid in survivors
            else replace(role, state="stopped", pid=None, detail="")
            for role in status.roles
        ]
        host = record.launcher.other_host
        reason = f"its launcher on {host} has gone" if host else "the launcher was killed"
        return replace(status, state="failed", roles=roles, reason=reason, survivors=survivors, serving=False)

    def is_live(self) -> bool:
        try:
            return self.launcher() is not None
        except LaunchError:
            return False

    def is_live_elsewhere(self) -> bool:
        try:
            return self.elsewhere() is not None
        except LaunchError:
            return False

    def answers_calls(self) -> bool:
        with self.call({"command": "record"}) as call:
            return call is not None

    def sweep(self) -> list[int]:
        """End what earlier launchers of this name left, and return the survivors. Hold the run's lock."""
        return [pid for path in self.folder.glob(guardian.LEDGER_PATTERN) for pid in guardian.sweep(path)]

    def clear(self) -> None:
        """Put the logs of the last run of this name among the earlier ones."""
        with suppress(OSError):
            keep_start(self.folder / "logs", self._ending(), self.folder / "earlier")
        shutil.rmtree(self.folder / "logs", ignore_errors=True)
        with suppress(OSError):
            self._make_log_folder()

    @contextmanager
    def lock(self) -> Iterator[bool]:
        """Try for the lock that a launcher holds all its life."""
        try:
            acquired = self._take_lock()
        except OSError as error:
            raise LaunchError(
                f"Cannot keep run state in {self.folder} ({error.strerror}): set OMNI_LAUNCH_HOME to a writable folder."
            ) from error
        try:
            self._holds_lock = acquired
            yield acquired
        finally:
            self._holds_lock = False
            while self._locks:
                os.close(self._locks.pop())

    def stop(self) -> list[int]:
        """Stop the run from outside, whatever has become of its launcher, and return the survivors."""
        # The ledgers say what is left even if the state cannot be read.
        if self.is_live_elsewhere():
            self.require_here()
        if launcher := self.launcher() if self.is_live() else None:
            seconds = self.notes().get("stop_seconds", 60)
            if self.status().state != "stopping":  # A second signal would cut the drain short.
                proc.send_signal(*launcher, signal.SIGTERM)
            proc.send_signal(*launcher, signal.SIGCONT)
            _await_exit(launcher, seconds)
            proc.send_signal(*launcher, signal.SIGKILL)
            _await_exit(launcher, 5)
            if not (self.folder.is_dir() or proc.is_alive(*launcher)):
                return []
        with self.lock() as acquired:
            if acquired:
                return self.sweep()
        if launcher and not proc.is_alive(*launcher):
            return []  # A new run has taken the name, and swept.
        raise LaunchError(f"Run {self.name} belongs to a launcher that cannot be signalled from here.")

    def _ending(self) -> Ending | None:
        try:
            status, last_heard = self.status(), self._state_file.stat().st_mtime
            return Ending(status.state, status.reason, last_heard, self.notes().get("was_ready", False))
        except (LaunchError, OSError):
            return None

    def _record_from_launcher(self) -> dict[str, Any] | None:
        with self.call({"command": "record"}, timeout=_RECORD_SECONDS) as call:
            return next(call.answers(), None) if call else None

    def _take_lock(self) -> bool:
        import fcntl

        for folder in (self.folder.parent.parent, self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._locks.append(owner_only(str(self.folder / "lock"), os.O_RDWR | os.O_CREAT))
        try:
            fcntl.flock(self._locks[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _make_log_folder(self) -> None:
        (self.folder / "logs").mkdir(mode=0o700, exist_ok=True)


def _await_exit(process: tuple[int, int], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while proc.is_alive(*process) and time.monotonic() < deadline:
        time.sleep(0.05)


def all_runs() -> list[Run]:
    names = {path.parent.name for path in (home() / "runs").glob("*/state.json")} | control.listening_names(home())
    return [run for name in sorted(names) if RUN_NAME.fullmatch(name) and (run := Run(name)).exists()]


def numbered_runs(name: str) -> list[Run]:
    """The runs that have this name, with or without a number."""
    return [run for run in all_runs() if re.fullmatch(rf"{re.escape(name)}(-\d+)?", run.name)]


def likely_runs() -> list[Run]:
    """The live runs here, else those on other hosts, else all on record."""
    runs = all_runs()
    return [run for run in runs if run.is_live()] or [run for run in runs if run.is_live_elsewhere()] or runs


def find_run(name: str | None) -> Run:
    if name is not None:
        if (run := Run(name)).exists():
            return run
        known = ", ".join(each.name for each in all_runs())
        raise LaunchError(
            f"There is no run named {name}; " + (f"the runs are: {known}." if known else "there are none.")
        )
    runs = likely_runs()
    if not runs:
        raise LaunchError(f"There are no runs in {home()}: start one with `omni-launch serve`.")
    if len(runs) > 1:
        raise LaunchError(f"There are several runs, so name one: {', '.join(run.name for run in runs)}.")
    return runs[0]


@contextmanager
def claim_run(name: str, *, exact: bool) -> Iterator[Run]:
    """Own a name, with nothing left of its last run. Unless `exact`, a name in use gets a number."""
    for number in itertools.count(1):
        run = Run(name if number == 1 else f"{name}-{number}")
        host = run.elsewhere() if run.is_live_elsewhere() else None
        with run.lock() as acquired, ExitStack() as stack:
            # A launcher whose folder was deleted has lost its lock.
            if acquired and not host and not run.answers_calls():
                stack.enter_context(control.listen(home(), run.name, run.answer))
                if survivors := run.sweep():
                    raise LaunchError(survivors_message(run.name, survivors))
                yield run
                return
        if exact:
            where, there = (f" on {host}", " there") if host else ("", "")
            raise LaunchError(f"A run named {name} is still going{where}: `omni-launch stop {name}`{there} ends it.")


def survivors_message(name: str, pids: list[int]) -> str:
    return (
        f"Processes of run {name} outlived SIGKILL, perhaps stuck in a driver: {', '.join(map(str, pids))}. "
        f"They stay on record, and `omni-launch stop {name}` tries again."
    )
