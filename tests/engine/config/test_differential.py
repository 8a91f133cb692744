"""The compiler against the engine's own resolver."""

import json
import os
import shutil

import pytest

from omni_config.resolve.inputs import Inputs
from omni_config.resolve.resolver import resolve
from tests.engine.config.comparison import Comparison
from tests.engine.config.oracle import BUNDLED, IS_TYPED, RefusedError, engine_config, stub_model
from tests.generated_inputs import GENERIC, generate
from tests.omni_config.rules.examples import write_files
from tests.recorded.inputs import DIFFUSERS_INDEX, model_for

# Set DIFFERENTIAL_SEEDS for a longer search.
SEEDS = range(int(os.environ.get("DIFFERENTIAL_SEEDS", "300")))
# These name no pipeline, and neither does their file name.
_MOSS_FILES = ("moss_sound_effect.yaml", "moss_voice_generator.yaml", "moss_tts.yaml", "moss_ttsd.yaml")
PIPELINE_OF = dict.fromkeys(_MOSS_FILES, "moss_tts_delay")
DEPLOY_FILES = [path.name for path in sorted(BUNDLED.glob("*.yaml")) if "forced_aligner" not in path.name]


@pytest.fixture(scope="module")
def copy_of_bundled(tmp_path_factory):
    return shutil.copytree(BUNDLED, tmp_path_factory.mktemp("deploy"), dirs_exist_ok=True)


@pytest.fixture
def folder(copy_of_bundled, monkeypatch):
    monkeypatch.chdir(copy_of_bundled)
    return copy_of_bundled


@pytest.mark.parametrize("name", DEPLOY_FILES)
def test_bundled_file_on_each_of_its_platforms(name, folder, target):
    run = resolve(Inputs(name, pipeline=PIPELINE_OF.get(name), target=target))
    if run.by_names:
        pytest.skip("a file with `stage_args` is checked only by its names")
    platforms = (run.merged["platforms"].plain() if "platforms" in run.merged else None) or {}
    for platform in dict.fromkeys(["cuda", *platforms]):
        comparison = Comparison(model_for(folder, run.pipeline.model_type), ["--deploy-config", name], platform, target)
        assert comparison.disagreements() == [], platform


def test_each_pipeline_without_a_file(folder, target):
    for key in resolve(Inputs(target=target)).release.info["registry"]:
        assert Comparison(model_for(folder, key), [], "cuda", target).disagreements() == [], key


def test_generated_inputs(folder, target):
    resolved = verdicts = 0
    for seed in SEEDS:
        case = generate(seed, target)
        case.write(folder)
        comparison = Comparison(model_for(folder, case.pipeline), case.flags, case.platform, target)
        assert comparison.disagreements() == [], str(case)
        resolved += comparison.config is not None
        verdicts += comparison.verdicts
    # Agreement would mean little if the inputs were nearly all refused, or nearly all clean.
    assert 0.4 < resolved / len(SEEDS) < 0.8
    assert verdicts > 3 * len(SEEDS)


STAGE = "pipeline: qwen3_tts\nstages:\n  - stage_id: 0\n"
LOADER_CASES = [
    *(f"{STAGE}    hf_overrides: {{v: {text}}}\n" for text in ["1e-1", "1e3", "1.e3", "-.5", "+.5e3", "010", "0o10"]),
    *(f"{STAGE}    hf_overrides: {{v: {text}}}\n" for text in ["1_000", "1:30", "2024-01-01", "None", "~", "0x1F"]),
    *(f"{STAGE}    hf_overrides: {{v: {text}}}\n" for text in ["yes", "Off", "y", "'???'", "$HOME", "=", "!!str 5"]),
    *(f"{STAGE}    hf_overrides: {text}\n" for text in ["{=: 1}", "{v: '='}", "{v: <<}", "{v: [=]}"]),
    *(f"{STAGE}{line}\n" for line in ["    runtime: []", "    engine_args: ''", "platforms: []", "connectors: []"]),
    *(
        f"{STAGE}platforms: {{cuda: {{stages: [{{stage_id: 0, {text}}}]}}}}\n"
        for text in ["engine_args: []", "engine_args: {}, runtime: []", "engine_extras: []", "env: []"]
    ),
    *(f"{STAGE}{line}\n" for line in ["    engine_extras: []", "platforms: {cuda: []}", "speech_cache: []"]),
    "base_config: qwen3_tts.yaml\nplatforms: {cuda: []}\n",
    *(f"{STAGE}    max_num_seqs: {text}\n" for text in ['"8"', "true", "8.0", "8.5", "32k", "1e1", "' 8 '", "[8]"]),
    *(f"{STAGE}    devices: {text}\n" for text in ["0", "[0]", "'0'", "0,1", "cpu", "''"]),
    *(f"{STAGE}    num_replicas: {text}\n" for text in ["2.7", "'2'", "true", "0", "0.5", "'2.0'", "null"]),
    f"{STAGE}    enforce_eager: y\n",
    f"{STAGE}    max_num_seqs: 1\n    max_num_seqs: 2\n",
    f"{STAGE}    hf_overrides: {{1: a, 1: b}}\n",
    f"{STAGE}    max_num_seqs:\t4\n",
    f"{STAGE}\tmax_num_seqs: 4\n",
    f"{STAGE}    env: {{A: 1.10, B: true, C: null, D: '1e3'}}\n",
    f"\ufeff{STAGE}    max_num_seqs: 4\n".replace("\n", "\r\n"),
    f"{STAGE}---\ndtype: float16\n",
    f"shared: &s {{max_num_seqs: 4, seed: 1}}\n{STAGE}    <<: *s\n    seed: 2\n",
    f"a: &a {{seed: 1}}\nb: &b {{seed: 2}}\n{STAGE}    <<: [*a, *b]\n",
    f"sizes: {{batch: 4}}\n{STAGE}    max_num_seqs: ${{sizes.batch}}\n",
    f"{STAGE}    max_num_seqs: ${{oc.env:NO_SUCH_VARIABLE,3}}\n",
    f"{STAGE}    tokenizer: ${{HOME}}\n",
    f"{STAGE}    tokenizer: \\${{HOME}}\n",
    f"{STAGE}    tokenizer: ${{unclosed\n",
    f"{STAGE}    hf_overrides: {{v: [{'1, ' * 10_001}]}}\n",
    *["", "# nothing\n", "- stage_id: 0\n", "stages:\n", "stages: {}\n", "stages: [5]\n", "stages: [{devices: '0'}]\n"],
    *["base_config: case.yaml\n", "base_config: absent.yaml\n", "stage_args: []\n", "platforms: {cuda: {stages: }}\n"],
]


NOT_REPRODUCED_FOR_DICTIONARIES = ("\\${", "stage_id: 0, engine_extras: []")


@pytest.mark.parametrize("text", LOADER_CASES, ids=lambda text: text.removeprefix(STAGE).strip()[:50])
def test_yaml_loader(text, folder, target):
    if not IS_TYPED and any(oddity in text for oddity in NOT_REPRODUCED_FOR_DICTIONARIES):
        pytest.skip("docs/releases.md lists this difference")
    (folder / "case.yaml").write_bytes(text.encode())
    comparison = Comparison(model_for(folder, "qwen3_tts"), ["--deploy-config", "case.yaml"], "cuda", target)
    assert comparison.disagreements() == []


FLAG_CASES = [
    ["--max-model-len", "auto"],
    ["--max-model-len=1.5k", "--max-num-batched-tokens", "2K"],
    ["--max-model-len", "1.5K"],
    ["--max-num", "4"],
    ["--hf-overrides.a+", "x,y", "--hf_overrides.b_c=2k", "--hf-overrides", '{"lost": 1}'],
    ["--max-num-seqs", "2", "--max-num-seqs", "3"],
    ["--enforce-eager=true"],
    ["--tokenizer-mode"],
    ["--quantization", "None"],
    ["--moe-backend", "FlashInfer-Cutlass"],
    ["-O2"],
    ["--config", "flags.yaml", "--max-num-seqs", "3"],
    ["--config", "negated.yaml"],
    ["--stage-overrides", '{"-1": {}}'],
    ["--stage-overrides", '{"\u00b2": {}}'],
    ["--stage-overrides", '{"0": 4}'],
    ["--stage-overrides", '{"0": {"served_model_name": "b"}}', "--served-model-name", "a"],
    ["--stage-overrides", "{broken"],
    ["--deploy-config", "qwen3_tts"],
]


@pytest.mark.parametrize("flags", FLAG_CASES, ids=" ".join)
def test_flag_parser(flags, folder, target):
    (folder / "flags.yaml").write_text("max-num-seqs: 2\nenforce_eager: true\nasync-chunk: false\nseed: 5\n")
    (folder / "negated.yaml").write_text("no-async-chunk: true\n")
    assert Comparison(model_for(folder, "qwen3_tts"), flags, "cuda", target).disagreements() == []


@pytest.mark.parametrize("written", ["", "sequence_parallel_size: 4", "sequence_parallel_size: 2, ulysses_degree: 2"])
@pytest.mark.parametrize(
    "override",
    [{}, {"ring_degree": 2}, {"sequence_parallel_size": 2}, {"parallel_config": {"sequence_parallel_size": 2}}],
    ids=str,
)
def test_sequence_size_of_generic_diffusion(written, override, folder, target):
    (folder / "case.yaml").write_text(f"stages: [{{stage_id: 0, {written}}}]\n")
    flags = ["--deploy-config", "case.yaml", "--stage-overrides", json.dumps({"0": override})]
    assert Comparison(model_for(folder, GENERIC), flags, "cuda", target).disagreements() == []


VOXTRAL = {"model_type": "voxtral_tts", "dim": 64, "n_layers": 1, "n_heads": 1, "max_position_embeddings": 128}
OTHER_FILES = {
    "mistral-layout": ["consolidated.safetensors"],
    "magi": [
        "preview/model.safetensors.index.json",
        "text_encoder/config.json",
        "vae/Wan2.2_VAE.pth",
        "turbo_vae/checkpoint.ckpt",
    ],
}
MODELS = {
    "typed": {"config": {"model_type": "qwen3_tts"}},
    "by-architecture": {"config": {"architecture": "voxcpm2"}},
    "captioner": {"config": {"model_type": "qwen3_omni_moe", "enable_audio_output": False}},
    "shared-type": {"config": {"model_type": "qwen2", "architectures": ["MiMoAudioModel"]}},
    "unloadable-config": {"config": {"model_type": "unheard_of", "architectures": ["MiMoAudioModel"]}},
    "text-model": {"config": {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}},
    "indexed": {"model_index": {"_class_name": "GlmImagePipeline", "_diffusers_version": "1"}},
    "wan": {"model_index": {"_class_name": "WanPipeline", "_diffusers_version": "1"}},
    "plain-diffusion": {"model_index": DIFFUSERS_INDEX},
    "balanced-model": {"model_index": DIFFUSERS_INDEX},
    "unknown-class": {"model_index": {"_class_name": "NewPipeline", "_diffusers_version": "1"}},
    "mistral-layout": {"params": VOXTRAL},
    "renamed": {"config": {"model_name": "Lance"}},
    "Lance_3B": {"config": {"model_type": "qwen2"}},
    "other-bagel": {"config": {"model_type": "new", "architectures": ["BagelForConditionalGeneration", "Other"]}},
    "s2v": {"config": {"model_type": "s2v"}},
    "magi": {},
    "My-Qwen3-TTS": {},
    "empty": {},
}


@pytest.mark.parametrize("name", MODELS)
def test_model_detection(name, folder, target):
    model = stub_model(folder / "detected" / name, **MODELS[name])
    write_files(folder / "detected" / name, dict.fromkeys(OTHER_FILES.get(name, []), "{}"))
    # Where stages start from dictionaries, whatever is unknown gets a diffusion stage, which then finds no class.
    fails_later = not IS_TYPED and name in ("unloadable-config", "text-model")
    assert_same_pipeline(model, [], target, fails_later)


@pytest.mark.parametrize("class_name", ["AnimaPipeline", "AnimaModularPipeline", "NewPipeline"])
def test_model_that_is_one_file(class_name, folder, target):
    if not IS_TYPED:
        pytest.skip("this release serves no model that is one file")
    # The name `balanced` would otherwise select the pipeline `lance`.
    file = folder / ("plain.safetensors" if class_name == "NewPipeline" else "balanced.safetensors")
    file.touch()
    assert_same_pipeline(str(file), ["--model-class-name", class_name], target)


def assert_same_pipeline(model, flags, target, fails_later=False):
    try:
        expected = engine_config(model, flags)["pipeline"]
    except RefusedError:
        expected = None
    resolution = resolve(Inputs(model=model, serve_flags=flags, target=target))
    if fails_later:
        assert (expected, resolution.plan) == (GENERIC, None)
    else:
        # A variant that has no key of its own goes by the key that leads to it.
        assert (resolution.plan and resolution.pipeline.written.get("model_type", GENERIC)) == expected
