import json

import pytest
import yaml

from omni_config import ConfigError, check, compile_plan
from omni_config.releases.release import data_folder
from tests.omni_config.rules.examples import TARGETS, write_files

QWEN_IMAGE = {"_class_name": "QwenImagePipeline", "_diffusers_version": "0.35.0"}
LLAMA = {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}


def model(folder, **files):
    write_files(folder, {f"{name}.json": json.dumps(content) for name, content in files.items()} | {"weights": ""})
    return str(folder)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("name", "files", "pipeline"),
    [
        ("a", {"config": {"model_type": "qwen3_tts"}}, "qwen3_tts"),
        ("a", {"config": {"architecture": "voxcpm2"}}, "voxcpm2"),
        ("a", {"config": {"model_type": "qwen2", "architectures": ["MiMoAudioModel"]}}, "mimo_audio"),
        ("a", {"model_index": {"_class_name": "GlmImagePipeline"}}, "glm_image"),
        ("a", {"model_index": QWEN_IMAGE}, "generic_diffusion"),
        ("a", {"params": {"model_type": "voxtral_tts"}}, "voxtral_tts"),
        ("a", {"config": {"model_name": "Lance"}}, "generic_diffusion"),
        ("My-Qwen3-TTS", {}, "qwen3_tts"),
        ("balanced-model", {"model_index": QWEN_IMAGE}, "lance"),
    ],
)
def test_from_a_folder(tmp_path, target, name, files, pipeline):
    assert compile_plan(model=model(tmp_path / name, **files), target=target).pipeline == pipeline


def test_model_without_audio_output_has_only_the_thinker(tmp_path):
    folder = model(tmp_path, config={"model_type": "qwen3_omni_moe", "enable_audio_output": False})
    assert [stage.model_stage for stage in compile_plan(model=folder).stages] == ["thinker"]


@pytest.mark.parametrize("target", TARGETS)
def test_well_known_id_needs_no_hub(target, monkeypatch):
    monkeypatch.setattr("omni_config.checkpoint.hub.Hub.fetch", lambda *_: pytest.fail("asked the hub"))
    plan = compile_plan(model="Qwen/Qwen3-Omni-30B-A3B-Instruct", target=target)
    assert [stage.stage_id for stage in plan.stages] == [0, 1, 2]


@pytest.mark.parametrize("target", TARGETS)
def test_every_well_known_id_resolves_as_its_files_would(tmp_path, target):
    table = yaml.safe_load((data_folder("pipelines") / "hub_models.yaml").read_text())
    for key, ids in table["pipeline"].items():
        assert {compile_plan(model=it, target=target, platform="cpu").pipeline for it in ids} == {
            compile_plan(pipeline=key, target=target, platform="cpu").pipeline
        }
    for class_name, ids in table["diffusion_class"].items():
        folder = model(tmp_path / ids[0], model_index=QWEN_IMAGE | {"_class_name": class_name})
        assert compile_plan(model=ids[0], target=target).stages == compile_plan(model=folder, target=target).stages


def test_single_file_is_known_by_its_class_and_not_by_its_name(tmp_path):
    (tmp_path / "balanced.safetensors").touch()
    flags = [str(tmp_path / "balanced.safetensors"), "--model-class-name", "AnimaModularPipeline"]
    assert compile_plan(serve_flags=flags).pipeline == "generic_diffusion"


@pytest.mark.parametrize("name", ["s3://bucket/Qwen3-TTS", "someone/Qwen3-TTS"])
def test_models_that_are_elsewhere_are_not_looked_up(name, monkeypatch):
    monkeypatch.setenv("VLLM_USE_MODELSCOPE", "True")
    monkeypatch.setattr("omni_config.checkpoint.hub.Hub.fetch", lambda *_: pytest.fail("asked the hub"))
    result = check(model=name)
    assert (result.plan.pipeline, result.findings[0].rule) == ("qwen3_tts", "guessed-pipeline")
    assert check(model=name, guess=False).plan is None


def test_a_pipeline_of_another_release_names_that_release():
    (finding,) = check(pipeline="joyai_vl_interaction_asr", target="0.30.0").findings
    assert ("added in 0.32.0rc1" in finding.message, finding.suggestion) == (True, None)


def test_text_model_has_a_pipeline_on_the_cpu_platform_only(tmp_path):
    folder = model(tmp_path / "a", config=LLAMA)
    assert compile_plan(model=folder, platform="cpu").pipeline_entry["model_type"] == "causal_lm"
    with pytest.raises(ConfigError, match="--platform cpu"):
        compile_plan(model=folder)


def test_order_of_the_sources(tmp_path):
    write_files(tmp_path, {"bagel_prod.yaml": "async_chunk: false\n", "named.yaml": "pipeline: voxcpm2\n"})
    folder = model(tmp_path / "a", config={"model_type": "qwen3_tts"})
    assert compile_plan(tmp_path / "named.yaml", pipeline="glm_image", model=folder).pipeline == "voxcpm2"
    assert compile_plan(tmp_path / "bagel_prod.yaml", pipeline="glm_image", model=folder).pipeline == "glm_image"
    assert compile_plan(tmp_path / "bagel_prod.yaml", model=folder).pipeline == "qwen3_tts"
    guessed = check(tmp_path / "bagel_prod.yaml")
    assert (guessed.plan.pipeline, guessed.findings[0].rule) == ("bagel", "guessed-pipeline")


def test_without_a_pipeline_the_other_rules_still_run(tmp_path):
    write_files(tmp_path, {"a.yaml": "stages:\n  - stage_id: 0\n    max_num_seq: 4\n"})
    result = check(tmp_path / "a.yaml")
    assert (result.plan, [it.rule for it in result.findings]) == (None, ["undetermined-pipeline", "unknown-key"])


def test_bundled_file_that_cannot_start_is_an_error_when_merely_used():
    findings = check(pipeline="joyai_vl_interaction_asr", target="0.32.0rc1").findings
    assert [(it.rule, it.severity) for it in findings] == [("missing-session-mode", "error")]


@pytest.mark.parametrize(("degree", "rules"), [(2, ["invalid-parallelism"]), (4, ["redundant-setting"])])
def test_generic_diffusion_compares_the_sequence_size_with_its_degrees(degree, rules):
    override = json.dumps({"0": {"sequence_parallel_size": 4, "ulysses_degree": degree}})
    findings = check(model="Qwen/Qwen-Image", serve_flags=["--stage-overrides", override]).findings
    assert [finding.rule for finding in findings] == rules
