"""`status`, `logs`, `stop` and `restart`, and the status port."""

import json
import subprocess
import sys

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from omni_launch.contracts.errors import LaunchError
from omni_launch.state.logs import LogReader, LogWriter, scrubber
from omni_launch.state.runs import Run, claim_run, default_name
from omni_launch.supervise.status_port import serve_status
from tests.engine.deployment import free_port


def test_one_run_needs_no_name(bench):
    launcher = bench.launch(bench.split(["a", "b"]))
    bench.wait("ready")

    status = json.loads(bench.cli("status", "--format", "json").stdout)
    assert (status["name"], status["state"], status["url"]) == ("run", "ready", f"http://127.0.0.1:{bench.port}")
    assert [(role["name"], role["stage_id"], role["state"], role["restarts"]) for role in status["roles"]] == [
        ("head", None, "ready", 0),
        ("a", 0, "ready", 0),
        ("b", 0, "ready", 0),
    ]
    assert status["roles"][1]["pid"] == bench.processes("a", "leader")[0][0]
    table = bench.cli("status").stdout.splitlines()
    assert table[0] == f"run: ready at http://127.0.0.1:{bench.port}"
    assert table[3].split() == ["a", "0", "ready", str(status["roles"][1]["pid"]), "0"]

    assert bench.cli("logs", "a").stdout.splitlines()[1].startswith("arguments ['--headless'")
    assert bench.cli("logs", "run", "a", "-n", "1").stdout.endswith("] ready\n")
    everything = bench.cli("logs", "run").stdout
    assert {line.split(" | ")[0] for line in everything.splitlines()} == {"head", "a", "b"}
    assert "/health" not in everything

    assert bench.cli("restart", "b").stdout == "b is ready again.\n"
    assert bench.restarts() == {"head": 0, "a": 0, "b": 1}
    assert bench.cli("restart", "run", "head").exit_code == 0
    assert bench.restarts() == {"head": 1, "a": 1, "b": 2}
    assert "its roles are: head, a, b" in bench.cli("restart", "../c").stderr

    paths = (bench.folder / "home", *(bench.folder / "home").rglob("*"))
    assert [path for path in paths if path.stat().st_mode & 0o077] == []

    assert bench.cli("stop").stdout == "run has stopped.\n"
    assert bench.leftovers() == []
    assert launcher.wait(120) == 0
    assert bench.cli("status").stdout.startswith("run: stopped\n")
    assert "Run run is stopped" in bench.cli("restart", "a").stderr
    assert bench.cli("stop").exit_code == 0


def test_several_runs_are_told_apart_by_name(bench):
    first = bench.launch(bench.single(), "first")
    bench.port = free_port()
    bench.launch(bench.single(), "second")
    bench.wait("ready", "first")
    bench.wait("ready", "second")

    assert "several runs, so name one: first, second" in bench.cli("stop").stderr
    assert "the runs are: first, second" in bench.cli("status", "third").stderr
    assert bench.cli("status").stdout.count(": ready at") == 2
    with pytest.raises(LaunchError, match="first is still going"), claim_run("first", exact=True):
        pass
    with claim_run("first", exact=False) as run:
        assert run.name == "first-2"

    assert bench.cli("stop", "first").exit_code == first.wait(120) == 0
    assert json.loads(bench.cli("status", "--format", "json").stdout)["name"] == "second"
    runs = json.loads(bench.cli("status", "--all", "--format", "json").stdout)["runs"]
    assert [run["state"] for run in runs] == ["stopped", "ready"]


def test_following_a_log_ends_with_the_run(bench):
    launcher = bench.launch(bench.single(), max_restarts=0)
    bench.wait("ready")
    command = [sys.executable, "-m", "omni_launch", "logs", "-f"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
        assert "started as pid" in follower.stdout.readline()
        bench.commit("exit", "head")
        rest = follower.stdout.read()
    assert (follower.returncode, launcher.wait(120)) == (0, 1)
    assert rest.count("committing exit") == 1
    assert rest.endswith("exited with code 0\n")


def test_status_port_follows_the_truth(bench):
    port = free_port()
    bench.set("stage.hold")
    with (
        bench.supervise(bench.split()) as (supervisor, _),
        serve_status("127.0.0.1", port, supervisor),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client,
    ):

        def codes():
            return [client.get(path).status_code for path in ("/ready", "/live", "/status", "/v1/models")]

        assert codes() == [503, 200, 200, 404]
        bench.unset("stage.hold")
        bench.wait("ready")
        assert codes() == [200, 200, 200, 404]

        bench.set("stage.hold", "head.wedged")
        bench.signal("stage", "engine")
        bench.wait("degraded", stage=1)
        assert client.get(f"http://127.0.0.1:{bench.port}/health").status_code == 200
        assert codes() == [503, 200, 200, 404]
        samples = {
            (sample.name, *sorted(sample.labels.values())): sample.value
            for family in text_string_to_metric_families(client.get("/metrics").text)
            for sample in family.samples
        }
        assert samples["omni_launch_ready", "run"] == 0
        assert samples["omni_launch_state", "degraded", "run"] == 1
        assert samples["omni_launch_role_ready", "head", "run"] == 1
        assert samples["omni_launch_role_restarts_total", "run", "stage"] == 1
        with pytest.raises(LaunchError, match="--status-port"), serve_status("127.0.0.1", port, supervisor):
            pass


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"state_version": 2}', '{"state_version": 1, "launcher": 3}'])
@pytest.mark.parametrize("command", ["status", "logs", "stop"])
def test_unreadable_state_is_named(bench, command, content):
    path = Run("old").folder / "state.json"
    path.parent.mkdir(parents=True)
    path.write_text(content)
    result = bench.cli(command)
    assert result.exit_code == 1
    assert str(path) in result.stderr


@pytest.mark.parametrize("name", ["../x", "", ".hidden", "a b", "x" * 81])
def test_bad_run_name_is_refused(bench, name):
    assert "cannot name a run" in bench.cli("stop", "--", name).stderr


def test_no_runs(bench):
    result = bench.cli("status")
    assert result.exit_code == 1
    assert "There are no runs" in result.stderr


@pytest.mark.parametrize(
    ("model", "name"),
    [("Qwen/Qwen3-TTS-0.6B", "qwen3-tts-0.6b"), ("/models/my model/", "my-model"), (".", "run"), ("模型", "run")],
)
def test_default_name(model, name):
    assert default_name(model) == name


def test_log_is_bounded_and_a_reader_follows_it_across_rotations(tmp_path):
    writer, reader, seen = LogWriter(tmp_path / "role.log", max_bytes=100), LogReader(tmp_path / "role.log"), []
    lines = [f"line {number}" for number in range(200)]
    for start in range(0, 200, 4):
        writer.write(lines[start : start + 4])
        seen += reader.new_lines()
    assert seen == lines
    writer.write([*lines, "x" * 500])
    assert [path.stat().st_size <= 100 for path in tmp_path.iterdir()] == [True, True]


def test_scrubber_masks_credentials_and_spares_the_rest():
    scrub = scrubber(["sk-long-secret", "1", "back\\slash-key", ""])
    assert scrub("\x1b[32mkeys\x1b[0m ['sk-long-secret', '1', 'back\\\\slash-key'] at 127.0.0.1") == (
        "keys ['***', '***', '***'] at 127.0.0.1"
    )
