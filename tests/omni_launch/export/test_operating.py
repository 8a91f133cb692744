"""What a team needs of the manifests beside the pods' commands: the image, the nodes, the cache and the metrics."""

import pytest
import yaml

from tests.omni_launch.deploys import APART, TTS, tts_file, value_of
from tests.omni_launch.export import kubelet


@pytest.fixture
def export(bench):
    def run(*arguments, image="omni:1", model=TTS):
        return bench.cli("export", "kubernetes", model, "--image", image, "--name", "tts", *arguments)

    return run


def objects_of(result):
    assert result.exit_code == 0, result.output
    return list(yaml.safe_load_all(result.stdout))


@pytest.mark.parametrize(
    "image", ["vllm/vllm-omni:v0.28.0", "docker.io/vllm/vllm-omni", "vllm/vllm-omni-rocm@sha256:0"]
)
def test_an_image_without_the_launcher_is_refused_with_its_cure(export, image):
    result = export(image=image)
    assert (result.exit_code, result.stdout) == (1, "")
    assert f"  FROM {image}\n  RUN " in result.stderr


@pytest.mark.parametrize(
    ("flags", "release"), [((), "0.32.0rc1"), (("--target", "0.30.0"), "0.30.0")], ids=["the tag", "--target"]
)
def test_the_release_comes_from_the_tag(export, flags, release):
    result = export(*flags, image="registry.example.com/vllm-omni-launch:v0.32.0rc1")
    (pod,) = kubelet.pods(objects_of(result)).values()
    assert value_of("--target", pod["containers"][0]["args"]) == release
    assert ("says 0.32.0rc1" in result.stderr) == bool(flags)


def test_only_the_pods_with_gpus_are_sent_to_the_gpu_nodes(export):
    flags = ["--node-selector", "cloud.example.com/gpu=h100", "--toleration", "team=speech:NoSchedule"]
    flags += ["--toleration", "spot", "--image-pull-secret", "registry"]
    frontend, stage = kubelet.pods(objects_of(export(*flags, model="Qwen/Qwen-Image"))).values()
    assert frontend.keys().isdisjoint({"nodeSelector", "tolerations"})
    assert stage["nodeSelector"] == {"cloud.example.com/gpu": "h100"}
    assert stage["tolerations"][1:] == [
        {"key": "team", "operator": "Equal", "value": "speech", "effect": "NoSchedule"},
        {"key": "spot", "operator": "Exists"},
    ]
    assert frontend["imagePullSecrets"] == stage["imagePullSecrets"] == [{"name": "registry"}]


def test_both_pages_of_metrics_are_offered_to_prometheus(export):
    by_kind = {it["kind"]: it for it in objects_of(export("--pod-monitor"))}
    template = by_kind["Deployment"]["spec"]["template"]
    ports = {it["name"]: str(it["containerPort"]) for it in template["spec"]["containers"][0]["ports"]}
    annotated = [it["metadata"]["annotations"]["prometheus.io/port"] for it in (by_kind["Service"], template)]
    monitor = by_kind["PodMonitor"]["spec"]
    assert annotated == [ports[it["port"]] for it in monitor["podMetricsEndpoints"]] == ["8000", "8081"]
    assert monitor["selector"]["matchLabels"].items() <= template["metadata"]["labels"].items()


@pytest.mark.parametrize(
    ("flags", "claims", "on_one_node", "is_noted"),
    [
        (["--model-cache", "hub"], ["hub", "hub"], False, True),
        (["--model-cache", "hub", "--model-cache-access", "ReadWriteMany"], ["hub", "hub"], False, False),
        (["--model-cache", "hub", "--model-cache-access", "ReadWriteOnce"], ["hub", "hub"], True, False),
        (["--model-cache-size", "50Gi"], ["tts-frontend-models", "tts-stage-1-models"], False, False),
    ],
)
def test_a_cache_is_shared_only_where_it_can_be(export, tmp_path, flags, claims, on_one_node, is_noted):
    result = export("--deploy-config", tts_file(tmp_path), *flags)
    objects = objects_of(result)
    pods = list(kubelet.pods(objects).values())
    assert [pod["volumes"][-1]["persistentVolumeClaim"]["claimName"] for pod in pods] == claims
    made = [it["metadata"]["name"] for it in objects if it["kind"] == "PersistentVolumeClaim"]
    assert made == [claim for claim in claims if claim != "hub"]
    assert (["affinity" in pod for pod in pods], "ReadWriteMany" in result.stderr) == ([on_one_node] * 2, is_noted)


def test_a_successor_starts_on_the_node_that_has_its_claim(export):
    (pod,) = kubelet.pods(objects_of(export("--model-cache-size", "50Gi"))).values()
    (term,) = pod["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert term["topologyKey"] == "kubernetes.io/hostname"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ([*APART, "--model-cache", "hub", "--model-cache-access", "ReadWriteOnce"], "several nodes"),
        (["--model-cache", "hub", "--model-cache-size", "1Gi"], "no other --model-cache"),
        (["--node-selector", "h100"], "KEY=VALUE"),
        (["--toleration", "gpu:Never"], "NoSchedule"),
    ],
)
def test_what_a_cluster_could_not_do_is_refused(export, tmp_path, flags, complaint):
    result = export("--deploy-config", tts_file(tmp_path), *flags)
    assert (result.exit_code, complaint in result.stderr) == (1, True)
