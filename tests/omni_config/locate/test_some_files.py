"""Checking only some files of a repository: for the hook, for an editor, or by name."""

import subprocess
import sys
from pathlib import Path

import pytest

from omni_config.analysis import analyse
from omni_config.locate.searches import Searches
from omni_config.sources.files import reader_with
from tests.omni_config.diff.workbench import commit, git
from tests.omni_config.project.repositories import CONNECTOR, MISSPELT, STAGES, TTS, check, run


def test_the_hook_rechecks_the_users_of_a_file(write):
    write({"a.sh": f"{TTS} --deploy-config a.yaml -tp 2", "a.yaml": "base_config: d/base.yaml", "d/base.yaml": STAGES})
    write({"other.sh": f"{TTS} -x", "notes.md": f"```\n{TTS} -x\n```"})
    git("init", "-q")
    commit()
    assert check("--from-hook", "notes.md") == []
    assert check("--from-hook", "d/base.yaml") == ["error device-count a.sh:1:72"]
    git("mv", "d/base.yaml", "d/renamed.txt")
    assert check("--from-hook", "d/renamed.txt") == ["error missing-base a.yaml:1:1"]
    git("rm", "-q", "a.yaml")
    assert check("--from-hook") == ["error unreadable-file a.sh:1:49"]


@pytest.mark.parametrize("flags", [["--enforce-eager"], ["--max-num-seqs", "8"], ["--config", "flags.yaml"]])
def test_serve_flags_leave_the_hook_its_files(write, flags):
    write({"a.yaml": "pipeline: voxcpm2\nowner: a", "flags.yaml": "port: 1"})
    assert check("--from-hook", "--", *flags, "a.yaml") == ["warning unread-key a.yaml:2:1"]


def test_one_file_is_checked_as_an_editor_holds_it(write):
    write({"a.sh": f"docker run -v ./d:/d x {TTS} --deploy-config /d/a.yaml", "d/a.yaml": STAGES})
    searches = Searches()

    def errors(name, text):
        (deployment,) = searches.locate(str(Path(name).absolute()), reader_with({name: text})).deployments
        return str(deployment.place), [(it.rule, it.line) for it in analyse(deployment).errors]

    assert errors("d/a.yaml", STAGES) == ("a.sh:1", [])
    assert errors("d/a.yaml", MISSPELT) == ("a.sh:1", [("unknown-key", 3)])
    assert errors("new.sh", f"{TTS} -x") == ("new.sh:1", [("unknown-flag", 1)])


def test_a_deploy_file_needs_no_reader(write):
    write({"a.yaml": CONNECTOR, "a.sh": TTS})
    program = [sys.executable, "-X", "importtime", "-c", "from omni_config.cli import main; main()", "check", "a.yaml"]
    imported = subprocess.run(program, capture_output=True, text=True, check=True).stderr
    assert [name for name in ("project.readers", "project.words", "tree_sitter") if name in imported] == []


@pytest.mark.parametrize(
    ("name", "content", "rule"),
    [
        ("compose.yaml", "services: {omni: {command: [vllm, serve, m, --omni}}", "invalid-yaml"),
        ("pod.yaml", "apiVersion: v1\nspec:\n  containers:\n  - name: a\n   image: vllm/vllm-omni\n", "invalid-yaml"),
        ("service.yaml", "apiVersion: v1\nkind: [Service\n", "invalid-yaml"),
        ("serve.sh", TTS + " #" * 2**20, "limit-exceeded"),
    ],
    ids=["Compose", "a pod", "another manifest", "a script"],
)
def test_a_named_file_that_cannot_be_read_fails(write, name, content, rule):
    write({name: content, "good.sh": TTS})
    assert [line.split()[:2] for line in check(name, "good.sh")] == [["error", rule]]
    codes = [run("check", *arguments).exit_code for arguments in ([name], [name, "good.sh"], [name, "--list"], ["."])]
    # Any other file that a search comes across may be a template.
    assert codes == [1, 1, 1, name == "compose.yaml"]
