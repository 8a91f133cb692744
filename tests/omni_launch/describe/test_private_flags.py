"""No credential stands among a process's arguments, and the engine still gets every flag."""

import json

import pytest

from omni_config import ServeFlags, check
from omni_launch.backends.ray.job import RayJob
from omni_launch.describe.layout import LayoutOptions, describe
from omni_launch.describe.snapshot import as_started
from omni_launch.launch.request import ServeRequest
from tests.omni_launch.deploys import TTS, tts_file


def assert_private_and_whole(lineup, checked, folder):
    for described, spec in zip(lineup.processes, as_started(lineup, checked).processes, strict=True):
        assert "leak" in " ".join(described.argv)
        assert "leak" not in " ".join(spec.argv)
        (folder / "flags.yaml").write_text(spec.files["flags.yaml"])
        before, after = (
            ServeFlags.parse([token.replace("$TMPDIR", str(folder)) for token in it.argv[2:]])
            for it in (described, spec)
        )
        assert (after.model, after.findings) == (before.model, [])
        assert {name: after.get(name) for name in after.nodes} == {name: before.get(name) for name in before.nodes}


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize(
    ("in_file", "typed"),
    [
        ({"api-key": ["leak1", "leak: 2"], "hf_token": "leak3", "port": 8123}, []),
        ({"api-key": "leak1"}, ["--api-key", "leak2"]),
        ({"hf-token": "leak1"}, ["--hf-token", ""]),
        ({"additional-config": {"code": "leak"}}, []),
        ({"additional-config": {"a": 1}}, ["--additional-config.password", "leak", "--additional-config.b=2"]),
        ({"stage-overrides": {"0": {"env": {"HF_TOKEN": "leak"}}}}, []),
        ({"tokenizer": "s3://me:leak@bucket"}, []),
        ({"port": 8123}, ["--api-key=-leak", "-cc", '{"cache_dir": "s3://me:leak@bucket"}']),
    ],
)
def test_flags_from_a_file_or_typed(tmp_path, in_file, typed, split):
    (file := tmp_path / "private.yaml").write_text(json.dumps(in_file))
    checked = check(serve_flags=[TTS, "--omni", "--config", str(file), *typed])
    assert_private_and_whole(describe(checked, LayoutOptions(split=split)), checked, tmp_path)


def test_model_and_ray(tmp_path):
    (file := tmp_path / "private.yaml").write_text("model: s3://me:leak@bucket/tts\napi-key: leak\n")
    checked = check(serve_flags=["--omni", "--config", str(file)], pipeline="qwen3_tts")
    assert_private_and_whole(RayJob.of(checked, LayoutOptions()).preview(), checked, tmp_path)


def test_what_a_plan_takes_from_the_environment(tmp_path, monkeypatch):
    rendered = check(serve_flags=[TTS, "--omni", "--deploy-config", str(tts_file(tmp_path)), "--api-key", "old"])
    (plan := tmp_path / "plan.json").write_text(rendered.plan.to_json())
    monkeypatch.setenv("VLLM_API_KEY", "leak")
    checked = ServeRequest([], plan_file=str(plan)).check(print)
    assert_private_and_whole(describe(checked, LayoutOptions(self_contained=True)), checked, tmp_path)
