"""Lets the launchers of a test session share their imports of the engine, which are most of a deployment's start.

A template can hand its forks only to its ancestors. So a launcher begins as a fork of the session's template, keeps
that fork's own template across `exec`, and forks its template from there instead of importing the engine. From then
on, everything is as in any warm run. This file is also the script of both the session's template and that launcher.
"""

import atexit
import ctypes.util
import functools
import importlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time

from omni_launch.contracts.spec import ProcessSpec
from omni_launch.machine import scratch, templates
from omni_live.warm.appearance import SPARE_ARGUMENT, SPARE_VARIABLE
from omni_live.warm.client import Refused, Template, socket_pair

MOST_TEMPLATES = 3

_templates = []


class Launcher(subprocess.Popen):
    """`python -m omni_launch ARGUMENTS`, for a deployment whose roles share the variables `shared`."""

    def __init__(self, arguments, env, shared, output):
        self._start = (list(arguments), env, shared, output.fileno())
        super().__init__(arguments)

    def _execute_child(self, *_):
        arguments, env, shared, output = self._start
        engine_env = scratch.environment(ProcessSpec("", ()), _folder().name) | env | shared
        engine_env["TMPDIR"] = _folder().name
        argv = [sys.executable, "-c", "import __main__; __main__.become_launcher()", json.dumps(env), *arguments]
        for template in _candidates(engine_env):
            try:
                self.pid = template.fork(argv, engine_env, {0: 0, 1: output, 2: output})
            except Refused as reason:
                print(f"One of the session's templates does not fit, because {reason}.", file=sys.stderr)
            else:
                self._child_created = True
                _templates.remove(template)
                _templates.insert(0, template)
                return
        raise AssertionError("a new template refused the environment that it was made for")


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="omni-")


def _candidates(env):
    """The templates that there are, latest first, and then a new one."""
    yield from list(_templates)
    if len(_templates) == MOST_TEMPLATES:
        _templates.pop().close()
    ours, theirs = socket_pair()
    with theirs:
        argv = [sys.executable, "-P", __file__, str(theirs.fileno()), SPARE_ARGUMENT]
        process = subprocess.Popen(argv, env=env | SPARE_VARIABLE, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
    atexit.register(process.kill)
    template = Template(ours)
    while not template.finish_importing():
        time.sleep(0.1)
    _templates.append(template)
    yield template


def load():
    from omni_live.warm import engine

    fault = engine.load()
    # Each process of a diffusion stage would spend seconds on this import, which is safe where there is no driver.
    if not ctypes.util.find_library("cuda"):
        importlib.import_module("vllm_omni.diffusion.worker.diffusion_worker")
    return fault


def become_launcher():
    from multiprocessing import util

    channel = util.spawnv_passfds.__self__._template._channel
    channel.set_inheritable(True)
    argv = [sys.executable, "-P", __file__, "launcher", str(channel.fileno()), *sys.argv[2:]]
    os.execve(sys.executable, argv, json.loads(sys.argv[1]))


def become_template():
    server.run(socket.socket(fileno=int(sys.argv[1])))


def run_launcher(inherited):
    import psutil

    from omni_launch.cli import main

    (inherited_process,) = psutil.Process().children()
    start_cold = templates.start_cold

    def start_template(argv, env, output, pass_fds):
        templates.start_cold = start_cold
        (channel,) = pass_fds
        code = ["-c", "import __main__; __main__.become_template()", str(channel)]
        own_env = {name: value for name, value in env.items() if name not in SPARE_VARIABLE}
        descriptors = {0: 0, 1: output, 2: output, channel: channel}
        try:
            return inherited.fork([sys.executable, *code], own_env, descriptors, new_session=True)
        except Refused as reason:
            print(f"The session's template does not fit, because {reason}.", file=sys.stderr)
            return start_cold(argv, env, output, pass_fds)
        finally:
            inherited.close()
            inherited_process.wait()

    templates.start_cold = start_template
    main(prog_name="omni-launch")


if __name__ == "__main__":
    if sys.argv[1] == "launcher":
        descriptor, sys.argv[1:] = int(sys.argv[2]), sys.argv[3:]
        run_launcher(Template(socket.socket(fileno=descriptor)))
    else:
        from omni_live.warm import engine
        from omni_live.warm.template import ForkServer

        channel = socket.socket(fileno=int(sys.argv[1]))
        server = ForkServer(load, engine.adjust_fork)
        server.run(channel)
