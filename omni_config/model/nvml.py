"""This machine's NVIDIA GPUs, as the driver reports them."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from omni_config.model import cuda_order
from omni_config.model.replicas import device_ids

_CUDA_SECONDS = 30


class DriverError(Exception):
    """NVML cannot be used. The text is the library's own."""


class NoDriver(DriverError):
    """NVML did not start: there is no driver, or no GPU."""


@dataclass(frozen=True)
class VisibleGpu:
    name: str
    """Its index, or its entry in CUDA_VISIBLE_DEVICES."""
    exists: bool = True
    total_bytes: int | None = None
    """None on a device that does not report its memory: one with unified memory, or the parent of MIG devices."""
    free_bytes: int | None = None
    is_identified: bool = True
    """False if it is not known which of several unlike cards has this index."""


def visible_gpus(visible: str | None) -> list[VisibleGpu]:
    """The GPUs in the order that a process counts them, given its CUDA_VISIBLE_DEVICES. Raises DriverError."""
    with _driver() as nvml:
        cards = _in_cuda_order(nvml)
        names = map(str, range(len(cards))) if visible is None else device_ids(visible)
        return [_read(nvml, name, cards) for name in names]


def cuda_driver_version() -> int:
    """The newest CUDA that the driver runs, such as 12040 for 12.4. Raises DriverError."""
    with _driver() as nvml:
        return int(nvml.nvmlSystemGetCudaDriverVersion())


@contextmanager
def _driver() -> Iterator[Any]:
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        raise NoDriver(str(error)) from None
    try:
        yield pynvml
    except pynvml.NVMLError as error:
        raise DriverError(str(error)) from None
    finally:
        pynvml.nvmlShutdown()


def _in_cuda_order(nvml: Any) -> list[Any]:
    """A handle for each index, or None. NVML counts by PCI address, and CUDA puts its fastest card first."""
    cards = [nvml.nvmlDeviceGetHandleByIndex(index) for index in range(nvml.nvmlDeviceGetCount())]
    if os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" or len(set(map(nvml.nvmlDeviceGetName, cards))) < 2:
        return cards
    try:
        return [nvml.nvmlDeviceGetHandleByPciBusId(address) for address in _ask_cuda()]
    except (OSError, subprocess.SubprocessError, nvml.NVMLError):
        return [None] * len(cards)


def _ask_cuda() -> list[str]:
    """In a child, because CUDA reads its variables once, and then keeps the devices open."""
    environ = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    argv = [sys.executable, "-I", cuda_order.__file__]
    done = subprocess.run(argv, env=environ, capture_output=True, text=True, check=True, timeout=_CUDA_SECONDS)
    return done.stdout.split()


def _read(nvml: Any, name: str, cards: list[Any]) -> VisibleGpu:
    try:
        handle = cards[int(name)] if name.isdecimal() else nvml.nvmlDeviceGetHandleByUUID(name)
    except (IndexError, nvml.NVMLError):
        return VisibleGpu(name, exists=False)
    if handle is None:
        return VisibleGpu(name, is_identified=False)
    try:
        memory = nvml.nvmlDeviceGetMemoryInfo(handle)
    except nvml.NVMLError:
        return VisibleGpu(name)
    return VisibleGpu(name, True, memory.total, memory.free)
