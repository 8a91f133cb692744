import json

import pytest
from click.testing import CliRunner

from omni_config.cli import main
from tests.omni_config.diagnosis.logs import GIVES_UP, READY, RECORDED, loaded, logged, opening, raised, stage, text_of
from tests.omni_config.diagnosis.test_advice import CAPPED, SMALL_CACHE
from tests.omni_config.rules.examples import findings_of, invoke, write_files

FORMATS = ["text", "json", "github", "sarif"]
DEPLOY = "pipeline: qwen3_tts\nstages:\n  - stage_id: 0\n    gpu_memory_utilization: 0.2\n    max_model_len: 32768\n"


def diagnose(folder, log, *options):
    write_files(folder, {"engine.log": log})
    return invoke(folder, "diagnose", "engine.log", *options)


def test_the_text_quotes_the_line_without_its_prefixes(tmp_path):
    result = diagnose(tmp_path, (RECORDED / "truncated-weights.log").read_bytes())
    assert result.exit_code == 1
    assert result.stdout.startswith("error[unloadable-checkpoint]: stage 0 failed to start: ")
    assert " | safetensors._safetensors_rust.SafetensorError: Error while" in result.stdout


def test_a_healthy_log_from_standard_input():
    result = CliRunner().invoke(main, ["diagnose", "-"], input=(RECORDED / "healthy.log").read_bytes())
    assert (result.exit_code, result.stdout) == (0, "the log shows no failure\n")


@pytest.mark.parametrize("named", [(), ("--deployment", "tts.yaml")])
def test_it_points_at_the_settings_in_the_deploy_file(tmp_path, named):
    write_files(tmp_path, {"tts.yaml": DEPLOY})
    start = opening("Qwen/Qwen3-TTS-12Hz-1.7B-Base", stages=2, deploy_config="/conf/tts.yaml" if named else "tts.yaml")
    log = text_of(start, loaded(0, 3.5, 0.5), raised(stage(0), SMALL_CACHE), GIVES_UP)
    (finding,) = findings_of(diagnose(tmp_path, log, "--format=json", *named))
    assert [it["line"] for it in finding["related"] if it["file"] == "tts.yaml"] == [5, 4]
    assert "from 0.2 to 0.28" in finding["help"]


def test_for_a_tail_the_plan_tells_who_holds_the_memory(tmp_path):
    log = text_of(logged(stage(1), CAPPED, "WARNING"), raised(stage(1), SMALL_CACHE))
    (finding,) = findings_of(diagnose(tmp_path, log, "--format=json", "--pipeline", "qwen3_tts"))
    assert "because stage 0 holds the rest" in finding["message"]


def test_a_script_with_values_that_only_the_run_knew(tmp_path):
    write_files(tmp_path, {"serve.sh": 'vllm serve openbmb/VoxCPM2 --omni --stage-overrides "$OVERRIDES" "$@"\n'})
    log = text_of(opening(), loaded(0, 3.5, 0.5), raised(stage(0), SMALL_CACHE))
    (finding,) = findings_of(diagnose(tmp_path, log, "--format=json", "-d", "serve.sh"))
    assert "to at most 8192" in finding["help"]


def test_what_check_knows_comes_in_its_words(tmp_path):
    write_files(tmp_path, {"tts.yaml": DEPLOY + "    max_num_seq: 2\n"})
    log = text_of(opening(stages=2), raised(stage(0), "ValueError: with no structured config owner: max_num_seq"))
    (finding,) = findings_of(diagnose(tmp_path, log, "--format=json", "-d", "tts.yaml"))
    (checked,) = [it for it in findings_of(invoke(tmp_path, "check", "tts.yaml", "--format=json")) if it["line"] == 6]
    assert (finding["rule"], finding["help"], finding["related"][0]["line"]) == (checked["rule"], checked["help"], 6)
    assert checked["message"] in finding["related"][0]["message"]


@pytest.mark.parametrize("form", FORMATS)
def test_no_credential_and_no_command_leaves_the_log(tmp_path, form):
    secrets = ["correct-horse", "hf_" + "a" * 34, "s3cr3t-word"]
    error = (
        f"KeyError: {secrets[0]} {secrets[1]} https://me:{secrets[2]}@hub.example \x1b]0;title\x07 ##[error]x \u202e"
    )
    shown = diagnose(tmp_path, text_of(opening(api_key=[secrets[0]]), raised(stage(0), error)), "--format", form).stdout
    assert "KeyError" in shown
    assert [text for text in (*secrets, "\x1b", "\x07", "##[", "\u202e") if text in shown] == []


@pytest.mark.parametrize(
    "content", [b"", b"Dear diary\n", text_of(opening(), READY).encode("utf-16"), bytes(range(256))]
)
def test_what_is_no_log_is_not_called_healthy(tmp_path, content):
    result = diagnose(tmp_path, content)
    assert (result.exit_code, "this is no log of the engine" in result.stderr) == (2, True)


@pytest.mark.parametrize("name", ["missing.log", "."])
def test_a_log_that_cannot_be_read(tmp_path, name):
    result = invoke(tmp_path, "diagnose", name)
    assert (result.exit_code, "the log cannot be read" in result.stderr) == (2, True)


@pytest.mark.parametrize("arguments", ["{'model': ", "[1]", "{'stage_overrides': 3, 'port': [], 1: 2, 'dtype': f()}"])
def test_arguments_that_make_no_sense_leave_the_diagnosis(tmp_path, arguments):
    start = opening("Qwen/Qwen3-TTS-12Hz-1.7B-Base")
    start[1] = f"{start[1].partition('{')[0]}{arguments}"
    result = diagnose(tmp_path, text_of(start, raised(stage(0), SMALL_CACHE)), "--format=json")
    assert json.loads(result.stdout)["findings"][0]["rule"] == "kv-cache-too-small"
