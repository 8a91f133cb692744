"""The file that `tune` writes brings its values into force, and replaces nothing."""

import shlex

import pytest

from omni_config import check
from omni_config.model.settings import NewValue
from omni_launch.contracts.errors import LaunchError
from omni_launch.tune.output import require_new, write_overlay

MODEL = "Qwen/Qwen3-TTS-12Hz-1.7B-Base"
BASE = "pipeline: qwen3_tts\nstages:\n- {stage_id: 0, engine_args: {max_num_seqs: 1}, devices: '1'}\n- {stage_id: 1}\n"


@pytest.mark.parametrize(
    "flags",
    [
        ["--deploy-config", "base.yaml"],
        [],
        ["--deploy-config", "base.yaml", "--max-num-seqs", "1"],
        ["--stage-overrides", '{"0": {"max_num_seqs": 1, "enforce_eager": true}}'],
    ],
)
def test_it_changes_the_chosen_values_and_no_other(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base.yaml").write_text(BASE)
    running = check(serve_flags=[MODEL, "--omni", *flags], launched=True)
    overlay = running.overlay([NewValue(0, "max_num_seqs", 16, "It queued.")], ["A header."], tmp_path / "tuned.yaml")
    write_overlay("tuned.yaml", overlay.text)
    tuned = check(serve_flags=[MODEL, "--omni", *flags, *shlex.split(overlay.flags)], launched=True)
    before, after = ([(it.devices, it.engine_args) for it in result.plan.stages] for result in (running, tuned))
    assert after == [(before[0][0], before[0][1] | {"max_num_seqs": 16}), before[1]]
    assert "# It queued." in overlay.text


def test_an_existing_file_is_refused_before_and_after(tmp_path):
    (file := tmp_path / "deploy.yaml").write_text(BASE)
    with pytest.raises(LaunchError, match="exists already"):
        require_new(str(file))
    with pytest.raises(LaunchError, match="It would hold:\nmax_num_seqs: 2"):
        write_overlay(str(file), "max_num_seqs: 2\n")
    assert file.read_text() == BASE
