"""`check` on an `omni-launch serve` command refuses what the launcher refuses on any machine."""

import json
import shlex

import pytest

from tests.omni_config.rules.examples import findings_of, invoke
from tests.omni_launch.deploys import TTS

KLEIN = "black-forest-labs/FLUX.2-klein-4B"
ROLE = "--stage-id 1 --headless --omni-master-address 10.0.0.1 --omni-master-port 26000"
PLACED = "--place frontend=a --place 0,1=b"
STORE = {
    "host_weight_runtime_mode": "preferred",
    "host_weight_runtime_root": "/store",
    "enable_distributed_layerwise_offload": True,
    "dlo_use_allgather": False,
}
STORED = f"{KLEIN} --stage-overrides '{json.dumps({'0': STORE})}'"


def errors_in_a_script(folder, words):
    (folder / "serve.sh").write_text(f"omni-launch serve {words}\n")
    return [it for it in findings_of(invoke(folder, "check", "serve.sh", "--format=json")) if it["severity"] == "error"]


@pytest.mark.parametrize(
    ("words", "cause", "exit_code"),
    [
        (f"{TTS} --layout split --api-server-count 2", "cannot be 2 with the split layout", 1),
        (f"{TTS} --backend ray --api-server-count 2", "cannot be 2 with the split layout", 1),
        (f"{TTS} --layout split --target 0.32.0rc1 --deploy-config mps.yaml", "needs every stage in one process", 1),
        ("--port 8000", "no model to serve", 1),
        (f"{TTS} {ROLE} --layout split", "so does `--stage-id`", 1),
        (f"{TTS} {ROLE} --backend ray", "so does `--stage-id`", 1),
        (f"{TTS} {ROLE} --smoke", "takes no requests", 1),
        (f"{TTS} {PLACED} --on-host b --probe-interval 5", "takes no requests", 1),
        (f"{TTS} --on-host a", "share of a placed plan", 1),
        (f"{TTS} {PLACED}", "started on each of its hosts", 1),
        (f"{TTS} {PLACED} --on-host c", "gives nothing to", 1),
        (f"{TTS} {PLACED} --layout single", "names several", 1),
        (f"{TTS} {PLACED} --on-host a --omni-master-address ::", ":: cannot work", 1),
        (f"{TTS} --status-port 8000", "the API server's already", 1),
        (f"{TTS} --name ../up", "`--name` does not take", 1),
        (f"{TTS} --backend ray --ray-cluster head", "`--ray-cluster` does not take", 1),
        (f"{STORED} --backend ray --weights-max-gib 9", "the launcher's own host", 1),
        (
            f"{STORED} {ROLE.replace('id 1', 'id 0')} --omni-dp-size-local 3 --weights-admission serialized",
            "cannot order the 3 replicas",
            1,
        ),
        (f"{TTS} --own-address 10.0.0.2", "goes with `--on-host`", 2),
        (f"{TTS} --ray-wait 5", "goes with `--backend ray`", 2),
        (f"{TTS} --format json", "goes with `--dry-run`", 2),
        (f"{TTS} --layout splitt", "--layout", 2),
        (f"{TTS} --grace -1", "--grace", 2),
    ],
)
def test_both_refuse(bench, tmp_path, monkeypatch, words, cause, exit_code):
    monkeypatch.chdir(tmp_path)
    stages = "stages: [{stage_id: 0, devices: '0'}, {stage_id: 1, devices: '0'}]"
    (tmp_path / "mps.yaml").write_text(f"pipeline: qwen3_tts\ncuda_mps: true\n{stages}\n")
    (error,) = errors_in_a_script(tmp_path, words)
    assert cause in error["message"]
    result = bench.cli("serve", *shlex.split(words), "--platform", "cuda")
    assert (result.exit_code, cause in result.stderr) == (exit_code, True), result.stderr


@pytest.mark.parametrize(
    "words",
    [
        f"{TTS} --api-server-count 2",
        f'{TTS} --layout "$LAYOUT" --api-server-count 2',
        f'{TTS} --name "$NAME" --grace $GRACE --status-port $PORT',
        f"{TTS} {PLACED} --dry-run",
        f'{TTS} {PLACED} --on-host "$(hostname)" --smoke',
        f'{TTS} {PLACED} --own-address 10.0.0.1 "$@"',
        f"{TTS} {PLACED} --on-host A --smoke",
        f"{STORED} --layout split --weights-admission serialized",
        "--plan plan.json --on-host a",
        '"$MODEL"',
    ],
)
def test_what_may_work_is_no_error(tmp_path, words):
    assert errors_in_a_script(tmp_path, words) == []


def test_a_split_stage_beyond_the_visible_devices_is_an_error(tmp_path):
    command = f"""omni-launch serve {TTS} --layout split --stage-overrides '{{"1": {{"devices": "2"}}}}'"""
    (tmp_path / "serve.sh").write_text(f"CUDA_VISIBLE_DEVICES=4,5 {command}\n")
    assert "error[too-few-gpus]" in invoke(tmp_path, "check", "serve.sh").stdout


def test_the_refusal_cannot_be_ignored(tmp_path):
    assert errors_in_a_script(tmp_path, f"{TTS} --on-host a  # omni-config: ignore[refused-by-launcher]")
