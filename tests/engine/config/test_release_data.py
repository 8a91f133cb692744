import subprocess
import sys
from pathlib import Path

from omni_config.releases.release import data_folder


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_shipped_data_is_what_sync_extracts(tmp_path, target):
    command = Path(sys.executable).with_name("omni-config")
    done = subprocess.run([command, "sync", "-o", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    fresh, shipped = contents(tmp_path / target), contents(data_folder("pipelines") / target)
    stale = sorted(name for name in fresh | shipped if fresh.get(name) != shipped.get(name))
    assert stale == [], f"run `make sync TARGET={target}`"
