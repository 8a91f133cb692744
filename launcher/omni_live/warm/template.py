"""The template's loop, and what turns one of its forks into the process that was asked for."""

import fcntl
import json
import multiprocessing
import os
import resource
import runpy
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress

from omni_live.warm.appearance import SPARE_VARIABLE, Appearance
from omni_live.warm.client import LONGEST_MESSAGE, ForkRequest, Template, send, socket_pair
from omni_live.warm.imports import watch
from omni_live.warm.spawns import Spawns

TITLE = "omni-launch: warm template"
_MOST_DESCRIPTORS = 253


class ForkServer:
    def __init__(self, load: Callable[[], str | None], adjust_fork: Callable[[Spawns], None]) -> None:
        """`load` makes the imports, and returns what rules out forking if anything does."""
        # setproctitle finds the command line through the original environment, so it must look before that changes.
        with suppress(ImportError):
            import setproctitle

            setproctitle.getproctitle()
        self._appearance = Appearance()
        if not self._appearance.has_room_for([TITLE], {}):
            sys.exit("This kernel does not tell where a process's command line is.")
        self._appearance.show_command([TITLE])
        self._appearance.set_environment({name: os.environ[name] for name in os.environ if name not in SPARE_VARIABLE})
        self._imports = watch(load)
        self._adjust_fork = adjust_fork

    def run(self, channel: socket.socket) -> None:
        """Returns only in a fork, when the program that it was asked to run has ended."""
        self._appearance.show_command([TITLE])
        send(channel, refusal=self._imports.fault)
        if self._imports.fault:
            os._exit(1)
        while True:
            request = self._serve(channel)
            ours, channel = socket_pair()
            if os.fork():
                break
            # The fork's own template, in its session and with its marker.
            ours.close()
            for number in set(request.descriptors) - {0, 1, 2}:
                os.close(number)
        channel.close()
        self._appearance.show_command(request.argv)
        spawns = Spawns(Template(ours))
        spawns.install()
        self._adjust_fork(spawns)
        _execute(request.argv[1:])

    def _serve(self, channel: socket.socket) -> ForkRequest:
        """Returns only in a fork that has been told to go."""
        while True:
            message, descriptors, _, _ = socket.recv_fds(channel, LONGEST_MESSAGE, _MOST_DESCRIPTORS)
            if not message:
                os._exit(0)
            request = ForkRequest(**json.loads(message))
            changed = self._imports.changed_source()
            refusal = f"{changed} has changed since it was imported" if changed else self._refusal(request)
            try:
                if not refusal and _fork_orphan():
                    channel.close()
                    self._become(request, descriptors)
                    return request
            except OSError as error:
                refusal = f"the template cannot fork ({error.strerror})"
            if changed:
                channel.close()
            with socket.socket(fileno=descriptors[0]) as asker, suppress(OSError):
                send(asker, refusal=refusal)
            if changed:
                os._exit(0)
            for descriptor in descriptors[1:]:
                os.close(descriptor)

    def _refusal(self, request: ForkRequest) -> str | None:
        if not self._appearance.has_room_for(request.argv, self._imports.environment_for(request.env)):
            return "its command line or environment is too long"
        if self._imports.descriptors.intersection(request.descriptors):
            return "it needs a descriptor that the imports hold"
        return self._imports.conflict_with(request.env)

    def _become(self, request: ForkRequest, descriptors: list[int]) -> None:
        """Exits unless the asker says to go, and on any failure, which the asker sees as a refusal."""
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, request.file_limits)
            moved = [fcntl.fcntl(each, fcntl.F_DUPFD, max(request.descriptors, default=2) + 1) for each in descriptors]
            for descriptor in descriptors:
                os.close(descriptor)
            for descriptor, number in zip(moved[1:], request.descriptors, strict=True):
                os.dup2(descriptor, number)
                os.close(descriptor)
            if request.new_session:
                os.setsid()
            os.sched_setaffinity(0, request.cores)
            os.chdir(request.cwd)
            self._appearance.set_environment(self._imports.environment_for(request.env))
            tempfile.tempdir = None
            multiprocessing.current_process().authkey = os.urandom(32)
            with socket.socket(fileno=moved[0]) as asker:
                send(asker, pid=os.getpid())
                if asker.recv(LONGEST_MESSAGE):
                    return
        except Exception as error:
            print(f"A warm start failed: {error}", file=sys.stderr, flush=True)
        os._exit(1)


def _fork_orphan() -> bool:
    """True in the new process. In the old one, False once the new one has passed to the nearest subreaper."""
    sys.stdout.flush()
    if middle := os.fork():
        os.waitpid(middle, 0)
        return False
    with suppress(OSError):
        if os.fork() == 0:
            return True
    os._exit(0)


def _execute(arguments: list[str]) -> None:
    """Do what the interpreter does with these arguments."""
    if arguments[0] == "-c":
        sys.argv = ["-c", *arguments[2:]]
        exec(arguments[1], {"__name__": "__main__"})
    else:
        sys.argv = arguments
        sys.path.insert(0, os.path.dirname(os.path.realpath(arguments[0])))
        runpy.run_path(arguments[0], run_name="__main__")
