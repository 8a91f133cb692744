"""The Kubernetes objects of an application."""

import math
import os
from typing import Any

from omni_launch.describe.identity import NAME_VARIABLE
from omni_launch.export.application import (
    CACHE_FOLDER,
    CONFIG_FOLDER,
    POD_IP,
    STATE_FOLDER,
    Application,
    Pod,
    master_service,
)

Object = dict[str, Any]

_PROBE_SECONDS = 10
# Beside the engine's queues, /dev/shm holds NCCL's buffers and results in transit. Only what is written takes memory.
_NAMESPACE = "POD_NAMESPACE"
_SHM_HEADROOM_GIB = 8
# A first start also pulls the image and downloads the weights.
_DOWNLOAD_SECONDS = 1800


def manifests(app: Application) -> list[Object]:
    head = next(pod for pod in app.pods if pod.is_head)
    objects = [_config_map(app)] if app.files else []
    objects.append(_service(app, app.name, head, "http", app.http_port))
    if len(app.pods) > 1 and app.master_port:
        master = _service(app, master_service(app.name), head, "master", app.master_port)
        # Stages connect to many ports of the pod itself, and the frontend is ready only after they have.
        master["spec"] |= {"clusterIP": "None", "publishNotReadyAddresses": True}
        objects.append(master)
    return [*objects, _network_policy(app), *(_lineup(app, pod) for pod in app.pods)]


def _selector(app: Application, pod: Pod | None = None) -> dict[str, str]:
    labels = {"app.kubernetes.io/name": "vllm-omni", "app.kubernetes.io/instance": app.name}
    return labels | ({"app.kubernetes.io/component": pod.component} if pod else {})


def _object(app: Application, api_version: str, kind: str, name: str, pod: Pod | None = None) -> Object:
    namespace = {"namespace": app.namespace} if app.namespace else {}
    metadata = {"name": name, **namespace, "labels": _selector(app, pod)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _config_map(app: Application) -> Object:
    data = {os.path.basename(path): text for path, text in app.files.items()}
    return _object(app, "v1", "ConfigMap", app.name) | {"data": data}


def _service(app: Application, name: str, pod: Pod, port_name: str, port: int) -> Object:
    ports = [{"name": port_name, "port": port, "targetPort": port_name}]
    return _object(app, "v1", "Service", name, pod) | {"spec": {"selector": _selector(app, pod), "ports": ports}}


def _network_policy(app: Application) -> Object:
    """The engine's own ports have no authentication, so only its own pods may reach them."""
    own_pods = {"matchLabels": _selector(app)}
    ingress = [{"from": [{"podSelector": own_pods}]}, {"ports": [{"port": app.http_port}, {"port": app.status_port}]}]
    return _object(app, "networking.k8s.io/v1", "NetworkPolicy", app.name) | {
        "spec": {"podSelector": own_pods, "policyTypes": ["Ingress"], "ingress": ingress}
    }


def _lineup(app: Application, pod: Pod) -> Object:
    # A changed ConfigMap alone would restart nothing.
    annotations = {"omni-config/files-sha256": pod.settings_digest}
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    return _object(app, "apps/v1", "Deployment", f"{app.name}-{pod.component}", pod) | {
        "spec": {
            "replicas": 1,
            "strategy": rolling if app.rolls else {"type": "Recreate"},
            "progressDeadlineSeconds": app.start_seconds + _DOWNLOAD_SECONDS,
            "selector": {"matchLabels": _selector(app, pod)},
            "template": {
                "metadata": {"labels": _selector(app, pod), "annotations": annotations},
                "spec": _pod_spec(app, pod),
            },
        }
    }


def _pod_spec(app: Application, pod: Pod) -> Object:
    shm_gib = _SHM_HEADROOM_GIB + math.ceil(pod.shm_bytes / 2**30)
    volumes: list[Object] = [{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": f"{shm_gib}Gi"}}]
    # A restarted container starts from its image, and would forget the last logs and what was applied.
    volumes.append({"name": "state", "emptyDir": {}})
    if app.files:
        items = [{"key": os.path.basename(path), "path": path} for path in app.files]
        volumes.append({"name": "config", "configMap": {"name": app.name, "items": items}})
    if app.model_cache:
        volumes.append({"name": "models", "persistentVolumeClaim": {"claimName": app.model_cache}})
    spec: Object = {
        "automountServiceAccountToken": False,
        # A Service called `vllm` would set VLLM_PORT to a URL, which the engine refuses.
        "enableServiceLinks": False,
        # Gives the pod an init process, which reaps what a failed role has orphaned.
        "shareProcessNamespace": True,
        "terminationGracePeriodSeconds": pod.linger_seconds + app.stop_seconds,
        "containers": [_container(app, pod)],
        "volumes": volumes,
    }
    if pod.devices:
        spec["tolerations"] = [{"key": app.gpu_resource, "operator": "Exists", "effect": "NoSchedule"}]
    if pod.node:
        spec["nodeSelector"] = {"kubernetes.io/hostname": pod.node}
    return spec


def _container(app: Application, pod: Pod) -> Object:
    ports = {"http": app.http_port, "master": app.master_port} if pod.is_head else {}
    mounts: list[Object] = [{"name": "shm", "mountPath": "/dev/shm"}, {"name": "state", "mountPath": STATE_FOLDER}]
    if app.files:
        mounts.append({"name": "config", "mountPath": CONFIG_FOLDER, "readOnly": True})
    if app.model_cache:
        mounts.append({"name": "models", "mountPath": CACHE_FOLDER})
    resources = {"requests": app.requests, "limits": {app.gpu_resource: pod.devices} if pod.devices else {}}
    resources = {kind: amounts for kind, amounts in resources.items() if amounts}
    return {
        "name": "engine",
        "image": app.image,
        "command": ["omni-launch"],
        "args": pod.arguments,
        "env": _environment(app),
        "ports": [
            {"name": name, "containerPort": port}
            for name, port in (ports | {"status": app.status_port}).items()
            if port
        ],
        **({"resources": resources} if resources else {}),
        # /live speaks for the launcher, which itself restarts an engine that stalls. Loading never fails it.
        "startupProbe": _probe("/live", math.ceil(app.start_seconds / _PROBE_SECONDS)),
        "livenessProbe": _probe("/live", 6),
        "readinessProbe": _probe("/serving", 1),
        "lifecycle": {"preStop": {"exec": {"command": ["sleep", str(pod.linger_seconds)]}}},
        "securityContext": {"allowPrivilegeEscalation": False},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": mounts,
    }


def _environment(app: Application) -> list[Object]:
    variables: list[Object] = [{"name": POD_IP, "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]
    if app.master_port:
        # A stage's pod may reach an address that has passed to the frontend of another export.
        variables.append({"name": _NAMESPACE, "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}})
        variables.append({"name": NAME_VARIABLE, "value": f"$({_NAMESPACE})/{app.name}"})
    folders = {"OMNI_LAUNCH_HOME": STATE_FOLDER} | ({"HF_HOME": CACHE_FOLDER} if app.model_cache else {})
    variables += [{"name": name, "value": value} for name, value in (app.variables | folders).items()]
    for use in app.secret_uses:
        reference = {"name": app.secret, "key": use.key, **({"optional": True} if use.optional else {})}
        variables.append({"name": use.variable, "valueFrom": {"secretKeyRef": reference}})
    return variables


def _probe(path: str, failures: int) -> Object:
    return {
        "httpGet": {"path": path, "port": "status"},
        "periodSeconds": _PROBE_SECONDS,
        "timeoutSeconds": 5,
        "failureThreshold": max(1, failures),
    }
