"""Whatever a tree holds, every command, the Python API and the language server say the same of it."""

import contextlib
import json
import os
import re
import tempfile
from dataclasses import dataclass

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pygls.workspace import PositionCodec

import omni_config
from omni_config.lsp.hover import hover
from omni_config.lsp.workspace import Workspace
from omni_launch.cli import main as launcher
from tests.omni_config.rules.examples import invoke, write_files

MODEL, PIPELINE = "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice", "qwen3_tts"
FILE = "deploy/d.yaml"
SETTINGS = [
    "max_num_seqs: 4",
    "max_num_seqs: 0",
    "max_num_seq: 4",
    "max_num_active_seqs: 2",
    "dtype: bogus",
    "gpu_memory_utilization: 0.4",
    "max_num_seqs: ${oc.env:UNSET_HERE}",
    "max_model_len: ${oc.env:UNSET_HERE,2048}",
]
FLAGS = ["", "--max-num-seqs 2", "--port ${PORT}", '--stage-overrides "$OV"', "--max-modle-len 1"]


@dataclass(frozen=True)
class Tree:
    setting: str = "max_num_seqs: 4"
    pipeline_in: str = "file"
    """`file`, `settings`, or the kind of file whose command names the model."""
    release: str | None = None
    release_in: str = "requirements"
    platform: str | None = None
    ignored: str | None = None
    has_base: bool = False
    flags: str = ""

    @property
    def has_command(self):
        return self.pipeline_in in ("compose", "script")

    def files(self):
        top = f"stages:\n- stage_id: 0\n  {self.setting}\n"
        top += "platforms:\n  rocm:\n    stages: [{stage_id: 1, devices: '1'}]\n"
        files = {FILE: top + (f"pipeline: {PIPELINE}\n" if self.pipeline_in == "file" else "")}
        if self.has_base:
            files[FILE] += "base_config: base.yaml\n"
            files["deploy/base.yaml"] = "stages:\n- {stage_id: 0, max_num_seqs: 3}\n- {stage_id: 1, max_num_seqs: 5}\n"
        table = {"platform": self.platform, "ignore": self.ignored and [self.ignored]}
        table["pipeline"] = PIPELINE if self.pipeline_in == "settings" else None
        table["target"] = self.release if self.release_in == "settings" else None
        lines = [f"{key} = {json.dumps(value)}" for key, value in table.items() if value]
        files["pyproject.toml"] = "\n".join(["[tool.omni-config]", *lines, ""])
        if self.release and self.release_in == "requirements":
            files["requirements.txt"] = f"vllm-omni=={self.release}\n"
        serve = f"vllm serve {MODEL} --omni {self.flags} --deploy-config"
        if self.pipeline_in == "script":
            files["bin/serve.sh"] = f"{serve} {FILE}\n"
        if self.pipeline_in == "compose":
            service = f"image: vllm/vllm-omni:v{self.release}" if self.release else "image: ours"
            service += f"\n    volumes: [./deploy:/etc/omni]\n    command: {serve} /etc/omni/d.yaml"
            files["compose.yaml"] = f"services:\n  tts:\n    {service}\n"
        return files


trees = st.builds(
    Tree,
    setting=st.sampled_from(SETTINGS),
    pipeline_in=st.sampled_from(["file", "settings", "compose", "script"]),
    release=st.sampled_from([None, "0.28.0", "0.30.0", "0.32.0rc1"]),
    release_in=st.sampled_from(["requirements", "settings"]),
    platform=st.sampled_from([None, "rocm", "all"]),
    ignored=st.sampled_from([None, "lost-defaults", "invalid-value"]),
    has_base=st.booleans(),
    flags=st.sampled_from(FLAGS),
)


def run(*arguments):
    return invoke(".", *arguments)


def checked(*arguments):
    result = run("check", *arguments, "--format=json")
    found = json.loads(result.stdout)["findings"]
    return {(it["rule"], it["severity"], it["file"], it["line"], it["message"]) for it in found}, result.exit_code


def said(findings):
    return {(it.rule, it.severity, it.file, it.line, it.message) for it in findings}


def in_the_file(findings):
    return {it for it in findings if it[2] == FILE}


def reported(result):
    return set(re.findall(r"^(error|warning|note)\[([\w-]+)\]", result.stderr, re.MULTILINE))


@settings(max_examples=int(os.environ.get("AGREEMENT_EXAMPLES", "20")), derandomize=True)
@given(trees)
@example(Tree("max_num_active_seqs: 2", release="0.32.0rc1"))
@example(Tree("max_num_active_seqs: 2", release="0.32.0rc1", release_in="settings"))
@example(Tree("max_num_active_seqs: 2", release="0.32.0rc1", pipeline_in="compose"))
@example(Tree(pipeline_in="settings", platform="rocm"))
@example(Tree(pipeline_in="compose", flags="--max-num-seqs 2"))
@example(Tree("max_num_seqs: ${oc.env:UNSET_HERE}"))
@example(Tree(pipeline_in="script", flags='--stage-overrides "$OV"'))
@example(Tree("dtype: bogus"))
@example(Tree("max_num_seq: 4", release="0.26.0", pipeline_in="compose"))
@example(Tree("max_num_seq: 4", release="0.31.0", pipeline_in="compose"))
def test_every_command_tells_the_same_story(tree):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_files(folder, tree.files())
        findings, code = checked(FILE)
        (listed,) = json.loads(run("check", FILE, "--list", "--format=json").stdout)["deployments"]
        assert (listed["pipeline"], listed["release"]) == (PIPELINE, tree.release or "0.30.0")
        place = f"{listed['file']}:{listed['line']}" if tree.has_command else FILE
        the_checks_agree(place, findings, code)
        result = omni_config.check(FILE)
        assert (said(result.findings), result.ok) == (findings, code == 0)
        the_views_agree(place, result)
        the_explanations_agree(tree, result)
        if result.plan is not None and not tree.has_command:
            the_file_commands_agree(result.plan)
        assert f"vLLM-Omni {listed['checked_as']} " in run("init", place).stdout


def the_checks_agree(place, findings, code):
    assert checked(place) == (findings, code)
    for everything, _ in (checked("."), checked("--from-hook", FILE)):
        assert everything >= findings
        assert in_the_file(everything) == in_the_file(findings)
    assert said(Workspace(PositionCodec()).findings(os.path.abspath(FILE))) == in_the_file(findings)


def the_views_agree(place, result):
    rules = {(it.severity, it.rule) for it in result.findings}
    for name in {FILE, place}:
        rendered = run("render", name, "--format=json")
        assert (reported(rendered), rendered.exit_code == 0) == (rules, result.ok and result.plan is not None)
        assert rendered.stdout == (result.plan.to_json() if result.plan else "")
    if result.plan is None:
        with pytest.raises(omni_config.ConfigError):
            omni_config.compile_plan(FILE)
        return
    assert omni_config.compile_plan(FILE) == result.plan
    on_a_machine = ["--gpus=2x80", *([] if result.plan.model else [MODEL])]
    fitted, (findings, code) = run("fit", FILE, *on_a_machine), checked(FILE, *on_a_machine)
    # `fit` also fails on what is only a warning to `check`: memory that is lacking by the estimate.
    code = code or int("Verdict: does not fit" in fitted.stdout)
    assert (reported(fitted), fitted.exit_code) == ({(it[1], it[0]) for it in findings}, code)


def the_explanations_agree(tree, result):
    key = tree.setting.partition(":")[0]
    explained = run("explain", key, FILE)
    assert (explained.exit_code == 0) == result.ok
    (fate,) = set(re.findall(rf"^  (\w+(?: force)?) .*  {FILE}:3\b", explained.stdout, re.MULTILINE))
    about_it = [it for it in result.findings if (it.file, it.line) == (FILE, 3)]
    if any(it.severity == "error" for it in about_it):
        assert fate == "refused"
    elif fate == "unknown":
        assert "known-at-run-time" in [it.rule for it in result.findings]
    elif result.plan is not None:
        in_the_plan = str(result.plan.stages[0].engine_args.get(key)) in tree.setting
        assert (fate == "in force") == in_the_plan
    workspace = Workspace(PositionCodec())
    buffer = workspace.buffer(os.path.abspath(FILE))
    assert re.search(rf"{fate} .*\({FILE}:3\b", hover(workspace, buffer, buffer.text.index(key)).contents.value)


def the_file_commands_agree(plan):
    side = json.loads(run("diff", FILE, FILE, "--format=json").stdout)["a"]
    assert (side["target"], side["pipeline"], side["platform"]) == (plan.target, plan.pipeline, plan.platform)
    assert run("merge", FILE, FILE, FILE).exit_code == 0
    assert f" to {plan.target}." in run("migrate", FILE, "--from", "0.26.0").stderr
    run("check", FILE, "--fix")
    assert omni_config.compile_plan(FILE) == plan


def test_check_refuses_what_the_launcher_refuses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = ["serve", MODEL, "--layout", "split", "--api-server-count", "2", "--platform", "cuda", "--dry-run"]
    write_files(tmp_path, {"serve.sh": " ".join(["omni-launch", *words])})
    findings, code = checked("serve.sh")
    refused = invoke(tmp_path, *words, program=launcher)
    assert (reported(refused), refused.exit_code) == ({(it[1], it[0]) for it in findings}, code)
    assert code == 1


def test_diff_and_compare_show_a_changed_port(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {f"{port}.sh": f"vllm serve {MODEL} --omni --port {port}" for port in (8001, 8002)})
    compared = omni_config.compare(omni_config.check("8001.sh"), omni_config.check("8002.sh"), ("8001.sh", "8002.sh"))
    assert [it.key for it in compared.differences] == ["--port"]
    assert run("diff", "8001.sh", "8002.sh").stdout == compared.text
