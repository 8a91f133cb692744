"""The copies of the checked files that every start reads."""

import pytest

from omni_config import check
from omni_launch.describe.layout import LayoutOptions, describe
from omni_launch.describe.snapshot import with_checked_files
from tests.omni_launch.deploys import TTS, value_of

BASE = "pipeline: qwen3_tts\nstages:\n- {stage_id: 0, max_num_seqs: 7}\n"
STAGES = "stages:\n- &first {stage_id: 0, gpu_memory_utilization: 2e-1, env: {A: '1e3', B: 语音}}\n"


@pytest.mark.parametrize(
    "naming",
    [
        "base_config: ../bases/base.yaml",
        "base_config: {folder}/bases/base.yaml",
        "<<: {{base_config: ../bases/base.yaml}}",
    ],
)
@pytest.mark.parametrize("spelling", ["--deploy-config {file}", "--deploy_config={file}"])
def test_copies_mean_what_was_checked_and_need_no_file_of_the_user(tmp_path, naming, spelling):
    base, file, role_folder = tmp_path / "bases/base.yaml", tmp_path / "own/deploy.yaml", tmp_path / "role"
    for folder in (base.parent, file.parent, role_folder):
        folder.mkdir()
    base.write_text(BASE)
    file.write_text(f"\ufeff{naming.format(folder=tmp_path)}\n{STAGES}", newline="\r\n")
    checked = check(serve_flags=[TTS, "--omni", *spelling.format(file=file).split(" ", 1)])
    base.unlink()
    file.unlink()

    (server,) = with_checked_files(describe(checked, LayoutOptions()), checked).processes
    for name, text in server.files.items():
        (role_folder / name).write_text(text)
    copy = value_of("--deploy-config", server.argv).replace("$TMPDIR", str(role_folder))
    assert str(tmp_path) not in " ".join(server.argv)
    assert check(serve_flags=[TTS, "--omni", "--deploy-config", copy]).plan.stages == checked.plan.stages
    assert checked.plan.stages[0].engine_args["max_num_seqs"] == 7


def test_bundled_file_is_left_to_the_engine():
    checked = check(serve_flags=[TTS, "--omni", "--deploy-config", "qwen3_tts.yaml"])
    lineup = describe(checked, LayoutOptions())
    assert with_checked_files(lineup, checked) == lineup
