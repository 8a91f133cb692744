"""The Kubernetes objects of an application."""

import json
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
from omni_launch.export.quoting import digest

Object = dict[str, Any]

_PROBE_SECONDS = 10
_NAMESPACE = "POD_NAMESPACE"
_NODE = "kubernetes.io/hostname"
# Beside the engine's queues, /dev/shm holds NCCL's buffers and results in transit. Only what is written takes memory.
_SHM_HEADROOM_GIB = 8
# A first start also pulls the image and downloads the weights.
_DOWNLOAD_SECONDS = 1800


def manifests(app: Application) -> list[Object]:
    head = next(pod for pod in app.pods if pod.is_head)
    objects = [_config_map(app, pod) for pod in app.pods if pod.files]
    if app.model_cache and app.model_cache.size:
        objects += [_own_claim(app, pod, app.model_cache.size) for pod in app.pods]
    service = _service(app, app.name, head, "http", app.http_port)
    service["metadata"]["annotations"] = _scraped_at(app.http_port)
    objects.append(service)
    if len(app.pods) > 1 and app.master_port:
        master = _service(app, master_service(app.name), head, "master", app.master_port)
        # Stages connect to many ports of the pod itself, and the frontend is ready only after they have.
        master["spec"] |= {"clusterIP": "None", "publishNotReadyAddresses": True}
        objects.append(master)
    if app.has_disruption_budget:
        objects.append(_disruption_budget(app))
    if app.has_pod_monitor:
        objects.append(_pod_monitor(app))
    return [*objects, _network_policy(app), *(_deployment(app, pod) for pod in app.pods)]


def _selector(app: Application, pod: Pod | None = None) -> dict[str, str]:
    labels = {"app.kubernetes.io/name": "vllm-omni", "app.kubernetes.io/instance": app.name}
    return labels | ({"app.kubernetes.io/component": pod.component} if pod else {})


def _object(app: Application, api_version: str, kind: str, name: str, pod: Pod | None = None) -> Object:
    namespace = {"namespace": app.namespace} if app.namespace else {}
    metadata = {"name": name, **namespace, "labels": _selector(app, pod)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _config_map_name(app: Application, pod: Pod) -> str:
    """By its content, so that a pod that restarts or is rolled back reads what it was rolled out with."""
    return f"{app.name}-{pod.component}-{digest(json.dumps(pod.files))[:10]}"


def _config_map(app: Application, pod: Pod) -> Object:
    data = {os.path.basename(path): text for path, text in pod.files.items()}
    return _object(app, "v1", "ConfigMap", _config_map_name(app, pod), pod) | {"immutable": True, "data": data}


def _claim_name(app: Application, pod: Pod) -> str:
    return (app.model_cache and app.model_cache.shared_claim) or f"{app.name}-{pod.component}-models"


def _own_claim(app: Application, pod: Pod, size: str) -> Object:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return _object(app, "v1", "PersistentVolumeClaim", _claim_name(app, pod), pod) | {"spec": spec}


def _scraped_at(port: int) -> dict[str, str]:
    """An object can name one port: the Service names the engine's, and each pod its launcher's."""
    return {"prometheus.io/scrape": "true", "prometheus.io/port": str(port), "prometheus.io/path": "/metrics"}


def _pod_monitor(app: Application) -> Object:
    endpoints = [{"port": port, "path": "/metrics"} for port in ("http", "status")]
    spec = {"selector": {"matchLabels": _selector(app)}, "podMetricsEndpoints": endpoints}
    return _object(app, "monitoring.coreos.com/v1", "PodMonitor", app.name) | {"spec": spec}


def _disruption_budget(app: Application) -> Object:
    """No pod has a twin, so the service needs every one. One that does not serve anyway may go."""
    spec = {"selector": {"matchLabels": _selector(app)}, "maxUnavailable": 0}
    return _object(app, "policy/v1", "PodDisruptionBudget", app.name) | {
        "spec": spec | {"unhealthyPodEvictionPolicy": "AlwaysAllow"}
    }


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


def _deployment(app: Application, pod: Pod) -> Object:
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    return _object(app, "apps/v1", "Deployment", f"{app.name}-{pod.component}", pod) | {
        "spec": {
            "replicas": 1,
            "strategy": rolling if app.rolls else {"type": "Recreate"},
            "progressDeadlineSeconds": app.start_seconds + _DOWNLOAD_SECONDS,
            "selector": {"matchLabels": _selector(app, pod)},
            "template": {
                "metadata": {"labels": _selector(app, pod), "annotations": _scraped_at(app.status_port)},
                "spec": _pod_spec(app, pod),
            },
        }
    }


def _pod_spec(app: Application, pod: Pod) -> Object:
    shm_gib = _SHM_HEADROOM_GIB + math.ceil(pod.shm_bytes / 2**30)
    volumes: list[Object] = [{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": f"{shm_gib}Gi"}}]
    # A restarted container starts from its image, and would forget the last logs and what was applied.
    volumes.append({"name": "state", "emptyDir": {}})
    if pod.files:
        items = [{"key": os.path.basename(path), "path": path} for path in pod.files]
        volumes.append({"name": "config", "configMap": {"name": _config_map_name(app, pod), "items": items}})
    if app.model_cache:
        volumes.append({"name": "models", "persistentVolumeClaim": {"claimName": _claim_name(app, pod)}})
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
    if app.pull_secrets:
        spec["imagePullSecrets"] = [{"name": name} for name in app.pull_secrets]
    return spec | _scheduling(app, pod)


def _scheduling(app: Application, pod: Pod) -> Object:
    cache = app.model_cache
    shares_a_node = cache is not None and cache.binds_to_one_node and cache.shared_claim is not None
    labels, tolerations = {}, []
    if pod.devices or shares_a_node or not any(other.devices for other in app.pods):
        labels, tolerations = dict(app.node_labels), list(app.tolerations)
        if app.gpu_resource:
            tolerations.insert(0, {"key": app.gpu_resource, "operator": "Exists", "effect": "NoSchedule"})
    if pod.node:
        labels[_NODE] = pod.node
    fields: Object = {"nodeSelector": labels, "tolerations": tolerations}
    if cache and cache.binds_to_one_node and (shares_a_node or app.rolls):
        # The first pod matches its own term, and so may go to any node.
        beside = {"labelSelector": {"matchLabels": _selector(app)}, "topologyKey": _NODE}
        fields["affinity"] = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [beside]}}
    return {name: value for name, value in fields.items() if value}


def _container(app: Application, pod: Pod) -> Object:
    ports = {"http": app.http_port, "master": app.master_port} if pod.is_head else {}
    mounts: list[Object] = [{"name": "shm", "mountPath": "/dev/shm"}, {"name": "state", "mountPath": STATE_FOLDER}]
    if pod.files:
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
