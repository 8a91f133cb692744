"""What a template of vLLM-Omni imports, and what each of its forks must do afresh."""

import importlib
import os
import pickle
import tempfile
from collections.abc import Callable
from typing import Any

from omni_live.warm import driver
from omni_live.warm.spawns import Spawns

# Not flashinfer, nor the diffusion worker that imports it: they call the CUDA driver.
PRELOAD = (
    "vllm.entrypoints.cli.main",
    "vllm.entrypoints.serve.utils.api_utils",
    "vllm_omni.entrypoints.cli.main",
    "vllm_omni.entrypoints.cli.benchmark.main",
    "vllm_omni.entrypoints.cli.serve",
    "vllm_omni.engine.stage_engine_core_proc",
    "vllm_omni.worker.gpu_ar_worker",
    "vllm_omni.worker.gpu_generation_worker",
    "vllm_omni.worker_v2.omni_ar_model_runner",
    "vllm_omni.diffusion.stage_diffusion_proc",
)


def load() -> str | None:
    importlib.import_module("vllm")  # It sets variables that torch reads as it is imported.
    with driver.shielded() as faults:
        for name in PRELOAD:
            importlib.import_module(name)
    if faults:
        return faults[0]
    from vllm import plugins
    from vllm.platforms import current_platform
    from vllm.platforms.interface import in_wsl

    if plugins.plugins_loaded:
        return "the imports ran the plugins, which each process must run for itself"
    if not (current_platform.is_cuda() or current_platform.device_type == "cpu"):
        return f"nothing guards a fork on {current_platform.device_name}"
    if current_platform.is_cuda() and in_wsl():
        return "NVML does not survive a fork under WSL"
    return "the imports initialised the CUDA driver" if driver.is_initialised() else None


def adjust_fork(spawns: Spawns) -> None:
    import numpy
    import torch
    from vllm.model_executor.models import registry

    numpy.random.seed()
    torch.default_generator.seed()
    if inspect_cold := getattr(registry, "_run_in_subprocess", None):
        registry._run_in_subprocess = lambda question: _inspect_model(question, inspect_cold, spawns)


def _inspect_model(question: Callable[[], Any], inspect_cold: Callable[[Any], Any], spawns: Spawns) -> Any:
    """vLLM starts one more Python for each model class that its cache does not know."""
    import cloudpickle

    with (
        tempfile.TemporaryFile(buffering=0) as asked,
        tempfile.NamedTemporaryFile() as answer,
        open(os.devnull, "w") as quiet,
    ):
        asked.write(cloudpickle.dumps((question, answer.name)))
        asked.seek(0)
        code = "from vllm.model_executor.models.registry import _run; _run()"
        pid = spawns.fork(["-c", code], {0: asked.fileno(), 1: quiet.fileno(), 2: quiet.fileno()})
        if pid and os.waitpid(pid, 0)[1] == 0:
            return pickle.load(answer)
    return inspect_cold(question)  # This also words a failure as vLLM does.
