"""What an export is asked for, and the application that it arrives at."""

from collections.abc import Sequence
from dataclasses import dataclass

CONFIG_FOLDER = "/run/omni-config"
CACHE_FOLDER = "/var/cache/models"
STATE_FOLDER = "/var/lib/omni-launch"
POD_IP = "POD_IP"


@dataclass(frozen=True)
class ExportOptions:
    image: str
    layout: str
    share_frontend: bool | None
    """None for wherever that saves a GPU."""
    name: str | None
    namespace: str | None
    secret: str | None
    gpu_resource: str | None
    node_selector: Sequence[str]
    toleration: Sequence[str]
    image_pull_secret: Sequence[str]
    disruption_budget: bool
    pod_monitor: bool
    model_cache: str | None
    model_cache_access: str | None
    model_cache_size: str | None
    cpu_request: str | None
    memory_request: str | None
    recreate: bool
    drain: float
    grace: float
    probe_interval: float


@dataclass(frozen=True)
class Pod:
    component: str
    arguments: list[str]
    """Those of `omni-launch`, as the kubelet is to expand them."""
    is_head: bool
    devices: int
    shm_bytes: int
    node: str | None
    files: dict[str, str]
    """By path under CONFIG_FOLDER."""
    linger_seconds: int
    """How long it goes on serving once it is to be deleted, before the launcher is told to stop."""


@dataclass(frozen=True)
class SecretUse:
    variable: str
    key: str
    optional: bool = False


@dataclass(frozen=True)
class ModelCache:
    shared_claim: str | None = None
    """The user's. Without one, each pod gets its own, of `size`."""
    size: str | None = None
    binds_to_one_node: bool = False
    """Whether all pods that mount one claim have to run on the same node."""


@dataclass(frozen=True)
class Application:
    name: str
    namespace: str | None
    image: str
    pods: list[Pod]
    variables: dict[str, str]
    secret: str
    secret_uses: list[SecretUse]
    gpu_resource: str
    requests: dict[str, str]
    node_labels: dict[str, str]
    tolerations: list[dict[str, str]]
    pull_secrets: list[str]
    has_disruption_budget: bool
    has_pod_monitor: bool
    model_cache: ModelCache | None
    rolls: bool
    """Whether a new pod starts beside the old one."""
    http_port: int
    status_port: int
    master_port: int | None
    start_seconds: int
    stop_seconds: int
    warnings: Sequence[str]
    notes: list[str]


def master_service(name: str) -> str:
    return f"{name}-master"
