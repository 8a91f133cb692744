"""Ways to break a plain `vllm serve --omni` on CPU. Each yields what the engine printed."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import yaml

from omni_cpu import INTERPRETER_VARIABLE, PIPELINE_VARIABLE, PLATFORM_VARIABLE
from tests.engine.deployment import START_TIMEOUT, free_port, wait_for
from tests.engine.models import CHAT_MODEL, tiny

ROOT = Path(__file__).parents[3]
READY = "Application startup complete"
BREAKAGES = {}


def breakage(function):
    BREAKAGES[function.__name__.replace("_", "-")] = function
    return function


class Server:
    def __init__(self, process, log, port):
        self.process, self.log, self.url = process, log, f"http://127.0.0.1:{port}"

    def wait_for_line(self, text):
        def is_printed():
            has_exited = self.process.poll() is not None
            is_there = text in self.log.read_text(errors="replace")
            assert is_there or not has_exited, f"the engine exited before it printed `{text}`"
            return is_there

        wait_for(is_printed, text, START_TIMEOUT)

    def child(self, title):
        def find():
            children = psutil.Process(self.process.pid).children(recursive=True)
            return next((child for child in children if title in " ".join(child.cmdline())), None)

        return wait_for(find, title, START_TIMEOUT)

    def post(self, path, body):
        return httpx.post(self.url + path, json=body, timeout=60, trust_env=False)

    def stop(self):
        self.process.terminate()
        self.process.wait(90)


@contextmanager
def serving(folder, model, *flags, port=None, env=None, before=()):
    entry = yaml.safe_load((ROOT / "pipelines" / "cpu" / "causal_lm.yaml").read_text())
    variables = {**os.environ, PLATFORM_VARIABLE: "cpu", PIPELINE_VARIABLE: json.dumps(entry), **(env or {})}
    variables.pop("PYTEST_CURRENT_TEST", None)
    port, log = port or free_port(), folder / "engine.log"
    command = [*before, Path(sys.executable).with_name("vllm"), "serve", model, "--omni", "--host", "127.0.0.1"]
    command = [str(word) for word in (*command, "--port", port, *flags)]
    with log.open("wb") as output:
        options = {"stdout": output, "stderr": subprocess.STDOUT, "start_new_session": True}
        process = subprocess.Popen(command, env=variables, cwd=folder, **options)
    try:
        yield Server(process, log, port)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def fail_to_start(folder, model, *flags, **options):
    with serving(folder, model, *flags, **options) as server:
        assert server.process.wait(START_TIMEOUT) != 0


def copy_of(kind, folder):
    return Path(shutil.copytree(tiny(kind), folder / f"tiny-{kind}"))


@breakage
def no_weights(folder):
    model = copy_of("text", folder)
    (model / "model.safetensors").unlink()
    fail_to_start(folder, model)


@breakage
def truncated_weights(folder):
    model = copy_of("text", folder)
    os.truncate(model / "model.safetensors", 20_000)
    fail_to_start(folder, model, env={"VLLM_LOGGING_COLOR": "1"})


@breakage
def lfs_pointer(folder):
    model = copy_of("klein", folder)
    for path in (model / "transformer").glob("*.safetensors"):
        path.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 7751109744\n")
    fail_to_start(folder, model)


@breakage
def small_cache(folder):
    fail_to_start(folder, copy_of("text", folder), "--kv-cache-memory-bytes", 300_000)


@breakage
def indivisible_heads(folder):
    overrides = '{"0": {"devices": "0,1,2"}}'
    fail_to_start(folder, copy_of("text", folder), "--tensor-parallel-size", 3, "--stage-overrides", overrides)


@breakage
def too_few_devices(folder):
    flags = ["--tensor-parallel-size", 2, "--stage-overrides", '{"0": {"devices": "0"}}']
    fail_to_start(folder, copy_of("text", folder), *flags)


@breakage
def port_in_use(folder):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        fail_to_start(folder, copy_of("text", folder), port=holder.getsockname()[1])


@breakage
def master_port_in_use(folder):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        master = ["--omni-master-address", "127.0.0.1", "--omni-master-port", holder.getsockname()[1]]
        fail_to_start(folder, copy_of("text", folder), "--stage-id", 1, *master, "--stage-init-timeout", 3)


@breakage
def unknown_flag(folder):
    fail_to_start(folder, copy_of("text", folder), "--max-num-seq5", 2, "--api-key", "correct-horse-battery")


@breakage
def broken_deploy_file(folder):
    (folder / "deploy.yaml").write_text("pipeline: causal_lm\nstages:\n  - stage_id: 0\n   max_num_seqs: 2\n")
    fail_to_start(folder, copy_of("text", folder), "--deploy-config", "deploy.yaml")


@breakage
def batch_on_serial_pipeline(folder):
    fail_to_start(folder, copy_of("klein", folder), "--max-num-seqs", 4)


@breakage
def offline_without_cache(folder):
    fail_to_start(folder, CHAT_MODEL, env={"HF_HOME": str(folder / "cache"), "HF_HUB_OFFLINE": "1"})


@breakage
def hub_refuses_connections(folder):
    hub = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HUB_OFFLINE": "0", "HF_HOME": str(folder / "cache")}
    with serving(folder, CHAT_MODEL, env=hub) as server:
        server.wait_for_line("[Retry 5/5]")  # It goes on like this for minutes.


@breakage
def missing_package(folder):
    (folder / "sitecustomize.py").write_text("import sys\nsys.modules['omegaconf'] = None\n")
    fail_to_start(folder, copy_of("text", folder), env={"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])})


@breakage
def short_timeout(folder):
    fail_to_start(folder, copy_of("text", folder), "--init-timeout", 3)


@breakage
def small_shared_memory(folder):
    small = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=64m none /dev/shm && exec "$@"', "sh"]
    fail_to_start(folder, copy_of("klein", folder), "--distributed-executor-backend", "mp", before=small)


@breakage
def killed_while_starting(folder):
    with serving(folder, copy_of("text", folder)) as server:
        server.child("StageEngineCoreProc").kill()
        server.process.wait(START_TIMEOUT)


@breakage
def killed_while_serving(folder):
    deploy = ROOT / "examples" / "qwen3_tts_cpu" / "deploy.yaml"
    with serving(folder, copy_of("speech", folder), "--deploy-config", deploy, env={INTERPRETER_VARIABLE: "1"}) as it:
        it.wait_for_line(READY)
        it.child("StageEngineCoreProc_stage1").kill()
        wait_for(lambda: httpx.get(f"{it.url}/health", trust_env=False).status_code == 503, "a failed health check")
        it.post("/v1/audio/speech", {"input": "Hello", "voice": "ryan"})
        it.stop()


@breakage
def healthy(folder):
    """Bad requests and a stop on purpose are no failure."""
    with serving(folder, copy_of("text", folder), "--api-key", "correct-horse-battery") as server:
        server.wait_for_line(READY)
        headers = {"Authorization": "Bearer correct-horse-battery"}
        with httpx.Client(base_url=server.url, headers=headers, timeout=60, trust_env=False) as client:
            for text, options in (("Hello", {}), ("word " * 900, {}), ("Hello", {"temperature": -1})):
                body = {"messages": [{"role": "user", "content": text}], "max_tokens": 4, **options}
                client.post("/v1/chat/completions", json=body)
            client.post("/v1/chat/completions", json={"messages": "none"})
            client.post("/v1/audio/speech", json={"input": "Hello"})
        server.stop()
