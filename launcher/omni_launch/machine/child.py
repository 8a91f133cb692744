"""The first process of a role: starting it, and reading its output and its exit code."""

import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from omni_launch.machine import proc
from omni_launch.machine.group import Group, Trace
from omni_live.mailbox import Mailbox

_PIPE_BYTES = 2**20
_LONGEST_LINE = 2**18
# Progress bars end their lines with a carriage return.
_LINE_END = re.compile(rb"\r\n|[\r\n]")

Start = Callable[[list[str], dict[str, str], int], "subprocess.Popen[bytes] | int"]
"""Starts a child in a session of its own from its command, environment and output. A fork is known by its pid."""


def start_cold(
    argv: Sequence[str], env: Mapping[str, str], output: int, pass_fds: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        argv, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, pass_fds=pass_fds, start_new_session=True
    )


class Child:
    def __init__(self, start: Start, argv: list[str], env: dict[str, str], trace: Trace) -> None:
        import fcntl  # Windows lacks it, and a dry run imports this module.

        self._pipe, writer = os.pipe()
        try:
            with suppress(OSError):
                fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            os.set_blocking(self._pipe, False)
            self._process = start(argv, env, writer)
        except BaseException:
            os.close(self._pipe)
            raise
        finally:
            os.close(writer)
        self.pid = trace.leader = self._process if isinstance(self._process, int) else self._process.pid
        trace.processes = [[found.pid, found.started] for found in [proc.stat(self.pid)] if found]
        self.group = Group(trace)
        self.mailbox = Mailbox(trace.marker)
        self._partial_line = b""
        self._reaped = False

    def read_lines(self, *, last: bool) -> tuple[str, ...]:
        # Never waits for the end of the pipe, which any grandchild can hold open.
        with suppress(BlockingIOError):
            self._partial_line += os.read(self._pipe, _PIPE_BYTES)
        *lines, self._partial_line = _LINE_END.split(self._partial_line)
        if self._partial_line and (last or len(self._partial_line) > _LONGEST_LINE):
            lines.append(self._partial_line)
            self._partial_line = b""
        return tuple(line.decode(errors="replace") for line in lines)

    def exit_code(self) -> int | None:
        """Leaves the zombie in place, which keeps the session's id from being reused while we look for members."""
        result = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if result is None:
            return None
        return result.si_status if result.si_code == os.CLD_EXITED else -result.si_status

    def reap(self) -> None:
        """Remove its zombie, if it is one. `exit_code` cannot be asked after that."""
        if not isinstance(self._process, int):
            self._process.poll()
        elif not self._reaped:
            self._reaped = os.waitpid(self.pid, os.WNOHANG)[0] != 0

    def release(self) -> None:
        self.reap()
        os.close(self._pipe)
        self.mailbox.close()
