"""A probe equals a real load, and what we ship about loading equals a probe."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import omni_cpu
from omni_config import check
from omni_config.checkpoint.headers import Unreadable
from omni_config.checkpoint.hub import Hub
from omni_config.memory.footprint import footprint
from omni_config.memory.stage_model import stage_models
from omni_config.probe.classes import describe_class
from omni_config.probe.loader import Caps, Loader
from omni_config.probe.prober import Prober
from omni_config.probe.question import question_for
from omni_config.resolve.inputs import Inputs
from omni_config.resolve.resolver import resolve
from tests.engine.models import tiny
from tests.omni_config.memory.stubs import write_json, write_tensors
from tests.omni_config.rules.damaged_checkpoints import DAMAGE

ROOT = Path(__file__).parents[3]
TINY = {"text": 1, "image": 1, "klein": 1, "speech": 2, "omni": 3}
TINY_STAGES = [(kind, stage) for kind, stages in TINY.items() for stage in range(stages)]
AUTOREGRESSIVE = {"qwen3_tts": [0], "qwen3_omni_moe": [0, 1], "qwen2_5_omni": [0, 1], "bagel": [0], "glm_image": [0]}
GENERATION = {"qwen3_tts": 1, "qwen3_omni_moe": 2, "qwen2_5_omni": 2}
IN_THE_TABLE = [
    *((name, stage, 2) for name, stages in AUTOREGRESSIVE.items() for stage in stages),
    *((name, stage, 1) for name, stage in GENERATION.items()),
    *(pytest.param(name, it, 1, marks=pytest.mark.matrix) for name, stages in AUTOREGRESSIVE.items() for it in stages),
]
DAMAGED = [
    *((kind, part, damage) for kind, part in [("text", ""), ("klein", "transformer")] for damage in DAMAGE),
    *(
        ("klein", part, it)
        for part in ("text_encoder", "vae")
        for it in ("a missing shard", "a stale file", "cut short")
    ),
]
GENERATED = json.loads((ROOT / "pipelines/classes/0.30.0.json").read_text())["classes"]
QUICK_CLASSES = ("FluxPipeline",)


def case(folder, kind, stage, model):
    plan = check(model=str(tiny(kind)), platform="cpu").plan
    (folder / f"{kind}.yaml").write_text(plan.deploy_yaml())
    flags = ["--deploy-config", str(folder / f"{kind}.yaml"), *plan.serve_args]
    return {"model": str(model), "flags": flags, "stage_id": stage, "env": omni_cpu.environment(plan)}


def witnessed(folder, cases, *options):
    write_json(folder / "stages.json", cases)
    env = os.environ | {"OMNI_LAUNCH_PLATFORM": "cpu", "HF_HUB_OFFLINE": "1", "GLOO_SOCKET_IFNAME": "lo"}
    argv = [sys.executable, "-m", "tests.engine.probe.witness", folder, *options]
    done = subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("witness")
    cases = {f"{kind} {stage}": case(folder, kind, stage, tiny(kind)) for kind, stage in TINY_STAGES}
    return witnessed(folder, cases, "--headers")


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("damaged"), {}
    for number, (kind, part, damage) in enumerate(DAMAGED):
        model = shutil.copytree(tiny(kind), folder / f"copy-{number}")
        DAMAGE[damage][0](model / part)
        cases[model.name] = case(folder, kind, 0, model)
    return witnessed(folder, cases)


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    with Loader(sys.executable, tmp_path_factory.mktemp("loader"), Caps()) as loader:
        yield loader


@pytest.fixture
def ask(loader, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def ask(resolution, stage_id=0, trusts_code=False, **changes):
        stage = resolution.stages[stage_id]
        prober = Prober(Hub.offline(), loader, tmp_path, trusts_code=trusts_code)
        return prober.ask(question_for(resolution, stage, {**stage.values, **changes}))

    return ask


def resolved(model, **inputs):
    return resolve(Inputs(model=str(model), **inputs))


@pytest.mark.parametrize(("kind", "stage"), TINY_STAGES)
def test_a_probe_equals_a_real_load(folder, ask, kind, stage):
    held, per_token = json.loads((folder / "held.json").read_text())[f"{kind} {stage}"]
    answer = ask(resolved(tiny(kind), platform="cpu"), stage)
    assert (answer.bytes, answer.kv_bytes_per_token or 0) == (held, per_token)


@pytest.mark.matrix
@pytest.mark.parametrize("number", range(len(DAMAGED)), ids=map(" ".join, DAMAGED))
def test_check_refuses_a_damaged_checkpoint_if_and_only_if_the_engine_does(damaged, number):
    fails = json.loads((damaged / "held.json").read_text())[f"copy-{number}"] is None
    findings = check(model=str(damaged / f"copy-{number}"), platform="cpu").findings
    assert [it.rule for it in findings if it.severity == "error"] == (["unloadable-checkpoint"] if fails else [])


@pytest.mark.parametrize(("size", "ranks", "words"), [(4, 2, "must not exceed"), (3, 4, "must divide")])
def test_the_engine_refuses_these_ranks_for_a_text_encoder(ask, tmp_path, size, ranks, words):
    model = tmp_path / "FL2VA"
    write_json(model / "model_index.json", {"_class_name": "MiniMaxH3Pipeline", "_minimax_h3": {"partition": "fl2va"}})
    write_json(model / "transformer" / "config.json", {"num_layers": 1})
    flags = [f"--text-encoder-tp-size={size}", f"--tensor-parallel-size={ranks}"]
    assert [it.rule for it in check(model=str(model), serve_flags=flags).findings] == ["text-encoder-group"]
    with pytest.raises(Unreadable, match=f"text_encoder_tp_size {words}"):
        ask(resolved(model, serve_flags=flags))


def assert_the_table_agrees(ask, resolution, stage, size):
    said = footprint(stage_models(resolution)[stage], {"tensor_parallel_size": size})
    answer = ask(resolution, stage, tensor_parallel_size=size)
    assert said.kv_bytes_per_token == (answer.kv_bytes_per_token or 0)
    buffers = sum(piece.bytes for piece in answer.pieces if not piece.is_certain)
    assert 0.97 * (answer.bytes - buffers) < said.weights.likely < 1.03 * answer.bytes
    assert 0.5 * (answer.bytes - buffers) < said.weights.least <= answer.bytes


@pytest.mark.parametrize(("name", "stage", "size"), IN_THE_TABLE)
def test_a_rank_holds_what_the_table_says(folder, ask, name, stage, size):
    assert_the_table_agrees(ask, resolved(folder / name, pipeline=name), stage, size)


@pytest.mark.parametrize(
    "name", [it if it in QUICK_CLASSES else pytest.param(it, marks=pytest.mark.matrix) for it in GENERATED]
)
def test_the_generated_classes_are_current_and_right(loader, ask, target, tmp_path, name):
    shipped = json.loads((ROOT / f"pipelines/classes/{target}.json").read_text())["classes"]
    assert describe_class(loader, name, tmp_path / "model") == shipped[name]
    resolution = resolved(tmp_path / "model")
    assert_the_table_agrees(ask, resolution, len(resolution.stages) - 1, 2)


def test_online_quantization_and_pipeline_parallelism(ask):
    resolution = resolved(tiny("text"), platform="cpu", serve_flags=["--dtype", "bfloat16"])
    plain, narrowed = ask(resolution), ask(resolution, quantization="fp8")
    in_layers = sum(it.elements for piece in plain.pieces for it in piece.tensors if "_proj.weight" in it.name)
    assert plain.bytes - narrowed.bytes == in_layers / 2 > 0
    half = ask(resolution, pipeline_parallel_size=2)
    assert half.kv_bytes_per_token * 2 == plain.kv_bytes_per_token
    assert plain.bytes / 2 < half.bytes < plain.bytes


def test_a_checkpoints_code_runs_only_when_trusted(loader, ask, tmp_path):
    model, sign = shutil.copytree(tiny("text"), tmp_path / "model"), tmp_path / "it ran"
    resolution = resolved(model, platform="cpu", serve_flags=["--trust-remote-code"])
    code = f"open({str(sign)!r}, 'w').close()\nimport transformers\nclass Own(transformers.LlamaConfig): ...\n"
    (model / "own.py").write_text(code)
    config = json.loads((model / "config.json").read_text())
    write_json(model / "config.json", config | {"model_type": "own", "auto_map": {"AutoConfig": "own.Own"}})
    with pytest.raises(Unreadable, match=r"trust.remote.code"):
        ask(resolution)
    # Some of the engine's classes trust the code whatever they are told.
    arguments = {"trust_remote_code": True}
    with pytest.raises(Unreadable, match="needs --trust-remote-code"):
        loader.load({"kind": "llm", "model": model, "arguments": arguments, "rank": 0, "trusts_code": False})
    assert not sign.exists()
    assert ask(resolution, trusts_code=True).bytes > 0
    assert sign.exists()


def test_a_failed_load_is_unknown_and_is_not_kept(ask, tmp_path):
    model = shutil.copytree(tiny("image"), tmp_path / "model")
    write_tensors(next((model / "transformer").glob("*.safetensors")), {"other.weight": (4, 4)})
    with pytest.raises(Unreadable):
        ask(resolved(model))
    assert not list((tmp_path / "cache").rglob("*.json"))
