import json
import shlex
import subprocess
import sys

import jsonschema
import pytest
import yaml

from omni_config import compile_plan
from omni_config.releases.selection import select_release
from tests.omni_config.rules.examples import TARGETS, invoke, write_files

FILES = {
    "base.yaml": """\
pipeline: qwen3_tts
stages:
  - {stage_id: 0, devices: "0", gpu_memory_utilization: 0.25, max_num_seqs: 2}
  - {stage_id: 1, devices: "0,1", num_replicas: 2, gpu_memory_utilization: 0.5}
""",
    "a.yaml": """\
base_config: base.yaml
stages:
  - stage_id: 0
    max_num_seqs: 4
    default_sampling_params: {detokenize: true}
""",
}


@pytest.fixture
def run(tmp_path):
    write_files(tmp_path, FILES)
    return lambda *arguments: invoke(tmp_path, *arguments)


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_text_has_the_graph_the_origins_and_the_gpus(run):
    result = run("render", "a.yaml", "--gpus=2x80")
    assert result.exit_code == 0
    assert "fixed-by-pipeline" in result.stderr
    assert {
        "[1] code2wav x2 llm_generation gives audio",
        "max_num_seqs 4 a.yaml:4",
        "gpu_memory_utilization 0.25 base.yaml:3",
        "default_sampling_params.detokenize false the qwen3_tts pipeline",
        "stage 1 (code2wav), replica 0 as needed",
        "total 0.25 20.0 of 80 GiB",
    } <= set(rows(result.stdout))


def test_json_and_yaml_are_one_plan_that_fits_its_schema(run):
    plan = json.loads(run("render", "a.yaml", "--format=json").stdout)
    assert plan["stages"][1]["replica_devices"] == ["0", "1"]
    assert yaml.safe_load(run("render", "a.yaml", "--format=yaml").stdout) == plan
    jsonschema.validate(plan, json.loads(run("schema", "plan").stdout))


def test_same_bytes_in_every_process_and_no_engine_import(tmp_path):
    write_files(tmp_path, FILES)
    command = [sys.executable, "-X", "importtime", "-c", "from omni_config.cli import main; main()"]
    first, second = (
        subprocess.run(
            [*command, "render", "a.yaml", "--format=json"],
            cwd=tmp_path,
            env={"PYTHONHASHSEED": seed},
            capture_output=True,
            text=True,
            check=True,
        )
        for seed in "12"
    )
    assert first.stdout == second.stdout
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in first.stderr.splitlines()}
    assert imported & {"yaml", "torch", "vllm", "vllm_omni", "omni_launch", "omegaconf"} == {"yaml"}


def test_deploy_form_with_its_header_gives_the_same_stages(run, tmp_path):
    flags = ["--max-num-seqs", "3", "--port", "9000", "--stage-overrides", '{"1": {"enforce_eager": true}}']
    text = run("render", "a.yaml", "--format=deploy", "--", *flags).stdout
    (header,) = [line.removeprefix("# Flags: ") for line in text.splitlines() if line.startswith("# Flags: ")]
    write_files(tmp_path, {"alone/a.yaml": text})
    assert header == "--port 9000"
    folded = compile_plan(tmp_path / "alone/a.yaml", serve_flags=shlex.split(header))
    assert folded.stages == compile_plan(tmp_path / "a.yaml", serve_flags=flags).stages


@pytest.mark.parametrize("target", TARGETS)
def test_every_pipeline_with_a_default_file_renders(run, target):
    for key in select_release(target)[0].info["default_files"].values():
        assert "\nStage 0 (" in run("render", f"--pipeline={key}", f"--target={target}").stdout, key


def test_late_error_still_has_a_plan_and_an_early_one_has_none(run):
    late = run("render", "a.yaml", "--format=json", "--", "-tp", "3")
    assert (late.exit_code, json.loads(late.stdout)["stages"][0]["world_size"]) == (1, 3)
    early = run("render", "a.yaml", "--", "--max-num-seqs", "many")
    assert (early.exit_code, early.stdout) == (1, "")


@pytest.mark.parametrize(
    "arguments", [["render"], ["render", "absent.yaml"], ["explain", "dtype", "a.yaml", "--stage=5"]]
)
def test_bad_usage(run, arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")


def test_explain_lists_the_winner_and_each_loser(run):
    meaning, _, *lines = rows(run("explain", "max_num_seqs", "a.yaml", "--stage=0", "--", "--max-num-seqs=8").stdout)
    assert meaning == "max_num_seqs: The most requests that the stage works on at once."
    assert lines[1] == "in force max_num_seqs: 8 --max-num-seqs"
    assert lines[2].startswith("overridden max_num_seqs: 4 a.yaml:4 by --max-num-seqs")
    assert lines[3] == "overridden max_num_seqs: 2 base.yaml:3 by a.yaml:4: a file beats its base"


def test_explain_suggests_a_key(run):
    assert "did you mean `max_num_seqs`" in run("explain", "max_num_seq", "a.yaml").stderr
