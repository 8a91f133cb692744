"""What a name stands for, in every command alike."""

import json

import pytest

import omni_config
from omni_launch.cli import main as launcher
from tests.omni_config.diff.workbench import commit, git
from tests.omni_config.project.repositories import TTS, check, run
from tests.omni_config.rules.examples import invoke

MODEL = "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice"
SERVE = f"vllm serve {MODEL} --omni"
STAGE = "stages: [{stage_id: 0, max_num_seqs: 4}]\n"
TWO_RELEASES = ["--from-target=0.30.0", "--to-target=0.32.0rc1"]


def plan(*arguments):
    return json.loads(run("render", *arguments, "--format=json").stdout)


@pytest.mark.parametrize(
    "command", [["check"], ["render"], ["explain", "max_num_seqs"], ["fit"], ["init"], ["diff", *TWO_RELEASES]]
)
def test_a_model_is_an_argument_or_an_option(write, command):
    one, other = run(*command, MODEL), run(*command, "--model", MODEL)
    assert one.stdout
    assert (one.stdout, one.exit_code) == (other.stdout, other.exit_code)


def test_a_folder_with_a_checkpoint_is_a_model_unless_it_holds_a_deployment(write):
    write({"m/config.json": '{"model_type": "qwen3_tts"}', "d.yaml": STAGE})
    assert (plan("m")["pipeline"], plan("d.yaml", "m")["model"]) == ("qwen3_tts", "m")
    write({"m/serve.sh": f"{TTS} -x"})
    assert [line.split()[1] for line in check("m")] == ["unknown-flag"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["check", "deploy/prod"], "`deploy/prod` does not exist"),
        (["fit", "prod/deploy.yaml"], "cannot read `prod/deploy.yaml`"),
        (["render", MODEL, "--model", "openbmb/VoxCPM2"], "give one model"),
        (["render", "a.yaml", "b.yaml"], "give one file"),
    ],
)
def test_what_names_no_single_thing_is_bad_usage(write, arguments, problem):
    result = run(*arguments)
    assert (result.exit_code, problem in result.stderr) == (2, True)


def test_a_line_picks_one_command(write):
    write({"a.sh": f"{SERVE} --max-num-seqs 2\n{SERVE} \\\n  --max-num-seqs 3 -x\n{SERVE} --max-num-seqs 5"})
    assert (check("a.sh:1"), len(check("a.sh:3"))) == ([], 1)
    assert omni_config.compile_plan("a.sh:4").stages[0].engine_args["max_num_seqs"] == 5
    assert "+ max_num_seqs: 5" in run("diff", "a.sh:1", "a.sh:4").stdout
    assert "name a.sh:1, a.sh:2 or a.sh:4" in omni_config.check("a.sh").findings[0].message


def test_a_deploy_file_stands_for_the_command_that_serves_it(write):
    write({"d.yaml": STAGE, "bin/a.sh": f"{SERVE} --deploy-config d.yaml --max-num-seqs 2"})
    assert plan("d.yaml")["stages"][0]["engine_args"]["max_num_seqs"] == 2
    assert "bin/a.sh:1" in run("render", "d.yaml").stderr
    with_own_flags = omni_config.compile_plan("d.yaml", serve_flags=["--port=1"])
    assert (with_own_flags.model, with_own_flags.stages[0].engine_args["max_num_seqs"]) == (MODEL, 4)
    write({"copy.yaml": STAGE})
    assert run("diff", "d.yaml", "copy.yaml").exit_code == 0


def test_a_file_of_several_commands_has_what_they_share(write):
    write({"d.yaml": STAGE, "a.sh": f"{SERVE} --deploy-config d.yaml -x\n{SERVE} --deploy-config d.yaml -tp 0"})
    assert (plan("d.yaml")["model"], plan("d.yaml")["serve_args"]) == (MODEL, [])
    assert check("d.yaml") == check(".") != []


def test_each_revision_has_its_own_pin_and_settings(write):
    write({"d.yaml": STAGE, "pyproject.toml": '[tool.omni-config]\npipeline = "voxcpm2"'})
    git("init", "-q")
    commit()
    write({"requirements.txt": "vllm-omni==0.32.0rc1", "pyproject.toml": '[tool.omni-config]\npipeline = "qwen3_tts"'})
    sides = json.loads(run("diff", "HEAD:d.yaml", "d.yaml", "--format=json").stdout)
    assert [(sides[it]["target"], sides[it]["pipeline"]) for it in "ab"] == [
        ("0.30.0", "voxcpm2"),
        ("0.32.0rc1", "qwen3_tts"),
    ]


def test_merge_and_migrate_follow_the_pin(write):
    text = "pipeline: voxcpm2\nstages:\n- stage_id: 0\n"
    write({"a.yaml": text, "b.yaml": f"{text}  max_num_active_seqs: 2\n", "requirements.txt": "vllm-omni==0.32.0rc1"})
    assert "max_num_active_seqs: 2" in run("merge", "a.yaml", "a.yaml", "b.yaml").stdout
    assert "max_num_active_seqs: 2" in run("migrate", "b.yaml", "--from=0.30.0").stdout


def test_migrate_takes_the_file_and_the_flags_of_a_command(write):
    legacy = "stage_args:\n- {stage_id: 0, engine_args: {max_num_seqs: 3}}\n"
    command = "vllm serve openbmb/VoxCPM2 --omni --stage-configs-path /etc/s.yaml --stage-0-devices 1"
    write({"old.yaml": legacy, "a.sh": f"docker run -v ./old.yaml:/etc/s.yaml ours {command}"})
    result = run("migrate", "a.sh:1")
    assert "max_num_seqs: 3" in result.stdout
    assert "Migrated old.yaml" in result.stderr
    assert "--stage-overrides" in result.stderr


def test_the_launcher_heeds_ignores_but_runs_what_was_typed(write):
    table = '[tool.omni-config]\npipeline = "voxcpm2"\nplatform = "rocm"\nignore = ["unread-key"]'
    write({"d.yaml": f"{STAGE}owner: me\n", "pyproject.toml": table})
    result = omni_config.check(serve_flags=[MODEL, "--deploy-config", "d.yaml"], launched=True)
    assert (result.plan.pipeline, result.plan.platform) == ("qwen3_tts", "cuda")
    assert "unread-key" not in [it.rule for it in result.findings]


@pytest.mark.parametrize("command", ["", "serve", "apply", "export", "smoke", "status", "weights"])
def test_the_launcher_takes_the_short_help(tmp_path, command):
    result = invoke(tmp_path, *command.split(), "-h", program=launcher)
    assert (result.exit_code, result.stdout[:6]) == (0, "Usage:")
