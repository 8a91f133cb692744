"""NVML is played by a stub, since the tests have no GPU."""

from types import SimpleNamespace

import pynvml
import pytest

from omni_config.model import cuda_order
from omni_config.model.gpus import parse_gpus


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("2x80,24", [80, 80, 24]),
        ("1x19.5GiB", [19.5]),
        ("2xH100", [79.65, 79.65]),
        ("l4, 1x RTX 5090", [22.49, 31.84]),
        ("1xA100-40GB,A100-80GB,A100", [40, 80, 80]),
        ("MI300X", [191.98]),
        ("4090", [23.99]),
        ("1x4090,2x3090", [23.99, 24, 24]),
        ("a100-80g, A100 40GB, 2 x v100-32gb", [80, 40, 32, 32]),
        ("L4-24GB,L4,L40S-48GB,L40S,l40s48g", [22.49, 22.49, 44.99, 44.99, 44.99]),
        ("A10G,A10-24G,H100-NVL,4060ti-16g", [22.49, 22.49, 93.58, 16]),
        ("NVIDIA H100 80GB HBM3,NVIDIA H100 PCIe,Tesla T4,NVIDIA RTX A6000", [79.65, 79.65, 15, 47.99]),
        ("NVIDIA RTX 6000 Ada Generation,NVIDIA RTX PRO 6000 Blackwell Server Edition", [47.99, 95.59]),
        ("GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-5c)\nGPU 1: NVIDIA GeForce RTX 4090 (UUID: GPU-6d)\n", [40, 23.99]),
    ],
)
def test_sizes_and_cards(text, sizes):
    assert parse_gpus(text) == sizes


@pytest.mark.parametrize("text", ["", "0x80", "2x0", "2x", "2xH1000", "80,", "2xauto", "2xFoo-80GB"])
def test_anything_else_names_the_cards(text):
    with pytest.raises(ValueError, match=r"is not a list of GPUs.*L40S"):
        parse_gpus(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1x2080", "no GPU has 2080 GiB"), ("24564", "no GPU has"), ("4090GB", "no GPU has"), ("L4-80GB", "has 24 GB")],
)
def test_a_size_that_no_card_has_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_gpus(text)


def fail(code):
    raise pynvml.NVMLError(code)


@pytest.fixture
def driver(monkeypatch):
    """GPUs of 80 and 24 GiB, and a third that reports no memory."""
    memory = [SimpleNamespace(total=gib * 2**30, free=0) for gib in (80, 24)]
    functions = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: 3,
        "nvmlDeviceGetName": lambda index: f"Card {index}",
        "nvmlDeviceGetHandleByPciBusId": lambda address: int(address[-1]),
        "nvmlDeviceGetHandleByIndex": lambda index: index if index < 3 else fail(pynvml.NVML_ERROR_INVALID_ARGUMENT),
        "nvmlDeviceGetHandleByUUID": lambda uuid: 1,
        "nvmlDeviceGetMemoryInfo": lambda index: memory[index] if index < 2 else fail(pynvml.NVML_ERROR_NOT_SUPPORTED),
    }
    for name, function in functions.items():
        monkeypatch.setattr(pynvml, name, function)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    return monkeypatch


def test_auto_counts_as_a_process_does(driver):
    assert parse_gpus("auto") == [80, 24]
    driver.setenv("CUDA_VISIBLE_DEVICES", "GPU-b, 0")
    assert parse_gpus("auto") == [24, 80]


def test_unlike_cards_are_counted_as_cuda_counts_them(driver, tmp_path):
    driver.delenv("CUDA_DEVICE_ORDER")
    script = tmp_path / "order.py"
    driver.setattr(cuda_order, "__file__", str(script))
    script.write_text("import os; assert 'CUDA_VISIBLE_DEVICES' not in os.environ; print('bus-1 bus-0 bus-2')")
    assert parse_gpus("auto") == [24, 80]

    script.write_text("raise OSError")
    with pytest.raises(ValueError, match="CUDA does not say which is GPU 0"):
        parse_gpus("auto")
    driver.setattr(pynvml, "nvmlDeviceGetName", lambda index: "All alike")
    assert parse_gpus("auto") == [80, 24]


def test_cuda_is_asked_for_the_address_of_each_device(monkeypatch):
    def write(pointer, value):
        pointer.contents.value = value

    cuda = SimpleNamespace(
        cuInit=lambda flags: 0,
        cuDeviceGetCount=lambda count: write(count, 2),
        cuDeviceGet=lambda device, index: write(device, 7 - index),
        cuDeviceGetPCIBusId=lambda text, size, device: setattr(text, "value", b"0000:0%d:00.0" % device.value),
    )
    monkeypatch.setattr("ctypes.CDLL", lambda name: cuda)
    assert cuda_order.bus_ids() == ["0000:07:00.0", "0000:06:00.0"]


@pytest.mark.parametrize(("visible", "cause"), [("", "no visible GPU"), ("2", "not report"), ("7", "does not exist")])
def test_auto_says_why_it_cannot_tell(driver, visible, cause):
    driver.setenv("CUDA_VISIBLE_DEVICES", visible)
    with pytest.raises(ValueError, match=cause):
        parse_gpus("auto")


def test_auto_without_a_driver(driver):
    driver.setattr(pynvml, "nvmlInit", lambda: fail(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND))
    with pytest.raises(ValueError, match="no NVIDIA driver"):
        parse_gpus("auto")
