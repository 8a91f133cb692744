"""Whatever `fit -o` writes passes `check --strict`, and serves the callers that it claims to."""

import json

import pytest
import yaml
from hypothesis import event, given, settings
from hypothesis import strategies as st

from tests.omni_config.memory import stubs
from tests.omni_config.rules.examples import TARGETS, invoke

SPEECH = "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice"
MODELS = [
    *(SPEECH, "Qwen/Qwen3-Omni-30B-A3B-Instruct", "Qwen/Qwen2.5-Omni-7B", "ByteDance-Seed/BAGEL-7B-MoT"),
    *("openbmb/VoxCPM2", "FunAudioLLM/Fun-CosyVoice3-0.5B-2512", "Qwen/Qwen-Image", "Tongyi-MAI/Z-Image-Turbo"),
    *("Wan-AI/Wan2.2-T2V-A14B-Diffusers", "MiniMaxAI/MiniMax-H3", "./unexamined"),
]
CARDS = st.sampled_from(["12", "16", "L4", "RTX5090", "L40S", "H100", "H200"])
MACHINES = st.lists(st.tuples(st.integers(1, 4), CARDS), min_size=1, max_size=2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")
    stubs.unexamined(folder / "unexamined")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("OMNI_CONFIG_HUB_TIMEOUT", "0")
        yield folder


def write(folder, model, gpus, *options):
    (folder / "out.yaml").unlink(missing_ok=True)
    return invoke(folder, "fit", model, f"--gpus={gpus}", "-o", "out.yaml", "--format=json", *options)


@settings(max_examples=30)
@given(st.sampled_from(MODELS), MACHINES, st.sampled_from(TARGETS), st.none() | st.integers(1, 300))
def test_each_written_layout_passes_a_strict_check(folder, model, machine, target, callers):
    gpus = ",".join(f"{count}x{card}" for count, card in machine)
    result = write(folder, model, gpus, f"--target={target}", *([f"--concurrency={callers}"] if callers else []))
    event(f"written: {result.exit_code == 0}")
    if result.exit_code:
        assert ("no layout fits" in result.stderr, (folder / "out.yaml").exists()) == (True, False), result.stderr
        return
    text, answer = (folder / "out.yaml").read_text(), json.loads(result.stdout)
    passed = ["--", "--config", "out.yaml"] if "with --config" in text else ["out.yaml"]
    checked = invoke(folder, "check", "--strict", f"--model={model}", f"--gpus={gpus}", f"--target={target}", *passed)
    assert checked.exit_code == 0, checked.output
    assert answer["verdict"] in ("fits", "tight")
    for stage in answer["stages"] if callers else ():
        is_admitted = f"# Gave up concurrency: stage {stage['stage_id']} " in text
        at_once = stage["requests_at_once"] if stage["max_model_len"] else stage["max_num_seqs"] * stage["replicas"]
        assert is_admitted or at_once >= callers


def test_idle_gpus_become_replicas_with_room_for_the_callers(folder):
    answer = json.loads(write(folder, SPEECH, "2xH100", "--concurrency=200").stdout)
    stages = yaml.safe_load((folder / "out.yaml").read_text())["stages"]
    assert [(it["num_replicas"], it["devices"], it["max_num_seqs"]) for it in stages] == [(2, "0,1", 100)] * 2
    assert [stage["requests_at_once"] for stage in answer["stages"]] == [200, 200]


@pytest.mark.parametrize(("goal", "replicas"), [([], 1), (["--concurrency=1"], 1), (["--concurrency=3"], 3)])
def test_there_are_no_more_replicas_than_callers(folder, goal, replicas):
    assert json.loads(write(folder, SPEECH, "8xH100", *goal).stdout)["stages"][0]["replicas"] == replicas


def test_a_cache_of_fixed_size_grows(folder):
    (stage,) = json.loads(write(folder, "openbmb/VoxCPM2", "H100", "--concurrency=100").stdout)["stages"]
    assert (stage["cache_is_fixed"], stage["requests_at_once"]) == (True, 100)


def test_a_stage_that_the_release_runs_one_request_at_a_time_stays_so(folder):
    result = write(folder, "Qwen/Qwen2.5-Omni-7B", "2xH100", "--concurrency=8")
    assert "gave up concurrency: stage 0 (thinker) runs 1 request at once, not 8" in result.stderr


@pytest.mark.parametrize(
    ("pipeline", "target"),
    [
        pytest.param("step_audio_2", "0.30.0", id="no bundled file"),
        pytest.param("hunyuan_image_3_moe", "0.32.0rc1", id="a bundled degree under parallel_config"),
    ],
)
def test_values_that_are_written_out_do_not_undo_the_layout(tmp_path, pipeline, target):
    for part in ("", "codec", "transformer"):
        stubs.write_tensors(tmp_path / "m" / part / "model.safetensors", stubs.matrices({"layers.{}.weight": 2}))
    stubs.write_json(tmp_path / "m" / "config.json", stubs.attention(16, 4, 16))
    inputs = ["--model=m", f"--pipeline={pipeline}", f"--target={target}", "--gpus=24"]
    assert invoke(tmp_path, "fit", *inputs, "-o", "out.yaml").exit_code == 0
    assert invoke(tmp_path, "check", "out.yaml", *inputs, "--strict").exit_code == 0
