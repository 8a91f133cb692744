"""Releases that start their stages from dictionaries, and those of which only the names are known."""

import json

import pytest
import yaml

from omni_config import check
from omni_config.releases.release import _read_table
from omni_config.releases.selection import all_releases
from tests.omni_config.rules.examples import invoke, write_files

TTS = "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice"
IMAGE = "Qwen/Qwen-Image"
NAMES_ONLY = [version for version, release in all_releases().items() if release.names_only]
STAGE_FILE = """\
stage_args:
  - stage_id: 0
    runtime: {devices: "0"}
    engine_args: {model_stage: qwen3_tts, worker_type: ar, max_num_seqs: 4}
    default_sampling_params: {temperature: 0.9}
"""
DIFFUSION = "pipeline: hunyuan_image3_dit\nstages:\n  - {stage_id: 0, %s}\n"
SPEECH = "pipeline: voxcpm2\nstages:\n  - {stage_id: 0, %s}\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def checked(target, text=None, *flags, flag="--deploy-config", model=None):
    if text is not None:
        write_files(".", {"file.yaml": text})
        flags = (flag, "file.yaml", *flags)
    return check(model=model, serve_flags=flags, target=target)


def problems(result):
    return [f"{it.severity} {it.rule}" for it in result.findings if it.severity != "note"]


def test_every_final_release_has_data():
    assert list(all_releases()) == [*(f"0.{minor}.0" for minor in range(14, 32, 2)), "0.32.0rc1"]
    assert NAMES_ONLY == ["0.14.0", "0.16.0", "0.18.0", "0.20.0", "0.22.0"]


@pytest.mark.parametrize("release", all_releases().values(), ids=all_releases())
def test_a_release_knows_its_packages(release):
    assert "diffusers" in release.table("packages")["required"]
    assert release.info["vllm"].startswith(release.version[:5])


@pytest.mark.parametrize("target", ["0.18.0", "0.26.0", "0.30.0"])
def test_a_check_reads_only_its_own_release(target, monkeypatch):
    read = []
    monkeypatch.setattr("omni_config.releases.release._read_table", lambda path: read.append(path) or _read_table(path))
    release = all_releases()[target]
    for name in ("info", "flags", "keys", "bundled"):
        vars(release).pop(name, None)
    assert checked(target, None, "--max-num-seqs", "4", model=TTS).ok
    assert {path.parent.name for path in read if path.name != "release.json"} == {target}


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("0.28.0", SPEECH % "max_num_seq: 4", ["warning unread-key"]),
        ("0.30.0", SPEECH % "max_num_seq: 4", ["error unknown-key"]),
        ("0.28.0", SPEECH % "cpu_offload_gb: 4", []),
        ("0.28.0", SPEECH % "devices: 0", []),
        ("0.28.0", SPEECH % "devices: [0]", ["error invalid-value"]),
        ("0.28.0", SPEECH % "engine_args: {devices: '1'}", ["warning misplaced-setting"]),
        ("0.28.0", SPEECH % "devices: '0,1'", ["error device-count"]),
        ("0.26.0", SPEECH % "devices: '0,1'", []),
        ("0.26.0", SPEECH % "devices: '0', tensor_parallel_size: 2", ["error device-count"]),
        ("0.26.0", DIFFUSION % "num_replicas: 2", ["error replica-devices"]),
        ("0.28.0", DIFFUSION % "ulysses_degree: 2", ["warning misplaced-setting"]),
        ("0.28.0", DIFFUSION % "parallel_config: {ulysses_degree: 2}", []),
        ("0.28.0", DIFFUSION % "enforce_eager: 'no'", ["warning invalid-value"]),
        ("0.24.0", DIFFUSION % "parallel_config: {cfg_parallel_size: 4}", ["error invalid-value"]),
    ],
)
def test_a_file_is_judged_as_its_release_reads_it(target, text, expected):
    assert problems(checked(target, text)) == expected


def test_a_dropped_key_gets_its_spelling():
    (finding,) = [it for it in checked("0.24.0", SPEECH % "max_num_seq: 4").findings if it.rule == "unread-key"]
    assert "did you mean `max_num_seqs`?" in finding.help


def test_a_degree_from_a_flag_is_folded_to_where_it_is_read():
    plan = checked("0.28.0", DIFFUSION % "devices: '0,1'", "--usp", "2").plan
    assert plan.stages[0].world_size == 2
    assert plan.deploy["stages"][0]["parallel_config"] == {"ulysses_degree": 2}


def test_stage_overrides_do_not_reach_a_diffusion_model_without_an_entry():
    result = checked("0.28.0", None, "--stage-overrides", json.dumps({"0": {"devices": "1"}}), model=IMAGE)
    assert problems(result) == ["warning dropped-setting"]
    assert result.plan.stages[0].devices == "0"


@pytest.mark.parametrize(
    ("target", "expected"), [("0.24.0", "warning"), ("0.26.0", "error"), ("0.28.0", "error"), ("0.30.0", None)]
)
def test_a_bundled_file_by_its_bare_name(target, expected):
    result = checked(target, None, "--deploy-config", "voxcpm2.yaml", model="openbmb/VoxCPM2")
    assert problems(result) == ([f"{expected} unreadable-file"] if expected else [])


@pytest.mark.parametrize("target", ["0.24.0", "0.26.0"])
def test_the_older_flag_takes_a_deploy_file_too(target):
    result = checked(target, SPEECH % "max_num_seqs: 3", flag="--stage-configs-path")
    assert result.plan.stages[0].engine_args["max_num_seqs"] == 3
    assert result.plan.serve_args == []


@pytest.mark.parametrize("target", ["0.24.0", "0.26.0"])
def test_a_variant_without_a_key_of_its_own(target):
    plan = checked(target, model="Qwen/Qwen3-Omni-30B-A3B-Captioner").plan
    assert (plan.pipeline, len(plan.stages)) == ("qwen3_omni_moe", 1)


@pytest.mark.parametrize("target", [*NAMES_ONLY, "0.24.0", "0.26.0"])
def test_a_stage_file_is_checked_by_its_names(target):
    def problems_with(old, new):
        return problems(checked(target, STAGE_FILE.replace(old, new), flag="--stage-configs-path", model=TTS))

    result = checked(target, STAGE_FILE, flag="--stage-configs-path", model=TTS)
    assert ([it.rule for it in result.findings], result.plan) == (["names-only"], None)
    is_refused = target == "0.14.0"
    assert problems_with("max_num_seqs", "max_num_seq") == ["error unknown-key" if is_refused else "warning unread-key"]
    assert problems_with("devices", "device") == ["warning unread-key"]
    assert problems_with("temperature", "temprature") == ["error unknown-sampling-key"]
    assert problems_with("default_sampling_params", "sampling_params") == ["warning unread-key"]


@pytest.mark.parametrize(
    ("target", "model", "flags", "expected"),
    [
        ("0.18.0", TTS, ["--max-modle-len", "8"], ["error unknown-flag"]),
        ("0.18.0", TTS, ["--port", "abc"], ["error invalid-flag-value"]),
        ("0.18.0", TTS, ["--stage-overrides", "{}"], ["error unknown-flag"]),
        ("0.20.0", TTS, ["--stage-overrides", '{"0": {"max_num_seq": 1}}'], ["warning unread-key"]),
        ("0.18.0", "openbmb/VoxCPM2", [], ["error unknown-model"]),
        ("0.20.0", "openbmb/VoxCPM2", [], []),
        ("0.18.0", "fishaudio/s2-pro", [], []),
        ("0.16.0", "black-forest-labs/FLUX.2-dev", [], ["error missing-model-class"]),
        ("0.18.0", "black-forest-labs/FLUX.2-dev", [], []),
        ("0.24.0", "k2-fsa/OmniVoice", [], []),
    ],
)
def test_a_command_is_held_against_the_names(target, model, flags, expected):
    assert problems(checked(target, None, *flags, model=model)) == expected


@pytest.mark.parametrize(
    ("target", "text", "flag", "expected"),
    [
        ("0.18.0", SPEECH % "seed: 1", "--stage-configs-path", ["error invalid-structure"]),
        ("0.22.0", SPEECH % "seed: 1", "--stage-configs-path", []),
        ("0.22.0", SPEECH % "sed: 1", "--deploy-config", ["warning unread-key"]),
        ("0.22.0", "pipeline: minimax_music3\n", "--deploy-config", ["error unknown-pipeline"]),
        ("0.22.0", STAGE_FILE, "--deploy-config", ["warning unread-key"]),
    ],
)
def test_each_flag_takes_its_own_kind_of_file(target, text, flag, expected):
    assert problems(checked(target, text, flag=flag)) == expected


def test_a_full_release_stands_in_where_stages_are_needed(tmp_path):
    (tmp_path / ".git").mkdir()
    write_files(tmp_path, {"requirements.txt": "vllm-omni==0.22.0\n", "deploy.yaml": SPEECH % "seed: 1"})
    rendered = invoke(tmp_path, "render", "deploy.yaml", "--format", "json")
    assert json.loads(rendered.stdout)["target"] == "0.24.0"
    assert "0.24.0 stands in" in rendered.stderr
    asked_for = invoke(tmp_path, "render", "deploy.yaml", "--target", "0.22.0")
    assert (asked_for.exit_code, asked_for.stdout) == (1, "")


def test_init_writes_what_the_release_reads(tmp_path):
    text = invoke(tmp_path, "init", "tencent/HunyuanImage-3.0", "--target", "0.26.0").stdout
    assert "parallel_config" in yaml.safe_load(text)["stages"][1]
    assert checked("0.26.0", text).ok


@pytest.mark.parametrize(
    ("options", "is_refused"),
    [("", False), ("--layout split", True), ("--backend ray", True), ("--place 0,1=a --on-host a", True)],
)
def test_the_launcher_runs_only_the_single_layout(options, is_refused, tmp_path):
    write_files(tmp_path, {"serve.sh": f"omni-launch serve {TTS} {options}\n"})
    result = invoke(tmp_path, "check", "serve.sh", "--target", "0.28.0")
    assert ("needs vLLM-Omni 0.30.0 or later" in result.output, result.exit_code) == (is_refused, is_refused)
