"""Opens what the first release stored. Never regenerate `version_1`: it stands for the files that users have."""

import json
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import yaml
from click.testing import CliRunner

from omni_config import check, compile_plan, load_plan
from omni_launch.cli import main
from omni_launch.machine import proc
from tests.omni_config.memory.stubs import token_weights
from tests.stored.surface import surface

STORED = Path(__file__).with_name("version_1")


def test_plan_opens_whole():
    stored = json.loads((STORED / "plan.json").read_text())
    read = json.loads(load_plan(STORED / "plan.json").to_json())
    assert {key: read[key] for key in stored} == stored


def test_pipeline_entry_opens_whole():
    plan = compile_plan(pipeline="my_tts", pipelines=[STORED / "entries"])
    assert plan.pipeline_entry == yaml.safe_load((STORED / "entries" / "my_tts.yaml").read_text())
    assert plan.stages == compile_plan(pipeline="qwen3_tts").stages


def test_synced_release_resolves_and_checks(tmp_path):
    with tarfile.open(STORED / "synced.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (tmp_path / "0.30.0").rename(tmp_path / "0.30.1")
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text('{"model_type": "qwen3_tts"}')
    token_weights(tmp_path / "model", "qwen3_tts")
    (tmp_path / "deploy").write_text("pipeline: voxcpm2\nstages: [{stage_id: 0, max_num_seq: 8}]\n")
    synced = {"target": "0.30.1", "pipelines": [tmp_path]}

    result = check(model=str(tmp_path / "model"), gpus="1x80", **synced)
    assert result.ok
    assert result.plan.stages == compile_plan(pipeline="qwen3_tts", target="0.30.0").stages
    assert [finding.rule for finding in check(tmp_path / "deploy", **synced).findings] == ["unknown-key"]


def test_run_state_opens_whole(tmp_path):
    shutil.copytree(STORED / "run", tmp_path / "runs" / "voice")
    stored = json.loads((STORED / "run" / "state.json").read_text())["status"]
    result = CliRunner().invoke(main, ["status", "voice", "--format=json"], env={"OMNI_LAUNCH_HOME": str(tmp_path)})
    shown = json.loads(result.stdout)
    assert (shown["name"], shown["url"]) == (stored["name"], stored["url"])
    lasting = ("name", "stage_id", "restarts", "host")
    assert [[role[key] for key in lasting] for role in shown["roles"]] == [
        [role[key] for key in lasting] for role in stored["roles"]
    ]


def test_ledger_still_ends_what_it_records(tmp_path):
    (path,) = (STORED / "run").glob("ledger-*.json")
    ledger, temporary = json.loads(path.read_text()), tmp_path / "omni-role"
    temporary.mkdir()
    with subprocess.Popen(["sleep", "300"], start_new_session=True) as child:
        try:
            # The ledger is of another boot, so its first role is pointed at a process that lives now.
            live = {"leader": child.pid, "processes": [[child.pid, proc.stat(child.pid).started]]}
            role = ledger["roles"][0] | live | {"temp_dir": str(temporary)}
            (tmp_path / path.name).write_text(json.dumps(ledger | {"machine": proc.machine_id(), "roles": [role]}))
            guardian = [sys.executable, "-m", "omni_launch.machine.guardian", tmp_path / path.name]
            subprocess.run(guardian, stdin=subprocess.DEVNULL, check=True)
            assert child.poll() in (-signal.SIGTERM, -signal.SIGKILL)
        finally:
            child.kill()
    assert list(tmp_path.iterdir()) == []


def test_public_names_are_all_still_there():
    assert set((STORED / "public_names.txt").read_text().splitlines()) - surface() == set()
