"""The stubs' sizes are round numbers, so each figure here can be worked out by hand."""

import json
import shutil

import pytest

from omni_config.memory.footprint import footprint
from omni_config.memory.stage_model import stage_models
from omni_config.resolve.inputs import Inputs
from omni_config.resolve.resolver import resolve
from tests.omni_config.memory import stubs


def needs(folder, stage=0, **settings):
    flags = ["--stage-overrides", json.dumps({stage: settings})]
    resolution = resolve(Inputs(model=str(folder), target="0.30.0", serve_flags=flags))
    assert resolution.resolves, resolution.ledger.findings
    return footprint(stage_models(resolution)[stage])


def in_gib(size):
    return size and (round(size.least / stubs.GIB, 2), round(size.likely / stubs.GIB, 2))


@pytest.mark.parametrize(
    ("stage", "settings", "weights", "kib_a_token"),
    [
        (0, {}, (16, 16), 64),
        (1, {}, (4, 4), 32),
        (2, {}, (0.75, 1), 0),
        (0, {"tensor_parallel_size": 2, "devices": "0,1"}, (8.5, 8.5), 32),
        (0, {"tensor_parallel_size": 8, "devices": "0,1,2,3,4,5,6,7"}, (2.88, 2.88), 16),
        (0, {"pipeline_parallel_size": 2, "devices": "0,1"}, (7.5, 9), 32),
        (0, {"dtype": "float32"}, (16, 32), 128),
        (0, {"kv_cache_dtype": "fp8"}, (16, 16), 32),
        (0, {"kv_cache_dtype": "nvfp4"}, (16, 16), None),
        (0, {"quantization": "fp8"}, (8, 9), 64),
        (0, {"quantization": "bitsandbytes"}, None, 64),
        (0, {"limit_mm_per_prompt": {"image": 0, "video": 0}}, (15, 15), 64),
        (0, {"limit_mm_per_prompt": {"image": 0, "audio": {"count": 0}}}, (15, 15), 64),
        (0, {"hf_overrides": {"thinker_config": {"text_config": {"num_hidden_layers": 2}}}}, None, None),
        (0, {"hf_overrides": {"use_audio_in_video": True}}, (16, 16), 64),
    ],
)
def test_llm_stage(tmp_path, stage, settings, weights, kib_a_token):
    found = needs(stubs.omni(tmp_path), stage, **settings)
    assert in_gib(found.weights) == weights
    assert found.kv_bytes_per_token == (kib_a_token and kib_a_token * 1024)
    assert (found.unknown is None) == (weights is not None)


def test_one_request_takes_whole_blocks_and_one_to_spare(tmp_path):
    assert needs(stubs.omni(tmp_path), max_model_len=4090).request_bytes == 257 * 16 * 64 * 1024


def test_a_quantized_checkpoint_counts_as_stored_and_has_no_bound(tmp_path):
    assert in_gib(needs(stubs.omni(tmp_path, "F8_E4M3")).weights) == (0, 8)


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({}, (45, 45)),
        ({"tensor_parallel_size": 4}, (27, 27)),
        ({"ulysses_degree": 4}, (45, 45)),
        ({"use_hsdp": True, "hsdp_shard_size": 4}, (21, 29)),
        ({"quantization": "fp8"}, (22.5, 33)),
        ({"quantization_config": '{"transformer": {"method": "fp8"}, "vae": null}'}, (22.5, 33)),
        ({"quantization_config": {"text_encoder": {"method": "fp8"}, "transformer": None}}, (22.5, 45)),
        ({"quantization_config": {"default": "fp8", "vae": None}}, (22.5, 33)),
        ({"quantization_config": {"method": "fp8", "ignored_layers": ["attn"]}}, (22.5, 45)),
        (
            {"quantization_config": {"method": "fp8", "ignored_layers": ["transformer_blocks.3.attn.to_q"]}},
            (22.5, 34.5),
        ),
        ({"enable_cpu_offload": True}, (33, 33)),
        ({"enable_layerwise_offload": True}, (13, 21)),
        ({"diffusion_offload_config": {"mode": "module", "components": ["dit"]}}, (45, 45)),
        ({"diffusion_offload_config": {"mode": "module", "components": ["dit", "text_encoder"]}}, (33, 33)),
        ({"pipeline_parallel_size": 2}, (45, 45)),
        ({"diffusion_load_format": "diffusers"}, (0, 45)),
    ],
)
def test_diffusion_stage(tmp_path, settings, weights):
    assert in_gib(needs(stubs.diffusers(tmp_path), **settings).weights) == weights


def test_of_a_class_that_nobody_examined_only_the_transformer_is_certain(tmp_path):
    folder = stubs.diffusers(tmp_path, "OmniGen2Pipeline")
    assert in_gib(needs(folder).weights) == (32, 45)
    assert in_gib(needs(folder, ulysses_degree=2).weights) == (16, 45)
    assert in_gib(needs(folder, tensor_parallel_size=2).weights) == (16, 45)


def test_a_text_encoder_is_whole_on_each_rank():
    """The engine's loader holds 13.51 GiB."""
    assert in_gib(needs("Tongyi-MAI/Z-Image-Turbo", tensor_parallel_size=2).weights) == (13.51, 13.51)


def test_wan_loads_one_of_two_transformers_at_the_ends_of_its_boundary(tmp_path):
    folder = stubs.diffusers(tmp_path, "WanPipeline", second_transformer=True)
    assert [needs(folder, boundary_ratio=ratio).weights.least / stubs.GIB for ratio in (0, 0.9, 1)] == [45, 77, 45]


def streaming(*components, **options):
    config = {"mode": "layer", "components": list(components)}
    return {"diffusion_offload_config": config | ({"layer_options": {"dit": options}} if options else {})}


@pytest.mark.parametrize(
    ("settings", "weights", "host"),
    [
        ({}, (45, 45), 0),
        (streaming("dit"), (13, 21), 32),
        (streaming("text_encoder"), (33, 36), 12),
        (streaming("dit", "text_encoder"), (1, 12), 44),
        # The older flag streams every component that the class has a plan for, and this class keeps no layer.
        ({"enable_layerwise_offload": True}, (1, 12), 44),
        (
            {"enable_distributed_layerwise_offload": True, "dlo_use_allgather": False, "dlo_resident_layers": 4},
            (1, 12),
            44,
        ),
        ({"enable_cpu_offload": True}, (33, 33), 44),
    ],
)
def test_offload_of_a_class_that_can_stream_its_encoder(tmp_path, settings, weights, host):
    found = needs(stubs.diffusers(tmp_path, "WanPipeline"), **settings)
    assert (in_gib(found.weights), found.host_bytes / stubs.GIB) == (weights, host)


@pytest.mark.parametrize(
    ("settings", "likely"),
    [
        ({}, 108),
        ({"tensor_parallel_size": 2}, 83),
        ({"tensor_parallel_size": 2, "text_encoder_tp_size": 2}, 58),
        ({"tensor_parallel_size": 2, "ulysses_degree": 2, "text_encoder_tp_size": 4}, 45.5),
        ({"quantization": "fp8"}, 58),
        ({"quantization_config": {"transformer": {"method": "fp8"}}}, 83),
        ({"enable_cpu_offload": True}, 50),
        # Under the older flags each component comes to the GPU only for its turn.
        ({"enable_layerwise_offload": True}, 8),
        ({"enable_distributed_layerwise_offload": True, "dlo_use_allgather": False, "dlo_resident_layers": 20}, 22),
        (streaming("dit", resident_layers=20), 80),
        (streaming("dit", "text_encoder", resident_layers=20), 30),
    ],
)
def test_a_class_with_an_encoder_group_and_components_on_demand(tmp_path, settings, likely):
    assert in_gib(needs(stubs.minimax(tmp_path), **settings).weights)[1] == likely


@pytest.mark.parametrize(("task", "likely"), [(None, 158), ("combined", 158), ("t2va", 108), ("ref2va", 108)])
def test_each_task_loads_its_partitions(tmp_path, task, likely):
    for partition in ("FL2VA", "Ref2VA"):
        stubs.minimax(tmp_path / partition)
    stubs.write_json(tmp_path / "model_index.json", {"_class_name": "MiniMaxH3Pipeline"})
    assert in_gib(needs(tmp_path, **({"task_type": task} if task else {})).weights)[1] == likely


def test_a_pipeline_that_nobody_examined_is_dealt_out_by_names_and_has_no_bound(tmp_path):
    found = [needs(stubs.unexamined(tmp_path / str(stage)), stage) for stage in range(3)]
    assert [in_gib(it.weights) for it in found] == [(0, 16), (0, 1), (0, 0.5)]
    assert [(it.source, it.is_certain) for it in found] == [("estimate", False)] * 3
    assert [it.kv_bytes_per_token for it in found] == [64 * 1024, 32 * 1024, 0]


def test_a_stage_with_no_weights_of_its_own_is_unknown_and_not_empty(tmp_path):
    folder = stubs.unexamined(tmp_path)
    shutil.rmtree(folder / "assets")
    assert (needs(folder, 2).weights, needs(folder, 0).source) == (None, "estimate")
