"""Lets one stage at a time load on a GPU, across launchers and users.

The engine sizes a cache by how the whole device's memory changes while it loads. A server takes these same locks for
its own stages, but a headless stage takes none.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from omni_config.model.replicas import device_ids, device_index
from omni_launch.contracts.spec import ProcessSpec

_FOLDER_VARIABLE = "OMNI_LAUNCH_DEVICE_LOCKS"
_ENGINES_FOLDER = "/tmp"
_MASKS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")


class DeviceLocks:
    def __init__(self) -> None:
        self._held: dict[str, list[int]] = {}

    def try_take(self, spec: ProcessSpec) -> str | None:
        """Lock all of a role's devices, or none and return one that is busy."""
        import fcntl  # Windows lacks it, and a dry run imports this module.

        self.release(spec.name)
        held = self._held[spec.name] = []
        folder = Path(os.environ.get(_FOLDER_VARIABLE) or _ENGINES_FOLDER)
        for device in _physical(spec):
            try:
                held.append(_open(folder / f"vllm_omni_device_{device.replace('/', '-')}_init.lock"))
                fcntl.flock(held[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.release(spec.name)
                return device
            except OSError:
                continue  # As in the engine, a folder that cannot be written to stops nothing.
        return None

    def release(self, name: str) -> None:
        for descriptor in self._held.pop(name, ()):
            os.close(descriptor)

    def close(self) -> None:
        for name in list(self._held):
            self.release(name)


def _physical(spec: ProcessSpec) -> Sequence[str]:
    environ = os.environ | spec.env
    visible = next((device_ids(environ[name]) for name in _MASKS if name in environ), [])
    indexes = {device: device_index(device) for device in spec.devices}
    return sorted({visible[at] if at is not None and at < len(visible) else name for name, at in indexes.items()})


def _open(path: Path) -> int:
    """Another user may own the file, and must be able to open ours. Nobody ever removes it."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(FileExistsError):
        descriptor = os.open(path, flags | os.O_CREAT | os.O_EXCL)
        os.fchmod(descriptor, 0o644)
        return descriptor
    return os.open(path, flags)
