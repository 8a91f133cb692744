"""What fails, or does nothing, while a model loads."""

import shutil
import zipfile

import pytest

from omni_config import check
from tests.omni_config.memory import stubs
from tests.omni_config.rules.damaged_checkpoints import DAMAGE, LFS_POINTER


def said(model, *flags, **options):
    findings = check(model=str(model), serve_flags=flags, **options).findings
    return [f"{it.severity} {it.rule}: {it.message}; {it.help}" for it in findings if it.severity != "note"]


def assert_says(findings, *words):
    assert len(findings) == 1, findings
    assert [word for word in words if word not in findings[0]] == []


def unlisted(folder):
    stubs.write_json(folder / "config.json", {"model_type": "voxtral_tts"})
    stubs.write_tensors(folder / "model.safetensors", {"w": (4, 4)})
    return folder


@pytest.mark.parametrize("gpus", [None, "2x141"])
@pytest.mark.parametrize(("write", "folder"), [(stubs.omni, ""), (unlisted, ""), (stubs.diffusers, "transformer")])
@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_checkpoint_gives_one_error(tmp_path, kind, write, folder, gpus):
    damage, words = DAMAGE[kind]
    damage(write(tmp_path) / folder)
    if words:
        assert_says(said(tmp_path, gpus=gpus), "error unloadable-checkpoint", words, str(tmp_path / folder))
    else:
        assert said(tmp_path, gpus=gpus) == []


def test_an_encoder_is_read_as_transformers_reads_it(tmp_path):
    DAMAGE["a missing shard"][0](stubs.diffusers(tmp_path) / "text_encoder")
    assert said(tmp_path) == []
    (tmp_path / "text_encoder" / "model.safetensors").unlink()
    assert_says(said(tmp_path), "text_encoder", "00002-of-00002")


def test_shards_without_an_index(tmp_path):
    (unlisted(tmp_path) / "model.safetensors").rename(tmp_path / "model-00001-of-00003.safetensors")
    assert_says(said(tmp_path), "only 1 of the 3 shards")


def test_pickles(tmp_path):
    stubs.write_json(tmp_path / "config.json", {"model_type": "cosyvoice3"})
    for name in ("llm.pt", "flow.pt", "hift.pt"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("data.pkl", "tensors")
    assert said(tmp_path) == []
    (tmp_path / "hift.pt").write_bytes((tmp_path / "llm.pt").read_bytes()[:-30])
    assert_says(said(tmp_path), "hift.pt is cut short", "stage 1")
    (tmp_path / "hift.pt").write_text(LFS_POINTER)
    assert_says(said(tmp_path), "git lfs pull")
    (tmp_path / "hift.pt").unlink()
    assert_says(said(tmp_path), "hift.pt is missing")


def test_files_that_are_not_loaded_may_be_missing(tmp_path):
    llm = unlisted(tmp_path / "llm")
    DAMAGE["a missing shard"][0](llm)
    assert said(llm, "--load-format", "dummy") == []
    stubs.write_tensors(llm / "consolidated.safetensors", {"w": (4, 4)})
    assert said(llm) == []

    wan = stubs.diffusers(tmp_path / "wan", "WanPipeline", second_transformer=True)
    DAMAGE["a pointer"][0](wan / "transformer")
    assert said(wan, "--boundary-ratio", "1.0") == []

    partitioned = stubs.diffusers(tmp_path / "partitioned", "MiniMaxH3Pipeline")
    stubs.diffusers(partitioned / "FL2VA", "MiniMaxH3Pipeline")
    shutil.rmtree(partitioned / "transformer")
    assert said(partitioned, "--task-type", "fl2va") == []


GATHERING = "--enable-distributed-layerwise-offload --data-parallel-size 2"


@pytest.mark.parametrize(
    ("name", "flags", "target", "fails"),
    [
        ("Flux2KleinPipeline", "", "0.30.0", True),
        ("ZImagePipeline", "", "0.30.0", True),
        ("QwenImageEditPipeline", "", "0.30.0", True),
        ("StableDiffusionXLPipeline", "", "0.30.0", True),
        ("StableDiffusionXLPipeline", "", "0.32.0rc1", False),
        ("QwenImagePipeline", "", "0.30.0", False),
        ("QwenImagePipeline", "--diffusion-load-format diffusers", "0.30.0", True),
        ("HeliosPipeline", "--step-execution", "0.30.0", False),
        ("Flux2KleinPipeline", GATHERING, "0.30.0", False),
        ("Flux2KleinPipeline", f"{GATHERING} --dlo-no-use-allgather", "0.30.0", True),
    ],
)
def test_a_batch_needs_a_class_that_batches(tmp_path, name, flags, target, fails):
    findings = said(stubs.diffusers(tmp_path, name), "--max-num-seqs", "2", *flags.split(), target=target)
    if fails:
        assert_says(findings, "error unsupported-by-model", "--max-num-seqs 2")
    else:
        assert findings == []


@pytest.mark.parametrize(
    ("name", "flags", "words"),
    [
        ("MiniMaxH3Pipeline", "4 --tensor-parallel-size 2 --usp 2", None),
        ("MiniMaxH3Pipeline", "4 --tensor-parallel-size 2", ["error text-encoder-group", "2 GPUs", "use 1 or 2"]),
        ("MiniMaxH3Pipeline", "3 --usp 4", ["error text-encoder-group", "8 key-value heads", "use 1, 2 or 4"]),
        ("SanaVideoPipeline", "2 --tensor-parallel-size 2", ["error unsupported-by-model"]),
        ("QwenImagePipeline", "2 --tensor-parallel-size 2", ["warning ignored-by-model"]),
    ],
)
def test_the_text_encoders_ranks(tmp_path, name, flags, words):
    findings = said(stubs.diffusers(tmp_path, name), "--text-encoder-tp-size", *flags.split())
    if words:
        assert_says(findings, *words)
    else:
        assert findings == []


def test_a_share_does_nothing_beside_a_cache_of_fixed_size(tmp_path):
    share, fixed = ("--gpu-memory-utilization", "0.3"), '{"0": {"kv_cache_memory_bytes": 8000000000}}'
    assert_says(said("openbmb/VoxCPM2", *share), "warning inactive-setting", "kv_cache_memory_bytes")
    tts = "Qwen/Qwen3-TTS-12Hz-0.6B-CustomVoice"
    assert_says(said(tts, *share, "--stage-overrides", fixed), "warning inactive-setting", "stage 0")
    # Here the share is the bundled file's, or the talker reads it.
    assert said(tts, "--stage-overrides", fixed) == []
    assert said(stubs.omni(tmp_path), *share, "--stage-overrides", fixed) == []
