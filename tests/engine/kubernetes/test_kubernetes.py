"""The exported manifests before a real API server, and their containers' commands on the real engine."""

import io
import json
import shutil
import signal
import time
import wave

import pytest
import yaml
from click.testing import CliRunner

from omni_launch.cli import main
from tests.engine.deployment import START_TIMEOUT, wait_for
from tests.engine.kubernetes.api_server import api_server
from tests.engine.kubernetes.monitoring import metrics_in_use, metrics_on
from tests.engine.machines import network
from tests.engine.models import tiny
from tests.manual import ROOT
from tests.omni_launch.export import kubelet

TTS = "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice"
AWKWARD = ["y", "1e3", "0o17", "~", "a: b #c", "x\n---\nkind: Pod\n", " \tlead\n", "$(POD_IP)", "\u2028é😀", "<<", "="]
EXPORTS = {
    "shared": [TTS, "--model-cache", "hub", "--cpu-request", "0.5", "--memory-request", "32Gi"],
    "split": [TTS, "--no-share-frontend", "--model-cache", "hub", "--model-cache-access", "ReadWriteOnce"],
    "operated": [
        *(TTS, "--node-selector", "example.com/gpu=h100", "--toleration", "team=speech:NoSchedule"),
        *("--image-pull-secret", "registry", "--disruption-budget", "--model-cache-size", "100Gi"),
    ],
    "single": [TTS, "--layout", "single"],
    "placed": [TTS, "--place", "frontend=node-1.example", "--place", "0,1=10.0.0.2"],
    "omni": ["Qwen/Qwen3-Omni-30B-A3B-Instruct", "--platform", "rocm", "--api-key", "k", "--namespace", "omni"],
    "diffusion": ["Qwen/Qwen-Image", "--tensor-parallel-size", "2", "--name", "y", "--secret", "team.keys"],
    "long": [f"org/9_{'Very.Long' * 20}-", "--pipeline", "qwen3_tts"],
    "foreign": ["组织/模型", "--pipeline", "qwen3_tts"],
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kubernetes")) as running:
        yield running


def export(*arguments):
    result = CliRunner().invoke(main, ["export", "kubernetes", *map(str, arguments), "--image", "omni:1"])
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("case", EXPORTS)
def test_the_api_server_accepts(server, case):
    manifests = export(*EXPORTS[case])
    stored = server.apply(manifests, case)
    assert [each["kind"] for each in stored] == [each["kind"] for each in yaml.safe_load_all(manifests)]


def test_a_rollback_returns_to_the_earlier_settings(server):
    def kubectl(*arguments, text=None):
        return server.kubectl("--namespace=rollback", *arguments, text=text)

    def objects(kinds):
        return json.loads(kubectl("get", kinds, "--output=json"))["items"]

    def batch_size():
        stored = objects("deployments,configmaps")
        (text,) = kubelet.mounted_files(kubelet.pods(stored)["tts-frontend"], stored).values()
        return yaml.safe_load(text)["stages"][0]["max_num_seqs"]

    kubectl("create", "namespace", "rollback")
    with server.deployment_controller():
        for revision, size in enumerate((3, 5), 1):
            kubectl("apply", "-f", "-", text=export(TTS, "--name", "tts", "--max-num-seqs", size))
            wait_for(lambda revision=revision: len(objects("replicasets")) == revision, "the rollout")
            assert batch_size() == size
        kubectl("rollout", "undo", "deployment/tts-frontend")
        assert batch_size() == 3


def test_the_example_patch_applies(server, tmp_path):
    shutil.copy(ROOT / "examples" / "kustomize" / "kustomization.yaml", tmp_path)
    (tmp_path / "exported.yaml").write_text(export(TTS, "--name", "tts"))
    stored = json.loads(server.kubectl("apply", "-k", tmp_path, "--dry-run=server", "--output=json"))["items"]
    (pod,) = kubelet.pods(stored).values()
    limits = pod["containers"][0]["resources"]["limits"]
    assert (pod["runtimeClassName"], limits) == ("nvidia", {"memory": "64Gi", "nvidia.com/gpu": "1"})


def test_the_validation_is_strict(server):
    deployment = export(TTS).split("\n---\n")[-1]
    assert server.create(deployment, "default", dry_run=True).status_code == 201
    misspelt = server.create(deployment.replace("enableServiceLinks", "enableServiceLink"), "default", dry_run=True)
    assert (misspelt.status_code, "unknown field" in misspelt.text) == (400, True)


def test_user_text_reaches_the_container_unchanged(server):
    stored = server.apply(export(TTS, "--served-model-name", *AWKWARD), "awkward")
    for pod in kubelet.pods(stored).values():
        (container,) = pod["containers"]
        command = kubelet.command(container, kubelet.environment(container, "10.0.0.1", {}))
        start = command.index("--served-model-name") + 1
        assert command[start : start + len(AWKWARD)] == AWKWARD


class Pod:
    """A container's command on a machine of its own, with its files and variables."""

    def __init__(self, machines, name, objects, secrets):
        spec = kubelet.pods(objects)[name]
        (self.container,) = spec["containers"]
        self.grace = spec["terminationGracePeriodSeconds"]
        self.machine = machines.add(name)
        for path, text in kubelet.mounted_files(spec, objects).items():
            self.machine.path(path).parent.mkdir(parents=True, exist_ok=True)
            self.machine.path(path).write_text(text)
        variables = kubelet.environment(self.container, self.machine.address, secrets)
        del variables["OMNI_LAUNCH_HOME"]  # The machine has a private one in place of the volume.
        self.process = self.machine.start(*kubelet.command(self.container, variables), env=variables)

    def url(self, port_name, path):
        (port,) = (each["containerPort"] for each in self.container["ports"] if each["name"] == port_name)
        return f"http://{self.machine.address}:{port}{path}"

    def passes(self, probe, client):
        assert self.process.poll() is None, self.machine.log()[-6000:]
        target = self.container[probe]["httpGet"]
        return client.request(self.url(target["port"], target["path"]))[0] == 200


def await_probe(pod, probe, client, passing=True):
    wait_for(lambda: pod.passes(probe, client) == passing or time.sleep(1), probe, START_TIMEOUT)


def test_the_containers_serve_and_the_stages_rejoin_a_new_frontend(tmp_path):
    # Two stages joined by shared memory, which only their own pod has. On two devices they start side by side.
    flags = ["--platform=cpu", "--name=tts", "--api-key=typed", '--stage-overrides={"1": {"devices": "1"}}']
    objects = list(yaml.safe_load_all(export(tiny("speech"), *flags)))
    secrets = {"API_KEY": "from-the-secret"}
    (master,) = (each["metadata"]["name"] for each in objects if each.get("spec", {}).get("clusterIP") == "None")
    with network(tmp_path) as machines:
        client = machines.add("client")

        def start_frontend():
            frontend = Pod(machines, "tts-frontend", objects, secrets)
            machines.publish(master, frontend.machine.address)
            await_probe(frontend, "startupProbe", client)
            assert not frontend.passes("readinessProbe", client)
            for pod in (frontend, stages):
                await_probe(pod, "readinessProbe", client)
            return frontend

        def speak(key):
            body = {"input": "Hello.", "response_format": "wav", "max_new_tokens": 4}
            return client.request(frontend.url("http", "/v1/audio/speech"), body, Authorization=f"Bearer {key}")

        def assert_speaks():
            code, audio = speak("from-the-secret")
            assert code == 200, audio
            with wave.open(io.BytesIO(audio)) as sound:
                assert sound.getnframes() > 0

        stages = Pod(machines, "tts-stage-0-1", objects, secrets)
        await_probe(stages, "startupProbe", client)  # Before the frontend's name exists.
        frontend = start_frontend()
        assert_speaks()
        assert speak("typed")[0] == 401
        pages = [client.request(frontend.url(port, "/metrics"))[1].decode() for port in ("http", "status")]
        assert metrics_in_use() - metrics_on("\n".join(pages)) == set()

        frontend.machine.kill()
        machines.publish(master, None)
        await_probe(stages, "readinessProbe", client, passing=False)
        assert stages.passes("livenessProbe", client)
        frontend = start_frontend()
        assert_speaks()
        roles = json.loads(client.request(stages.url("status", "/status"))[1])["roles"]
        assert [role["restarts"] for role in roles] == [1, 1]

        for pod in (frontend, stages):
            pod.machine.signal(pod.process, signal.SIGTERM)
        for pod in (frontend, stages):
            assert pod.process.wait(pod.grace) == 0
            assert "from-the-secret" not in pod.machine.log()
            assert len(pod.machine.processes()) == 1  # Its init.
