"""`omni-launch apply` against the real `serve`, with the stand-in as `vllm`."""

import json
import shutil
import signal
import subprocess
import sys
import sysconfig
from contextlib import closing

import pytest
import yaml

from omni_launch.machine.ports import HeldPorts
from omni_launch.state.runs import Run
from tests.engine.deployment import free_port, other_server, wait_for
from tests.omni_launch.deploys import TTS
from tests.omni_launch.standin.clients import post, steady_load

pytestmark = pytest.mark.skipif(
    shutil.which("vllm", path=sysconfig.get_path("scripts")) is not None, reason="the real engine would be started"
)


class Served:
    """Two stages, from a deploy file with a base."""

    def __init__(self, bench, *options, share=0.4):
        self.bench = bench
        self.base, self.file = bench.folder / "deploy-base.yaml", bench.folder / "deploy.yaml"
        stages = [{"stage_id": at, "devices": str(at), "gpu_memory_utilization": share} for at in (0, 1)]
        self.base.write_text(yaml.safe_dump({"pipeline": "qwen3_tts", "stages": stages}))
        self.edit({"max_num_seqs": 4}, {"max_num_seqs": 4})
        bench.set("plugin")
        arguments = [TTS, "--deploy-config", self.file, "--port", bench.port, "--name", "run", "--platform", "cuda"]
        options = options or ("--layout", "split")
        if share < 0.5:
            # The last stage's share reserves nothing, so without the sizes there is no room beside it.
            arguments += ["--gpus", "4x80"]
        env = {"STANDIN_REPLICAS": "2", "HF_HUB_OFFLINE": "1"}
        self.launcher = bench.serve(*arguments, "--no-preflight", "--grace", "0.3", *options, env=env)
        bench.wait("ready")
        self.first_pids = self.pids()

    def edit(self, *settings):
        stages = [{"stage_id": at, **values} for at, values in enumerate(settings)]
        self.file.write_text(yaml.safe_dump({"base_config": self.base.name, "stages": stages}))

    def pids(self):
        return {role.name: role.pid for role in Run("run").status().roles}

    def settings(self, role):
        """Of each start."""
        return [json.loads(line) for line in self.bench.lines(f"{role}.settings")]

    def apply(self, *arguments, code=0):
        result = self.bench.cli("apply", *arguments)
        assert result.exit_code == code, result.output
        return result.output

    def start_applying(self, *arguments):
        command = [sys.executable, "-m", "omni_launch", "apply", *arguments]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.bench.launchers.append(process)
        return process

    def reach_second_step(self):
        """Change both stages, and hold the second one's new replica while it loads."""
        self.edit({"max_num_seqs": 3}, {"max_num_seqs": 3})
        self.bench.set("stage-1.hold")
        applying = self.start_applying()
        wait_for(lambda: len(self.settings("stage-1")) == 2, "the second step")
        return applying


def read_until(process, text):
    assert any(text in line for line in process.stdout)


def test_changes_roll_out_without_a_failed_request_and_later_restarts_run_them(bench):
    run = Served(bench)
    with steady_load(bench) as answers:
        assert "The settings mean the same" in run.apply()
        run.edit({"max_num_seqs": 3}, {"max_num_seqs": 4})
        shown = run.apply("--dry-run")
        assert "- max_num_seqs: 4" in shown
        assert "+ max_num_seqs: 3" in shown
        assert "Steps:\n  1. Start a new stage-0, then retire the old one\n\n" in shown
        assert run.pids() == run.first_pids

        assert run.apply("run").endswith("The change is applied.\n")
        changed = run.pids()
        assert [name for name in changed if changed[name] != run.first_pids[name]] == ["stage-0"]

        assert "1. Add stage-1-r1" in run.apply("--stage-overrides", '{"1": {"num_replicas": 2, "devices": "1,2"}}')
        assert list(run.pids()) == ["frontend", "stage-0", "stage-1-r0", "stage-1-r1"]
        assert f"started as pid {changed['stage-1']}" in bench.cli("logs", "stage-1-r0").stdout
        assert "1. Retire stage-1-r1" in run.apply("--without", "stage-overrides")
        assert run.pids() == changed
    assert set(answers) == {200}

    run.file.write_text("stages: [")
    run.base.unlink()
    bench.signal("head", "leader")
    bench.wait("ready", frontend=1)
    for role in ("head", "stage-0"):
        assert "max_num_seqs: 3" in run.settings(role)[-1]
        assert "pipeline: qwen3_tts" in run.settings(role)[-1]
    assert bench.cli("stop").exit_code == 0
    assert bench.leftovers() == []


def test_refusals_change_nothing(bench):
    run = Served(bench)
    run.edit({"max_num_seqs": "many"})
    assert "deploy.yaml:" in (said := run.apply(code=1))
    assert said.endswith("Error: The check failed, so nothing was changed.\n")

    run.edit({"max_num_seqs": 3, "max_model_len": 2048, "default_sampling_params": {"temperature": 0.5}})
    said = run.apply("--api-key", "key-secret", code=1)
    for words in ("max_model_len of stage 0", "default_sampling_params.temperature of stage 0", "--allow-downtime"):
        assert words in said.rpartition("Error:")[2]
    assert "+ --api-key" in said
    assert "key-secret" not in said
    assert "1. Restart everything" in run.apply("--dry-run")

    assert "has no flag `--max-num-seq-z`" in run.apply("--max-num-seq-z", "3", code=1)
    assert "the run's name comes first" in run.apply("--max-num-seqs", "3", "run", code=1)
    assert "has no such flag" in run.apply("--without", "--dtype", code=1)
    assert "not started from a plan" in run.apply("--plan", "plan.json", code=1)
    assert run.pids() == run.first_pids


def test_full_restart_moves_the_port_and_keeps_a_new_credential_out_of_the_state(bench):
    run = Served(bench)
    bench.port = free_port()
    run.apply("--port", bench.port, "--api-key", "key-secret", "--allow-downtime")
    assert (Run("run").status().url, post(bench)) == (f"http://127.0.0.1:{bench.port}", 200)
    assert "key-secret" in run.settings("head")[-1]
    written = [path.read_text() for path in (bench.folder / "home").rglob("*") if path.is_file()]
    assert [text for text in [bench.output(), *written] if "key-secret" in text] == []


def test_a_taken_port_is_refused_and_one_taken_meanwhile_undoes_the_change(bench):
    run, port = Served(bench), free_port()
    with other_server(port):
        assert f"Port {port} is already in use" in run.apply("--port", port, "--allow-downtime", code=1)
    assert run.pids() == run.first_pids

    bench.set("head.hold")
    applying = run.start_applying("--port", str(port), "--allow-downtime")
    wait_for(lambda: len(run.settings("head")) == 2, "the new frontend")
    with other_server(port) as asked:
        wait_for(lambda: len(asked) >= 2, "the launcher to hear the other server twice")
        assert Run("run").status().state != "ready"
        bench.unset("head.hold")
        bench.signal("head", "leader", noticed=False)
        said = applying.communicate(timeout=120)[0]
    assert (applying.returncode, "The change was undone" in said, post(bench)) == (1, True, 200)
    with closing(HeldPorts()) as ports:
        assert ports.choose("--port", [bench.port, port]) == port


@pytest.mark.parametrize("share", [0.4, 0.9])
def test_failed_replica_undoes_the_steps_before_it(bench, share):
    run = Served(bench, "--layout", "split", "--restart", "never", share=share)
    run.edit({"max_num_seqs": 3}, {"max_num_seqs": 3})
    (bench.folder / "stage-1.doomed").write_text("max_num_seqs: 3")
    if share == 0.9:
        assert "no room for a second replica beside stage-0 and stage-1" in run.apply(code=1)
    with steady_load(bench) as answers:
        said = run.apply(*["--allow-downtime"] * (share == 0.9), code=1)
    assert "The new stage-1 exited with code 1" in said
    assert "The change was undone" in said
    assert ["max_num_seqs: 3" in each for each in run.settings("stage-0")] == [False, True, False]
    assert Run("run").status().state == "ready"
    if share == 0.4:
        assert (set(answers), run.pids()["stage-1"]) == ({200}, run.first_pids["stage-1"])


def test_single_layout_needs_downtime_and_goes_back_if_the_new_server_fails(bench):
    run = Served(bench, "--restart", "never")
    run.edit({"max_num_seqs": 3})
    assert "a run with --layout split need not" in run.apply(code=1)
    (bench.folder / "head.doomed").write_text("max_num_seqs: 3")
    assert "The change was undone" in run.apply("--allow-downtime", code=1)
    assert (post(bench), "max_num_seqs: 4" in run.settings("head")[-1]) == (200, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_apply_is_undone(bench, number):
    run = Served(bench)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # The tests may have inherited it as ignored.
    with steady_load(bench) as answers:
        applying = run.reach_second_step()
        signal.signal(signal.SIGINT, previous)
        applying.send_signal(number)
        wait_for(lambda: "The change was undone" in bench.output(), "the undoing")
    assert applying.wait(120) == (1 if number == signal.SIGINT else -number)
    assert set(answers) == {200}
    assert "max_num_seqs: 3" not in run.settings("stage-0")[-1]
    assert run.pids() == run.first_pids | {"stage-0": bench.processes("stage-0", "leader")[-1][0]}
    assert "+ max_num_seqs: 3" in run.apply("--dry-run")


def test_second_apply_waits_for_the_first_and_plans_against_its_result(bench):
    run = Served(bench)
    first, second = run.reach_second_step(), run.start_applying()
    read_until(second, "Waiting for another `apply`")
    bench.unset("stage-1.hold")
    assert (first.wait(120), second.wait(120)) == (0, 0)
    assert "The settings mean the same" in second.stdout.read()


def test_apply_during_a_recovery_waits_for_it(bench):
    run = Served(bench)
    bench.set("stage-1.hold")
    bench.signal("stage-1", "engine")
    bench.wait("degraded")
    run.edit({"max_num_seqs": 3}, {"max_num_seqs": 4})
    applying = run.start_applying()
    read_until(applying, "Waiting until the run is ready")
    assert len(run.settings("stage-0")) == 1
    bench.unset("stage-1.hold")
    assert applying.wait(120) == 0


def test_frontend_that_dies_halfway_comes_back_with_the_old_settings_everywhere(bench):
    run = Served(bench)
    applying = run.reach_second_step()
    bench.signal("head", "leader")
    assert "did so with the old settings" in applying.communicate(timeout=120)[0]
    bench.unset("stage-1.hold")
    assert [role.detail for role in bench.wait("ready", frontend=1).roles] == ["", "", ""]
    assert not any("max_num_seqs: 3" in run.settings(role)[-1] for role in ("head", "stage-0", "stage-1"))


def test_stop_halfway_leaves_nothing(bench):
    run = Served(bench)
    applying = run.reach_second_step()
    assert bench.cli("stop").exit_code == run.launcher.wait(120) == 0
    assert "Run run is stopping" in applying.communicate(timeout=120)[0]
    assert bench.leftovers() == []


def test_launcher_of_a_part_says_what_to_do(bench):
    arguments = ["--stage-id", "0", "--headless", "--omni-master-address", "127.0.0.1", "--omni-master-port"]
    bench.serve(TTS, *arguments, bench.master_port, "--no-preflight", "--name", "run", env={"HF_HUB_OFFLINE": "1"})
    bench.wait("starting")
    assert "`omni-launch stop` it on each host" in bench.cli("apply").stderr
