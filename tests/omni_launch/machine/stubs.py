"""A driver and an installed engine, as far as the launcher looks at them."""

import os
import venv
from types import SimpleNamespace

import pynvml

GIB = 2**30
SOUND = {
    "vllm": "0.30.0",
    "vllm_omni": "0.30.0",
    "omni_config": "1.0",
    "torch": "2.13.0+cu130",
    "torchvision": "0.28.0+cu130",
}


def play_gpus(monkeypatch, free, driver=13000, total=80):
    """GPUs with so many GiB free; None for a machine without the driver."""

    def start():
        if free is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    def by_index(index):
        if index not in range(len(free)):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_INVALID_ARGUMENT)
        return index

    for name, function in {
        "nvmlInit": start,
        "nvmlShutdown": lambda: None,
        "nvmlSystemGetCudaDriverVersion": lambda: driver,
        "nvmlDeviceGetCount": lambda: len(free),
        "nvmlDeviceGetName": lambda index: "A card",
        "nvmlDeviceGetHandleByIndex": by_index,
        "nvmlDeviceGetHandleByUUID": lambda uuid: by_index({"GPU-b": 1}.get(uuid)),
        "nvmlDeviceGetMemoryInfo": lambda index: SimpleNamespace(total=total * GIB, free=free[index] * GIB),
    }.items():
        monkeypatch.setattr(pynvml, name, function)


def install(folder, monkeypatch, xpu=None, **packages):
    """A virtual environment whose `vllm` is the one that the launcher finds. Returns its `bin`."""
    venv.create(folder / "env", symlinks=True)
    scripts, (site,) = folder / "env/bin", folder.glob("env/lib/python*/site-packages")
    (scripts / "vllm").write_text(f"#!{scripts}/python\n")
    (scripts / "vllm").chmod(0o755)
    for name, built in (SOUND | packages).items():
        if built:
            version = built.partition("+")[0]
            (site / name).mkdir()
            (site / name / "__init__.py").write_text("raise SystemExit('imported')\n")
            cuda = "13.0" if "cu130" in built else None
            (site / name / "version.py").write_text(f"__version__ = {built!r}\ncuda: str = {cuda!r}\nxpu = {xpu!r}\n")
            requires = "Requires-Dist: torch (==2.13.0)\n" * (name == "torchvision")
            (site / f"{name}-{version}.dist-info").mkdir()
            (site / f"{name}-{version}.dist-info/METADATA").write_text(f"Name: {name}\nVersion: {version}\n{requires}")
    monkeypatch.setenv("PATH", f"{scripts}:{os.environ['PATH']}")
    monkeypatch.setattr("omni_launch.machine.installation.sysconfig", SimpleNamespace(get_path=lambda _: ""))
    return scripts
