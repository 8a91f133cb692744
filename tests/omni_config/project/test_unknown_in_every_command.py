"""Every command says the same of a value that is known only at run time."""

import json

import pytest

import omni_config
from tests.omni_config.project.repositories import MISSPELT, STAGES, TTS, check, run

NOTE = "known-at-run-time"
SLOTS = STAGES.replace("0.5}", '0.5, max_num_seqs: "${oc.env:UNSET_SLOTS}"}')
HIDING = {
    "a value": ("--max-num-seqs $N", STAGES),
    "a conditional flag": ("${BIG:+--max-num-seqs 4}", STAGES),
    "the overrides": ('--stage-overrides "$OV"', STAGES),
    "further flags": ('"$@"', STAGES),
    "a variable in the file": ("", SLOTS),
    "a base out of sight": ("", f"base_config: /etc/omni/base.yaml\n{STAGES}"),
}


@pytest.fixture(params=HIDING)
def script(request, write):
    flags, deploy = HIDING[request.param]
    write({"a.sh": f"{TTS} --deploy-config d.yaml {flags}", "d.yaml": deploy})
    return "a.sh"


def test_no_command_guesses(script):
    text, explained = run("render", script), run("explain", "max_num_seqs", script, "--stage=0")
    as_json, compared = run("render", script, "--format=json"), run("diff", script, script)
    for result in (text, explained, as_json, compared):
        assert (result.exit_code, NOTE in result.stderr) == (0, True), result.output
    assert "unknown" in text.stdout
    assert "max_num_seqs: unknown" in explained.stdout
    assert "in force" not in explained.stdout
    plan = json.loads(as_json.stdout)
    assert plan["unknown"]
    assert plan["stages"][0]["engine_args"].get("max_num_seqs", "unknown") == "unknown"
    result = omni_config.check(script)
    assert result.ok
    assert NOTE in [it.rule for it in result.findings]
    assert result.plan.to_json() == as_json.stdout


@pytest.mark.parametrize("flags", ['--stage-overrides "$OV"', '"$@"', "-tp $N", "--gpu-memory-utilization $SHARE"])
def test_fit_cannot_tell(write, flags):
    write({"a.sh": f"{TTS} {flags}"})
    assert "is unknown" in run("fit", "a.sh", "--gpus=1x24").stdout
    report = json.loads(run("fit", "a.sh", "--gpus=1x24", "--format=json").stdout)
    assert report["ok"] is None
    assert all(stage["unknown"] for stage in report["stages"])
    refused = run("fit", "a.sh", "--gpus=1x24", "-o", "layout.yaml")
    assert (refused.exit_code, "nothing was written" in refused.stderr) == (1, True)


@pytest.mark.parametrize("hiding", HIDING)
def test_a_typo_beside_it_is_found(write, hiding):
    flags, deploy = HIDING[hiding]
    write({"a.sh": f"{TTS} --deploy-config d.yaml {flags}", "d.yaml": deploy.replace(STAGES[-30:], MISSPELT[-30:])})
    assert [it.split()[1] for it in check(notes=())] == ["unknown-key"]


def test_a_misspelt_key_is_found_without_its_value(write):
    write({"d.yaml": "pipeline: qwen3_tts\n" + SLOTS.replace("max_num_seqs", "max_num_seq")})
    assert check(notes=()) == ["error unknown-key d.yaml:3:62"]


def test_a_deploy_file_is_checked_as_if_there_were_no_further_flags(write):
    write({"a.sh": f'{TTS} --deploy-config d.yaml "$@"', "d.yaml": STAGES.replace('"0"', '"0,1"', 1)})
    assert check(notes=()) == ["error device-count d.yaml:2:19"]


def test_an_unknown_share_leaves_the_devices_known(write):
    write({"a.sh": "#SBATCH --gpus=1\nvllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni --gpu-memory-utilization $S"})
    assert check(notes=()) == ["error too-few-gpus a.sh:1:9"]


def test_a_variable_that_is_set_to_an_unknown_has_no_default(write):
    deploy = STAGES.replace('"0"', "\"${oc.env:CARDS,'0,1'}\"", 1)
    write({"a.sh": f"CARDS=$1 {TTS} --deploy-config d.yaml", "d.yaml": deploy})
    assert check() == [f"note {NOTE} d.yaml:2:19"]


def test_a_rendered_file_keeps_the_reference(write):
    write({"d.yaml": f"pipeline: qwen3_tts\n{SLOTS}"})
    assert "max_num_seqs: ${oc.env:UNSET_SLOTS}" in run("render", "d.yaml", "--format=deploy").stdout.replace("'", "")


def test_a_plan_with_an_unknown_is_not_launched(write):
    write({"a.sh": f"{TTS} --port $PORT"})
    write({"plan.json": run("render", "a.sh", "--format=json").stdout})
    with pytest.raises(omni_config.ConfigError, match="cannot be launched"):
        omni_config.load_plan("plan.json")


def test_the_launcher_has_the_real_environment(write):
    write({"d.yaml": f"pipeline: qwen3_tts\n{SLOTS}"})
    assert [it.rule for it in omni_config.check("d.yaml", launched=True).findings] == ["unresolved-interpolation"]
