"""Compares the CPU time of `omni-config check .` on a large repository with yamllint's on the bundled deploy files.

Run it with the development environment's interpreter: python benchmarks/project_speed.py ENGINE_PYTHON [--repeats N]
"""

import argparse
import json
import subprocess
import tempfile
from itertools import cycle, islice
from pathlib import Path

from check_speed import FIND_ENGINE, SCRIPTS, Command, compare

FILES = 10_000
SERVE = "vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni --port {port}"
DEPLOY = """\
stages:
  - {{stage_id: 0, devices: "0", gpu_memory_utilization: 0.5, max_num_seqs: {number}}}
  - {{stage_id: 1, devices: "0", gpu_memory_utilization: 0.2}}
"""
SCRIPT = """\
#!/bin/bash
set -euo pipefail
HERE="$(cd "$(dirname "$0")" && pwd)"
export CUDA_VISIBLE_DEVICES="${{GPUS:-0}}"
if [ -n "${{EAGER:-}}" ]; then
  ARGS+=(--enforce-eager)
fi
exec {serve} \\
  --deploy-config "$HERE/deploy.yaml" "${{ARGS[@]}}"
"""
DOCKERFILE = """\
FROM vllm/vllm-omni:v0.30.0
RUN apt-get update && apt-get install -y curl
COPY deploy.yaml /etc/omni/
CMD {serve} --deploy-config /etc/omni/deploy.yaml
"""
COMPOSE = """\
services:
  speech:
    image: vllm/vllm-omni:v0.30.0
    volumes: [".:/conf:ro"]
    command: {serve} --deploy-config /conf/deploy.yaml
    deploy: {{resources: {{reservations: {{devices: [{{driver: nvidia, count: 1}}]}}}}}}
"""
MANIFEST = """\
apiVersion: v1
kind: ConfigMap
metadata: {{name: files-{number}}}
data:
  deploy.yaml: |
{indented}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: speech-{number}}}
spec:
  template:
    spec:
      containers:
        - image: vllm/vllm-omni:v0.30.0
          command: [sh, -c, "{serve} --deploy-config /conf/deploy.yaml"]
          resources: {{limits: {{nvidia.com/gpu: 1}}}}
          volumeMounts: [{{name: files, mountPath: /conf}}]
      volumes: [{{name: files, configMap: {{name: files-{number}}}}}]
"""
UNIT = "[Service]\nEnvironment=CUDA_VISIBLE_DEVICES=0\nExecStart=/opt/venv/bin/{serve} --deploy-config deploy.yaml\n"
PROGRAM = """\
import os
import subprocess

HERE = os.path.dirname(__file__)


def start(eager):
    command = "{serve}".split() + ["--deploy-config", os.path.join(HERE, "deploy.yaml")]
    if eager:
        command.append("--enforce-eager")
    return subprocess.Popen(command)
"""
KINDS = {
    "serve.sh": SCRIPT,
    "Dockerfile": DOCKERFILE,
    "compose.yaml": COMPOSE,
    "k8s.yaml": MANIFEST,
    "a.service": UNIT,
    "start.py": PROGRAM,
}
# Of twenty other files, sixteen are of a kind that has to be opened. One in twelve of the Python files uses the engine.
OTHERS = [
    *[(".py", "import os\n" * 200)] * 11,
    (".py", "from vllm_omni.outputs import OmniRequestOutput\n" + "import os\n" * 200),
    *[(".md", "Some words.\n" * 200), (".json", "[0]\n")] * 2,
    (".yaml", "kind: Pod\nspec:\n  containers:\n" + "    - {name: web, image: nginx}\n" * 30),
    (".yml", "jobs:\n" + "  - run: make test\n" * 60),
    (".sh", "#!/bin/sh\n" + "make test\n" * 100),
    ("", "A licence.\n" * 100),
]
IGNORED = "__pycache__/\n*.py[cod]\nbuild/\ndist/\n*.egg-info/\n.venv/\n*.log\n/output\nmodels/**/*.safetensors\n"


def write_repository(root: Path, deployments: int) -> None:
    files = {".gitignore": IGNORED}
    for number, (name, template) in enumerate(islice(cycle(KINDS.items()), deployments), 1):
        deploy = DEPLOY.format(number=number % 200 + 1)
        indented = "\n".join(f"    {line}" for line in deploy.splitlines())
        serve = SERVE.format(port=8000 + number)
        files[f"services/{number}/{name}"] = template.format(serve=serve, number=number, indented=indented)
        files |= {} if template is MANIFEST else {f"services/{number}/deploy.yaml": deploy}
    for number, (suffix, text) in enumerate(islice(cycle(OTHERS), FILES - len(files))):
        files[f"src/{number // 200}/{number // 10}/file{number}{suffix}"] = text
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    listed = subprocess.check_output(
        [SCRIPTS / "omni-config", "check", "--list", "--format=json"], cwd=root, stderr=subprocess.DEVNULL
    )
    found = [it for it in json.loads(listed)["deployments"] if it["pipeline"] and it["deploy_file"] and it["line"]]
    assert len(found) == deployments, f"{len(found)} of {deployments} deployments were found whole"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine_python", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    bundled = subprocess.check_output([options.engine_python, "-c", FIND_ENGINE], text=True).strip().split(" ", 1)[1]
    with tempfile.TemporaryDirectory() as scratch:
        commands: dict[str, Command] = {"yamllint, the bundled files": [SCRIPTS / "yamllint", bundled]}
        for count in (100, 1000):
            root = Path(scratch, str(count))
            write_repository(root, count)
            commands[f"omni-config check, {FILES:,} files, {count:,} deployments"] = [
                SCRIPTS / "omni-config",
                "check",
                root,
            ]
        print("| Run | CPU seconds, median | Range | Peak MB |\n|---|---|---|---|")
        yamllint, hundred, thousand = compare(commands, Path(scratch), options.repeats, [0, 1])
    print(f"\n100 deployments take {hundred / yamllint:.2f} of yamllint's time.")
    print(f"Ten times as many take {thousand / hundred:.1f} times as long.")


if __name__ == "__main__":
    main()
