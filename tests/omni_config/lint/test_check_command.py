import json
import os
import subprocess
import sys

import pytest

from tests.omni_config.rules.examples import findings_of, invoke, rules_of, write_files

CLEAN = "pipeline: wan2_2_ti2v\n"
WARNING = CLEAN + "owner: me\n"
ERROR = CLEAN + "stages: [{stage_id: 0, nonsense: 1}]\n"
OTHER_YAML = {
    "compose.yaml": "services:\n  web: {image: nginx}\n",
    "ci.yml": "stages: [build, test]\nbuild: {stage: build}\n",
    "manifest.yaml": "apiVersion: v1\ndata:\n  deploy.yaml: |\n    stages:\n      - stage_id: 0\n---\nkind: Pod\n",
    "entry.yaml": "model_type: echo\nstages:\n  - {stage_id: 0, model_stage: echo}\n",
}


def check(folder, *arguments):
    return invoke(folder, "check", "--format=json", *arguments)


def files_of(result):
    return [finding["file"] for finding in findings_of(result)]


@pytest.mark.parametrize(
    ("text", "options", "code"),
    [(CLEAN, ["--strict"], 0), (WARNING, [], 0), (WARNING, ["--strict"], 1), (ERROR, [], 1)],
)
def test_exit_code(tmp_path, text, options, code):
    write_files(tmp_path, {"a.yaml": text})
    assert check(tmp_path, "a.yaml", *options).exit_code == code


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "no deploy file in the current folder"),
        (["absent.yaml"], "`absent.yaml` does not exist"),
        (["qwen3_tts"], "did you mean `qwen3_tts.yaml`?"),
        (["compose.yaml"], "skipped compose.yaml: it is not a deploy file"),
        (["--pipeline=voxcpm2", "--diff"], "--diff needs --fix"),
        (["--pipeline=voxcpm2", "--gpus=many"], "2x80"),
    ],
)
def test_bad_usage_or_no_input(tmp_path, arguments, says):
    write_files(tmp_path, OTHER_YAML)
    result = invoke(tmp_path, "check", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert says in result.stderr


def test_folder_is_searched_and_yaml_that_looks_like_a_deployment_is_named(tmp_path):
    hidden = {".git/x.yaml": ERROR, "env/pyvenv.cfg": "", "env/x.yaml": ERROR, "notes.txt": ERROR}
    write_files(tmp_path, OTHER_YAML | hidden | {"b/deep/c.yml": WARNING, "a.yaml": WARNING})
    os.mkfifo(tmp_path / "pipe.yaml")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    result = check(tmp_path)
    assert (result.exit_code, files_of(result)) == (0, ["a.yaml", "b/deep/c.yml"])
    assert json.loads(result.stdout)["skipped"] == ["entry.yaml", "manifest.yaml"]
    assert "they are not deploy files" in result.stderr


@pytest.mark.parametrize("content", [b"stages:\n\t- stage_id: 0\n", CLEAN.encode("utf-16")])
def test_broken_deploy_file_in_a_folder_is_not_skipped(tmp_path, content):
    write_files(tmp_path, {"a.yaml": content})
    assert check(tmp_path, ".").exit_code == 1


def test_hook_passes_when_no_file_is_a_deploy_file(tmp_path):
    write_files(tmp_path, OTHER_YAML | {"template.yaml": "a: {{ b }}: c\n"})
    assert check(tmp_path, "--from-hook", "template.yaml", *OTHER_YAML).exit_code == 0


def test_shared_base_is_reported_once(tmp_path):
    children = {"a.yaml": "base_config: base.yaml\n", "sub/b.yaml": "base_config: ../base.yaml\n"}
    write_files(tmp_path, children | {"base.yaml": WARNING})
    assert files_of(check(tmp_path, ".", "a.yaml")) == ["base.yaml"]


def test_bundled_file_is_blamed_only_when_it_is_checked(tmp_path):
    name = "gepard.yaml"
    (finding,) = [it for it in findings_of(check(tmp_path, name)) if it["severity"] != "note"]
    assert (finding["severity"], finding["rule"]) == ("warning", "fixed-by-pipeline")
    assert check(tmp_path, "--strict", "--", "--deploy-config", name).exit_code == 0


def test_all_platforms(tmp_path):
    sections = "platforms:\n  npu: {stages: [{stage_id: 0, nonsense: 1}]}\n"
    write_files(tmp_path, {"a.yaml": WARNING + "stages: [{stage_id: 0}]\n" + sections})
    assert check(tmp_path, "a.yaml").exit_code == 0
    result = check(tmp_path, "a.yaml", "--platform=all")
    everywhere, on_one = findings_of(result)
    assert (result.exit_code, "(on" in everywhere["message"], on_one["message"][-8:]) == (1, False, "(on npu)")


def test_settings_apply_and_options_beat_them(tmp_path):
    settings = '[tool.omni-config]\npipeline = "voxcpm2"\nstrict = true\ntarget = "0.30.0"\n'
    write_files(tmp_path, {"project/pyproject.toml": settings, "project/sub/a.yaml": "cuda_mps: false\n"})
    write_files(tmp_path, {"project/sub/pyproject.toml": "[tool.other]\n"})
    path = "project/sub/a.yaml"
    assert (rules_of(check(tmp_path, path)), check(tmp_path, path).exit_code) == (["unread-key"], 1)
    assert check(tmp_path, path, "--no-strict").exit_code == 0
    assert rules_of(check(tmp_path, path, "--target=0.32.0rc1")) == []


def test_settings_exclude_and_ignore(tmp_path):
    settings = """
        [tool.omni-config]
        exclude = ["old", "*.tmpl.yaml"]
        ignore = ["redundant-setting", "unknown-key"]
        per-file-ignores = {"team/**/*.yaml" = ["unread-key"]}
    """
    files = {"old/a.yaml": ERROR, "x/b.tmpl.yaml": ERROR, "team/c.yaml": WARNING}
    write_files(tmp_path, files | {"pyproject.toml": settings, "d.yaml": WARNING + "async_chunk: false\n"})
    assert (files_of(check(tmp_path)), rules_of(check(tmp_path))) == (["d.yaml"], ["unread-key"])
    # Named, it is checked after all; and an error that leaves no plan cannot be ignored.
    assert rules_of(check(tmp_path, "old/a.yaml")) == ["unknown-key"]


@pytest.mark.parametrize(
    ("patterns", "left"),
    [
        (["a/*.yaml"], ["a/b/deep.yaml", "c/a/other.yaml"]),
        (["./a"], ["c/a/other.yaml"]),
        (["*.yaml", "!deep.yaml"], ["a/b/deep.yaml"]),
    ],
)
def test_patterns_work_as_in_gitignore(tmp_path, patterns, left):
    write_files(tmp_path, dict.fromkeys(["a/top.yaml", "a/b/deep.yaml", "c/a/other.yaml"], WARNING))
    write_files(tmp_path, {"pyproject.toml": f"[tool.omni-config]\nexclude = {patterns}\n"})
    assert files_of(check(tmp_path)) == left


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ('ignore = ["unread-keys"]', "did you mean `unread-key`?"),
        ('strict = "yes"', "must be true or false"),
        ('platform = "gpu"', "`platform` must be"),
        ('gpus = "two"', "2x80"),
        ("strict = ", "not valid TOML"),
    ],
)
def test_bad_settings(tmp_path, line, says):
    write_files(tmp_path, {"a.yaml": CLEAN, "pyproject.toml": f"[tool.omni-config]\n{line}\n"})
    result = check(tmp_path, "a.yaml")
    assert (result.exit_code, says in result.stderr, "pyproject.toml" in result.stderr) == (2, True, True)


def test_piped_input_and_closed_output(tmp_path):
    command = [sys.executable, "-c", "from omni_config.cli import main; main()", "check", "/dev/stdin"]
    result = subprocess.run(command, input=ERROR, capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, "/dev/stdin:2:" in result.stdout) == (1, True)

    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(command, input=ERROR, stdout=writer, stderr=subprocess.PIPE, text=True, cwd=tmp_path)
    os.close(writer)
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("words", "offered"),
    [("check --platform a", ["all"]), ("rules renam", ["renamed-key"]), ("check --unsa", ["--unsafe-fixes"])],
)
def test_shell_completion(tmp_path, words, offered):
    env = {"_MAIN_COMPLETE": "bash_complete", "COMP_WORDS": f"main {words}", "COMP_CWORD": str(len(words.split()))}
    assert [line.partition(",")[2] for line in invoke(tmp_path, env=env).stdout.split()] == offered
