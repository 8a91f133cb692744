"""Sends the processes that a fork spawns to its own template. The engine still believes that it spawns them."""

import os
import sys
from collections.abc import Mapping, Sequence
from multiprocessing import util
from typing import Any

from omni_live.warm.client import Refused, Template


class Spawns:
    def __init__(self, template: Template) -> None:
        self._template = template
        self._parent = os.getpid()
        """A plain fork, such as the engine's coordinator, cannot use the template that it inherits."""
        # Every `multiprocessing` spawn passes through this private function.
        self._spawn_cold = util.spawnv_passfds

    def install(self) -> None:
        util.spawnv_passfds = self._spawn

    def fork(self, arguments: Sequence[str], descriptors: Mapping[int, int]) -> int | None:
        """The pid of a child that runs Python with these arguments, or None if the caller must start it itself."""
        if os.getpid() == self._parent:
            try:
                return self._template.fork([sys.executable, *arguments], os.environ, descriptors)
            except Refused as reason:
                print(f"omni-launch: a child process starts cold, because {reason}.", file=sys.stderr, flush=True)
        return None

    def _spawn(self, path: Any, args: Any, passfds: Any) -> int:
        # Neither the resource tracker, nor a start through the wrapper that --numa-bind puts in Python's place.
        if args[-1] == "--multiprocessing-fork" and os.fsdecode(path) == sys.executable:
            descriptors = {int(number): int(number) for number in (0, 1, 2, *passfds)}
            if pid := self.fork(args[-3:], descriptors):
                return pid
        return self._spawn_cold(path, args, passfds)
