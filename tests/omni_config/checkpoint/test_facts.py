import json
import os
import subprocess
import sys

import pytest

from omni_config import check
from omni_config.checkpoint.attention import Attention
from omni_config.checkpoint.facts import Checkpoint, _shipped_facts
from omni_config.checkpoint.headers import Tensors, Unreadable
from omni_config.checkpoint.hub import Hub
from tests.omni_config.checkpoint.mock_hub import MockHub, WithWeights
from tests.omni_config.memory.stubs import attention, header, write_json, write_tensors


def elements(folder):
    return sum(tensors.elements for tensors in Checkpoint(Hub(), str(folder)).tensors(""))


def test_shards_add_up_by_name(tmp_path):
    write_tensors(tmp_path / "model-00001-of-00002.safetensors", {"layers.0.w": (4, 8), "layers.0.b": (4,)})
    write_tensors(tmp_path / "model-00002-of-00002.safetensors", {"layers.1.w": (4, 8)})
    assert Checkpoint(Hub(), str(tmp_path)).tensors("") == [
        Tensors("layers.N.w", 64, 2, "BF16", True),
        Tensors("layers.N.b", 4, 1, "BF16", False),
    ]


@pytest.mark.parametrize(
    "names",
    [
        ["model", "model.fp16", "consolidated"],
        ["diffusion_pytorch_model", "diffusion_pytorch_model.fp16", "diffusion_pytorch_model.non_ema"],
        ["model", "model-00001-of-00002"],
        ["diffusion_pytorch_model.fp16"],
    ],
)
def test_one_copy_of_the_weights_counts(tmp_path, names):
    for name in names:
        write_tensors(tmp_path / f"{name}.safetensors", {"w": (4, 8)})
    assert elements(tmp_path) == 32


@pytest.mark.parametrize(
    ("names", "cause"), [([], "has no"), (["model-00001-of-00002"], "shards"), (["one", "other"], "unclear")]
)
def test_files_that_are_no_whole_copy(tmp_path, names, cause):
    for name in names:
        write_tensors(tmp_path / f"{name}.safetensors", {"w": (4, 8)})
    with pytest.raises(Unreadable, match=cause):
        elements(tmp_path)


def test_an_index_decides_which_files_count(tmp_path):
    write_tensors(tmp_path / "model.safetensors", {"stale": (100, 8)})
    shards = {f"layers.{part}.w": f"model-0000{part}-of-00002.safetensors" for part in (1, 2)}
    for tensor, name in shards.items():
        write_tensors(tmp_path / name, {tensor: (4, 8)})
    write_json(tmp_path / "model.safetensors.index.json", {"weight_map": shards})
    assert elements(tmp_path) == 64
    (tmp_path / shards["layers.2.w"]).unlink()
    with pytest.raises(Unreadable, match="names model-00002-of-00002"):
        elements(tmp_path)


def framed(content):
    text = content if isinstance(content, bytes) else json.dumps(content).encode()
    return len(text).to_bytes(8, "little") + text


def entry(**fields):
    return framed({"w": {"dtype": "BF16", "shape": [0], "data_offsets": [0, 0]} | fields})


BROKEN = {
    "empty": b"",
    "git-lfs pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "cut in the header": header({"w": (4, 8)})[0][:20],
    "cut in the weights": header({"w": (4, 8)})[0] + b"\0",
    "not JSON": framed(b"\xff{"),
    "deeply nested": framed(b"[" * 100_000),
    "a list": framed([1]),
    "no tensor": framed({}),
    "no shape": framed({"w": {"dtype": "BF16", "data_offsets": [0, 0]}}),
    "negative side": entry(shape=[-1, 4]),
    "text for a side": entry(shape=["4"]),
    "absurd size": entry(shape=[10**400]),
    "no offsets": entry(data_offsets=None),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_a_broken_header_is_unknown_and_names_the_file(tmp_path, kind):
    (tmp_path / "model.safetensors").write_bytes(BROKEN[kind])
    with pytest.raises(Unreadable, match=r"model\.safetensors"):
        elements(tmp_path)


def test_a_changed_file_is_read_again_and_a_pipe_never(tmp_path):
    os.mkfifo(tmp_path / "diffusion_pytorch_model.safetensors")
    for rows in (4, 5):
        write_tensors(tmp_path / "model.safetensors", {"w": (rows, 8)})
        assert elements(tmp_path) == rows * 8


@pytest.mark.parametrize(
    ("config", "field", "value"),
    [
        ({"hidden_size": 896, "num_attention_heads": 14}, "head_size", 64),
        ({"hidden_size": 896, "num_attention_heads": 14, "head_dim": 128}, "head_size", 128),
        ({"num_attention_heads": 14}, "kv_heads", None),
        ({"num_attention_heads": "14"}, "heads", None),
        ({"max_position_embeddings": 4096, "seq_length": 1024}, "length", 1024),
        ({"max_position_embeddings": 4096, "rope_scaling": {"type": "linear", "factor": 2.0}}, "length", 8192),
        ({"max_position_embeddings": 4096, "rope_parameters": {"rope_type": "yarn", "factor": 2}}, "length", 4096),
        ({"sliding_window": 4096, "use_sliding_window": False}, "is_full", True),
        ({"sliding_window": 4096}, "is_full", False),
        ({"layer_types": ["full_attention", "linear_attention"]}, "is_full", False),
    ],
)
def test_attention(config, field, value):
    assert getattr(Attention.from_config(config), field) == value


@pytest.mark.parametrize("model", [model for model, facts in _shipped_facts().items() if "weights" in facts])
def test_shipped_facts_need_no_network(model, monkeypatch):
    monkeypatch.setattr("omni_config.checkpoint.hub.Hub._ask", lambda *_: pytest.fail("asked the hub"))
    assert {finding.rule for finding in check(model=model, gpus="2x288").findings} == set()
    assert "does-not-fit" in {finding.rule for finding in check(model=model, gpus="2x1").findings}


@pytest.fixture
def hub(tmp_path):
    with MockHub(tmp_path / "home") as hub:
        hub.RequestHandlerClass = WithWeights
        config = {"model_type": "fish_qwen3_omni", "text_config": attention(16, 4, 32)}
        hub.publish("a/model", config=config)
        shards = {f"model-0000{part}-of-00002.safetensors": {f"text_model.{part}.w": (2**15, 2**14)} for part in (1, 2)}
        hub.weights = {name: header(shapes)[0] for name, shapes in shards.items()} | {"codec.pth": b""}
        yield hub


def fit(hub, **env):
    program = "from omni_config.cli import main; main()"
    argv = [sys.executable, "-c", program, "fit", "--model=a/model", "--gpus=1x80", "--format=json"]
    done = subprocess.run(argv, env=hub.env | env, capture_output=True, text=True, timeout=120, check=True)
    return [stage["weights_gib"] for stage in json.loads(done.stdout)["stages"]], done.stderr


def test_headers_come_from_the_hub_once(hub):
    assert fit(hub) == ([2, 1], "")
    hub.requests.clear()
    assert fit(hub) == ([2, 1], "")
    assert [path for path in hub.requests if not path.endswith(".json")] == []
    assert fit(hub, HF_HUB_OFFLINE="1") == ([2, 1], "")


def test_a_header_that_is_broken_or_late_gives_a_note(hub):
    name = "model-00002-of-00002.safetensors"
    good, hub.weights[name] = hub.weights[name], b"<html>"
    weights, said = fit(hub)
    assert (weights, "note[unknown-memory]" in said, name in said) == ([None, 1], True, True)

    hub.weights[name], hub.failure, hub.fails_on = good, "stall", name
    assert fit(hub, OMNI_CONFIG_HUB_TIMEOUT="1")[0] == [None, 1]
    hub.failure = None
    assert fit(hub) == ([2, 1], "")
