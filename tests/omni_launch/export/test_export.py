"""What the manifests say. tests/engine/kubernetes puts them before an API server and runs them."""

import json
import os
import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from omni_config import check
from omni_config.releases.selection import known_releases
from omni_launch.describe.variables import left_behind, travelling
from omni_launch.export.application import CONFIG_FOLDER
from omni_launch.export.quoting import LONGEST_NAME, literal, manifest_yaml, name_for
from omni_launch.export.secrets import filled_in
from tests.omni_config.rules.examples import invoke
from tests.omni_launch.deploys import APART, TTS, tts_file, value_of
from tests.omni_launch.export import kubelet

_PIECES = [*"$(){}-:#/._'\"\\ \t\n\r\0\x85\u2028é模😀Ky9", "IP", "$(IP)", "---", "x" * 30]
awkward_text = st.lists(st.sampled_from(_PIECES)).map("".join)


@pytest.fixture
def export(bench, monkeypatch):
    for name in [*travelling(os.environ), *left_behind(os.environ)]:
        if name != "HF_HUB_OFFLINE":
            monkeypatch.delenv(name)

    def run(*arguments, model=TTS):
        result = bench.cli("export", "kubernetes", model, "--image", "omni:1", "--name", "tts", *arguments)
        assert result.exit_code == 0, result.output
        run.result = result
        return list(yaml.safe_load_all(result.stdout))

    return run


def gpus(objects):
    limits = {
        name: pod["containers"][0].get("resources", {}).get("limits") for name, pod in kubelet.pods(objects).items()
    }
    return {name: limit and limit["nvidia.com/gpu"] for name, limit in limits.items()}


def start(objects, name, folder, monkeypatch, secrets=None):
    """Lay out a pod's files and variables, and return its arguments to `omni-launch`."""
    pod = kubelet.pods(objects)[name]
    for path, text in kubelet.mounted_files(pod, objects).items():
        file = folder / "pod" / path.removeprefix(f"{CONFIG_FOLDER}/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    variables = kubelet.environment(pod["containers"][0], "10.1.2.3", secrets or {})
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    return [
        token.replace(CONFIG_FOLDER, f"{folder}/pod") for token in kubelet.command(pod["containers"][0], variables)[1:]
    ]


@pytest.mark.parametrize(
    ("connector", "flags", "expected"),
    [
        ("SharedMemoryConnector", (), {"tts-frontend": 2}),
        ("SharedMemoryConnector", ("--no-share-frontend",), {"tts-frontend": 1, "tts-stage-0-1": 2}),
        ("NixlConnector", (), {"tts-frontend": 1, "tts-stage-1": 1}),
        ("NixlConnector", ("--no-share-frontend",), {"tts-frontend": 1, "tts-stage-0": 1, "tts-stage-1": 1}),
        ("NixlConnector", ("--share-frontend",), {"tts-frontend": 1, "tts-stage-1": 1}),
        ("NixlConnector", ("--layout", "single"), {"tts-server": 2}),
        ("NixlConnector", APART, {"tts-frontend": 1, "tts-stage-1": 1}),
        ("SharedMemoryConnector", ("--platform", "cpu"), {"tts-frontend": None, "tts-stage-0-1": None}),
    ],
)
def test_pods_and_their_gpus(export, bench, tmp_path, monkeypatch, connector, flags, expected):
    objects = export("--deploy-config", tts_file(tmp_path, connector), *flags)
    assert gpus(objects) == expected
    roles = []
    for name in expected:
        result = bench.cli(*start(objects, name, tmp_path, monkeypatch), "--dry-run", "--format", "json")
        assert result.exit_code == 0, result.output
        roles += [process["name"] for process in json.loads(result.stdout)["processes"]]
    assert roles == (["server"] if "single" in flags else ["frontend", "stage-0", "stage-1"])


def test_the_frontend_of_a_diffusion_model_takes_no_gpu(export):
    objects = export("--tensor-parallel-size", "2", model="Qwen/Qwen-Image")
    assert gpus(objects) == {"tts-frontend": None, "tts-stage-0": 2}


@pytest.mark.parametrize("flags", [(), ("--stage-overrides", '{"1": {"devices": "5,7", "seed": 3}}')])
def test_a_pod_counts_its_devices_from_zero(export, tmp_path, monkeypatch, flags):
    objects = export("--deploy-config", tts_file(tmp_path, second={"devices": "2,3", "num_replicas": 2}), *flags)
    arguments = start(objects, "tts-stage-1", tmp_path, monkeypatch)
    plan = check(serve_flags=arguments[1 : arguments.index("--platform")]).plan
    assert plan.stages[1].replica_devices == ["0", "1"]
    assert gpus(objects)["tts-stage-1"] == 2


def test_the_master_port_is_private(export):
    objects = export("--port", "8081", "--omni-master-port", "27000", "--no-share-frontend")
    frontend, stages = (pod["containers"][0]["args"] for pod in kubelet.pods(objects).values())
    assert value_of("--omni-master-address", frontend) == "$(POD_IP)"
    assert value_of("--omni-master-address", stages) == "tts-master"
    by_name = {(each["kind"], each["metadata"]["name"]): each.get("spec") for each in objects}
    assert [port["port"] for port in by_name["Service", "tts"]["ports"]] == [8081]
    master = by_name["Service", "tts-master"]
    assert (master["clusterIP"], master["publishNotReadyAddresses"], master["ports"][0]["port"]) == (
        "None",
        True,
        27000,
    )
    (public,) = (rule for rule in by_name["NetworkPolicy", "tts"]["ingress"] if "from" not in rule)
    assert public["ports"] == [{"port": 8081}, {"port": 8082}]


def test_a_pod_has_time_to_start_and_stop_and_memory_to_share(export):
    for pod in kubelet.pods(export("--init-timeout", "3600", "--drain", "100", "--grace", "20")).values():
        startup = pod["containers"][0]["startupProbe"]
        assert startup["periodSeconds"] * startup["failureThreshold"] >= 3600
        assert pod["terminationGracePeriodSeconds"] > 120
        assert pod["volumes"][0]["emptyDir"]["medium"] == "Memory"
        assert pod["containers"][0]["volumeMounts"][0]["mountPath"] == "/dev/shm"


def test_placed_pods_are_tied_to_their_nodes(export, tmp_path):
    pods = kubelet.pods(export("--deploy-config", tts_file(tmp_path), *APART))
    assert [pod["nodeSelector"] for pod in pods.values()] == [{"kubernetes.io/hostname": f"host-{x}"} for x in "ab"]


@pytest.mark.parametrize(
    ("change", "replaced"),
    [
        ({"first": {"max_num_seqs": 3}}, ["tts-frontend"]),
        ({"second": {"devices": "1", "max_num_seqs": 3}}, ["tts-stage-1"]),
        ({"second": {"devices": "1", "max_model_len": 999}}, ["tts-frontend", "tts-stage-1"]),
        ({"first": {"max_model_len": 999}}, ["tts-frontend"]),
    ],
)
def test_a_changed_deploy_file_replaces_only_the_pods_that_hold_the_setting(export, tmp_path, change, replaced):
    def by_name(**settings):
        objects = export("--deploy-config", tts_file(tmp_path, **settings))
        return {(it["kind"], it["metadata"]["name"]): it for it in objects}

    before, after = by_name(), by_name(**change)
    changed = [key for key in before if key in after and before[key] != after[key]]
    assert changed == [("Deployment", name) for name in replaced]
    assert [kind for kind, _ in after.keys() - before.keys()] == ["ConfigMap"] * len(replaced)


def test_a_lone_pod_serves_until_its_successor_does(export):
    assert export()[-1]["spec"]["strategy"]["rollingUpdate"] == {"maxSurge": 1, "maxUnavailable": 0}
    assert export("--recreate")[-1]["spec"]["strategy"] == {"type": "Recreate"}


def test_stage_pods_outlast_the_drain_of_the_frontend(export):
    pods = kubelet.pods(export("--no-share-frontend", "--drain", "100", "--grace", "20")).values()
    frontend, stages = (int(pod["containers"][0]["lifecycle"]["preStop"]["exec"]["command"][1]) for pod in pods)
    assert 0 < frontend <= stages - 100
    assert [pod["terminationGracePeriodSeconds"] > frontend + 120 for pod in pods] == [True, True]
    assert {pod["containers"][0]["readinessProbe"]["httpGet"]["path"] for pod in pods} == {"/serving"}


def test_the_variables_of_the_engine_are_carried_or_named(export, monkeypatch):
    carried = {"VLLM_ALLOW_LONG_MAX_MODEL_LEN": "1", "VLLM_LOGGING_PREFIX": "$(POD_IP)", "HF_ENDPOINT": "http://hub"}
    carried |= {"VLLM_DISABLE_COMPILE_CACHE": "1", "OMNI_DIFFUSION_PROMPT_EMBED_CACHE": "true", "COSYVOICE3_TRT": "0"}
    named = {"HF_HOME": "/home/me", "HF_HUB_CACHE": "/hub", "SPEAKER_SAMPLES_DIR": "/v", "S3_SECRET_ACCESS_KEY": "leak"}
    for name, value in (carried | named | {"MODELSCOPE_API_TOKEN": "leak"}).items():
        monkeypatch.setenv(name, value)
    (pod,) = kubelet.pods(export()).values()
    variables = kubelet.environment(pod["containers"][0], "10.1.2.3", {"MODELSCOPE_API_TOKEN": "kept"})
    assert variables.pop("OMNI_LAUNCH_HOME") == "/var/lib/omni-launch"
    own = {"POD_IP": "10.1.2.3", "POD_NAMESPACE": "default", "OMNI_LAUNCH_DEPLOYMENT": "default/tts"}
    assert variables == carried | own | {"MODELSCOPE_API_TOKEN": "kept"}
    assert [name for name in named if name not in export.result.stderr.partition("the pods do not get")[2]] == []
    assert "leak" not in export.result.output


def test_model_cache_and_requests(export):
    (pod,) = kubelet.pods(export("--model-cache", "hub", "--cpu-request", "8", "--memory-request", "32Gi")).values()
    (container,) = pod["containers"]
    assert container["resources"] == {"requests": {"cpu": "8", "memory": "32Gi"}, "limits": {"nvidia.com/gpu": 1}}
    assert pod["volumes"][-1] == {"name": "models", "persistentVolumeClaim": {"claimName": "hub"}}
    assert container["volumeMounts"][-1] == {
        "name": "models",
        "mountPath": kubelet.environment(container, "", {})["HF_HOME"],
    }


def test_no_bundled_plan_asks_for_more_gpus_than_it_uses(bench):
    exported = 0
    for pipeline in known_releases()["0.30.0"].info["registry"]:
        result = bench.cli("export", "kubernetes", "/none", "--pipeline", pipeline, "--image", "omni:1")
        if result.exit_code == 0:
            used = {device for replica in check(pipeline=pipeline).replicas for device in replica.devices}
            assert sum(filter(None, gpus(list(yaml.safe_load_all(result.stdout))).values())) == len(used), pipeline
            exported += 1
    assert exported > 55


def test_credentials_come_from_the_secret_alone(export, bench, tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "leak0")
    tokens = [{"env": {"HF_TOKEN": token, "VLLM_LOGGING_PREFIX": "\\${kept} $(too)"}} for token in ("leak1", "leak2")]
    file = tts_file(tmp_path, extra={"url": "redis://me:leak3@db"}, first=tokens[0], second=tokens[1])
    objects = export("--deploy-config", file, "--api-key", "leak4", "leak5", "--hf-token=leak6", "--secret", "keys")
    assert "leak" not in export.result.output

    keys = re.findall(r"the Secret keys needs the key (\w+)", export.result.stderr)
    arguments = start(objects, "tts-frontend", tmp_path, monkeypatch, {key: f"<{key}>" for key in keys})
    assert "<" not in " ".join(arguments)
    assert bench.cli(*arguments, "--dry-run").exit_code == 0
    flags = filled_in(arguments[1 : arguments.index("--secrets-from-env")], os.environ)
    inputs = check(serve_flags=[*flags, "--deploy-config", value_of("--deploy-config", arguments)])
    assert "VLLM_API_KEY" in keys
    assert inputs.flags.get("api_key") == ["<API_KEY>", "<API_KEY_2>"]
    assert inputs.plan.connectors["link"]["extra"]["url"] == "<URL>"
    arguments = start(objects, "tts-stage-1", tmp_path, monkeypatch, {key: f"<{key}>" for key in keys})
    other = check(value_of("--deploy-config", arguments)).plan
    assert [inputs.plan.stages[0].env, other.stages[1].env] == [
        {"HF_TOKEN": token, "VLLM_LOGGING_PREFIX": "${kept} $(too)"} for token in ("<HF_TOKEN>", "<HF_TOKEN_2>")
    ]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--name", "9lives"), "for --name"),
        (("--name", "a" * 41), "at most 40"),
        (("--namespace", "Prod"), "for --namespace"),
        (("--secret", "a_b"), "for --secret"),
        (("--image", "omni:1\nprivileged: true"), "omni:1\\nprivileged"),
        (("--memory-request", "32GB"), "such as 32Gi"),
        (("--cpu-request", "many"), "for --cpu-request"),
        (("--model-cache", "/models"), "PersistentVolumeClaim"),
        (("--gpu-resource", "gpu"), "vendor.com/device"),
        (("--platform", "xpu"), "Give --gpu-resource"),
        (("--host", "127.0.0.1"), "drop --host"),
        (("--omni-master-address", "10.0.0.1"), "drop --omni-master-address"),
        (("--port", "26000"), "two different ports"),
        (("--port", "0"), "between 1 and 65535"),
        (("--share-frontend", "--layout", "single"), "--share-frontend goes with neither"),
        (("--served-model-name", "\udcff"), "UTF-8"),
        (APART, "shared-memory-across-hosts"),
    ],
)
def test_refusals_print_no_manifest(bench, flags, complaint):
    result = bench.cli("export", "kubernetes", TTS, "--image", "omni:1", *flags)
    assert (result.exit_code, result.stdout) == (1, "")
    assert complaint in result.stderr


@given(awkward_text)
def test_any_model_gives_a_valid_name(model):
    name = name_for(model)
    assert re.fullmatch("[a-z]([a-z0-9-]*[a-z0-9])?", name)
    assert len(name) <= LONGEST_NAME


def test_names_stay_readable_and_distinct():
    assert name_for(TTS) == "qwen3-tts-12hz-1-7b-customvoice"
    assert len({name_for(model) for model in ("模型", "声音", "x" * 50 + "a", "x" * 50 + "b")}) == 4


@given(awkward_text)
def test_any_text_stays_data(text):
    (read,) = yaml.safe_load_all(manifest_yaml([{"args": [literal(text)]}]))
    assert kubelet.expand(read["args"][0], {"IP": "10.0.0.1"}) == text


@pytest.mark.parametrize("pipeline", ["auk", "bagel", "hunyuan_image_3_moe", "qwen3_tts"])
def test_a_bundled_plan_passes_a_strict_check_of_its_manifests(export, tmp_path, pipeline):
    export("--pipeline", pipeline, model="org/model")
    (tmp_path / "pods.yaml").write_text(export.result.stdout)
    result = invoke(tmp_path, "check", "pods.yaml", "--strict")
    assert result.exit_code == 0, result.output


def test_the_users_own_warnings_are_not_hidden(export, tmp_path):
    export("--deploy-config", tts_file(tmp_path, connectors={"spare": {"name": "NixlConnector"}}))
    assert ("warning" in export.result.stderr, "ignore-file" in export.result.stdout) == (True, False)


def test_a_wait_that_is_too_long_names_the_limit(bench):
    result = bench.cli("export", "kubernetes", TTS, "--image", "omni:1", "--drain", "inf")
    assert (result.exit_code, "limit of 1000000 seconds" in result.stderr) == (2, True)
