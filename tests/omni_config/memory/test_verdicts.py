"""The answer of `fit`, with and without a log."""

import json

import pytest

from tests.omni_config.memory import stubs
from tests.omni_config.rules.examples import invoke, write_files

SPEECH = "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice"
LOG = """\
(APIServer pid=1) INFO 11-03 09:14:07 [serve.py:1] vLLM server version 0.30.0, serving model {model}
(APIServer pid=1) INFO 11-03 09:14:08 [api_utils.py:286] non-default args: {{'model': '{model}'{arguments}}}
(StageEngineCoreProc_stage0_replica0 pid=2) INFO 11-03 09:14:41 [runner.py:1] \
Model loading took {weights} GiB memory and 9.8 seconds
(StageEngineCoreProc_stage0_replica0 pid=2) INFO 11-03 09:14:50 [base.py:1] Available KV cache memory: 1.75 GiB
(StageEngineCoreProc_stage0_replica0 pid=2) INFO 11-03 09:14:50 [utils.py:1] \
GPU KV cache size: 16,384 tokens, Maximum concurrency for 4,096 tokens per request: 4.00x
"""


@pytest.fixture
def fit(tmp_path):
    stubs.omni(tmp_path / "omni")
    stubs.diffusers(tmp_path / "image")
    stubs.unexamined(tmp_path / "other")
    return lambda *arguments: invoke(tmp_path, "fit", *arguments)


def report(fit, *arguments):
    return json.loads(fit("--format=json", *arguments).stdout)


def log_of(model=SPEECH, weights=4.2, arguments=""):
    return LOG.format(model=model, weights=weights, arguments=arguments)


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        ("image --gpus=80", "fits"),
        ("image --gpus=48", "tight"),
        ("image --gpus=46", "does not fit"),
        ("image --gpus=40", "does not fit"),
        ("image --gpus=8 -- --enable-cpu-offload", "does not fit"),
        ("image --gpus=40 -- --enable-cpu-offload", "fits"),
        ("image --gpus=80 -- --quantization bitsandbytes", "unknown"),
        ("omni --gpus=80", "does not fit"),
        ("omni --gpus=2x80", "fits"),
        ("other --gpus=80", "fits"),
        ("other --gpus=12", "does not fit"),
    ],
)
def test_it_ends_with_one_verdict_and_fails_where_memory_is_lacking(fit, arguments, verdict):
    result = fit(*arguments.split())
    assert result.stdout.splitlines()[-1].startswith(f"Verdict: {verdict}")
    assert result.exit_code == (verdict == "does not fit")
    answer = report(fit, *arguments.split())
    assert (answer["verdict"], answer["ok"]) == (verdict.replace(" ", "-"), verdict != "does not fit")


def test_weights_that_the_engine_may_divide_are_neither_a_fit_nor_an_alarm(fit, tmp_path):
    stubs.diffusers(tmp_path / "new", "HiDreamImagePipeline")
    arguments = ["new", "--gpus=2x40", "--", "--tensor-parallel-size", "2"]
    assert report(fit, *arguments)["verdict"] == "unknown"
    assert invoke(tmp_path, "check", "--strict", "--model", *arguments).exit_code == 0


def test_a_rough_estimate_says_so_and_gives_no_error(fit, tmp_path):
    assert "rough estimate" in fit("other", "--gpus=80").stdout
    assert invoke(tmp_path, "check", "--model=other", "--gpus=4").exit_code == 0


def test_shares_that_starve_the_last_stage_do_not_fit(fit):
    overrides = {"0": {"gpu_memory_utilization": 0.92}, "1": {"devices": "0", "gpu_memory_utilization": 0.5}}
    assert (
        report(fit, "omni", "--gpus=48", "--", "--stage-overrides", json.dumps(overrides))["verdict"] == "does-not-fit"
    )


def test_it_says_when_another_layout_fits(fit):
    result = fit("omni", "--gpus=L40S")
    assert "but another does: add `-o layout.yaml`" in result.stdout
    assert "from 0 to 0" not in result.stderr


def test_quantization_is_offered_with_its_price_and_never_chosen(fit, tmp_path):
    result = fit("omni", "--gpus=22", "-o", "out.yaml")
    assert (result.exit_code, (tmp_path / "out.yaml").exists()) == (1, False)
    assert "changes the outputs" in result.stderr
    assert "set `quantization: fp8` on stage 0 (thinker) and" in result.stderr
    overrides = ["--", "--stage-overrides", '{"0": {"quantization": "fp8"}}']
    assert fit("omni", "--gpus=22", "-o", "out.yaml", *overrides).exit_code == 0
    assert "quantization" not in fit("omni", "--gpus=8", "-o", "none.yaml").stderr


@pytest.mark.parametrize(("limit", "at_once"), [(4, 4), (64, 7)])
def test_requests_at_once_are_within_the_batch_limit_and_the_cache(fit, limit, at_once):
    thinker = report(fit, "omni", "--gpus=2x40", "--", "--max-num-seqs", str(limit))["stages"][0]
    assert (thinker["full_requests"], thinker["max_num_seqs"], thinker["requests_at_once"]) == (7.6, limit, at_once)


def test_offload_says_how_much_host_memory_it_takes(fit):
    assert (
        "44.0 GiB of the weights of stage 0 in host memory"
        in fit("image", "--gpus=40", "--", "--enable-cpu-offload").stdout
    )


def test_only_an_unknown_that_moves_memory_makes_the_verdict_unknown(fit, tmp_path):
    for key, verdict in (("seed", "fits"), ("max_model_len", "unknown")):
        stages = f'[{{stage_id: 0, devices: "0", {key}: "${{oc.env:NOT_SET}}"}}, {{stage_id: 1, devices: "0"}}]'
        write_files(tmp_path, {"own.yaml": f"pipeline: qwen3_tts\nasync_chunk: false\nstages: {stages}"})
        assert report(fit, "own.yaml", SPEECH, "--gpus=80")["verdict"] == verdict


def test_logged_sizes_stand_beside_ours_and_take_their_place(fit, tmp_path):
    write_files(tmp_path, {"engine.log": "\ufeff" + log_of().replace("\n", "\r\n")})
    answer = report(fit, "--log=engine.log", "--gpus=24")
    talker, codec = answer["stages"]
    assert (talker["source"], talker["weights_gib"], talker["cache_gib"]) == ("log", 4.2, 1.75)
    assert (talker["requests_at_once"], codec["source"]) == (pytest.approx(4, abs=1), "table")
    assert answer["log"][0] == {
        "stage_id": 0,
        "figure": "weights_gib",
        "logged": 4.2,
        "ours": pytest.approx(3.67, 0.01),
    }
    assert "4.20 GiB" in fit("--log=engine.log", "--gpus=24").stdout


def test_a_log_changes_the_verdict_and_the_layout(fit, tmp_path):
    write_files(tmp_path, {"engine.log": log_of(weights=3.7) + log_of(weights=9)})
    assert [fit(SPEECH, "--gpus=24", *log).exit_code for log in ([], ["--log=engine.log"])] == [0, 1]
    assert "Holds 9.0 GiB of weights" in fit(SPEECH, "--gpus=24", "--log=engine.log", "-o", "-").stdout


def test_a_log_gives_weights_that_we_do_not_know(fit, tmp_path):
    stubs.write_json(tmp_path / "bare" / "config.json", {"model_type": "voxtral_tts"})
    write_files(tmp_path, {"engine.log": log_of("/models/speech")})
    first = report(fit, "bare", "--gpus=24", "--log=engine.log")["stages"][0]
    assert (first["weights_gib"], first["kv_bytes_per_token"], first["unknown"]) == (4.2, 114688, None)


def test_a_log_of_other_settings_is_shown_and_not_used(fit, tmp_path):
    write_files(tmp_path, {"engine.log": log_of(arguments=", 'quantization': 'fp8'")})
    result = fit(SPEECH, "--gpus=24", "--log=engine.log", "--format=json")
    answer = json.loads(result.stdout)
    assert (answer["stages"][0]["source"], len(answer["log"])) == ("table", 3)
    assert "that start had another `quantization`" in result.stderr


@pytest.mark.parametrize(
    ("content", "says"), [(b"", "holds no size"), (b"\xff\0" * 99, "holds no size"), (log_of("a/b"), "is of a/b")]
)
def test_a_log_that_is_of_no_use(fit, tmp_path, content, says):
    write_files(tmp_path, {"engine.log": content})
    result = fit(SPEECH, "--gpus=24", "--log=engine.log")
    assert (result.exit_code, says in result.stderr) == (2, True)


def test_with_nothing_named_the_deployment_is_that_of_the_log(fit, tmp_path):
    write_files(tmp_path, {"engine.log": log_of(arguments=", 'max_num_seqs': 3")})
    answer = report(fit, "--log=engine.log", "--gpus=24")
    assert (answer["model"], answer["stages"][0]["max_num_seqs"]) == (SPEECH, 3)
