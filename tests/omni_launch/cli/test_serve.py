"""`omni-launch serve` from its command line to its exit code, with the stand-in as `vllm`."""

import json
import os
import pty
import shutil
import signal
import sysconfig
from contextlib import suppress

import httpx
import pytest

from omni_launch.machine import proc
from tests.engine.deployment import free_port, wait_for
from tests.omni_config.memory.stubs import token_weights

pytestmark = pytest.mark.skipif(
    shutil.which("vllm", path=sysconfig.get_path("scripts")) is not None, reason="the real engine would be started"
)


@pytest.fixture
def model(bench):
    """The arguments that serve a text model on CPU."""
    folder = bench.folder / "Tiny Model"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", "architectures": ["LlamaForCausalLM"]}))
    token_weights(folder)
    return [folder, "--platform", "cpu", "--host", "127.0.0.1", "--port", bench.port]


def test_split_deployment_serves_keeps_credentials_out_and_stops_on_sigint(bench, model):
    status_port = free_port()
    options = ["--layout", "split", "--api-key", "key-secret", "--status-port", status_port, "--echo-logs"]
    launcher = bench.serve(*model, *options, env={"HF_TOKEN": "hub-secret"})

    wait_for(lambda: f"tiny-model is ready at http://127.0.0.1:{bench.port}" in bench.output(), "the URL")
    ready = httpx.get(f"http://127.0.0.1:{status_port}/ready", trust_env=False, timeout=120)
    assert ready.json()["name"] == "tiny-model"
    assert b"torch" not in proc.read(f"{launcher.pid}/maps")
    assert r"api-key:\n- ***" in bench.cli("logs", "stage-0").stdout
    assert "stage-0 | arguments" in bench.output()
    written = [path.read_text() for path in (bench.folder / "home").rglob("*") if path.is_file()]
    assert [text for text in [bench.output(), *written] if "-secret" in text] == []

    launcher.send_signal(signal.SIGINT)
    assert launcher.wait(120) == 0
    assert bench.leftovers() == []


@pytest.mark.parametrize(("switches", "code"), [([], 0), (["head.broken"], 1)])
def test_smoke_option_starts_validates_and_stops(bench, model, switches, code):
    bench.set(*switches)
    assert bench.serve(*model, "--uds", bench.folder / "s", "--smoke").wait(120) == code
    assert (bench.folder / "requests").read_text().count("/v1/chat/completions") == 4
    assert not (bench.folder / "s").exists()
    assert bench.leftovers() == []


def test_terminal_gets_a_live_table_and_restart_never_ends_at_the_first_failure(bench, model):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    seen = bytearray()

    def shows(text):
        with suppress(OSError):
            seen.extend(os.read(screen, 65536))
        return text in seen

    bench.set("head.hold")
    launcher = bench.serve(*model, "--restart", "never", env={"TERM": "xterm"}, stdout=terminal, stderr=terminal)
    wait_for(lambda: shows(b"RESTARTS") and shows(b"loading"), "the table")
    bench.commit("exit", "head")
    wait_for(lambda: shows(b"tiny-model failed: server exited with code 0."), "the cause")
    assert launcher.wait(120) == 1
    assert len(bench.processes("head", "leader")) == 1
    os.close(screen)
    os.close(terminal)


def test_port_of_a_run_that_is_not_listening_yet_counts_as_taken_in_any_state_folder(bench, model, monkeypatch):
    bench.set("head.hold")
    bench.serve(*model, "--name", "first")
    bench.wait("starting", "first")
    monkeypatch.setenv("OMNI_LAUNCH_HOME", str(bench.folder / "another-home"))

    assert bench.serve(*model, "--name", "second", name="second").wait(120) == 1
    assert f"Port {bench.port} is already in use by a run" in bench.output("second")
    assert "There is no run named second" in bench.cli("status", "second").stderr


def test_missing_engine_gets_one_sentence(bench, model, monkeypatch):
    monkeypatch.setenv("PATH", str(bench.temp))
    result = bench.cli("serve", *model)
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: vLLM-Omni is not installed here: run `pip install '.[serve]'`")
    assert result.stderr.count("\n") == 1
