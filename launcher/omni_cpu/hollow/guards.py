"""Keeps a load off the network, away from a checkpoint's own code, and from outliving the program that asked."""

import ctypes
import os
import signal
import sys
from pathlib import Path
from typing import Any

_SET_PARENT_DEATH_SIGNAL, _DISABLE_HUGE_PAGES = 1, 41


def tie_to_parent() -> None:
    """The parent holds the caps. With huge pages, the allocator's few bytes before each tensor would cost 2 MiB."""
    libc = ctypes.CDLL(None)
    libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
    libc.prctl(_DISABLE_HUGE_PAGES, 1, 0, 0, 0)
    Path("/proc/self/oom_score_adj").write_text("1000")


def forbid_network() -> None:
    def audit(event: str, _: Any) -> None:
        if event in ("socket.connect", "socket.getaddrinfo"):
            raise PermissionError("it reaches for the network while it loads, which a probe does not allow")

    sys.addaudithook(audit)


def forbid_remote_code(checkpoint: str) -> None:
    """Some of the engine's classes run a checkpoint's code whatever `trust_remote_code` says."""
    from diffusers.utils import HF_MODULES_CACHE as DIFFUSERS_MODULES
    from huggingface_hub.constants import HF_HUB_CACHE
    from transformers.utils import HF_MODULES_CACHE

    # A pickle can hold code too.
    os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"
    os.environ.pop("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", None)
    folders = [Path(it).absolute() for it in (checkpoint, HF_MODULES_CACHE, DIFFUSERS_MODULES, HF_HUB_CACHE)]

    def audit(event: str, arguments: Any) -> None:
        file = getattr(arguments[0], "co_filename", "") if event == "exec" else ""
        if file and any(Path(file).is_relative_to(folder) for folder in folders):
            raise SystemExit("it runs the checkpoint's own code, which needs --trust-remote-code")

    sys.addaudithook(audit)
