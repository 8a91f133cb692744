"""Findings are about the release that runs, even where there is no data for it."""

import json

import pytest

from tests.omni_config.diff.workbench import commit, git
from tests.omni_config.project.repositories import OMNI, TTS, run

TYPO = f"{TTS} --max-modle-len 4096"
FROM_0_30 = "vllm serve Qwen/Qwen-Image --omni --vae-fast-path off"
UP_TO_0_26 = f"{TTS} --calculate-kv-scales"
ON_ONE_GPU = f"#SBATCH --gres=gpu:1\n{OMNI}"
COMMIT = "git+https://example.org/vllm-omni.git@abc1234"


def findings(*arguments):
    return json.loads(run("check", "--format=json", *arguments).stdout)["findings"]


def under(write, pin, command):
    write({"a.sh": command, "requirements.txt": pin if pin == COMMIT else f"vllm-omni=={pin}"})
    return [it for it in findings() if it["rule"] not in ("pinned-release", "names-only", "known-defect")]


@pytest.mark.parametrize(
    ("pin", "command", "severities"),
    [
        *((pin, TYPO, ["error"]) for pin in ("0.12.0", "0.17.1", "0.23.0rc1", "0.26.0", "0.28.1", "0.40.0", COMMIT)),
        *((pin, f"{TTS} --port abc", ["error"]) for pin in ("0.20.0", "0.27.0", COMMIT)),
        *((pin, ON_ONE_GPU, ["error"]) for pin in ("0.25.0rc1", "0.26.0", "0.40.0")),
        ("0.23.0rc1", ON_ONE_GPU, ["warning"]),
        ("0.27.0", FROM_0_30, ["error"]),
        ("0.28.1", FROM_0_30, ["warning"]),
        ("0.29.0rc1", FROM_0_30, ["note"]),
        ("0.30.0rc1", FROM_0_30, []),
        (COMMIT, FROM_0_30, []),
        (COMMIT, f"{TTS} --stage-overrides '[1]'", ["error"]),
        ("0.26.0.post1", UP_TO_0_26, []),
        ("0.27.0", UP_TO_0_26, ["note"]),
        ("0.40.0", UP_TO_0_26, ["warning"]),
        (COMMIT, UP_TO_0_26, []),
        ("0.28.1", f"{TTS} --quux-zorblat", ["error"]),
        ("0.40.0", f"{TTS} --quux-zorblat", ["warning"]),
    ],
    ids=lambda value: str(value)[-22:],
)
def test_an_error_has_to_hold_in_the_releases_around(write, pin, command, severities):
    found = under(write, pin, command)
    assert [it["severity"] for it in found if it["severity"] != "note" or "but not in" in it["message"]] == severities


@pytest.mark.parametrize(
    ("pin", "command", "message", "advice"),
    [
        ("0.26.0", FROM_0_30, "added in 0.30.0", "upgrade to 0.30.0"),
        ("0.30.0", f"{TTS} --stage-configs-path a.yaml", "removed in 0.28.0", "use `--deploy-config`"),
        ("0.30.0", UP_TO_0_26, "removed in 0.28.0", "leave it out"),
        ("0.18.0", "vllm serve openbmb/VoxCPM2 --omni", "added in 0.20.0", "upgrade to 0.20.0"),
        ("0.26.0", f"{TTS} --deploy-config music.yaml", "added in 0.28.0", "upgrade to 0.28.0"),
        ("0.30.0", f"{TTS} --deploy-config singer.yaml", "removed in 0.28.0", "stay on a release before 0.28.0"),
        ("0.30.0", f"{TTS} --deploy-config key.yaml", "added in 0.32.0rc1", "upgrade to 0.32.0rc1"),
    ],
)
def test_a_finding_says_when_a_name_came_or_went(write, pin, command, message, advice):
    files = {"music.yaml": "pipeline: minimax_music3", "singer.yaml": "pipeline: soulxsinger_svs"}
    files["key.yaml"] = "stages: [{stage_id: 0, max_num_active_seqs: 2}]"
    write({name: text for name, text in files.items() if name in command})
    (error,) = [it for it in under(write, pin, command) if it["severity"] == "error"]
    assert message in error["message"]
    assert advice in error["help"]


def test_an_upgrade_is_one_note_until_it_is_asked_about(write):
    write({"a.sh": f"{UP_TO_0_26}\n{UP_TO_0_26}", "requirements.txt": "vllm-omni==0.26.0"})
    assert [(it["severity"], it["file"]) for it in findings() if "0.30.0" in it["message"]] == [
        ("note", "requirements.txt")
    ]
    assert [it["line"] for it in findings("--target=0.30.0") if it["severity"] == "error"] == [1, 2]


@pytest.mark.parametrize("pin", ["vllm-omni==0.28.1", "vllm-omni==0.20.0", COMMIT])
def test_no_fix_is_safe_without_full_data(write, tmp_path, pin):
    text = "pipeline: voxcpm2\nmax_num_seqs: 4\nstages: [{stage_id: 0}]\n"
    write({"a.yaml": text, "requirements.txt": pin})
    run("check", "--fix")
    assert (tmp_path / "a.yaml").read_text() == text


def test_a_new_image_shows_the_new_defaults(write):
    write({"Dockerfile": f"FROM vllm/vllm-omni:v0.28.0\nCMD {OMNI}"})
    git("init", "-q")
    commit()
    write({"Dockerfile": f"FROM vllm/vllm-omni:v0.30.0\nCMD {OMNI}"})
    (changed,) = json.loads(run("diff", "HEAD", "--format=json").stdout)["deployments"]
    assert "release" in [it["key"] for it in changed["differences"]]
    assert any(it["stage_id"] is not None for it in changed["differences"])


def test_init_works_under_a_release_that_is_known_by_its_names(write):
    write({"requirements.txt": "vllm-omni==0.20.0"})
    result = run("init", "voxcpm2")
    assert ("pipeline: voxcpm2" in result.stdout, "0.24.0 stands in" in result.stderr) == (True, True)


def test_migrate_leaves_the_pinned_release_for_the_newest(write):
    write({"a.yaml": "pipeline: voxcpm2\nstages: [{stage_id: 0}]\n", "requirements.txt": "vllm-omni==0.28.0"})
    assert "from vllm-omni 0.28.0 to 0.30.0" in run("migrate", "a.yaml", "--from=0.28.0").stderr
    assert "from vllm-omni 0.26.0 to 0.28.0" in run("migrate", "a.yaml", "--from=0.26.0").stderr
