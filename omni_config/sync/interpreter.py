"""Runs our code in the engine's interpreter, whose environment may lack omni-config."""

import os
import subprocess
from importlib.util import find_spec
from pathlib import Path

# The engine would otherwise report usage and start background compilers.
_QUIET_ENGINE = {
    "DO_NOT_TRACK": "1",
    "HUMMING_DISABLE_PARALLEL_BUILD": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
}
_PRINT_RELEASE = "from importlib.metadata import version; print(version('vllm-omni'))"


class NoEngine(Exception):
    """The text says why."""


def installed_release(python: str) -> str:
    """Of the vLLM-Omni that this interpreter has, which is not imported. Raises NoEngine."""
    try:
        done = subprocess.run([python, "-P", "-c", _PRINT_RELEASE], capture_output=True, text=True)
    except OSError as error:
        raise NoEngine(f"cannot run {python}: {error.strerror}") from None
    if done.returncode != 0:
        raise NoEngine(f"{python} has no vllm-omni; install it, or name the engine's interpreter with --python")
    return done.stdout.strip()


def environment_with(package: str, folder: Path) -> dict[str, str]:
    """The child finds that package of ours in `folder`, and sees no other package of this environment."""
    spec = find_spec(package)
    assert spec is not None
    assert spec.origin is not None
    (folder / package).symlink_to(Path(spec.origin).resolve().parent)
    search_path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    return os.environ | _QUIET_ENGINE | {"PYTHONPATH": search_path}
