"""Plugins that tests load into the engine.

All deployments have the same folder on their PYTHONPATH, since another path would need another import of the engine.
A plugin stays there for the rest of the session, so it must do nothing unless a variable of its own is set.
"""

import functools
import os
import tempfile
from pathlib import Path


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="omni-plugins-")


def environment():
    return {"PYTHONPATH": os.pathsep.join(filter(None, [_folder().name, os.environ.get("PYTHONPATH")]))}


def install(name, source, function):
    """Make a function of this source file an entry of `vllm.general_plugins`."""
    folder = Path(_folder().name)
    metadata = folder / f"{name}-0.dist-info"
    if not metadata.exists():
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 0\n")
        (metadata / "entry_points.txt").write_text(f"[vllm.general_plugins]\n{name} = {name}:{function}\n")
        (folder / f"{name}.py").symlink_to(source)
