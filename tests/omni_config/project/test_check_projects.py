"""What `omni-config check` finds in a repository."""

import json

import pytest

from tests.omni_config.project.repositories import (
    CONNECTOR,
    MISSPELT,
    MODEL,
    OMNI,
    STAGES,
    TTS,
    check,
    listed,
    run,
)

WIRING = """\
base_config: base.yaml
stages:
  - {stage_id: 0, output_connectors: {to_stage_1: codes}}
  - {stage_id: 1, input_connectors: {from_stage_0: codes}}
"""
POD = f"""\
spec:
  containers:
    - command: [vllm, serve, {MODEL}, --omni, --deploy-config, /cfg/prod.yaml]
      env: [{{name: SLOTS, value: many}}]
      volumeMounts: [{{name: files, mountPath: /cfg}}]
  volumes: [{{name: files, configMap: {{name: files}}}}]
---
kind: ConfigMap
metadata: {{name: files}}
data:
"""
CASES = {
    "a flag has its place": ({"a.sh": f"{TTS} \\\n  --max-num-sqes 3"}, ["error unknown-flag a.sh:2:3"]),
    "in a file as Windows saves it": (
        {"a.sh": f"\ufeff{TTS} \\\r\n  --port x\r\n"},
        ["error invalid-flag-value a.sh:2:3"],
    ),
    "a script without a suffix": ({"serve": f"#!/bin/sh\n{TTS} -x"}, ["error unknown-flag serve:2:49"]),
    "a conditional flag must exist": (
        {"a.sh": f'if a; then A=(--nonsense -tp 2); fi\n{TTS} "${{A[@]}}"'},
        ["error unknown-flag a.sh:1:15", "note known-at-run-time a.sh:1:26"],
    ),
    "a file is checked with the command's model": (
        {"a.sh": f"{TTS} --deploy-config d/a.yaml", "d/a.yaml": STAGES + "  - {stage_id: 2, seed: 1}\n"},
        ["warning unknown-stage d/a.yaml:4:6"],
    ),
    "the model is another pipeline's": (
        {"a.sh": f"{TTS} --deploy-config a.yaml", "a.yaml": "pipeline: voxcpm2"},
        ["error model-pipeline-mismatch a.yaml:1:1"],
    ),
    "another layout of the model is right": (
        {"a.sh": f"{OMNI} --deploy-config a.yaml", "a.yaml": "pipeline: qwen3_omni_moe_thinker_only"},
        [],
    ),
    "a missing file": ({"a.sh": f"{TTS} --deploy-config d/a.yaml"}, ["error unreadable-file a.sh:1:49"]),
    "a file on the server": (
        {"a.sh": f"{TTS} --deploy-config /etc/omni/a.yaml -tp 2"},
        ["note known-at-run-time a.sh:1:49"],
    ),
    "a file that git ignores may be generated": (
        {"a.sh": f"{TTS} --deploy-config a.yaml", ".gitignore": "a.yaml"},
        ["note known-at-run-time a.sh:1:49"],
    ),
    "the engine's own file, and as a base": (
        {
            "a.sh": f"docker run -v ./d:/d x {TTS} --deploy-config /d/a.yaml\n"
            f"{TTS} --deploy-config vllm_omni/deploy/qwen3_tts.yaml \\\n-tp 2",
            "d/a.yaml": "base_config: /app/vllm_omni/deploy/qwen3_tts.yaml",
        },
        ["error device-count a.sh:3:1"],
    ),
    "a ConfigMap with a base in it": (
        {
            "a.yaml": POD
            + "  prod.yaml: 'base_config: base.yaml'\n  base.yaml: |\n    "
            + MISSPELT.replace("\n", "\n    ")
        },
        ["error unknown-key a.yaml:15:37"],
    ),
    "a ConfigMap in one line": (
        {"a.yaml": POD + f"  prod.yaml: {json.dumps(MISSPELT)}"},
        ["error unknown-key a.yaml:11:122"],
    ),
    "the pod's variables reach the deploy file": (
        {"a.yaml": POD + "  prod.yaml: |\n    stages:\n    - stage_id: 0\n      max_num_seqs: ${oc.env:SLOTS}"},
        ["error invalid-value a.yaml:14:7"],
    ),
    "a manifest that a script pipes": (
        {"a.sh": "kubectl apply -f - <<END\nspec:\n  containers:\n  - args: [$MODEL, --omni, -x]\nEND"},
        ["note known-at-run-time a.sh:4:12", "error unknown-flag a.sh:4:28"],
    ),
    "an image runs its script, which is reported once": (
        {
            "Dockerfile": 'FROM x\nWORKDIR /app\nCOPY a.sh .\nCOPY d conf\nCMD ["./a.sh"]',
            "a.sh": f"{TTS} --deploy-config conf/a.yaml",
            "d/a.yaml": MISSPELT,
        },
        ["error unknown-key d/a.yaml:3:33"],
    ),
    "too few GPUs for a job": ({"a.sbatch": f"#SBATCH --gpus=1\nsrun {OMNI}"}, ["error too-few-gpus a.sbatch:1:9"]),
    "a stage passes over the mask": ({"a.sh": f"CUDA_VISIBLE_DEVICES=3 {OMNI}"}, ["warning too-few-gpus a.sh:1:22"]),
    "ranks do not": (
        {"a.service": "Environment=CUDA_VISIBLE_DEVICES=3\nExecStart=vllm serve Qwen/Qwen-Image --omni -tp 2"},
        ["error too-few-gpus a.service:2:45"],
    ),
    "the image names the platform": (
        {
            "a.sh": f"docker run -v ./d:/d vllm/vllm-omni-rocm {TTS} --deploy-config /d/a.yaml",
            "d/a.yaml": STAGES + "platforms: {rocm: {stages: [{stage_id: 0, nonsense: 1}]}}",
        },
        ["error unknown-key d/a.yaml:4:43"],
    ),
    "an unknown address is an address": (
        {"a.sh": f"{TTS} --stage-id 0 --omni-master-port 1 \\\n--omni-master-address $(hostname)"},
        ["note known-at-run-time a.sh:2:1"],
    ),
    "unknown overrides may mend the devices": (
        {"a.sh": f'{TTS} -tp 2 --stage-overrides "$1"'},
        ["note known-at-run-time a.sh:1:55"],
    ),
    "and so may further arguments": ({"a.sh": f'{TTS} -tp 2 "$@"'}, ["note known-at-run-time a.sh:1:56"]),
    "an unknown batch size does not": (
        {"a.sh": f"{TTS} -tp 2 --max-num-seqs $N"},
        ["error device-count a.sh:1:49", "note known-at-run-time a.sh:1:55"],
    ),
    "unset variables in a deploy file": (
        {
            "a.yaml": "pipeline: voxcpm2\nstages:\n- stage_id: 0\n  devices: ${oc.env:UNSET_A}\n"
            "  seed: ${oc.env:UNSET_B}\n  nonsense: 1"
        },
        ["note known-at-run-time a.yaml:4:3", "error unknown-key a.yaml:6:3"],
    ),
    "an older image": (
        {
            "a.sh": f"docker run -v ./d:/d vllm/vllm-omni:v0.18.0 \\\n{TTS} --stage-configs-path /d/a.yaml",
            "d/a.yaml": "stage_args: []",
        },
        ["note pinned-release a.sh:1:22"],
    ),
    "an older requirement": (
        {"bin/a.sh": f"{TTS} -x\n{TTS} -y", "requirements.txt": "# vllm-omni==0.30.0\nvllm-omni[dev] == 0.20.0"},
        [
            "error unknown-flag bin/a.sh:1:49",
            "note pinned-release requirements.txt:2:1",
            "error unknown-flag bin/a.sh:2:49",
        ],
    ),
    "comments in a script": (
        {
            "a.sh": f"# omni-config: ignore[inert-flag]\n{TTS} \\\n  --batch-timeout 1\n"
            f"{TTS} --batch-timeout 2 \\\n  --port 1  # omni-config: ignore[inert-flag]\n"
            f"{TTS} --batch-timeout 3  # omni-config: ignore[late-env]"
        },
        ["warning unused-ignore a.sh:6:68", "warning inert-flag a.sh:6:49"],
    ),
    "a comment in a ConfigMap": (
        {
            "a.yaml": POD
            + "  prod.yaml: |\n    # omni-config: ignore[unread-key]\n    owner: a\n    team: b\n    "
            + STAGES.replace("\n", "\n    ")
        },
        ["warning unread-key a.yaml:14:5"],
    ),
    "a setting that one heir uses": (
        {"base.yaml": CONNECTOR, "a.yaml": WIRING, "b.yaml": "base_config: base.yaml"},
        [],
    ),
    "a setting that no heir uses": (
        {"base.yaml": CONNECTOR, "d/b.yaml": "base_config: ../base.yaml"},
        ["warning unused-connector base.yaml:6:3"],
    ),
    "what git ignores": (
        {
            ".gitignore": "out/\n*.local.sh\n!b.local.sh\n[",
            "out/a.sh": f"{TTS} -x",
            "a.local.sh": f"{TTS} -x",
            "b.local.sh": f"{TTS} -x",
        },
        ["error unknown-flag b.local.sh:1:49"],
    ),
    "Markdown in a folder": ({"a.md": f"```sh\n{TTS} -x\n```", "a.sh": TTS}, []),
    "files that cannot be read": (
        {"a.sh": TTS.encode("utf-16"), "b.yaml": "services: [omni", "c.sh": TTS + " #" * 2**20, "d.sh": f"{TTS} -x"},
        [
            "error unknown-flag d.sh:1:49",
            *(f"note skipped-file {it}" for it in ("a.sh:1:1", "b.yaml:1:16", "c.sh:1:1")),
        ],
    ),
    "the launcher's own options": (
        {"a.sh": f"omni-launch serve {MODEL} --layout split --smoke --platform=cpu \\\n--nonsense"},
        ["error unknown-flag a.sh:2:1"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_findings(write, name):
    files, expected = CASES[name]
    write(files)
    assert sorted(check(".")) == sorted(expected)


def test_a_target_overrides_the_pin(write):
    write({"Dockerfile": f"FROM vllm/vllm-omni:v0.18.0\nCMD {TTS} --stage-configs-path a.yaml"})
    assert check("--target=0.30.0") == ["error unknown-flag Dockerfile:2:53"]


def test_a_base_that_is_named_alone_is_judged_by_its_heirs(write):
    write({"base.yaml": CONNECTOR, "a.yaml": WIRING})
    assert check("base.yaml") == []


def test_a_chart_is_checked_once_it_is_rendered(write):
    write({"chart/Chart.yaml": "name: a", "chart/files/a.yaml": "pipeline: {{ name }}", "a.sh": TTS})
    result = run("check")
    assert (result.exit_code, "helm template" in result.stderr) == (0, True)
    assert check("-", input=POD + "  prod.yaml: 'stages: ['") == ["error invalid-yaml <stdin>:11:23"]
    assert run("check", "-", input="").exit_code == 2


def test_a_long_argument_is_not_taken_for_a_folder(write):
    write({"a.sh": f"{TTS} --chat-template '{'word ' * 1000}</turn>'\n"})
    assert run("check").output == "no findings in 1 file\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.in", "vllm-omni==0.18.0\n"),
        ("environment.yml", "dependencies:\n  - pip:\n      - vllm-omni==0.18.0\n"),
        ("Pipfile", '[packages]\nvllm-omni = "==0.18.0"\n'),
        ("setup.py", 'setup(install_requires=["vllm-omni==0.18.0"])\n'),
    ],
)
def test_other_files_that_pin_the_release(write, name, text):
    write({"a.sh": f"{TTS} --stage-configs-path old.yaml\n", name: text})
    assert listed("release") == [("0.18.0",)]
