"""Every private name that omni_live uses, at work in the installed release."""

import asyncio
import json
import time
from unittest.mock import Mock

import httpx
import pytest

from omni_live.router import Router
from tests.engine.deployment import deployment, free_port, wait_for
from tests.engine.live.load import CLIENTS, Load, draw, pids, split_run, stage_process, succeed
from tests.engine.models import tiny


def test_diffusion_replicas_are_retired_and_a_dead_one_does_not_take_the_service_away(tmp_path):
    port = free_port()
    # Without the plugin, the frontend would route to a dead replica for as long as this.
    options = ["--status-port", port, "--omni-heartbeat-timeout", 3600]
    with split_run(tmp_path, "image", *options, num_replicas=2, devices="0,1") as (served, _):
        assert "omni_live" not in served.output()
        frontend = pids(served)["frontend"]
        wave = ["--concurrency", 8, "--extra", '{"size": "64x64"}', "--format", "json"]
        (stage,) = json.loads(succeed(served, "smoke", *wave))["stages"]
        assert (stage["requests"], stage["compute_s"] > 0, stage["queue_s"] > 0) == (8, True, True)
        with Load(served, "image") as load:
            succeed(served, "restart", "stage-0-r0")
            load.await_more()
            assert load.failures == []

            stage_process(served, "stage-0-r1").kill()
            served.wait_state("degraded")
            assert httpx.get(f"http://127.0.0.1:{port}/serving", trust_env=False, timeout=120).status_code == 200
            served.wait_state("ready")
            load.await_more()
        assert len(load.failures) <= CLIENTS

        # With no replica left for a while, the frontend still takes the new ones.
        for role in ("stage-0-r0", "stage-0-r1"):
            stage_process(served, role).kill()
        served.wait_state("degraded")
        served.post("/v1/images/generations", {"prompt": "a cat", "size": "64x64", "num_inference_steps": 2})
        wait_for(lambda: [role["restarts"] for role in served.wait_state("ready")["roles"]] == [0, 2, 2], "both", 400)
        draw(served)
        assert pids(served)["frontend"] == frontend


def test_a_request_to_a_dead_diffusion_replica_fails_and_its_abort_does_not():
    from vllm.v1.engine.exceptions import EngineDeadError
    from vllm_omni.diffusion.stage_diffusion_client import StageDiffusionClient
    from vllm_omni.inputs.data import OmniDiffusionSamplingParams

    requests, responses = (f"tcp://127.0.0.1:{free_port()}" for _ in range(2))
    router = Router()
    client = router._note_client(StageDiffusionClient.from_addresses(Mock(), requests, responses), None)
    router.obey({"drop": [requests]})
    try:
        with pytest.raises(EngineDeadError):
            asyncio.run(client.add_request_async("one", "a cat", OmniDiffusionSamplingParams()))
        asyncio.run(client.abort_requests_async(["one"]))
    finally:
        client.shutdown()


def test_llm_replica_is_retired_and_a_sleeping_engine_is_left_alone(tmp_path):
    # Without the access log, only the plugin can tell that the engine sleeps.
    options = ["--probe-interval", 0.2, "--probe-timeout", 5, "--disable-uvicorn-access-log"]
    with split_run(tmp_path, "text", *options) as (served, _):
        with Load(served, "text") as load:
            succeed(served, "restart", "stage-0")
            load.await_more()
        assert load.failures == []

        before = pids(served)
        response = served.post("/v1/omni/sleep", {"stage_ids": [0], "level": 0})
        assert response.status_code == 200, response.text
        wait_for(lambda: not served.status()["serving"], "the launcher to notice")
        time.sleep(10)  # Twice as long as the probe would need for its verdict.
        assert (served.status()["state"], pids(served)) == ("ready", before)


def test_launcher_of_a_stage_alone_reports_its_dead_replica():
    shared = [tiny("image"), "--omni-master-address", "127.0.0.1", "--omni-master-port", free_port()]
    shared += ["--restart", "on-failure"]
    headless = [*shared, "--stage-id", "0", "--headless"]
    with (
        deployment(*shared, "--stage-id", "none", "--omni-heartbeat-timeout", 3600, wait=False) as frontend,
        deployment(*headless, wait=False) as first,
    ):
        frontend.wait_state("ready")
        with deployment(*headless), Load(frontend, "image") as load:
            stage_process(first, "stage-0").kill()
            wait_for(lambda: first.wait_state("ready")["roles"][0]["restarts"], "the restart")
            load.await_more()
        assert len(load.failures) <= CLIENTS
        assert frontend.role("frontend")["restarts"] == 0
