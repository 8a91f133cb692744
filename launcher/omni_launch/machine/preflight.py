"""The checks that take milliseconds here and would take the engine minutes to fail."""

import os
import shutil
from dataclasses import dataclass, field

from omni_config.model import nvml
from omni_config.model.occupancy import Demand, Occupancy, gib
from omni_config.model.replicas import device_index
from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import Needs
from omni_launch.machine.installation import Installation, find_program
from omni_launch.machine.ports import HeldPorts
from omni_launch.machine.shm import SHM

NO_ENGINE = (
    "vLLM-Omni is not installed here: run `pip install '.[serve]'` in omni-config's folder, "
    "or use --dry-run to see the commands."
)
_MIB = 2**20
# vLLM refuses to make a message queue that does not fit. Several may still share the room, since they fill slowly.
_SMALLEST_QUEUE = 160 * _MIB


@dataclass
class _Objections:
    refusals: list[str] = field(default_factory=list)
    """What the engine would certainly fail on."""
    doubts: list[str] = field(default_factory=list)


def unmet_needs(needs: Needs, ports: HeldPorts) -> list[str]:
    """Raises `LaunchError` with a sentence for each thing that cannot start, and returns one for each that may not."""
    refusals = [] if find_program("vllm") else [NO_ENGINE]
    refusals += ports.hold_all(needs)
    objections = _Objections()
    if needs.thorough:
        _check_installation(needs, objections)
        if needs.platform == "cuda" and needs.demands:
            _check_gpus(needs, os.environ.get("CUDA_VISIBLE_DEVICES"), objections)
        _check_shm(needs, objections)
    if objections.refusals:
        refusals += [
            *objections.refusals,
            *objections.doubts,
            "--no-preflight skips the checks of packages, GPUs and memory.",
        ]
    if refusals:
        raise LaunchError("\n".join(refusals))
    return objections.doubts


def _check_installation(needs: Needs, objections: _Objections) -> None:
    if installation := Installation.find():
        if not installation.has("vllm_omni"):
            objections.refusals.append(f"{installation.program} has no vllm-omni beside it: install that there.")
        objections.doubts += installation.doubts(needs.platform)


def _check_gpus(needs: Needs, mask: str | None, objections: _Objections) -> None:
    try:
        physical, visible = nvml.visible_gpus(None), nvml.visible_gpus(mask)
    except nvml.NoDriver as error:
        remedy = "install the driver, or pass --platform cpu to run without one"
        return objections.refusals.append(f"No NVIDIA GPU was found ({error}): {remedy}.")
    except nvml.DriverError as error:
        return objections.doubts.append(f"The NVIDIA driver did not answer ({error}): check `nvidia-smi`.")
    for device, demands in needs.demands.items():
        index = device_index(device)
        if index is None:
            continue
        if index < len(visible):
            # What is being replaced holds memory that it will give back.
            _check_memory(visible[index], () if needs.replacing else demands, objections)
        elif index < len(physical):
            objections.doubts.append(
                f"The plan uses GPU {device}, counting from 0, but CUDA_VISIBLE_DEVICES lists {len(visible)}: "
                f"the engine may take the machine's GPU {device} all the same."
            )
        else:
            objections.refusals.append(
                f"The plan uses GPU {device}, counting from 0, but this machine has {len(physical)}: "
                "change `devices`, or pass --platform cpu."
            )
    return None


def _check_memory(gpu: nvml.VisibleGpu, demands: tuple[Demand, ...], objections: _Objections) -> None:
    if not gpu.exists:
        # NVML does not resolve every form of a name that CUDA takes, such as the start of a UUID.
        (objections.refusals if gpu.name.isdecimal() else objections.doubts).append(
            f"CUDA_VISIBLE_DEVICES names GPU {gpu.name}, which this machine lacks: compare it with `nvidia-smi -L`."
        )
    if gpu.total_bytes is None or gpu.free_bytes is None:
        return
    shortage = Occupancy(gpu.total_bytes, demands).shortage_beside_others(gpu.free_bytes)
    has = f"GPU {gpu.name} has {gib(gpu.free_bytes)} free"
    if shortage and shortage.severity == "error":
        objections.refusals.append(
            f"{has} and a diffusion stage with a paged KV cache insists on {gib(shortage.needed)}: "
            "stop what is using it or lower gpu_memory_utilization."
        )
    elif shortage:
        objections.doubts.append(f"{has} and the plan asks for {gib(shortage.needed)}: what is free may be too little.")


def _check_shm(needs: Needs, objections: _Objections) -> None:
    free = 0
    if SHM.is_dir():
        usage = shutil.disk_usage(SHM)
        free = usage.total if needs.replacing else usage.free
    if free < needs.shm_bytes:
        (objections.refusals if free < _SMALLEST_QUEUE <= needs.shm_bytes else objections.doubts).append(
            f"{SHM} has {free // _MIB} MiB free and this deployment needs {needs.shm_bytes // _MIB} MiB: "
            "enlarge it (in Docker, with --shm-size)."
        )
