import json
import shutil
import sys

import pytest

from omni_config import ConfigError, check, compile_plan
from omni_config.releases import selection
from omni_config.releases.entry_validation import load_entry
from omni_config.releases.release import Registry, data_folder
from omni_config.releases.selection import known_releases
from tests.omni_config.rules.examples import findings_of, invoke, write_files

ENTRY = """\
entry_version: 1
model_type: mine
stages:
  - {stage_id: 0, model_stage: llm, final_output: true, final_output_type: text, sampling_constraints: {top_k: 1}}
"""


@pytest.mark.parametrize(("target", "count"), [("0.30.0", 66), ("0.32.0rc1", 76)])
def test_registry_is_listed_whole(tmp_path, target, count):
    listed = json.loads(invoke(tmp_path, "pipelines", f"--target={target}", "--format=json").stdout)["pipelines"]
    assert len({entry["key"] for entry in listed}) == count
    assert len(invoke(tmp_path, "pipelines", f"--target={target}").stdout.splitlines()) == count + 1


@pytest.mark.parametrize(
    ("installed", "chosen", "says_so"),
    [
        (None, "0.30.0", False),
        ("0.32.0rc1", "0.32.0rc1", False),
        ("0.30.0+rocm", "0.30.0", False),
        ("0.28.0", "0.28.0", False),
        ("0.34.1", "0.32.0rc1", True),
    ],
)
def test_default_target(tmp_path, monkeypatch, installed, chosen, says_so):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(selection, "installed_version", lambda: installed)
    result = check(pipeline="voxcpm2")
    assert (result.plan.target, "nearest-release" in [it.rule for it in result.findings]) == (chosen, says_so)


def test_named_target_is_never_replaced_by_another():
    with pytest.raises(ConfigError, match="omni-config sync"):
        compile_plan(pipeline="voxcpm2", target="0.31.0")


def test_release_in_a_folder_of_the_user(tmp_path):
    shutil.copytree(data_folder("pipelines") / "0.32.0rc1", tmp_path / "0.34.0")
    assert compile_plan(pipeline="voxcpm2", target="0.34.0", pipelines=[tmp_path]).target == "0.34.0"
    (tmp_path / "0.35.0").mkdir()
    (tmp_path / "0.35.0" / "release.json").write_text("{")
    (finding,) = check(pipeline="voxcpm2", target="0.35.0", pipelines=[tmp_path]).findings
    assert (finding.rule, finding.file) == ("unreadable-file", str(tmp_path / "0.35.0" / "release.json"))


def test_entry_of_the_user_goes_into_the_plan(tmp_path):
    write_files(tmp_path, {"mine.yaml": ENTRY})
    plan = compile_plan(pipeline="mine", pipelines=[tmp_path])
    assert (plan.stages[0].default_sampling_params, plan.pipeline_entry["model_type"]) == ({"top_k": 1}, "mine")


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("final_output: true", "final_output: false", "every request hangs"),
        ("stage_id: 0", "stage_id: 1", "count up from 0"),
        ("final_output_type", "final_output_typ", "did you mean `final_output_type`"),
        ("entry_version: 1", "entry_version: 2", "entry_version"),
    ],
)
def test_bad_entry(tmp_path, old, new, says):
    write_files(tmp_path, {"own/mine.yaml": ENTRY.replace(old, new)})
    (finding,) = findings_of(invoke(tmp_path, "check", "--pipeline=mine", "--pipelines=own", "--format=json"))
    assert (finding["rule"], finding["file"]) == ("invalid-pipeline-entry", "own/mine.yaml")
    assert says in f"{finding['message']} {finding['help']}"


def test_sync_without_an_engine_writes_nothing(tmp_path):
    write_files(tmp_path, {"python": f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n'})
    (tmp_path / "python").chmod(0o755)
    result = invoke(tmp_path, "sync", "-o", "out", "--python", "./python")
    assert (result.exit_code, "has no vllm-omni" in result.stderr, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.parametrize("release", known_releases().values(), ids=known_releases())
def test_the_shipped_entries_are_valid_and_read_alike_without_validation(release):
    registry = Registry(release, "cpu")
    paths = [*(release.folder / "registry").glob("*.yaml"), *(release.folder.parent / "cpu").glob("*.yaml")]
    for path in paths:
        validated = load_entry(path, release.info["entry_fields"])
        is_ours = path.parent.name == "cpu"
        assert validated == (registry[validated.model_type] if is_ours else release.entry(path.stem))
    assert len(paths) > len(release.info["registry"]) > 30
