"""What we read of a patched manifest is what `kubectl kustomize` builds, or unknown."""

import json
import subprocess

import pytest
import yaml

from tests.conda_forge import from_conda_forge
from tests.omni_config.project.readers.shown import shown

BASE = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: omni}
spec:
  template:
    spec:
      containers:
        - name: server
          image: vllm/vllm-omni:v0.30.0
          command: [vllm, serve]
          args: [$(MODEL), --omni]
          env: [{name: MODEL, value: m}]
          resources: {limits: {nvidia.com/gpu: 1}}
          volumeMounts: [{name: files, mountPath: /conf}]
      volumes: [{name: files, configMap: {name: files}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: files}
data: {a.yaml: base}
"""
CONTAINER = "/spec/template/spec/containers/0"


def operation(op, path, value, name="omni"):
    patch = json.dumps([{"op": op, "path": path, "value": value}])
    return {"patches": [{"target": {"kind": "Deployment", "name": name}, "patch": patch}]}


def merged(name="server", **fields):
    spec = {"template": {"spec": {"containers": [{"name": name, **fields}]}}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "omni"}, "spec": spec}


def inline(patch):
    return {"patches": [{"patch": yaml.safe_dump(patch)}]}


MORE_GPUS = merged(resources={"limits": {"nvidia.com/gpu": 2}})
REPLACEMENT = {
    "source": {"kind": "ConfigMap", "fieldPath": "metadata.name"},
    "targets": [{"select": {"kind": "Deployment"}, "fieldPaths": ["spec.template.spec.containers.0.env.0.value"]}],
}
OVERLAYS = {
    "names and labels": ({"namePrefix": "a-", "labels": [{"pairs": {"a": "b"}}]}, ""),
    "replicas": (operation("add", "/spec/replicas", 2), ""),
    "a tag": ({"images": [{"name": "vllm/vllm-omni", "newTag": "v0.28.0"}]}, ""),
    "a name": ({"images": [{"name": "vllm/vllm-omni", "newName": "ours"}]}, ""),
    "another workload": (operation("remove", f"{CONTAINER}/resources", None, name="other"), ""),
    "a sidecar": (inline(merged("side", image="x", args=["a"])), ""),
    "GPUs by path": (operation("replace", f"{CONTAINER}/resources/limits/nvidia.com~1gpu", 2), "gpus"),
    "GPUs in a file": ({"patches": [{"path": "gpus.yaml"}]}, "gpus"),
    "GPUs in the older form": ({"patchesStrategicMerge": ["gpus.yaml"]}, "gpus"),
    "GPUs in a component": ({"components": ["../component"]}, "gpus"),
    "a variable": (inline(merged(env=[{"name": "MODEL", "value": "other"}])), "arguments"),
    "a replacement": ({"replacements": [REPLACEMENT]}, "arguments"),
    "a further flag": (operation("add", f"{CONTAINER}/args/-", "--enforce-eager"), "arguments"),
    "other arguments": (inline(merged(args=["other", "--omni"])), "arguments gpus file image"),
    "a mount": (operation("remove", f"{CONTAINER}/volumeMounts", None), "file"),
    "a file": (
        {"configMapGenerator": [{"name": "files", "behavior": "merge", "literals": ["a.yaml=other"]}]},
        "arguments file",
    ),
}


@pytest.fixture(scope="module")
def kubectl():
    return from_conda_forge("kubectl", ["kubernetes-client=1.34"], ["kubectl"]) / "kubectl"


def known_of(commands):
    if not commands:
        return {}
    (command,) = commands
    around = command.surroundings
    file = around.files.find("/conf/a.yaml")
    facts = {
        "arguments": None if "<" in shown(command) else shown(command),
        "gpus": around.gpus and around.gpus.number,
        "file": file and file.value,
        "image": around.image,
    }
    return {name: it for name, it in facts.items() if it is not None}


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("overlay", "unknown"), OVERLAYS.values(), ids=OVERLAYS)
def test_a_patch_hides_what_it_touches(commands, kubectl, tmp_path, overlay, unknown):
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", **inline(MORE_GPUS)}
    others = {
        "base/kustomization.yaml": "resources: [omni.yaml]",
        "component/kustomization.yaml": yaml.safe_dump(component),
        "prod/kustomization.yaml": yaml.safe_dump({"resources": ["../base"], **overlay}),
        "prod/gpus.yaml": yaml.safe_dump(MORE_GPUS),
    }
    ours = known_of(commands("base/omni.yaml", BASE, others))
    built = subprocess.run([kubectl, "kustomize", tmp_path / "prod"], capture_output=True, text=True, check=True)
    assert ours.items() <= known_of(commands("built.yaml", built.stdout)).items()
    assert ours.keys() == {"arguments", "gpus", "file", "image"} - set(unknown.split())


def test_an_overlay_without_patches_deploys_the_base_as_it_is(commands):
    others = {
        "base/kustomization.yaml": "resources: [omni.yaml]",
        "prod/kustomization.yaml": yaml.safe_dump({"resources": ["../base"], **inline(MORE_GPUS)}),
        "test/kustomization.yaml": "resources: [../base]",
    }
    assert known_of(commands("base/omni.yaml", BASE, others))["gpus"] == 1


def test_a_patch_need_not_name_the_program(commands):
    patch = yaml.safe_dump(merged(image="vllm/vllm-omni:v0.30.0", args=["--model", "m", "--omni"]))
    (command,) = commands("patch.yaml", patch, {"kustomization.yaml": "patches: [{path: patch.yaml}]"})
    assert command.surroundings.misstart is None
