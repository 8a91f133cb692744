"""The engine's own code for two things that `check` foretells about a stage that has loaded."""

from types import SimpleNamespace
from unittest import mock

import pytest
from vllm_omni.diffusion.diffusion_engine import DiffusionEngine
from vllm_omni.engine import stage_init_utils
from vllm_omni.worker.base import OmniGPUWorkerBase
from vllm_omni.worker.memory_utils import request_memory_tolerant

from omni_config import check
from tests.engine.config import oracle
from tests.omni_config.rules.test_loading_rules import GATHERING


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("Flux2KleinPipeline", ""),
        ("ZImagePipeline", ""),
        ("QwenImageEditPipeline", ""),
        ("StableDiffusionXLPipeline", ""),
        ("QwenImagePipeline", ""),
        ("QwenImagePipeline", "--diffusion-load-format diffusers"),
        ("HeliosPipeline", "--step-execution"),
        ("Flux2KleinPipeline", GATHERING),
        ("Flux2KleinPipeline", f"{GATHERING} --dlo-no-use-allgather"),
    ],
)
def test_a_batch_is_an_error_if_and_only_if_the_engine_refuses_it(tmp_path, target, name, flags):
    model = oracle.stub_model(tmp_path / "model", model_index={"_class_name": name, "_diffusers_version": "0.36"})
    flags = ["--max-num-seqs", "2", *flags.split()]
    (stage,) = oracle.resolve(model, flags)[0].stage_configs
    metadata = SimpleNamespace(stage_id=0, default_sampling_params=None, cfg_kv_collect_func=None)
    with mock.patch.object(stage_init_utils, "current_omni_platform", device_control_env_var=None) as platform:
        platform.get_device_count.return_value = 2
        config = stage_init_utils.build_diffusion_config(model, stage, metadata)
    if check(model=model, target=target, serve_flags=flags).ok:
        DiffusionEngine._resolve_execution_mode(SimpleNamespace(), config)
    else:
        with pytest.raises(ValueError, match="request-level batching"):
            DiffusionEngine._resolve_execution_mode(SimpleNamespace(), config)


@pytest.mark.parametrize("share", [0.01, 0.99])
def test_beside_a_fixed_cache_the_share_decides_nothing(share):
    cache = SimpleNamespace(gpu_memory_utilization=share, kv_cache_memory_bytes=2**30)
    half_free = SimpleNamespace(total_memory=80 * 2**30, free_memory=40 * 2**30, device_="cuda:0")
    worker = mock.Mock(cache_config=cache, requested_memory=request_memory_tolerant(half_free, cache))
    assert OmniGPUWorkerBase.determine_available_memory(worker) == 2**30
