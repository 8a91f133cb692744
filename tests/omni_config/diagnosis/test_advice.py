import pytest

from tests.omni_config.diagnosis.logs import (
    READY,
    SERVER,
    launching,
    loaded,
    logged,
    opening,
    raised,
    root_of,
    stage,
)

NO_CACHE = "ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`"
SMALL_CACHE = (
    "ValueError: To serve at least one request with the model's max seq len (32768), (2.0 GiB KV cache is needed, "
    "which is larger than the available KV cache memory (0.5 GiB)."
)
CAPPED = "Free memory on device cuda:0 (8.0/80.0 GiB) on startup is less than desired GPU memory utilization (0.5, 40"
ALLOCATION = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 512.00 MiB. GPU 0 has a total capacity of 24.00 GiB "
    "of which 100.00 MiB is free. Including non-PyTorch memory, this process has {own} GiB memory in use."
)
DIFFUSION = "vllm_omni/diffusion/models/pipeline.py"


def said(*parts):
    finding = root_of(*parts)[0].finding
    return f"{finding.message}. {finding.help}"


@pytest.mark.parametrize(
    ("devices", "holder", "cure"),
    [
        ("0", "stage 0 holds", "of stage 0, which can spare 7.5 GiB (0.09 of the GPU)"),
        ("1", "another process holds", "stop the other process"),
    ],
)
def test_a_capped_share_is_never_to_be_raised(devices, holder, cure):
    first = [launching(0, devices), *loaded(0, 60, 10, 131072, 32768)]
    second = [launching(1), logged(stage(1), CAPPED, "WARNING"), *loaded(1, 8), *raised(stage(1), NO_CACHE)]
    words = said(opening(stages=2), first, second)
    assert (holder in words, cure in words, "raise" in words) == (True, True, False)


@pytest.mark.parametrize(("share", "cure"), [(0.5, "from 0.5 to 0.58, for 1.50 GiB more"), (0.9, "find 1.50 GiB more")])
def test_the_length_and_the_share_that_would_start(share, cure):
    words = said(opening(gpu_memory_utilization=share), loaded(0, 9.5, 0.5), raised(stage(0), SMALL_CACHE))
    assert "to at most 8192, or " in words
    assert cure in words


def test_the_share_of_a_bundled_file_comes_from_the_rebuilt_plan():
    start = opening("Qwen/Qwen2.5-Omni-7B", stages=3)
    assert "from 0.8 to 0.88" in said(start, loaded(0, 16.5, 0.5), raised(stage(0), SMALL_CACHE))


@pytest.mark.parametrize(
    ("code", "file", "own", "words"),
    [
        ("self.load_model()", DIFFUSION, 23.5, "`--enable-layerwise-offload`, `--use-hsdp`"),
        ("self.vae.decode(latents)", DIFFUSION, 23.5, "in the VAE: it asked for 0.50 GiB more, and 0.10 of 24.00"),
        ("self.capture_model()", "vllm/worker.py", 23.5, "`enforce_eager: true`"),
        ("torch.empty(size)", "vllm/layers/linear.py", 23.5, "while it loaded the weights"),
        ("self.profile_run()", "vllm/worker.py", 23.5, "`max_num_batched_tokens`"),
        ("self.load_model()", "vllm/worker.py", 3.9, "another process holds 20.0 GiB"),
    ],
)
def test_what_the_memory_was_for(code, file, own, words):
    advice = said(opening(enable_cpu_offload=True), raised(stage(0), ALLOCATION.format(own=own), code, file))
    assert words in advice
    assert "--enable-cpu-offload" not in advice


def test_the_memory_model_tells_what_the_weights_take():
    start = opening("Qwen/Qwen3-Omni-30B-A3B-Instruct", stages=3)
    assert "take about 59.1 GiB" in said(start, raised(stage(0), ALLOCATION.format(own=23.5), "self.load_model()"))


def test_the_time_out_that_this_disk_needs():
    bars = "\r".join(
        f"Loading safetensors checkpoint shards: 20% Completed | {it}<36:00]" for it in ("0/15 [00:00", "3/15 [09:00")
    )
    timeout = raised(SERVER, "TimeoutError: Orchestrator did not become ready within 600s")
    words = said(opening(stages=2), launching(0), f"({stage(0)}) {bars}", timeout)
    assert "3 of 15 shards, and all take 2700 s" in words
    assert "--init-timeout 4200 " in words


@pytest.mark.parametrize(
    ("start", "error", "words"),
    [
        ({}, "ModuleNotFoundError: No module named 'cv2.data'", "`pip install opencv-python-headless`"),
        ({}, "ModuleNotFoundError: No module named 'fugashi'", "`vllm-omni[indextts2]`"),
        ({"release": "0.28.0"}, "ModuleNotFoundError: No module named 'soxr'", "upgrade to 0.30.0, which requires it"),
        ({"release": "0.26.0"}, "ModuleNotFoundError: No module named 'fish_speech'", "issues/4510"),
        ({"release": "0.18.0", "model": "/m/VoxCPM2"}, "ValueError: Unrecognized model in /m", "upgrade to 0.20.0"),
        ({}, "vllm: error: unrecognized arguments: --stage-configs-path a.yaml", "`omni-config migrate`"),
        ({}, "vllm: error: unrecognized arguments: --usp 2 --omni", "does not have vllm-omni"),
        ({}, "ValueError: Stage 0 has argument(s) with no structured config owner: max_batch_size", "`max_num_seqs`"),
        ({}, "huggingface_hub.errors.GatedRepoError: 403 Client Error.", "wait for access"),
        ({"stages": 3, "tensor_parallel_size": 2}, "RuntimeError: CUDA error: invalid device ordinal", "every stage"),
    ],
)
def test_advice_from_the_releases_and_the_arguments(start, error, words):
    assert words in said(opening(**start), raised(SERVER, error))


def test_a_defect_is_blamed_only_on_its_releases_and_as_surely_as_the_log_allows(tmp_path):
    def root(release, **arguments):
        start = opening("Qwen/Qwen3-TTS-12Hz-1.7B-Base", release, stages=2, **arguments)
        return root_of(start, READY, raised(stage(0), "RuntimeError: CUDA error: device-side assert triggered"))[
            0
        ].finding

    deploy = tmp_path / "tts.yaml"
    deploy.write_text("stages: [{stage_id: 0, default_sampling_params: {min_tokens: 2}}]")
    assert root("0.24.0", deploy_config=str(deploy)).rule == "known-defect"
    assert "It may be a known defect" in root("0.24.0", deploy_config="/elsewhere/tts.yaml").help
    assert ["defect" in root(release).help for release in ("0.24.0", "0.26.0")] == [False, False]
