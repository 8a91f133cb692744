"""A hub on loopback that serves small files, and fails as the real one does."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAILURES = {"missing": (401, "RepoNotFound"), "gated": (401, "GatedRepo"), "429": (429, None), "500": (500, None)}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        hub.requests.append(self.path)
        model, _, rest = self.path.lstrip("/").partition("/resolve/")
        revision, _, name = rest.partition("/")
        failure = hub.failure if hub.fails_on in self.path else None
        if failure == "hold":
            hub.released.wait()
            failure = None
        if self.path.startswith("/api/models/"):
            return self.listing()
        versions = {key[1]: files for key, files in hub.repositories.items() if key[0] == model}
        commits = {digest(files): files for files in versions.values()}
        files = (versions | commits).get(revision)
        if failure or not versions:
            return self.reply(*FAILURES[failure or "missing"])
        if files is None:
            return self.reply(404, "RevisionNotFound")
        if name not in files:
            return self.reply(404, None if hub.is_mirror else "EntryNotFound", {"X-Repo-Commit": digest(files)})
        headers = {"X-Repo-Commit": digest(files), "ETag": f'"{digest(files[name])}"'}
        return self.reply(200, None, headers, json.dumps(files[name]).encode())

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def listing(self):
        model = "/".join(self.path.partition("?")[0].split("/")[3:5])
        files = self.server.repositories[model, "main"]
        tree = [
            {"type": "file", "path": name, "oid": digest(it), "size": len(json.dumps(it))} for name, it in files.items()
        ]
        about = {"id": model, "sha": digest(files), "siblings": [{"rfilename": name} for name in files]}
        return self.reply(200, None, body=json.dumps(tree if "/tree/" in self.path else about).encode())

    def reply(self, status, error, headers=None, body=b""):
        self.send_response(status)
        for name, value in {"X-Error-Code": error, "Content-Length": str(len(body)), **(headers or {})}.items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


class WithWeights(Handler):
    """Adds the list of files, and answers to ranges of a weight file with its header alone."""

    def do_GET(self):
        hub = self.server
        if self.path.startswith("/api/models/"):
            sizes = dict.fromkeys(hub.repositories["a/model", "main"], 100) | dict.fromkeys(hub.weights, 2**30)
            siblings = [{"rfilename": name, "size": size} for name, size in sizes.items()]
            body = json.dumps(
                {"id": "a/model", "sha": digest(hub.repositories["a/model", "main"]), "siblings": siblings}
            )
            answer = body.encode()
        elif self.path.endswith(".safetensors"):
            assert self.headers["range"]
            answer = hub.weights[self.path.rpartition("/")[2]]
        else:
            return super().do_GET()
        hub.requests.append(self.path)
        if hub.failure == "stall" and hub.fails_on in self.path:
            return hub.closing.wait()
        return self.wfile.write(self.reply(200, None, None, answer))


def digest(content):
    return hashlib.sha1(json.dumps(content).encode()).hexdigest()


class MockHub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repositories, self.requests, self.failure, self.fails_on = {}, [], None, ""
        self.is_mirror = False
        self.released = threading.Event()
        own = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        self.env = own | {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": str(home),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "NO_PROXY": "127.0.0.1",
            "OMNI_CONFIG_HUB_TIMEOUT": "120",
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, model, revision="main", **files):
        self.repositories[model, revision] = {f"{name}.json": content for name, content in files.items()}

    def __exit__(self, *details):
        self.released.set()
        self.shutdown()
        super().__exit__(*details)

    def handle_error(self, *_):
        """A client that has given up breaks the connection."""
