"""How the flags of an `apply` join those of the run."""

import pytest

from omni_config import check
from omni_launch.launch.amended import amended
from omni_launch.launch.request import ServeRequest

RUNNING = ["model", "--config", "flags.yaml", "--max_num_seqs=4", "--enforce-eager"]


@pytest.mark.parametrize(
    ("flags", "without", "expected"),
    [
        ([], [], RUNNING),
        (["--max-num-seqs", "3"], [], ["model", "--config", "flags.yaml", "--enforce-eager", "--max-num-seqs", "3"]),
        ([], ["--max-num-seqs", "enforce-eager", "--config"], ["model"]),
        (["--model", "other", "--config", "b.yaml"], [], ["other", "--config", "b.yaml", *RUNNING[3:]]),
        (["--deploy-config", "here.yaml"], [], [*RUNNING, "--deploy-config", "{folder}/here.yaml"]),
        (["--deploy-config=here.yaml"], [], [*RUNNING, "--deploy-config={folder}/here.yaml"]),
        (["--model", "auto", "--dtype", "auto"], [], ["{folder}/auto", *RUNNING[1:], "--dtype", "auto"]),
    ],
)
def test_amended(tmp_path, flags, without, expected):
    (tmp_path / "here.yaml").touch()
    (tmp_path / "auto").mkdir()
    request = amended(ServeRequest(RUNNING), check(pipeline="qwen3_tts"), flags, without, None, str(tmp_path))
    assert request.serve_flags == [token.format(folder=tmp_path) for token in expected]
