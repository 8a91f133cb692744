import json
import re
import shutil

import pytest

from omni_config import check
from omni_config.releases.release import data_folder
from tests.omni_config.memory import stubs


def findings(folder, gpus=None, *, target="0.30.0", pipelines=(), launched=False, **stages):
    """Each of `s0`, `s1` and so on holds the overrides of that stage."""
    flags = ["--stage-overrides", json.dumps({name[1:]: settings for name, settings in stages.items()})]
    options = {"target": target, "pipelines": pipelines, "launched": launched}
    return check(model=str(folder), gpus=gpus, serve_flags=flags, **options).findings


def in_brief(found):
    return [f"{finding.severity} {finding.rule}" for finding in found]


def ranks(size):
    return {"tensor_parallel_size": size, "devices": ",".join(map(str, range(size)))}


@pytest.fixture
def omni(tmp_path):
    return stubs.omni(tmp_path / "model")


@pytest.mark.parametrize(
    ("stages", "says"),
    [
        ({"s0": ranks(8)}, None),
        ({"s1": ranks(8)}, "the 12 attention heads of stage 1 (talker)"),
        ({"s1": ranks(3)}, "the 4 key-value heads of stage 1 (talker)"),
        ({"s2": ranks(3)}, "the 16 attention heads of stage 2 (code2wav)"),
    ],
)
def test_heads_of_each_stage(omni, stages, says):
    errors = [it for it in findings(omni, **stages) if it.severity == "error"]
    assert [(it.rule, says in it.message) for it in errors] == ([("indivisible-heads", True)] if says else [])


@pytest.mark.parametrize(
    ("class_name", "settings", "expected"),
    [
        ("QwenImagePipeline", {"tensor_parallel_size": 5}, "error indivisible-heads"),
        ("QwenImagePipeline", {"tensor_parallel_size": 2, "ulysses_degree": 4}, None),
        ("QwenImagePipeline", {"tensor_parallel_size": 4, "ulysses_degree": 4}, "error indivisible-heads"),
        ("QwenImagePipeline", {"ulysses_degree": 5, "ulysses_mode": "advanced_uaa"}, None),
        ("QwenImagePipeline", {"pipeline_parallel_size": 2}, "error unsupported-by-model"),
        ("QwenImagePipeline", {"step_execution": True, "cache_backend": "tea_cache"}, "error diffusion-conflict"),
        ("QwenImagePipeline", {"step_execution": True}, None),
        ("QwenImagePipeline", {"cache_backend": "tea_cache"}, None),
        ("ZImagePipeline", {"tensor_parallel_size": 3}, "error indivisible-heads"),
        ("ZImagePipeline", {"tensor_parallel_size": 2, "ulysses_degree": 3}, None),
        ("QwenImagePipeline", {"cache_backend": "stepcache"}, "error unsupported-by-model"),
        ("QwenImagePipeline", {"cache_backend": "mag_cache"}, "error unsupported-by-model"),
        ("QwenImagePipeline", {"cache_backend": "mag_cache", "cache_config": {"mag_calibrate": True}}, None),
        ("QwenImageEditPipeline", {"step_execution": True}, "error unsupported-by-model"),
        ("QwenImageEditPipeline", {"vae_patch_parallel_size": 2, "ulysses_degree": 2}, "warning ignored-by-model"),
        ("WanPipeline", {"pipeline_parallel_size": 2}, None),
        ("FluxPipeline", {"ulysses_degree": 5}, "warning ignored-by-model"),
        ("LongCatImagePipeline", {"use_hsdp": True, "hsdp_shard_size": 2}, "error unsupported-by-model"),
        ("NextStep11Pipeline", {"cache_backend": "tea_cache"}, "warning ignored-by-model"),
        ("OmniGen2Pipeline", {"enable_layerwise_offload": True}, "warning ignored-by-model"),
        (
            "OmniGen2Pipeline",
            {"diffusion_offload_config": {"mode": "layer", "components": ["dit"]}},
            "error unsupported-by-model",
        ),
        ("FluxPipeline", {"ulysses_degree": 5, "diffusion_load_format": "diffusers"}, None),
        ("NobodysPipeline", {}, "error missing-model-class"),
        ("NobodysPipeline", {"diffusion_load_format": "diffusers"}, None),
        (
            "FluxPipeline",
            {"use_hsdp": True, "hsdp_shard_size": 2, "diffusion_load_format": "diffusers"},
            "error diffusion-conflict",
        ),
    ],
)
def test_features_of_a_diffusion_class(tmp_path, class_name, settings, expected):
    found = findings(stubs.diffusers(tmp_path / "model", class_name), s0=settings)
    assert in_brief(found) == ([expected] if expected else [])


def test_only_sizes_that_can_start_are_advised(omni):
    assert [it.help for it in findings("Tongyi-MAI/Z-Image-Turbo", s0=ranks(4))] == ["use 1 or 2"]
    assert [it.help for it in findings(omni, s1=ranks(8))] == ["use 1, 2 or 4"]


def test_pipeline_parallelism_of_an_llm_class():
    settings = {"pipeline_parallel_size": 2, "devices": "0,1"}
    assert in_brief(findings("Qwen/Qwen3-TTS-12Hz-0.6B-CustomVoice", s0=settings)) == ["error unsupported-by-model"]


def test_a_missing_class_names_its_release_and_the_launcher_allows_for_plugins(tmp_path):
    (later,) = findings(stubs.diffusers(tmp_path / "a", "QwenImage21Pipeline"), launched=True)
    assert (later.severity, "added in 0.32.0rc1" in later.message) == ("error", True)
    assert in_brief(findings(stubs.diffusers(tmp_path / "b", "Own"), launched=True)) == ["warning missing-model-class"]


def test_a_folder_synced_without_the_newer_facts_skips_their_rules(tmp_path):
    folder = shutil.copytree(data_folder("pipelines") / "0.30.0", tmp_path / "own" / "0.30.0")
    (folder / "support.json").unlink()
    model, settings = stubs.diffusers(tmp_path / "model"), {"step_execution": True}
    assert in_brief(findings(model, s0=settings)) == ["error unsupported-by-model"]
    assert findings(model, s0=settings, pipelines=[folder.parent]) == []


def test_a_release_that_the_table_was_not_held_against_gives_no_error(tmp_path, omni):
    shutil.copytree(data_folder("pipelines") / "0.30.0", tmp_path / "own" / "0.31.0")
    assert "error does-not-fit" in in_brief(findings(omni, "2x16"))
    assert set(in_brief(findings(omni, "2x16", target="0.31.0", pipelines=[tmp_path / "own"]))) == {
        "warning tight-fit",
        "note tight-fit",
    }


@pytest.mark.parametrize(
    ("share", "expected"),
    [(0.45, ["error does-not-fit"]), (0.46, ["warning tight-fit"]), (0.49, ["note tight-fit"]), (0.51, [])],
)
def test_a_share_against_weights_and_one_request(omni, share, expected):
    """The thinker needs 18 GiB and one block."""
    assert in_brief(findings(omni, "2x40", s0={"gpu_memory_utilization": share})) == expected


def test_following_the_advice_mends_it(omni):
    (finding,) = findings(omni, "2x40", s0={"gpu_memory_utilization": 0.3})
    assert finding.key.endswith("gpu_memory_utilization")
    assert re.findall(r"[\d.]+(?= GiB)", finding.message) == ["12.0", "40.0", "16.0", "2.0"]
    share = float(re.search(r"raise it to ([\d.]+)", finding.help)[1])
    assert findings(omni, "2x40", s0={"gpu_memory_utilization": share}) == []

    (finding,) = findings(omni, "2x40", s0={"gpu_memory_utilization": 0.46})
    length = int(re.search(r"`max_model_len` to (\d+)", finding.help)[1])
    assert findings(omni, "2x40", s0={"gpu_memory_utilization": 0.46, "max_model_len": length}) == []


def test_stages_on_one_gpu_add_up_to_one_finding(omni):
    together = {"s0": {"gpu_memory_utilization": 0.8}, "s1": {"devices": "0", "gpu_memory_utilization": 0.2}}
    (finding,) = findings(omni, "1x23", **together)
    assert (finding.rule, "at least 23.8 GiB" in finding.message) == ("does-not-fit", True)


def test_a_share_that_starves_a_generation_stage(omni):
    assert in_brief(findings(omni, "2x40", s0={"gpu_memory_utilization": 0.97})) == ["warning tight-fit"]


@pytest.mark.parametrize(
    ("gpus", "settings", "expected"),
    [
        ("1x44", {}, ["error does-not-fit"]),
        ("1x46", {}, ["warning tight-fit"]),
        ("1x48", {}, ["note tight-fit"]),
        ("1x52", {}, []),
        ("4x24", {"tensor_parallel_size": 4}, ["error does-not-fit"]),
        ("1x16", {"enable_layerwise_offload": True}, ["warning tight-fit"]),
    ],
)
def test_a_diffusion_stage_against_its_gpus(tmp_path, gpus, settings, expected):
    assert in_brief(findings(stubs.diffusers(tmp_path / "model"), gpus, s0=settings)) == expected


def test_a_cache_of_fixed_size_takes_the_place_of_the_share(omni):
    fixed = {"gpu_memory_utilization": 0.01, "max_model_len": 4096}
    assert in_brief(findings(omni, "2x40", s0=fixed | {"num_gpu_blocks_override": 257})) == ["warning inactive-setting"]
    del fixed["gpu_memory_utilization"]
    assert in_brief(findings(omni, s0=fixed | {"num_gpu_blocks_override": 256})) == ["error kv-cache-too-small"]
    assert in_brief(findings(omni, "2x40", s0=fixed | {"kv_cache_memory_bytes": 2**35})) == ["error does-not-fit"]


@pytest.mark.parametrize("key", ["max_model_len", "kv_cache_memory_bytes", "num_gpu_blocks_override", "block_size"])
def test_an_absurd_size_does_not_fit(omni, key):
    assert "error does-not-fit" in in_brief(findings(omni, "2x40", s0={key: 10**400}))


def test_a_length_past_the_model_warns_where_there_is_attention(omni):
    assert in_brief(findings(omni, s1={"max_model_len": 32769}, s2={"max_model_len": 32769})) == [
        "warning length-past-model"
    ]


def test_weights_that_cannot_be_measured_are_unknown(omni):
    (omni / "model.safetensors").rename(omni / "model.tensors")
    assert in_brief(findings(omni, "2x4")) == ["note unknown-memory"]


@pytest.mark.parametrize(
    "config", [{"thinker_config": []}, {"thinker_config": {"text_config": {"num_hidden_layers": -1}}}]
)
def test_an_odd_config_makes_no_claim_about_the_cache(tmp_path, config):
    assert findings(stubs.omni(tmp_path / "model", **config), "2x40", s0={"gpu_memory_utilization": 0.46}) == []
