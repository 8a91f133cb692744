"""`fit --probe` around a stand-in for the loader. tests/engine/probe has the real one."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from omni_config import check
from omni_config.probe.answers import cache_folder
from tests.omni_config.checkpoint.mock_hub import MockHub, WithWeights
from tests.omni_config.memory import stubs
from tests.omni_config.rules.examples import invoke


class Bench:
    def __init__(self, folder):
        self.folder, self.python = folder, folder / "python"
        self.python.write_text(f'#!/bin/sh\nexec {sys.executable} {Path(__file__).with_name("standin_python.py")} "$@"')
        self.python.chmod(0o755)
        self.model = folder / "model"
        self.write_model()

    def write_model(self, **does):
        """Of a pipeline that the table lacks."""
        stubs.write_json(self.model / "config.json", {"model_type": "voxtral_tts", "does": does})
        stubs.write_tensors(self.model / "model.safetensors", {"w": (4, 4)})

    def fit(self, *options, probe=True, env=None):
        asking = ["--probe", "--python", str(self.python)] if probe else []
        return invoke(self.folder, "fit", "model", "--format=json", *asking, *options, env=env)

    def figures(self, *options, **keywords):
        stages = json.loads(self.fit("--gpus=2x80", *options, **keywords).stdout)["stages"]
        return [stage["weights_gib"] if stage["source"] == "probe" else None for stage in stages]

    def requests(self):
        notes = self.folder / "requests"
        return [json.loads(line) for line in notes.read_text().splitlines()] if notes.exists() else []


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("REQUESTS", str(tmp_path / "requests"))
    return Bench(tmp_path)


def test_an_answer_is_kept_for_every_later_command(bench):
    assert check(model=str(bench.model), gpus="1x10").ok
    assert bench.figures() == bench.figures() == bench.figures(probe=False) == [6, 6]
    assert len(bench.requests()) == 2
    errors = [it for it in check(model=str(bench.model), gpus="1x10").findings if it.severity == "error"]
    assert [it.rule for it in errors] == ["does-not-fit"]
    assert "6.0 GiB of weights" in errors[0].message


@pytest.mark.parametrize(
    ("options", "holds"),
    [
        (["--", "--gpu-memory-utilization=0.4", "--max-model-len=1024", "--max-num-seqs=2", "--enforce-eager"], True),
        (["--", "--tensor-parallel-size=1"], True),
        (["--", "--dtype=float32"], False),
        (["--", "--hf-overrides", '{"anything": 1}'], False),
        (["--target=0.32.0rc1"], False),
    ],
)
def test_an_answer_holds_only_for_its_release_and_settings(bench, options, holds):
    bench.figures()
    assert bench.figures(*options, probe=False) == ([6, 6] if holds else [None, None])


def test_a_changed_checkpoint_or_a_damaged_cache_is_asked_again(bench):
    bench.figures()
    stubs.write_tensors(bench.model / "model.safetensors", {"w": (8, 4)})
    assert bench.figures(probe=False) == [None, None]
    bench.figures()
    for path, text in zip(cache_folder().iterdir(), ["{", "[]"], strict=True):
        path.write_text(text)
    assert bench.figures(probe=False) == [None, None]
    assert bench.figures() == [6, 6]


@pytest.mark.parametrize(
    ("does", "cap", "cause"),
    [
        ("fail", [], r"no such layer \x1b[2J"),
        ("nothing", [], "holds no weights"),
        ("hang", ["--probe-seconds=3"], "more than 3 s"),
        ("swell", ["--probe-gib=0.2"], "more than 0.2 GiB"),
    ],
)
def test_a_stage_without_an_answer_is_never_zero_and_stops_no_other(bench, does, cap, cause):
    bench.write_model(audio_generation=does)
    assert cause in bench.fit("--gpus=2x80", *cap).stderr
    assert bench.figures(probe=False) == [None, 6]
    assert not any(psutil.pid_exists(request["pid"]) for request in bench.requests())


@pytest.mark.parametrize(
    ("env", "code", "said"),
    [({"RELEASE": "0.32.0rc1"}, 2, "pass `--target 0.32.0rc1`"), ({"IMPORT_FAILS": "1"}, 1, "libcudart.so is missing")],
)
def test_an_engine_that_will_not_do(bench, env, code, said):
    result = bench.fit(env=env)
    assert (result.exit_code, said in result.stderr) == (code, True)


def test_no_engine(bench):
    result = bench.fit("--probe", probe=False)
    assert (result.exit_code, "has no vllm-omni" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("typed", "trusts"), [([], False), (["--trust-remote-code"], True), (["--", "--trust-remote-code"], True)]
)
def test_only_the_command_line_gives_trust(bench, typed, trusts):
    stages = "stages: [{stage_id: 0, env: {A: b}, hf_token: secret, worker_cls: a.B}, {stage_id: 1}]"
    (bench.folder / "deploy.yaml").write_text(f"pipeline: voxtral_tts\ntrust_remote_code: true\n{stages}\n")
    bench.fit("deploy.yaml", "--gpus=2x80", *typed)
    request = bench.requests()[0]
    assert request["trusts_code"] is request["arguments"]["trust_remote_code"] is trusts
    assert not {"env", "hf_token", "worker_cls"} & request["arguments"].keys()


def test_offload_and_the_search_work_on_probed_figures(bench):
    (bench.model / "config.json").unlink()
    stubs.diffusers(bench.model)
    assert bench.figures() == [30]
    assert bench.figures("--", "--enable-cpu-offload", probe=False) == [24]
    bench.fit()
    sizes = [it["arguments"].get("parallel_config", {}).get("tensor_parallel_size") for it in bench.requests()]
    assert sizes == [None, 2, 4, 8]
    assert bench.figures("--", "--tensor-parallel-size=2", probe=False) == [18]


def test_of_a_model_on_the_hub_only_small_files_and_headers_are_fetched(bench):
    def fit(*options, **env):
        program = [sys.executable, "-c", "from omni_config.cli import main; main()"]
        argv = [*program, "fit", "a/model", "--gpus=2x80", "--format=json", *options]
        done = subprocess.run(argv, env=hub.env | env, capture_output=True, text=True, timeout=120)
        return [stage["source"] for stage in json.loads(done.stdout)["stages"]]

    with MockHub(bench.folder / "home") as hub:
        hub.RequestHandlerClass = WithWeights
        hub.publish("a/model", config={"model_type": "voxtral_tts"}, tokenizer={})
        hub.weights = {"model.safetensors": stubs.header({"w": (2**15, 2**14)})[0], "codec.pth": b"", "../out.pth": b""}
        assert fit("--probe", "--python", bench.python) == ["probe", "probe"]
        assert fit(HF_HUB_OFFLINE="1") == ["probe", "probe"]
    files = bench.requests()[0]["files"]
    assert files.keys() == {"config.json", "tokenizer.json", "model.safetensors", "codec.pth"}
    assert (files["model.safetensors"] < 200, files["codec.pth"]) == (True, 0)
