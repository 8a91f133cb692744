import json
from pathlib import Path

import pytest

from tests.omni_config.diff.workbench import FLAT, NESTED, changed, commit, git, run, write


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def differences(*arguments):
    result = run("diff", *arguments, "--format", "json")
    report = json.loads(result.stdout)
    assert result.exit_code == (not report["same"]) == bool(report["differences"])
    return report["differences"]


SAME = {
    "nested layout": NESTED,
    "inheritance": "base_config: a.yaml\nstages: [{stage_id: 1, max_num_seqs: 1}]\n",
    "settings without effect": changed(FLAT, "0.9\n", "0.9\n      detokenize: true\n") + "owner: me\n",
    "a connector's name": FLAT.replace("shm", "pipe"),
    "an unused connector": changed(FLAT, "connectors:\n", "connectors:\n  spare: {name: NixlConnector}\n"),
    "defaults written out": FLAT + "    tensor_parallel_size: 1\n    num_replicas: 1\n",
    "a number in quotes": changed(FLAT, "seqs: 10", 'seqs: "10"'),
    "no pipeline key": changed(FLAT, "pipeline: qwen3_tts\n", ""),
}


@pytest.mark.parametrize("name", SAME)
def test_what_does_not_change_the_plan_is_no_difference(name):
    write(a=FLAT, b=SAME[name])
    result = run("diff", "a.yaml", "b.yaml")
    assert (result.exit_code, result.stdout) == (0, "")


def test_text_gives_each_value_with_its_place():
    write(a=FLAT, b=changed(NESTED, "seqs: 10", "seqs: 16", "frames: 25", "frames: 50") + "    num_replicas: 2\n")
    result = run("diff", "a.yaml", "b.yaml")
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "--- a.yaml (qwen3_tts, vllm-omni 0.30.0, cuda)",
        "+++ b.yaml (qwen3_tts, vllm-omni 0.30.0, cuda)",
        "",
        "stage 0 (qwen3_tts)",
        "- max_num_seqs: 10  a.yaml:15",
        "+ max_num_seqs: 16  b.yaml:8",
        "",
        "stage 1 (code2wav)",
        "- num_replicas: 1  default",
        "+ num_replicas: 2  b.yaml:24",
        "",
        "edge 0 -> 1",
        "- extra.codec_chunk_frames: 25  a.yaml:9",
        "+ extra.codec_chunk_frames: 50  b.yaml:2",
        "",
        "findings",
        '+ note[device-template]: `devices: "0"` is a template: the replicas of stage 1 (code2wav) get "0" and "1"'
        "  b.yaml:16",
        "",
        "The frontend has to restart for the connector from stage 0 to stage 1.",
        "",
        "3 differences",
    ]


def test_json_has_null_for_a_side_that_lacks_the_setting():
    write(a=FLAT, b=FLAT + "      top_k: 5\n")
    value = {"value": 5, "origin": "file", "file": "b.yaml", "line": 30}
    expected = {"stage_id": 1, "edge": None, "key": "default_sampling_params.top_k", "a": None, "b": value}
    assert differences("a.yaml", "b.yaml") == [expected]


def test_another_platform_is_mentioned_but_not_compared():
    write(a=FLAT, b=FLAT + "platforms: {rocm: {stages: [{stage_id: 0, max_num_seqs: 2}]}}\n")
    result = run("diff", "a.yaml", "b.yaml")
    assert result.exit_code == 0
    assert "differ on rocm" in result.stderr
    assert [found["key"] for found in differences("a.yaml", "b.yaml", "--platform", "rocm")] == ["max_num_seqs"]


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_changed_credential_is_reported_but_not_shown(form):
    write(a=FLAT + "    env: {HF_TOKEN: hf_old}\n", b=FLAT + "    env: {HF_TOKEN: hf_new}\n")
    result = run("diff", "a.yaml", "b.yaml", "--format", form)
    assert "env.HF_TOKEN" in result.output
    assert "hf_" not in result.output


def test_an_upgrade_shows_what_it_changes():
    write(a=FLAT + "cuda_mps: true\n")
    found = differences("a.yaml", "--from-target", "0.30.0", "--to-target", "0.32.0rc1")
    assert [(it["a"], it["b"]["value"]) for it in found if it["key"] == "cuda_mps"] == [(None, True)]
    assert differences("a.yaml", "--from-target", "0.30.0", "--to-target", "0.30.0") == []


def test_a_revision_has_its_own_bases(monkeypatch):
    git("init")
    Path("deploy").mkdir()
    monkeypatch.chdir("deploy")
    write(base=FLAT, prod="base_config: base.yaml\n")
    commit()
    write(base=changed(FLAT, "seqs: 10", "seqs: 16"))
    for old in ("HEAD:deploy/prod.yaml", "HEAD:./prod.yaml", "HEAD:prod.yaml"):
        (found,) = differences(old, "prod.yaml")
        assert found["a"] == {"value": 10, "origin": "file", "file": "HEAD:deploy/base.yaml", "line": 15}
        assert found["b"]["value"] == 16
    assert differences(":deploy/prod.yaml", "HEAD:deploy/prod.yaml") == []
    assert "git has no file `HEAD:qwen3_tts.yaml`" in run("diff", "HEAD:qwen3_tts.yaml", "prod.yaml").stderr
    assert "no revision `nowhere`" in run("diff", "nowhere:prod.yaml", "prod.yaml").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.yaml"], "give two files"),
        (["a.yaml", "none.yaml"], "cannot read `none.yaml`"),
        (["a.yaml", "broken.yaml"], "broken.yaml:30"),
        (["unknown.yaml", "unknown.yaml"], "--pipeline"),
        (["a.yaml", "--to-target", "0.1"], "no data for the release"),
    ],
)
def test_trouble_is_explained(arguments, message):
    write(a=FLAT, broken=FLAT + "    max_num_seq: 1\n", unknown="stages: []\n")
    result = run("diff", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
