"""How many GPUs a container or a process sees, and of which platform."""

import re
from collections.abc import Sequence

from omni_config.model.command_line import GpuCount
from omni_config.model.replicas import device_ids
from omni_config.project.words import Text, Variables

_ID = r"(\d+|(GPU|MIG)-[\w/-]+)"
_CDI_KIND = re.compile(r"[\w.]+/gpu=")
_NO_GPU = re.compile(r"/dev/(infiniband|snd|fuse|net|video|shm)")


def platform_of_device(path: str) -> str | None:
    return "rocm" if path.startswith("/dev/kfd") else "npu" if path.startswith("/dev/davinci") else None


def count_of_ids(ids: Text, stated_as: str, *, is_mask: bool = False) -> GpuCount | None:
    if not re.fullmatch(rf" *{_ID}( *, *{_ID})* *", ids.value) or ids.is_optional:
        return None
    listed = device_ids(ids.value)
    return GpuCount(len(listed), ids.location, stated_as, tuple(listed) if is_mask else ())


def count_of_devices(names: Sequence[Text], stated_as: str) -> GpuCount | None:
    """Of indexes and UUIDs, also in the form of CDI: `nvidia.com/gpu=0`."""
    return count_of_ids(Text.joined([name.without(_CDI_KIND) for name in names], ","), stated_as)


def count_of_number(number: Text, stated_as: str) -> GpuCount | None:
    is_count = re.fullmatch(r"[1-9][0-9]{0,3}", number.value) and not number.is_optional
    return GpuCount(int(number.value), number.location, stated_as) if is_count else None


def granted_gpus(
    requests: Sequence[GpuCount | None], devices: Sequence[Text], variables: Variables, *, has_a_runtime: bool
) -> GpuCount | None:
    """What Docker gives a container. Where GPUs are asked for in more than one way, their number is unknown."""
    if devices := [it for it in devices if not _NO_GPU.match(it.value)]:
        requests = [*requests, count_of_devices(devices, "devices")]
    # A request replaces this variable, except that NVIDIA's own runtime may go by either.
    if (ids := variables.get("NVIDIA_VISIBLE_DEVICES")) and (has_a_runtime or not requests):
        named = count_of_ids(ids, f"NVIDIA_VISIBLE_DEVICES={ids.value}")
        agrees = named and any(it and it.number == named.number for it in requests)
        requests = requests if agrees else [*requests, named]
    return requests[0] if len(requests) == 1 else None


def visible_gpus(variables: Variables, granted: GpuCount | None) -> GpuCount | None:
    """What is left of the `granted` devices under the variables that hide some."""
    for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"):
        ids = variables.get(name, Text())
        mask = count_of_ids(ids, f"{name}={ids.value}", is_mask=True)
        if mask and (granted is None or mask.number < granted.number):
            return mask
    return granted
