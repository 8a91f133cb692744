import pytest

from omni_config import check, compile_plan
from omni_config.releases.selection import select_release
from tests.omni_config.rules.examples import TARGETS, invoke

MODEL = "Qwen/Qwen3-Omni-30B-A3B-Instruct"


def what_runs(plan):
    """The share of a diffusion stage without a paged cache does nothing, and is not written."""
    inert = {"memory_share": True, "engine_args": {"gpu_memory_utilization"}}
    return [stage.model_dump(exclude=inert if share_is_idle(stage) else None) for stage in plan.stages]


def share_is_idle(stage):
    has_no_cache = stage.execution_type == "diffusion" and "diffusion_kv_mode" not in stage.engine_args
    return has_no_cache or "kv_cache_memory_bytes" in stage.engine_args


@pytest.mark.parametrize("target", TARGETS)
def test_every_pipeline_starts_clean_and_as_bundled(tmp_path, target):
    release = select_release(target)[0]
    unclean = {}
    for key in release.info["registry"]:
        assert invoke(tmp_path, "init", key, f"--target={target}", "-o", "a.yaml", "--force").exit_code == 0, key
        result = check(tmp_path / "a.yaml", target=target)
        unclean.update((key, finding.message) for finding in result.findings)
        if release.entry(key).default_deploy_config_name:
            assert what_runs(result.plan) == what_runs(compile_plan(pipeline=key, target=target)), key
    assert unclean == {}


def test_prints_or_writes_but_never_overwrites(tmp_path):
    text = invoke(tmp_path, "init", MODEL).stdout
    assert f"vllm serve {MODEL} --omni" in text
    assert "\npipeline: qwen3_omni_moe\n" in text
    assert invoke(tmp_path, "init", MODEL, "-o", "a.yaml").exit_code == 0
    again = invoke(tmp_path, "init", "voxcpm2", "-o", "a.yaml")
    assert (again.exit_code, "--force" in again.stderr, (tmp_path / "a.yaml").read_text()) == (1, True, text)


def test_diffusion_model_without_an_entry(tmp_path):
    refused = invoke(tmp_path, "init", "Qwen/Qwen-Image", "--target=0.30.0")
    assert (refused.exit_code, refused.stdout, "ignores deploy files" in refused.stderr) == (1, "", True)
    assert invoke(tmp_path, "init", "Qwen/Qwen-Image", "--target=0.32.0rc1", "-o", "a.yaml").exit_code == 0
    assert check(tmp_path / "a.yaml", model="Qwen/Qwen-Image", target="0.32.0rc1").findings == []


def test_unknown_model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text('{"model_type": "bert"}')
    result = invoke(tmp_path, "init", "model")
    assert (result.exit_code, result.stdout, "unknown-model" in result.stderr) == (1, "", True)
