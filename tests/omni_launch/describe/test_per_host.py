import json
import shlex
import subprocess
import sys

import pytest

from omni_config import compile_plan
from tests.omni_launch.deploys import APART, TTS, tts_file, value_of


@pytest.fixture
def arguments(tmp_path):
    return [TTS, "--deploy-config", tts_file(tmp_path, second={"devices": "0"})]


def dry_run(bench, *arguments):
    result = bench.cli("serve", *arguments, "--dry-run", "--format", "json")
    assert result.exit_code == 0, result.output
    return {process["name"]: process for process in json.loads(result.stdout)["processes"]}


def test_every_role_has_its_host_and_meets_at_the_frontends(bench, arguments, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4")
    processes = dry_run(bench, *arguments, *APART)
    hosts = {name: process["host"] for name, process in processes.items()}
    assert hosts == {"frontend": "host-a", "stage-0": "host-a", "stage-1": "host-b"}
    for process in processes.values():
        assert value_of("--omni-master-address", process["argv"]) == "host-a"
        assert value_of("--omni-master-port", process["argv"]) == "26000"
        assert "CUDA_VISIBLE_DEVICES" not in process["env"]


def test_the_printed_commands_add_up_to_the_whole(bench, arguments):
    command = [sys.executable, "-m", "omni_launch", "serve", *arguments, *APART, "--dry-run", "--format", "text"]
    text = subprocess.run([*command, "--api-key", "hunter2"], capture_output=True, text=True, check=True).stdout
    assert "hunter2" not in text
    commands = [shlex.split(line) for line in text.splitlines() if line.startswith("omni-launch ")]
    shares = [dry_run(bench, *command[2:]) for command in commands]
    assert [list(share) for share in shares] == [["frontend", "stage-0"], ["stage-1"]]
    assert shares[0] | shares[1] == dry_run(bench, *arguments, *APART, "--api-key", "hunter2")


@pytest.mark.parametrize(("typed", "added"), [({}, "mp"), ({"distributed_executor_backend": "ray"}, None)])
def test_the_frontend_is_told_the_executor_of_a_stage_whose_gpus_it_lacks(bench, tmp_path, typed, added):
    file = tts_file(tmp_path, second={"devices": "0,1", "tensor_parallel_size": 2, **typed})
    argv = dry_run(bench, TTS, "--deploy-config", file, *APART)["frontend"]["argv"]
    overrides = json.loads(value_of("--stage-overrides", argv)) if "--stage-overrides" in argv else None
    assert overrides == (added and {"1": {"distributed_executor_backend": added}})


def test_a_saved_plan_keeps_its_placement(bench, tmp_path):
    saved = tmp_path / "plan.json"
    saved.write_text(compile_plan(model=TTS, place=["frontend=edge", "0,1=gpu"]).to_json())
    assert [process["host"] for process in dry_run(bench, "--plan", saved).values()] == ["edge", "gpu", "gpu"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (APART, "add `--on-host` with host-a or host-b"),
        ((*APART, "--on-host", "host-c"), "`--on-host` takes host-a or host-b"),
        ((*APART, "--on-host", "host-a", "--omni-master-address", "0.0.0.0"), "0.0.0.0 cannot work"),
        ((*APART, "--layout", "single"), "`--place` names several"),
        (("--on-host", "host-a"), "add `--place"),
        (("--ray-cluster", "127.0.0.1:6379"), "goes with `--backend ray`"),
        ((*APART, "--on-host", "host-a", "--backend", "ray"), "takes no `--on-host`"),
    ],
)
def test_refusals(bench, arguments, flags, complaint):
    result = bench.cli("serve", *arguments, *flags)
    assert result.exit_code != 0
    assert complaint in result.stderr


def test_shared_memory_across_hosts_prints_no_command(bench):
    result = bench.cli("serve", TTS, *APART, "--dry-run")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "shared-memory-across-hosts" in result.stderr


@pytest.mark.parametrize(
    ("address", "complaint"), [("127.0.1.1", "no other host can reach"), (None, "no IPv4 address")]
)
def test_a_frontend_name_that_cannot_work_is_refused(bench, arguments, monkeypatch, address, complaint):
    def resolve(name):
        if address is None:
            raise OSError
        return address

    monkeypatch.setattr("socket.gethostbyname", resolve)
    result = bench.cli("serve", *arguments, *APART, "--on-host", "host-a")
    assert result.exit_code == 1
    assert complaint in result.stderr


def test_the_shares_of_two_hosts_form_one_deployment(bench, arguments):
    shared = [*arguments, *APART, "--no-preflight", "--host", "127.0.0.1", "--port", bench.port]
    shared += ["--omni-master-address", "127.0.0.1", "--omni-master-port", bench.master_port]
    launchers = [
        bench.serve(*shared, "--on-host", host, "--name", host, name=host, env={"STANDIN_REPLICAS": "2"})
        for host in ("host-a", "host-b")
    ]
    assert [role.name for role in bench.wait("ready", "host-a").roles] == ["frontend", "stage-0"]
    assert [role.name for role in bench.wait("ready", "host-b").roles] == ["stage-1"]
    for launcher in launchers:
        launcher.terminate()
    assert [launcher.wait(120) for launcher in launchers] == [0, 0]
    assert bench.leftovers() == []
