"""The keywords of `Omni(...)` against the engine's own constructors."""

import pytest
from vllm_omni import AsyncOmni, Omni

import omni_config
from omni_config.releases.selection import select_release
from tests.engine.config.oracle import IS_TYPED, RefusedError, as_started, construct, engine_config, stub_model

pytestmark = pytest.mark.skipif(not IS_TYPED, reason="this release has no table of keywords")

DIFFUSERS_INDEX = {"_class_name": "QwenImagePipeline", "_diffusers_version": "0.35.0"}
CALLS = [
    {"max_num_seq": 16},
    {"max_num_seq": None},
    {"max_num_seqs": 16},
    {"max_num_seqs": "16"},
    {"max_num_seqs": "many"},
    {"max_num_seqs": None},
    {"max_batch_size": 4},
    {"gpu_memory_utilization": 0.3, "enforce_eager": True, "trust_remote_code": True},
    {"tensor_parallel_size": 2},
    {"devices": "1"},
    {"num_replicas": 2},
    {"async_chunk": False},
    {"stage_overrides": {"0": {"max_num_seqs": 3}}, "max_num_seqs": 5},
    {"stage_overrides": '{"0": {"max_num_seqs": 3}}'},
    {"stage_overrides": {0: {"max_num_seqs": 3}}},
    {"stage_overrides": "{"},
    {"max_num_seqs": 5, "stage_0_max_num_seqs": 3},
    {"stage_0_max_num_seqs": 3, "stage_overrides": {"0": {"max_num_seqs": 2}}},
    {"stage_configs_path": "a.yaml"},
    {"stage_configs_path": None},
    {"log_requests": True},
    {"diffusion_batch_size": 2},
    {"engine_args": {"max_num_seqs": 3}},
    {"log_stats": True, "init_timeout": 5, "stage_init_timeout": 5, "output_modalities": ["text"]},
    {"port": 9000, "api_key": ["a"]},
    {"parallel_config": {"ulysses_degree": 2}},
    {"ulysses_degree": 2},
    {"vae_use_tiling": True},
    {"cache_backend": "tea_cache", "cache_config": {"rel_l1_thresh": 0.1}},
    {"flow_shift": 3.0, "boundary_ratio": 0.5},
    {"quantization_config": "fp8"},
    {"num_gpus": 2},
    {"deploy_config_path": "a.yaml"},
]
# The constructor keeps the first to itself. `engine_args` has the second for the stages that have a runner.
NOT_COMPARED = {"log_stats": None, "model_runner": None}
SAMPLES = {"integer": 2, "number": 0.5, "boolean": True}


@pytest.fixture(params=["qwen3_tts", "bagel", "a diffusion model"])
def model(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if " " in request.param:
        return stub_model(tmp_path / "plain", model_index=DIFFUSERS_INDEX)
    return stub_model(tmp_path / request.param, request.param)


def stages_of(model, keywords, constructor=Omni):
    try:
        return as_started(model, *construct(constructor, model, keywords))["stages"]
    except RefusedError as error:
        return error


def disagreement(model, keywords, target, constructor=Omni):
    result, stages = omni_config.check(model=model, target=target, **keywords), stages_of(model, keywords, constructor)
    ledger = result.analysis.resolution.ledger
    errors = [it.message for it in ledger.findings if it.severity == "error"]
    if isinstance(stages, RefusedError) != bool(errors):
        return f"we say {errors}, and the engine: {stages if isinstance(stages, RefusedError) else 'it starts'}"
    if errors:
        return None
    fates = {name: ledger.fate(next(node.settings())) for name, node in result.flags.nodes.items()}
    dead = [name for name, fate in fates.items() if fate.status == "ignored" and fate not in ledger.unread]
    if dead and stages != stages_of(model, {name: it for name, it in keywords.items() if name not in dead}):
        return f"{dead} does have an effect"
    with open("folded.yaml", "w") as file:
        file.write(result.plan.deploy_yaml())
    served = engine_config(model, ["--deploy-config", "folded.yaml", *result.plan.serve_args])["stages"]
    for called, planned in zip(stages, served, strict=True):
        values, others = ({**it, **it["engine_args"], "engine_args": None} | NOT_COMPARED for it in (called, planned))
        if differing := {
            key: (values.get(key), others.get(key)) for key in values | others if values.get(key) != others.get(key)
        }:
            return f"the call and its plan differ in {differing}"
    return None


@pytest.mark.parametrize("constructor", [Omni, AsyncOmni])
def test_a_call_starts_what_its_plan_says(model, target, constructor):
    calls = CALLS if constructor is Omni else CALLS[:3]
    problems = [f"{it}: {why}" for it in calls if (why := disagreement(model, it, target, constructor))]
    assert not problems, "\n".join(problems)


def test_each_keyword_that_is_no_flag(model, target):
    release = select_release(target, ())[0]
    table = release.table("keywords")
    names = {*table["for_stages"], *release.keys} - release.flags.keys() - set(table["for_the_constructor"])
    calls = []
    for name in sorted(names):
        schema = next((spec["schema"] for spec in release.keys.get(name, {}).values() if spec["schema"]), {})
        if (kind := schema.get("anyOf", [schema])[0].get("type")) in SAMPLES:
            calls.append({name: SAMPLES[kind]})
    assert len(calls) > 20
    problems = [f"{it}: {why}" for it in calls if (why := disagreement(model, it, target))]
    assert not problems, "\n".join(problems)
