from pathlib import Path
from textwrap import dedent

import pytest

from omni_config.project.kinds import kind_of
from omni_config.project.readers.any_file import read_commands
from omni_config.project.tree import Tree


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files into an empty current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())

    return write


@pytest.fixture
def commands(write, tmp_path):
    """The commands of the first of some files."""

    def commands(name, text, others=None):
        write({name: text, **(others or {})})
        path = tmp_path / name
        content = path.read_bytes()
        return read_commands(kind_of(str(path), content), str(path), content, Tree(str(tmp_path)))

    return commands
