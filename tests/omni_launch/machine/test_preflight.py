"""The checks before any engine starts. NVML is played by a stub, since the tests have no GPU."""

import socket
from contextlib import closing
from types import SimpleNamespace

import pytest

from omni_config import check
from omni_config.model.occupancy import Demand
from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import Needs, Port
from omni_launch.describe.layout import LayoutOptions, describe
from omni_launch.launch.site import with_demands
from omni_launch.machine import preflight
from omni_launch.machine.ports import HeldPorts
from tests.omni_launch.deploys import TTS
from tests.omni_launch.machine.stubs import install, play_gpus

MIB = 2**20


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """A sound engine, and two GPUs of 80 GiB, of which the second is three quarters full."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    install(tmp_path, monkeypatch)
    play_gpus(monkeypatch, free=[79, 20])


def asking(shares):
    return {device: tuple(Demand(0, share) for share in of_device) for device, of_device in shares.items()}


def needs_of(checked):
    return with_demands(describe(checked, LayoutOptions()), checked, {}).needs["localhost"]


def verdict(needs):
    try:
        with closing(HeldPorts()) as ports:
            return "\n".join(f"doubt: {doubt}" for doubt in preflight.unmet_needs(needs, ports))
    except LaunchError as error:
        return f"refusal: {error}"


@pytest.mark.parametrize(
    ("shares", "visible", "expected"),
    [
        ({"0": (0.9,), "1": (0.1, 0.1)}, None, ""),
        ({"0": (0.9, 0.6)}, None, ""),
        ({"1": (0,)}, None, ""),
        ({"1": (0.9,)}, "1,0", ""),
        ({"1": (0.2, 0.2)}, None, "doubt: GPU 1 has 20.0 GiB free and the plan asks for 32.0 GiB"),
        ({"0": (0.9,)}, "1", "doubt: GPU 1 has 20.0 GiB free"),
        ({"0": (0.9,)}, "GPU-b", "doubt: GPU GPU-b has 20.0 GiB free"),
        ({"2": (0.1,)}, None, "refusal: The plan uses GPU 2, counting from 0, but this machine has 2"),
        ({"1": (0.1,)}, "0", "doubt: The plan uses GPU 1, counting from 0, but CUDA_VISIBLE_DEVICES lists 1"),
        ({"0": (0.1,)}, "7", "refusal: CUDA_VISIBLE_DEVICES names GPU 7, which this machine lacks"),
        ({"0": (0.1,)}, "MIG-1", "doubt: CUDA_VISIBLE_DEVICES names GPU MIG-1"),
    ],
)
def test_gpus(shares, visible, expected, monkeypatch):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    said = verdict(Needs("cuda", demands=asking(shares)))
    assert said.startswith(expected) if expected else said == ""
    assert ("--no-preflight" in said) == expected.startswith("refusal")
    assert verdict(Needs("cuda", demands=asking(shares), thorough=False)) == ""


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([TTS], "doubt"),
        (["Qwen/Qwen-Image", "--gpu-memory-utilization", "0.9"], "doubt"),
    ],
)
def test_a_busy_gpu_refuses_no_stage_that_makes_do(flags, expected, monkeypatch):
    play_gpus(monkeypatch, free=[10])
    needs = needs_of(check(serve_flags=flags))
    assert verdict(needs).partition(":")[0] == expected


def test_a_paged_diffusion_stage_needs_all_of_its_share(monkeypatch):
    play_gpus(monkeypatch, free=[70])
    paged = '{"0": {"diffusion_kv_mode": "paged_scheduler", "diffusion_kv_max_rows_per_request": 2}}'
    flags = ["/model", "--gpu-memory-utilization", "0.9", "--stage-overrides", paged]
    checked = check(serve_flags=flags, pipeline="hunyuan_image3_dit")
    said = verdict(needs_of(checked))
    assert said.startswith("refusal: GPU 0 has 70.0 GiB free and a diffusion stage with a paged KV cache insists on 72")


@pytest.mark.parametrize(
    ("free", "needed", "expected"), [(64, 160, "refusal"), (256, 480, "doubt"), (8, 16, "doubt"), (512, 480, "")]
)
def test_shared_memory(free, needed, expected, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free * MIB))
    assert verdict(Needs("cuda", shm_bytes=needed * MIB)).partition(":")[0] == expected


def test_each_unmet_need_is_one_sentence(monkeypatch):
    play_gpus(monkeypatch, free=None)
    monkeypatch.setattr(preflight, "find_program", lambda name: None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = (Port("", taken.getsockname()[1], "--port"), Port("127.0.0.1", 70000, "--omni-master-port"))
        lines = verdict(Needs("cuda", ports, asking({"0": (0.9,)}), 2**60, unix_socket=__file__)).splitlines()

    hints = ["'.[serve]'", "in use", "70000 (--omni-master-port)", "--uds", "--platform cpu", "--shm-size", "--no-pre"]
    assert [hint in line for hint, line in zip(hints, lines, strict=True)] == [True] * 7
    assert [line for line in lines if ". " in line] == []


def test_cpu_platform_needs_no_gpu():
    assert verdict(Needs("cpu", demands=asking({"5": (0.9,)}))) == ""


@pytest.mark.parametrize(
    ("packages", "platform", "expected"),
    [
        ({"vllm_omni": None}, "cuda", "refusal: {bin}/vllm has no vllm-omni beside it"),
        ({"vllm": "0.29.1"}, "cuda", "doubt: vllm-omni 0.30.0 is made for vllm 0.30, but 0.29.1 is installed"),
        ({"vllm": "0.30.2+cu130"}, "cuda", ""),
        ({"torch": "2.12.0+cu130"}, "cuda", "doubt: torchvision 0.28.0 needs torch 2.13.0, but 2.12.0 is installed"),
        ({"torch": "2.13.0+cpu"}, "cpu", "doubt: torch is built for cpu and torchvision for cu130"),
        ({"vllm_omni": "dev"}, "cuda", ""),
        ({"torch": None, "torchvision": None}, "cuda", "doubt: {bin}/vllm lacks torch and torchvision"),
        ({"vllm": None}, "cuda", "doubt: {bin}/vllm lacks vllm:"),
        ({"torch": "2.13.0+cpu", "torchvision": "0.28.0+cpu"}, "cuda", "doubt: torch is built for cpu, but the"),
        ({"torch": "2.13.0+cpu", "torchvision": "0.28.0+cpu"}, "cpu", ""),
        ({"torch": "2.13.0+rocm7.1"}, "cuda", "doubt: torch is built for rocm7.1, but the platform is cuda"),
        ({"omni_config": None}, "cpu", "doubt: {bin}/vllm lacks the plugin of --platform cpu"),
    ],
)
def test_installation(packages, platform, expected, tmp_path, monkeypatch):
    folder = install(tmp_path / "other", monkeypatch, **packages)
    said = verdict(Needs(platform))
    assert said.startswith(expected.format(bin=folder)) if expected else said == ""


def test_driver_older_than_the_wheels(monkeypatch):
    play_gpus(monkeypatch, free=[79], driver=12040)
    assert "torch is built for CUDA 13.0, but the NVIDIA driver supports only 12.4" in verdict(Needs("cuda"))
