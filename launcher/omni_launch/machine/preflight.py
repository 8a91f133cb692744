"""The checks that take milliseconds here and would take the engine minutes to fail."""

import os
import shutil
from dataclasses import dataclass, field, replace

from omni_config.model import nvml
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
_GIB = 2**30
# The driver keeps part of each GPU, so shares that add up to all of it cannot be asked for as free memory.
_LARGEST_JOINT_SHARE = 0.95
# vLLM refuses to make a message queue that does not fit. Several may still share the room, since they fill slowly.
_SMALLEST_QUEUE = 160 * _MIB


@dataclass
class _Verdict:
    refusals: list[str] = field(default_factory=list)
    """What the engine would certainly fail on."""
    doubts: list[str] = field(default_factory=list)


def unmet_needs(needs: Needs, ports: HeldPorts) -> list[str]:
    """Raises `LaunchError` with a sentence for each thing that cannot start, and returns one for each that may not."""
    refusals = [] if find_program("vllm") else [NO_ENGINE]
    refusals += ports.hold_all(needs)
    verdict = _Verdict()
    if needs.replacing:
        needs = replace(needs, memory_shares=dict.fromkeys(needs.memory_shares, (0,)), firm_shares={})
    if needs.thorough:
        _check_installation(needs, verdict)
        if needs.platform == "cuda" and needs.memory_shares:
            _check_gpus(needs, os.environ.get("CUDA_VISIBLE_DEVICES"), verdict)
        _check_shm(needs, verdict)
    if verdict.refusals:
        refusals += [
            *verdict.refusals,
            *verdict.doubts,
            "--no-preflight skips the checks of packages, GPUs and memory.",
        ]
    if refusals:
        raise LaunchError("\n".join(refusals))
    return verdict.doubts


def _check_installation(needs: Needs, verdict: _Verdict) -> None:
    if installation := Installation.find():
        if not installation.has("vllm_omni"):
            verdict.refusals.append(f"{installation.program} has no vllm-omni beside it: install that there.")
        verdict.doubts += installation.doubts(needs.platform)


def _check_gpus(needs: Needs, mask: str | None, verdict: _Verdict) -> None:
    try:
        physical, visible = nvml.visible_gpus(None), nvml.visible_gpus(mask)
    except nvml.NoDriver as error:
        remedy = "install the driver, or pass --platform cpu to run without one"
        return verdict.refusals.append(f"No NVIDIA GPU was found ({error}): {remedy}.")
    except nvml.DriverError as error:
        return verdict.doubts.append(f"The NVIDIA driver did not answer ({error}): check `nvidia-smi`.")
    for device, shares in needs.memory_shares.items():
        index = device_index(device)
        if index is None:
            continue
        if index < len(visible):
            _check_memory(visible[index], shares, needs.firm_shares.get(device, 0), verdict)
        elif index < len(physical):
            verdict.doubts.append(
                f"The plan uses GPU {device}, counting from 0, but CUDA_VISIBLE_DEVICES lists {len(visible)}: "
                f"the engine may take the machine's GPU {device} all the same."
            )
        else:
            verdict.refusals.append(
                f"The plan uses GPU {device}, counting from 0, but this machine has {len(physical)}: "
                "change `devices`, or pass --platform cpu."
            )
    return None


def _check_memory(gpu: nvml.VisibleGpu, shares: tuple[float, ...], firm_share: float, verdict: _Verdict) -> None:
    if not gpu.exists:
        # NVML does not resolve every form of a name that CUDA takes, such as the start of a UUID.
        (verdict.refusals if gpu.name.isdecimal() else verdict.doubts).append(
            f"CUDA_VISIBLE_DEVICES names GPU {gpu.name}, which this machine lacks: compare it with `nvidia-smi -L`."
        )
    if gpu.total_bytes is None or gpu.free_bytes is None:
        return
    has = f"GPU {gpu.name} has {gpu.free_bytes / _GIB:.1f} GiB free"
    asked = max(*shares, min(sum(shares), _LARGEST_JOINT_SHARE)) * gpu.total_bytes
    if gpu.free_bytes < (insisted := firm_share * gpu.total_bytes):
        verdict.refusals.append(
            f"{has} and a diffusion stage with a paged KV cache insists on {insisted / _GIB:.1f} GiB: "
            "stop what is using it or lower gpu_memory_utilization."
        )
    elif gpu.free_bytes < asked:
        verdict.doubts.append(
            f"{has} and the plan asks for {asked / _GIB:.1f} GiB: the engine takes less, which may be too little."
        )


def _check_shm(needs: Needs, verdict: _Verdict) -> None:
    free = 0
    if SHM.is_dir():
        usage = shutil.disk_usage(SHM)
        free = usage.total if needs.replacing else usage.free
    if free < needs.shm_bytes:
        (verdict.refusals if free < _SMALLEST_QUEUE <= needs.shm_bytes else verdict.doubts).append(
            f"{SHM} has {free // _MIB} MiB free and this deployment needs {needs.shm_bytes // _MIB} MiB: "
            "enlarge it (in Docker, with --shm-size)."
        )
