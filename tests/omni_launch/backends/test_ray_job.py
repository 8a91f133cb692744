"""What is asked of Ray. The tests that run it are in tests/engine/ray_backend."""

import json
import sys

import pytest

from omni_launch.backends.ray.job import RayJob
from omni_launch.backends.ray.resources import Bundle, RayNode, shortages, why_pending
from omni_launch.describe.layout import LayoutOptions
from omni_launch.launch.request import ServeRequest
from tests.omni_config.memory.stubs import token_weights
from tests.omni_launch.deploys import TTS, tts_file, value_of

NODES = [RayNode("10.0.0.1", "a.example", {"CPU": 8}), RayNode("10.0.0.2", "B", {"CPU": 2, "GPU": 2})]


def job(*flags, split=True, environ=None, **inputs):
    return RayJob.of(
        ServeRequest(list(map(str, flags)), **inputs).check(print), LayoutOptions(split=split, environ=environ or {})
    )


def bundle(node=None, **resources):
    return Bundle("ray-0", ("stage 0",), resources, node)


def test_each_group_is_a_bundle_whose_devices_count_from_zero(tmp_path):
    made = job(TTS, "--deploy-config", tts_file(tmp_path, second={"devices": "4,6", "num_replicas": 2}))
    assert [(each.roles, each.resources, each.node) for each in made.bundles] == [
        (("the frontend", "stage 0"), {"CPU": 1, "GPU": 1}, None),
        (("stage 1",), {"CPU": 2, "GPU": 2}, None),
    ]
    lineup = made.describe("10.0.0.1", 26001)
    assert (lineup.master, lineup.endpoint.url) == (("10.0.0.1", 26001), "http://10.0.0.1:8000")
    replicas = [spec for spec in lineup.processes if spec.host == "ray-1"]
    assert [json.loads(value_of("--stage-overrides", spec.argv))["1"]["devices"] for spec in replicas] == ["0", "1"]
    assert all(spec.files for spec in lineup.processes)


def test_the_master_stays_on_loopback_when_one_node_has_it_all():
    assert job(TTS).describe("10.0.0.1", 26000).master == ("127.0.0.1", 26000)


def test_the_single_layout_is_one_bundle_and_cpu_reserves_no_gpu(tmp_path):
    made = job(TTS, "--deploy-config", tts_file(tmp_path), split=False, platform="cpu")
    assert [each.resources for each in made.bundles] == [{"CPU": 2}]
    assert [spec.name for spec in made.preview().processes] == ["server"]


def test_settings_travel_to_the_nodes_and_facts_about_this_machine_do_not():
    travelling = {"VLLM_API_KEY": "k", "HF_TOKEN": "t", "VLLM_USE_X": "1"}
    staying = {"VLLM_HOST_IP": "10.0.0.9", "VLLM_CACHE_ROOT": "/c", "CUDA_VISIBLE_DEVICES": "3", "HOME": "/h"}
    assert [spec.env for spec in job(TTS, environ=travelling | staying).preview().processes] == [travelling] * 3


def test_a_model_folder_is_given_by_its_whole_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    token_weights(tmp_path / "voice", "qwen3_tts")
    made = job("voice", pipeline="qwen3_tts")
    assert {made.model_folder, *(spec.argv[2] for spec in made.preview().processes)} == {str(tmp_path / "voice")}
    assert value_of("--served-model-name", made.preview().processes[0].argv) == "voice"


def test_a_dry_run_needs_no_ray_and_a_run_says_how_to_get_it(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "# stage-1 on ray-0" in bench.cli("serve", TTS, "--backend", "ray", "--dry-run").stdout
    assert "pip install '.[ray]'" in bench.cli("serve", TTS, "--backend", "ray").stderr


@pytest.mark.parametrize(
    ("bundles", "expected"),
    [
        ([bundle(CPU=1, GPU=2), bundle("a", CPU=8)], []),
        ([bundle("b", GPU=1), bundle("10.0.0.2", GPU=1)], []),
        ([bundle(CPU=1, GPU=4)], ["stage 0 needs 1 CPU and 4 GPUs on one node, and the largest has 2 GPUs"]),
        ([bundle(CPU=4, GPU=1)], ["stage 0 needs 4 CPUs and 1 GPU on one node, and none has all of that"]),
        ([bundle("a", GPU=1)], ["stage 0 needs 1 GPU on a, which has 0 GPUs"]),
        ([bundle("c", CPU=1)], ["--place puts stage 0 on c, and no live node has that name or address"]),
        ([bundle(GPU=2), bundle(GPU=1)], ["the deployment needs 3 GPUs and the cluster has 2"]),
    ],
)
def test_shortages(bundles, expected):
    assert shortages(bundles, NODES) == expected


def test_a_cluster_that_is_large_enough_can_still_be_busy():
    assert why_pending([bundle(GPU=2)], NODES, {"GPU": 1}) == [
        "the deployment needs 2 GPUs and the cluster is busy and has only 1"
    ]
    assert why_pending([bundle(GPU=2)], NODES, {"GPU": 2}) == ["no node is left with 2 GPUs free for stage 0"]
