"""What a start of `serve` keeps from the last one of its name, as after a restart by systemd."""

import shutil

from omni_launch.state.runs import Run
from tests.engine.deployment import free_port, wait_for
from tests.omni_launch.cli.test_apply import pytestmark  # noqa: F401
from tests.omni_launch.deploys import TTS

NAME = "qwen3-tts-12hz-1.7b-customvoice"


def serve(bench, *flags, name="run", port=None):
    named = ["--name", name] if name == "run" else []
    options = ["--port", port or bench.port, "--platform", "cuda", "--no-preflight", "--grace", "0.3"]
    launcher = bench.serve(TTS, *options, *named, *flags, env={"HF_HUB_OFFLINE": "1"})

    def is_ready():
        run = Run(name)
        return run.is_live() and run.launcher()[0] == launcher.pid and run.status().state == "ready"

    wait_for(lambda: launcher.poll() is not None or is_ready(), "the launcher to serve or give up")
    return launcher


def stop(launcher):
    launcher.terminate()
    assert launcher.wait(120) == 0


def test_restart_never_drops_an_applied_key_and_says_what_else_it_drops(bench):
    first = serve(bench)
    assert bench.cli("apply", "--api-key", "key-secret", "--max-num-seqs", "3", "--allow-downtime").exit_code == 0
    (bench.folder / "home").rename(bench.folder / "deleted")
    assert bench.cli("restart", "server").exit_code == 0
    shutil.rmtree(bench.folder / "deleted")
    stop(first)

    starts = len(bench.lines("head.settings"))
    assert serve(bench).poll() == 1
    assert "Give it what was applied for --api-key" in bench.output()
    assert len(bench.lines("head.settings")) == starts

    stop(serve(bench, "--api-key", "key-secret"))
    assert "applied to run:\n  --max-num-seqs: 3 was applied, and this start has none\n" in bench.output()
    (Run("run").folder / "applied.json").write_text("{")
    assert serve(bench).poll() == 1
    assert "Cannot read what was last applied" in bench.output()
    stop(serve(bench, "--forget-applied"))
    assert Run("run").applied() is None


def test_a_failed_apply_is_not_remembered(bench):
    serve(bench)
    (bench.folder / "head.doomed").write_text("key-secret")
    assert bench.cli("apply", "--api-key", "key-secret", "--allow-downtime").exit_code == 1
    assert Run("run").applied() is None


def test_a_numbered_run_is_held_to_its_key_under_another_number(bench):
    other, numbered = serve(bench, name=NAME, port=free_port()), serve(bench, name=f"{NAME}-2")
    assert bench.cli("apply", f"{NAME}-2", "--api-key", "key-secret", "--allow-downtime").exit_code == 0
    stop(other)
    stop(numbered)
    assert serve(bench, name=NAME).poll() == 1
    assert "less protection" in bench.output()
