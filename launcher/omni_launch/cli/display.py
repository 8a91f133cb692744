"""What a person sees of a run: a live table on a terminal, plain lines elsewhere."""

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from omni_launch.cli.outlet import Outlet
from omni_launch.contracts.spec import LOCAL_HOST
from omni_launch.state.record import RoleStatus, Status

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

_REMINDER_INTERVAL = 20.0


def role_table(status: Status, latest_output: dict[str, str] | None = None) -> "Table":
    from rich.table import Table
    from rich.text import Text

    colors = {"ready": "green", "failed": "red", "frozen": "red", "starting": "yellow", "stopping": "yellow"}
    remote = any(role.host != LOCAL_HOST for role in status.roles)
    where = ["ROLE", "HOST"] if remote else ["ROLE"]
    table = Table(*where, "STAGE", "STATE", "PID", "RESTARTS", "", box=None, pad_edge=False)
    for role in status.roles:
        # Cut here: the table would rather squeeze the other columns.
        latest = (latest_output or {}).get(role.name, "")[-60:] if role.state == "starting" else ""
        place = [Text(role.name), Text(role.host)] if remote else [Text(role.name)]
        table.add_row(
            *place,
            "-" if role.stage_id is None else str(role.stage_id),
            Text(role.state, style=colors.get(role.state, "")),
            str(role.pid or "-"),
            str(role.restarts),
            Text(role.detail or latest, style="dim"),
        )
    return table


class Display:
    """A `Listener`. Progress goes to standard error; the URL and echoed logs go to standard output."""

    def __init__(self, *, echo_logs: bool = False) -> None:
        self._echo_logs = echo_logs
        self._began = self._changed = time.monotonic()
        self._status: Status | None = None
        self._latest_output: dict[str, str] = {}
        self._interactive = sys.stderr.isatty() and not echo_logs
        self._live: Live | None = None
        self._out = Outlet(1)
        self._err = self._out if _is_one_stream(1, 2) else Outlet(2)
        self._dropped = 0

    def say(self, text: str) -> None:
        if self._live:
            with suppress(OSError):  # A closed terminal must not end the deployment.
                self._live.console.print(text, markup=False, highlight=False, soft_wrap=True)
        else:
            self._err.write(text)

    def close(self) -> None:
        if self._dropped:
            self.say(f"{self._dropped} echoed lines were dropped in all.")
        for outlet in {self._out, self._err}:
            outlet.flush()

    def output(self, role: str, lines: list[str]) -> None:
        self._latest_output[role] = next((line.strip() for line in reversed(lines) if line.strip()), "")
        if self._echo_logs and (dropped := self._out.offer([f"{role} | {line}" for line in lines])):
            if not self._dropped:
                self.say("Standard output is not being read, so echoed lines are dropped. The logs keep them.")
            self._dropped += dropped

    def show(self, status: Status) -> None:
        before, self._status, self._changed = self._status, status, time.monotonic()
        if self._interactive:
            with suppress(OSError):
                self._animate(status.state != "ready" and not status.ended)
        elif before is not None:
            known = set(map(_describe, before.roles))
            for line in (line for line in map(_describe, status.roles) if line not in known):
                self.say(f"[{self._elapsed():6.1f} s] {line}")
        if before is not None and (status.state, status.reason) != (before.state, before.reason):
            self._announce(status, before)

    def tick(self) -> None:
        """Without a live table, show now and then that a long start is going on."""
        if self._interactive or self._status is None or time.monotonic() - self._changed < _REMINDER_INTERVAL:
            return
        self._changed = time.monotonic()
        for role in self._status.roles:
            if role.state in ("waiting", "starting"):
                news = role.detail or f"({self._latest_output.get(role.name, 'no output yet')[-100:]})"
                self.say(f"[{self._elapsed():6.1f} s] {role.name}: still {role.state} {news}")

    def _announce(self, status: Status, before: Status) -> None:
        if status.state == "ready":
            where = f"at {status.url}" if status.url else "and attached to its frontend"
            self._out.write(f"{status.name} is ready {where} ({self._elapsed():.0f} s)")
        elif status.state == "stopped":
            self.say(f"{status.name} has stopped.")
        elif status.state != "failed" and status.state != before.state:
            self.say(f"{status.name} is {status.state}" + (f": {status.reason}." if status.reason else "."))

    def _animate(self, wanted: bool) -> None:
        if wanted and self._live is None:
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(stderr=True), get_renderable=self._table, refresh_per_second=2, redirect_stdout=False
            )
            self._live.start()
        elif not wanted and self._live is not None:
            live, self._live = self._live, None
            live.stop()

    def _table(self) -> "Table":
        assert self._status is not None
        table = role_table(self._status, self._latest_output)
        table.title, table.title_justify = f"{self._status.name}: {self._status.state}, {self._elapsed():.0f} s", "left"
        return table

    def _elapsed(self) -> float:
        return time.monotonic() - self._began


def _is_one_stream(one: int, other: int) -> bool:
    """Then its lines have to keep their order."""
    try:
        return os.path.sameopenfile(one, other)
    except OSError:
        return False


def _describe(role: RoleStatus) -> str:
    pid = f" (pid {role.pid})" if role.state == "starting" else ""
    separator = " " if role.state == "waiting" else ", "
    return f"{role.name}: {role.state}{pid}" + (separator + role.detail if role.detail else "")
