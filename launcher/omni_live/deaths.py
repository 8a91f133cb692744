"""Logs the signal that ended a child process, which only its parent learns and the engine keeps to itself."""

import signal
import sys
import time
from multiprocessing import popen_fork
from typing import Any

_OWN_KILL_AFTER = 1.0
"""The engine also terminates a child that is dying already, so only a later SIGKILL is its own."""


def death_notice(pid: int, number: int) -> str:
    return f"[omni-launch] process {pid} was killed by {signal_name(number)}"


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def announce_deaths() -> None:
    popen: Any = popen_fork.Popen
    poll, terminate = popen.poll, popen.terminate

    def announcing_poll(child: Any, *arguments: Any) -> int | None:
        was_running = child.returncode is None
        code: int | None = poll(child, *arguments)
        if was_running and code is not None and code < 0 and not _was_stopped(child, -code):
            print(death_notice(child.pid, -code), file=sys.stderr, flush=True)
        return code

    def noting_terminate(child: Any) -> None:
        vars(child).setdefault("terminated_at", time.monotonic())
        terminate(child)

    if poll.__module__ != __name__:
        popen.poll, popen.terminate = announcing_poll, noting_terminate


def _was_stopped(child: Any, number: int) -> bool:
    since = vars(child).get("terminated_at")
    return since is not None and (number == signal.SIGTERM or time.monotonic() - since > _OWN_KILL_AFTER)
