"""Deployments that share a machine never serve each other's requests."""

import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
from safetensors.torch import load_file, save_file

import omni_cpu
from omni_config import compile_plan
from tests.engine.deployment import deployment, free_port, other_server, wait_for
from tests.engine.models import tiny

# Both lead to the same first choice of a master port.
PORTS = (18000, 22000)
JOINING = ("--stage-id", "0", "--headless", "--omni-master-address", "127.0.0.1", "--omni-master-port")


def answers(served):
    body = {"messages": [{"role": "user", "content": "hi"}], "max_tokens": 8, "temperature": 0}
    return {served.post("/v1/chat/completions", body).json()["choices"][0]["message"]["content"] for _ in range(8)}


def master_port(served):
    command = psutil.Process(served.role("frontend")["pid"]).cmdline()
    return command[command.index("--omni-master-port") + 1]


@pytest.fixture(scope="module")
def neighbours(tmp_path_factory):
    """Two runs that start together, with other weights and state folders."""
    other = shutil.copytree(tiny("text"), tmp_path_factory.mktemp("other") / "tiny-text")
    weights = load_file(other / "model.safetensors")
    save_file({name: tensor.flip(0) for name, tensor in weights.items()}, other / "model.safetensors")
    with ExitStack() as stack:
        runs = [
            stack.enter_context(deployment(model, "--layout", "split", "--grace", "0", port=port, wait=False))
            for model, port in zip((tiny("text"), other), PORTS, strict=True)
        ]
        for served in runs:
            served.wait_state("ready")
        yield *runs, other


def test_each_answers_with_its_own_weights_whoever_asks_to_join(neighbours, tmp_path):
    first, second, other = neighbours
    ours, theirs = answers(first), answers(second)
    assert (len(ours), len(theirs), len(ours | theirs)) == (1, 1, 2)
    assert master_port(first) != master_port(second)

    with deployment(other, *JOINING, master_port(first), wait=False) as stranger:
        assert stranger.process.wait(400) == 1
        assert "refuses this replica, because its model.safetensors differs" in stranger.output()
    assert answers(first) == ours

    with deployment(shutil.copytree(other, tmp_path / "tiny-text"), *JOINING, master_port(second)):
        wait_for(lambda: second.logs("frontend").count("replica attached") == 2, "the second replica")
        assert answers(second) == theirs


def test_apply_does_not_take_another_server_for_its_own(neighbours):
    served, port = neighbours[0], free_port()
    before, change = answers(served), ("apply", "--port", port, "--allow-downtime")
    with other_server(port):
        refused = served.cli(*change)
    assert (refused.returncode, f"Port {port} is already in use" in refused.stderr) == (1, True)

    with ThreadPoolExecutor() as pool:
        applying = pool.submit(served.cli, *change)
        wait_for(lambda: "Applying a change" in served.output(), "the preflight to pass")
        with other_server(port) as asked:
            undone = applying.result()
    assert asked
    assert (undone.returncode, "The change was undone" in undone.stderr) == (1, True)
    assert answers(served) == before


@pytest.mark.matrix
def test_a_plain_headless_stage_joins_only_a_frontend_of_its_model(neighbours):
    first, second, _ = neighbours
    env = first.env | omni_cpu.environment(compile_plan(model=str(tiny("text")), platform="cpu"))
    command = ["vllm", "serve", tiny("text"), "--omni", *JOINING]
    with (
        subprocess.Popen([*command, master_port(first)], env=env, start_new_session=True) as welcome,
        subprocess.Popen([*command, master_port(second)], env=env, start_new_session=True) as stranger,
    ):
        try:
            wait_for(lambda: "refused a replica, because it runs another model" in second.logs("frontend"), "it", 400)
            wait_for(lambda: "Stage 0 replica 1 registered" in first.logs("frontend"), "the other", 400)
        finally:
            for process in (welcome, stranger):
                os.killpg(process.pid, signal.SIGKILL)
