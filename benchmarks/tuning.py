"""Holds `smoke`'s bottleneck and `tune` against the real engine, on the tiny checkpoints.

Run it from the repository's root, in the engine's environment: python -m benchmarks.tuning [PART...]
"""

import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import yaml

from tests.engine.deployment import deployment
from tests.engine.models import tiny

CALLERS = 16
SECONDS = 8
GRID = (1, 4, 8, 16)
FRAMES = '{"max_new_tokens": 8}'
SPEECH = Path(__file__).parent.parent / "examples" / "qwen3_tts_cpu" / "deploy.yaml"


class Server:
    def __init__(self, served, file, settings, extra):
        self.served, self.file, self.settings, self.extra = served, file, settings, extra

    def limit(self, *sizes):
        write(self.file, self.settings, sizes)
        self.run("apply")
        self.run("smoke", "--concurrency", CALLERS, "--extra", self.extra)

    def run(self, *arguments):
        result = self.served.cli(*arguments, timeout=1800)
        if result.returncode:
            sys.exit(result.stdout + result.stderr)
        return result.stdout

    def smoke(self, *options, seconds=SECONDS):
        load = ["--concurrency", CALLERS, "--duration", seconds, "--stream", "--extra", self.extra]
        return json.loads(self.run("smoke", *load, "--format", "json", *options))


def write(file, settings, sizes):
    for stage, size in zip(settings["stages"], sizes, strict=True):
        stage["max_num_seqs"] = size
    file.write_text(yaml.safe_dump(settings))


@contextmanager
def serving(kind, *sizes):
    settings, extra = {"stages": [{"stage_id": 0, "max_model_len": 256}]}, "{}"
    if kind == "speech":
        settings, extra = yaml.safe_load(SPEECH.read_text()) | {"model_runner": "v1"}, FRAMES
        settings["stages"][0]["default_sampling_params"] |= {"min_tokens": 8, "max_tokens": 8}
    with tempfile.TemporaryDirectory() as folder:
        write(file := Path(folder, "deploy.yaml"), settings, sizes)
        with deployment(tiny(kind), "--deploy-config", file, "--layout", "split") as served:
            yield Server(served, file, settings, extra)


def blame():
    """A limit that is planted must be named, by the run's name and by its URL, and none where there is none."""
    plants = {"speech": {(1, 16): 0, (16, 1): 1, (8, 1): 1, (16, 16): None}, "text": {(1,): 0, (16,): None}}
    for kind, cases in plants.items():
        with serving(kind, *next(iter(cases))) as server:
            for sizes, planted in cases.items():
                server.limit(*sizes)
                for way, options in {"name": [], "URL": ["--url", server.served.url]}.items():
                    found = server.smoke(*options, seconds=5)["bottleneck"]
                    named = found and (found["stage_id"], found["setting"])
                    verdict = "right" if named == (None if planted is None else (planted, "max_num_seqs")) else "WRONG"
                    print(f"{kind} {sizes} by {way}: {verdict}; {found and found['message']}", flush=True)


def tune():
    """From a talker that takes one request at a time, against the best of a grid."""
    with serving("speech", 1, 8) as server:
        overlay = server.file.with_name("tuned.yaml")
        options = ["--concurrency", CALLERS, "--duration", SECONDS, "--extra", FRAMES, "-o", overlay]
        print(output := server.run("tune", *options), overlay.read_text(), sep="\n", flush=True)
        trials = len(re.findall(r"^\[\d+\]", output, re.MULTILINE))
        sizes = {stage["stage_id"]: stage["max_num_seqs"] for stage in yaml.safe_load(overlay.read_text())["stages"]}
        tuned = (sizes.get(0, 1), sizes.get(1, 8))
        rates = {}
        for point in dict.fromkeys([*itertools.product(GRID, GRID), tuned]):
            server.limit(*point)
            rates[point] = server.smoke()["requests_per_s"]
            print(f"{point}: {rates[point]:.2f} requests a second", flush=True)
    print(f"tune chose {tuned} in {trials} trials, and the grid has {len(GRID) ** 2}.")
    gain, of_best = rates[tuned] / rates[1, 8], rates[tuned] / max(rates.values())
    print(f"That is {gain:.2f} times the start and {of_best:.0%} of the best.")


def agreement(rounds=3):
    """`smoke` beside `vllm bench serve --omni`, in turns on one server, with the same lengths."""
    figures = {"smoke": [], "bench": []}
    with serving("text", 4) as server:
        server.extra = '{"min_tokens": 32, "max_tokens": 32}'
        server.limit(4)
        for _ in range(rounds):
            report = server.smoke()
            figures["smoke"].append(
                (report["requests_per_s"], report["first_output_s"]["p50"], report["latency_s"]["p50"])
            )
            figures["bench"].append(bench(server, report["requests"]))
    for tool, rows in figures.items():
        cells = [
            f"{statistics.mean(column):.3f} ({min(column):.3f} to {max(column):.3f})"
            for column in zip(*rows, strict=True)
        ]
        print(f"{tool}: {cells[0]} requests a second, first token {cells[1]} s, latency {cells[2]} s")


def bench(server, requests):
    result = server.file.with_name("bench.json")
    command = ["vllm", "bench", "serve", "--omni", "--base-url", server.served.url, "--model", tiny("text")]
    command += ["--backend", "openai-chat-omni", "--endpoint", "/v1/chat/completions", "--dataset-name", "random"]
    command += ["--random-input-len", 10, "--random-output-len", 32, "--ignore-eos", "--num-prompts", requests]
    command += ["--max-concurrency", CALLERS, "--percentile-metrics", "ttft,e2el", "--save-result"]
    command += ["--result-filename", result]
    environment = server.served.env | {"OMNI_LAUNCH_PLATFORM": "cpu"}
    subprocess.run(list(map(str, command)), env=environment, check=True, stdout=subprocess.DEVNULL)
    saved = json.loads(result.read_text())
    return saved["request_throughput"], saved["median_ttft_ms"] / 1000, saved["median_e2el_ms"] / 1000


if __name__ == "__main__":
    parts = {part.__name__: part for part in (blame, tune, agreement)}
    for name in sys.argv[1:] or parts:
        parts[name]()
