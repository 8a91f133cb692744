"""The supervisor on the real engine. Starting one is slow, so each test follows a deployment through several events."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.engine.deployment import deployment, free_port, wait_for
from tests.engine.footprint import Footprint
from tests.engine.models import tiny

IMAGE = {"prompt": "a cat", "size": "64x64", "num_inference_steps": 2}
API_KEY = "key-that-no-log-may-hold"


def complete(served, tokens=4):
    body = {"messages": [{"role": "user", "content": "hi"}], "max_tokens": tokens, "ignore_eos": True}
    response = served.post("/v1/chat/completions", body)
    assert response.status_code == 200, response.text
    return response.json()["usage"]["completion_tokens"]


def draw(served):
    response = served.post("/v1/images/generations", IMAGE)
    assert response.status_code == 200, response.text
    return response.json()["data"][0]["b64_json"]


def test_two_replicas_serve_survive_a_killed_engine_and_drain():
    overrides = json.dumps({"0": {"num_replicas": 2, "devices": "0,1", "env": {"STAGE_NOTE": "applied"}}})
    arguments = ["--layout", "split", "--stage-overrides", overrides, "--restart", "on-failure", "--grace", "3"]
    with deployment(tiny("text"), *arguments, env={"CUDA_VISIBLE_DEVICES": "4,6"}) as served:
        assert [role["name"] for role in served.status()["roles"]] == ["frontend", "stage-0-r0", "stage-0-r1"]
        engines = [
            next(
                child for child in psutil.Process(served.role(name)["pid"]).children() if "VLLM::" in child.cmdline()[0]
            )
            for name in ("stage-0-r0", "stage-0-r1")
        ]
        assert [engine.environ()["CUDA_VISIBLE_DEVICES"] for engine in engines] == ["4", "6"]
        assert [engine.environ()["STAGE_NOTE"] for engine in engines] == ["applied", "applied"]
        assert [complete(served) for _ in range(8)] == [4] * 8

        engines[1].kill()
        assert "stage-0-r1 lost its VLLM::" in served.wait_state("degraded")["reason"]
        status = served.wait_state("ready")
        assert [role["restarts"] for role in status["roles"]] == [0, 0, 1]
        assert [complete(served) for _ in range(8)] == [4] * 8

        footprint = Footprint(served)
        frontend = psutil.Process(served.role("frontend")["pid"])
        with ThreadPoolExecutor() as pool:
            answer = pool.submit(complete, served, 400)
            wait_for(
                lambda: any(each.laddr.port == served.port and each.raddr for each in frontend.net_connections("tcp")),
                "the request",
            )
            served.process.terminate()
            assert answer.result() == 400
        assert served.process.wait(90) == 0
        assert footprint.left() == []


def test_separate_invocations_form_one_deployment_and_rejoin_a_new_frontend():
    shared = [tiny("image"), "--omni-master-address", "127.0.0.1", "--omni-master-port", free_port()]
    shared += ["--restart", "on-failure", "--grace", "2"]
    with (
        deployment(*shared, "--stage-id", "NONE", wait=False) as frontend,
        deployment(*shared, "--stage-id", "0", "--headless", wait=False) as stage,
    ):
        frontend.wait_state("ready")
        stage.wait_state("ready")
        assert draw(frontend)

        assert frontend.cli("restart", "frontend").returncode == 0
        assert stage.wait_state("ready")["roles"][0]["restarts"] == 1
        assert draw(frontend)


def test_killed_launcher_leaves_nothing_and_the_same_command_starts_again(tmp_path):
    (private := tmp_path / "private.yaml").write_text(f"api-key: {API_KEY}\nhf-token: {API_KEY}-hub\n")
    # The mp executor adds a worker process and its shared memory.
    arguments = ["--distributed-executor-backend", "mp", "--config", private, "--grace", "5"]
    with deployment(tiny("image"), *arguments) as served:
        footprint = Footprint(served)
        assert any("/dev/shm/psm_" in path for path in footprint.files)
        assert served.post("/v1/images/generations", IMAGE).status_code == 401
        assert not [it for it in psutil.process_iter(["cmdline"]) if API_KEY in " ".join(it.info["cmdline"] or [])]
        first_pid = served.role("server")["pid"]

        served.process.send_signal(signal.SIGKILL)
        served.process.wait()
        wait_for(lambda: not footprint.left(), "the guardian to clean up")
        assert json.loads(served.cli("status", "--format", "json").stdout)["state"] == "failed"

        served.start()
        served.wait_state("ready")
        previous = served.cli("logs", "--previous").stdout
        assert f"started as pid {first_pid}" in previous
        assert "Application startup complete" in previous
        assert previous.endswith("test failed: the launcher was killed.\n")
        assert (
            served.cli("smoke", "--api-key", API_KEY, "--concurrency", "1", "--extra", json.dumps(IMAGE)).returncode
            == 0
        )
        assert served.cli("stop").returncode == 0
        assert served.process.wait(10) == 0
        assert not [path for path in served.home.rglob("*") if path.is_file() and API_KEY in path.read_text()]
