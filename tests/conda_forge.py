"""The real programs against which tests hold ours."""

import fcntl
import shutil
import subprocess

from tests.engine.cache import CACHE
from tests.engine.machines import unavailable


def from_conda_forge(name, packages, programs):
    """The folder that holds `programs`, which are installed once."""
    prefix = CACHE / name
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not all((prefix / "bin" / program).exists() for program in programs):
            wanted = " and ".join(programs)
            if not shutil.which("micromamba"):
                unavailable(f"micromamba is needed to install {wanted} from conda-forge")
            command = ["micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", *packages]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                unavailable(f"micromamba could not install {wanted}: {done.stderr[-500:]}")
    return prefix / "bin"
