import sys

from click.testing import CliRunner

from omni_cpu.checkpoints.__main__ import main


def build(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_folder_that_holds_something_is_left_alone(tmp_path):
    (tmp_path / "config.json").write_text("mine")
    result = build("text", tmp_path)
    assert (result.exit_code, result.stderr) == (1, f"Error: {tmp_path} is not empty; name a new folder\n")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_unknown_kind_lists_the_known_ones(tmp_path):
    result = build("video", tmp_path)
    assert result.exit_code == 2
    assert "'text', 'image', 'speech'" in result.stderr


def test_a_missing_engine_is_named_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = build("speech", tmp_path / "new")
    assert (result.exit_code, result.stderr) == (1, "Error: torch is missing; run this with the engine's Python\n")
    assert list(tmp_path.iterdir()) == []
