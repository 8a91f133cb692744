"""The engine's figures in the split layout, and `smoke` and `tune` on top of them."""

import json
import signal
import subprocess
from contextlib import suppress

import httpx
import psutil

from omni_launch.contracts.metrics import parse_scrape, total
from tests.engine.deployment import LAUNCH, wait_for
from tests.engine.live.load import Load, running_settings, split_run, succeed

TUNE = ["tune", "--concurrency", "8", "--duration", "1", "-o"]


def scrape(served):
    return parse_scrape(httpx.get(f"{served.url}/metrics", trust_env=False, timeout=120).text)


def test_a_planted_limit_is_named_and_lifted_and_returns(tmp_path):
    with split_run(tmp_path, "text", max_num_seqs=1) as (served, settings):
        with Load(served, "text"):
            wait_for(lambda: total(scrape(served), "vllm:num_requests_waiting", "0"), "a waiting request to show")
            refused = served.cli(*TUNE, tmp_path / "unwritten.yaml")
            assert (refused.returncode, "other callers" in refused.stderr) == (1, True)
        wait_for(lambda: not total(scrape(served), "vllm:num_requests_running"), "the idle gauges to read 0")
        assert "StageRequestStats" not in served.logs("frontend")

        found = json.loads(succeed(served, "smoke", "--concurrency", 8, "--format", "json"))["bottleneck"]
        assert (found["stage_id"], found["setting"], found["value"]) == (0, "max_num_seqs", 1)
        assert found["place"].startswith(str(settings.path))

        # Whether the gain is beyond the noise depends on the machine; benchmarks/tuning.py measures that.
        output = succeed(served, *TUNE, tmp_path / "tuned.yaml")
        assert "[2] max_num_seqs: 8 on stage 0" in output
        assert (tmp_path / "tuned.yaml").exists() == ("    kept" in output)
        assert "--stage-overrides" not in running_command(served)
        assert "max_num_seqs: 1" in running_settings(served, "stage-0")

        succeed(served, "smoke")
        replicas = {series.replica for series in scrape(served) if series.name == "vllm:num_requests_running"}
        assert len(replicas) == 1

        command = [*LAUNCH, *TUNE, tmp_path / "interrupted.yaml"]
        with subprocess.Popen(command, env=served.env, stdout=subprocess.PIPE, text=True) as tuning:
            wait_for(lambda: "--stage-overrides" in running_command(served), "the second trial", 400)
            tuning.send_signal(signal.SIGINT)
            assert tuning.wait(400) == 1
        assert "--stage-overrides" not in running_command(served)
        assert not (tmp_path / "interrupted.yaml").exists()


def running_command(served):
    """That of each role that is there."""
    pids = [role["pid"] for role in served.status()["roles"] if role["pid"]]
    words = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            words += psutil.Process(pid).cmdline()
    return words
