import shlex
import sys
from pathlib import Path

import pytest

from tests.omni_config.diff.workbench import FLAT, NESTED, changed, commit, git, write

COMMAND = shlex.join([sys.executable, "-c", "from omni_config.cli import main; main()"])
CHILD = "base_config: common.yaml\nstages:\n  - stage_id: 1\n    seed: 1\n"


@pytest.fixture(autouse=True)
def _in_a_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("init", "-b", "main")
    git("config", "merge.omni-config.driver", f"{COMMAND} merge %O %A %B --path %P -o %A --target 0.30.0")
    Path(".gitattributes").write_text("deploy/*.yaml merge=omni-config\n")
    Path("deploy").mkdir()
    monkeypatch.chdir("deploy")


def git_merge(base, ours, theirs):
    write(**base)
    commit()
    git("switch", "-c", "topic")
    write(**theirs)
    commit()
    git("switch", "main")
    write(**ours)
    commit()
    return git("merge", "topic", "-m", "Merge", check=False)


def test_the_pipeline_is_found_from_the_real_name():
    nested, flat = (changed(text, "pipeline: qwen3_tts\n", "") for text in (NESTED, FLAT))
    theirs = changed(nested, "seqs: 10", "seqs: 16") + "      detokenize: true\n"
    done = git_merge({"qwen3_tts": nested}, {"qwen3_tts": flat}, {"qwen3_tts": theirs})
    assert done.returncode == 0, done.stderr
    assert git("show", "HEAD:deploy/qwen3_tts.yaml").stdout == changed(flat, "seqs: 10", "seqs: 16")


def test_a_value_counts_against_the_base_that_the_merge_brings():
    pinned = CHILD + "  - stage_id: 0\n    max_num_seqs: 10\n"
    theirs = {"common": changed(FLAT, "seqs: 10", "seqs: 16"), "prod": pinned}
    done = git_merge({"common": FLAT, "prod": CHILD}, {"prod": changed(CHILD, "seed: 1", "seed: 2")}, theirs)
    assert done.returncode == 0, done.stderr
    assert Path("prod.yaml").read_text() == changed(pinned, "seed: 1", "seed: 2")


def test_a_conflict_stops_git():
    ours, theirs = ({"prod": changed(CHILD, "seed: 1", f"seed: {seed}")} for seed in (2, 3))
    done = git_merge({"common": FLAT, "prod": CHILD}, ours, theirs)
    assert done.returncode == 1
    assert git("status", "--porcelain").stdout == "UU deploy/prod.yaml\n"
    assert Path("prod.yaml").read_text().endswith("<<<<<<< ours\n    seed: 2\n=======\n    seed: 3\n>>>>>>> theirs\n")


def test_after_trouble_a_textual_merge_can_be_asked_for():
    ours, theirs = changed(FLAT, "seqs: 10", "seqs: 16"), FLAT + "    max_num_seq: 3\n"
    done = git_merge({"prod": FLAT}, {"prod": ours}, {"prod": theirs})
    assert "THEIRS does not resolve" in done.stderr
    assert Path("prod.yaml").read_text() == ours
    git("-c", "merge.omni-config.driver=git merge-file %A %O %B", "checkout", "--merge", "prod.yaml")
    assert Path("prod.yaml").read_text() == changed(theirs, "seqs: 10", "seqs: 16")
