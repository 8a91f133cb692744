"""The place of a deployment: in the list, as an argument, and for code hosts."""

import json

import pytest

from tests.omni_config.diff.workbench import git
from tests.omni_config.project.repositories import (
    MODEL,
    OMNI,
    TTS,
    listed,
    run,
)


def test_the_list(write):
    write(
        {
            "a.sh": f'{TTS}\nvllm serve "$1" --omni',
            "b.yaml": "pipeline: voxcpm2",
            "requirements.txt": "vllm-omni==0.28.1",
        }
    )
    assert [line.split() for line in run("check", "--list").stdout.splitlines()[1:]] == [
        ["b.yaml", "-", "voxcpm2", "0.28.1", "(as", "0.28.0)", "requirements.txt:1", "cuda", "-", "-"],
        ["a.sh:1", MODEL, "qwen3_tts", "0.28.1", "(as", "0.28.0)", "requirements.txt:1", "cuda", "-", "-"],
        ["a.sh:2", "-", "-", "0.28.1", "(as", "0.28.0)", "requirements.txt:1", "cuda", "-", "$1"],
    ]
    listed = json.loads(run("check", ".", "--list", "--format=json", "--pipeline=bagel").stdout)["deployments"]
    assert [(it["line"], it["pipeline"]) for it in listed] == [(None, "voxcpm2"), (1, "qwen3_tts"), (2, "bagel")]


@pytest.mark.parametrize("shared", ["build: .", "command: [sh, -c, 'vllm serve $$NAME --omni']"])
def test_services_that_share_an_anchor_stand_at_their_own_names(write, shared):
    compose = f"""
        x-shared: &shared
          {shared}
        services:
          left:
            <<: *shared
            environment: [NAME=a/b]
          right:
            <<: *shared
            environment: [NAME=c/d]
        """
    image = {"Dockerfile": 'FROM base\nCOPY go.sh /go.sh\nCMD ["/go.sh"]\n', "go.sh": "vllm serve $NAME --omni\n"}
    write({"compose.yaml": compose, **(image if "build" in shared else {})})
    assert listed("file", "line", "model") == [("compose.yaml", 4, "a/b"), ("compose.yaml", 7, "c/d")]


def test_render_and_explain_take_a_line(write):
    write({"a.sh": f"{OMNI}\n\n{TTS} \\\n  --max-num-seqs 7\n"})
    assert json.loads(run("render", "a.sh:4", "--format=json").stdout)["pipeline"] == "qwen3_tts"
    assert "a.sh:4" in run("explain", "max_num_seqs", "a.sh:3").stdout
    ambiguous = run("render", "a.sh")
    assert (ambiguous.exit_code, "a.sh:1 or a.sh:3" in ambiguous.stderr) == (2, True)


def test_code_hosts_get_real_files_from_the_root(write, monkeypatch):
    write(
        {
            "base.yaml": "pipeline: voxcpm2\nowner: '{a}'",
            "d/a.yaml": "base_config: ../base.yaml",
            "d/a.sh": f"{OMNI} --gpu-memory-utilization 2",
        }
    )
    git("init", "-q")
    monkeypatch.chdir("d")
    results = json.loads(run("check", "--format=sarif").stdout)["runs"][0]["results"]
    places = [it for result in results for it in (*result["locations"], *result["relatedLocations"])]
    assert all(len(result["locations"]) == 1 for result in results)
    assert {it["physicalLocation"]["artifactLocation"]["uri"] for it in places if "physicalLocation" in it} == {
        "base.yaml",
        "d/a.sh",
    }
    assert any("{{a}}" in result["message"]["text"] for result in results)
    assert "::warning file=base.yaml,line=2," in run("check", "--format=github").stdout
