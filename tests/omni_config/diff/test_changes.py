"""What a change restarts, and the findings that it adds or removes, in `compare` and in `diff`."""

import json

import pytest

from omni_config import check, compare
from tests.omni_config.diff.workbench import commit, git
from tests.omni_config.rules.examples import invoke
from tests.omni_launch.deploys import TTS, tts_file


def checked(*flags, model=TTS, layout="split"):
    return check(serve_flags=[model, "--omni", *map(str, flags)], launcher_options={"--layout": layout})


def overriding(**settings):
    return ["--stage-overrides", json.dumps({"0": settings})]


@pytest.mark.parametrize(
    ("flags", "stages", "held"),
    [
        (overriding(max_num_seqs=3), {0}, ()),
        (["--max-num-seqs", 3], {0, 1}, ()),
        (overriding(env={"A": "1"}, gpu_memory_utilization=0.2), {0}, ()),
        (overriding(num_replicas=2, devices="0,1"), set(), ()),
        (overriding(max_model_len=1024), set(), ("max_model_len of stage 0",)),
        (overriding(max_num_seqs=3, dtype="float16"), {0}, ("dtype of stage 0",)),
        (["--port", 9000], set(), ("--port",)),
    ],
)
def test_flags(flags, stages, held):
    found = compare(checked(), checked(*flags))
    assert (set(found.restart.replaced), found.restart.held_by_frontend, bool(found.text)) == (stages, held, True)
    assert found.restart.extent == ("everything" if held else "replicas")


def test_one_process_restarts_for_any_change_and_for_none_else():
    running = checked(layout="single")
    assert compare(running, checked("--max-num-seqs", 3, layout="single")).restart.extent == "everything"
    assert compare(running, running).restart.extent == "nothing"


def test_without_a_pipeline_what_is_written_is_compared():
    found = compare(*(checked("--max-num-seqs", count, model="s3://a/b", layout="single") for count in (2, 3)))
    assert ([it.key for it in found.differences], found.restart.extent) == (["--max-num-seqs"], "everything")
    with pytest.raises(ValueError, match="no plan"):
        compare(checked(), checked("--no-such-flag"))


def test_model_and_connector_need_the_frontend(tmp_path):
    smaller = checked(model=TTS.replace("1.7B", "0.6B"))
    assert compare(checked(), smaller).restart.held_by_frontend == ("the model",)
    running = checked("--deploy-config", tts_file(tmp_path))
    new = checked("--deploy-config", tts_file(tmp_path, "SharedMemoryConnector"))
    assert "the connector from stage 0 to stage 1" in compare(running, new).restart.held_by_frontend


def test_moving_a_setting_from_a_flag_to_the_file_is_no_difference(tmp_path):
    running = checked("--deploy-config", tts_file(tmp_path), *overriding(max_num_seqs=3))
    assert compare(running, checked("--deploy-config", tts_file(tmp_path, first={"max_num_seqs": 3}))).text == ""


@pytest.mark.parametrize(("budget", "rolls"), [(65536, True), (1024, False)])
def test_token_budget_of_a_stage_that_takes_media_may_only_grow(budget, rolls):
    model = "Qwen/Qwen3-Omni-30B-A3B-Instruct"
    running, new = (checked(*overriding(max_num_batched_tokens=each), model=model) for each in (32768, budget))
    assert (compare(running, new).restart.replaced == (0,)) == rolls


def test_diff_says_in_every_format_what_compare_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new = ["--port", "8001", "--worker-backend", "ray"], ["--port", "8002", "--num-gpus", "2"]
    git("init", "-q")
    script = tmp_path / "serve.sh"
    script.write_text(" ".join(["omni-launch serve", TTS, "--layout split", *old]))
    commit()
    script.write_text(" ".join(["omni-launch serve", TTS, "--layout split", *new]))
    (tmp_path / "old.sh").write_text(" ".join(["omni-launch serve", TTS, "--layout split", *old]))
    found = compare(checked(*old), checked(*new))
    (added,), (removed,) = found.added_findings, found.removed_findings
    assert "--port" in found.restart.reason

    for sides in (["HEAD"], ["old.sh", "serve.sh"]):
        report = json.loads(invoke(tmp_path, "diff", *sides, "--format=json").stdout)
        report = report["deployments"][-1] if "deployments" in report else report
        assert [it["key"] for it in report["differences"]] == [it.key for it in found.differences]
        assert report["restart"] == json.loads(json.dumps(found.restart._asdict()))
        assert [it["message"] for it in report["added_findings"]] == [added.message]
        assert [it["message"] for it in report["removed_findings"]] == [removed.message]
        for form in ("text", "markdown"):
            shown = invoke(tmp_path, "diff", *sides, "--format", form).stdout
            assert [said in shown for said in (found.restart.reason, added.message, removed.message)] == [True] * 3


def test_a_new_finding_alone_is_said_and_is_no_difference(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("init", "-q")
    (file := tmp_path / "deploy.yaml").write_text("pipeline: voxcpm2\nstages: [{stage_id: 0}]\n")
    commit()
    file.write_text(f"# Moved down.\n{file.read_text()}no_such_key: 1\n")
    for sides in (["HEAD"], ["HEAD:deploy.yaml", "deploy.yaml"]):
        result = invoke(tmp_path, "diff", *sides)
        assert (result.exit_code, result.stdout) == (0, "")
        (line,) = (line for line in result.stderr.splitlines() if line.startswith(("+ ", "- ")))
        assert line.startswith("+ warning[")
        assert line.endswith("deploy.yaml:4")
    report = json.loads(invoke(tmp_path, "diff", "HEAD", "--format=json").stdout)
    assert (report["same"], [it["restart"]["extent"] for it in report["findings_only"]]) == (True, ["nothing"])
