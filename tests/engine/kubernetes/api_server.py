"""A real kube-apiserver and its etcd, on loopback."""

import secrets
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.conda_forge import from_conda_forge
from tests.engine.deployment import free_port, wait_for

_PACKAGES = ("kubernetes-server=1.34", "kubernetes-client=1.34", "etcd")
_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
_PLURALS = {"NetworkPolicy": "networkpolicies"}


def _programs():
    return from_conda_forge("kubernetes", _PACKAGES, _PROGRAMS)


@contextmanager
def _running(log, *command):
    with log.open("w") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class ApiServer:
    def __init__(self, client, folder, token):
        self._client, self._folder = client, folder
        cluster = {"server": str(client.base_url), "certificate-authority": str(folder / "apiserver.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(yaml.safe_dump(config))
        self._kubeconfig = f"--kubeconfig={folder / 'kubeconfig'}"

    def kubectl(self, *arguments, text=None):
        command = [_programs() / "kubectl", self._kubeconfig, f"--cache-dir={self._folder / 'cache'}", *arguments]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def deployment_controller(self):
        """It makes the ReplicaSets that a rollback returns to. Nothing makes their pods."""
        options = ["--controllers=deployment", "--leader-elect=false", "--secure-port=0", self._kubeconfig]
        return _running(self._folder / "controller.log", _programs() / "kube-controller-manager", *options)

    def create(self, text, namespace, *, dry_run=False):
        """Send one YAML document as it was printed, so that the server's own parser reads it."""
        document = yaml.safe_load(text)
        kind, version = document["kind"], document["apiVersion"]
        path = f"/apis/{version}" if "/" in version else f"/api/{version}"
        path += f"/namespaces/{namespace}" if namespace else ""
        return self._client.post(
            f"{path}/{_PLURALS.get(kind, kind.lower() + 's')}",
            params={"fieldValidation": "Strict", **({"dryRun": "All"} if dry_run else {})},
            content=text,
            headers={"Content-Type": "application/yaml"},
        )

    def apply(self, manifests, namespace):
        """Create everything in a new namespace that enforces the baseline pod security standard.

        Returns the objects as stored. With no controller to make pods, each template is also tried as a Pod.
        """
        labels = {"pod-security.kubernetes.io/enforce": "baseline"}
        self._accept(_object("Namespace", name=namespace, labels=labels), None)
        self._accept(_object("ServiceAccount", name="default"), namespace)
        stored = [self._accept(text, namespace) for text in manifests.replace("\n---\n", "\n\0").split("\0")]
        for each in stored:
            if each["kind"] == "Deployment":
                template = each["spec"]["template"]
                pod = _object("Pod", template["spec"], **template["metadata"], name=each["metadata"]["name"])
                self._accept(pod, namespace, dry_run=True)
        return stored

    def _accept(self, text, namespace, *, dry_run=False):
        response = self.create(text, namespace, dry_run=dry_run)
        assert response.status_code == 201, response.text
        assert "warning" not in response.headers, response.headers["warning"]
        return response.json()


def _object(kind, spec=None, **metadata):
    document = {"apiVersion": "v1", "kind": kind, "metadata": metadata, **({"spec": spec} if spec else {})}
    return yaml.safe_dump(document, default_style='"')


@contextmanager
def api_server(folder):
    tools, token = _programs(), secrets.token_hex(16)
    store, peers, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    key = folder / "accounts.key"
    key.write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
    )
    etcd = [
        *(tools / "etcd", f"--data-dir={folder / 'etcd'}"),
        *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
        *(
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        ),
    ]
    kube = [
        *(tools / "kube-apiserver", f"--etcd-servers={store}", f"--cert-dir={folder}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
        *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24"),
        *(f"--token-auth-file={folder / 'tokens.csv'}", "--authorization-mode=RBAC"),
        *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
        "--service-account-issuer=test",
    ]
    with ExitStack() as stack:
        stack.enter_context(_running(folder / "etcd.log", *etcd))
        server = stack.enter_context(_running(folder / "kube.log", *kube))

        def connect():
            assert server.poll() is None, (folder / "kube.log").read_text()[-3000:]
            with suppress(OSError, httpx.TransportError):
                client = httpx.Client(
                    base_url=f"https://127.0.0.1:{port}",
                    headers={"Authorization": f"Bearer {token}"},
                    verify=ssl.create_default_context(cafile=folder / "apiserver.crt"),
                    trust_env=False,
                    timeout=60,
                )
                stack.callback(client.close)
                return client if client.get("/readyz").is_success else None

        yield ApiServer(wait_for(connect, "the API server", 180), folder, token)
