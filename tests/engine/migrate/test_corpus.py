"""Every legacy file of two releases, migrated and then given to the engine's own resolver."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from vllm_omni.config.pipeline_registry import OMNI_PIPELINES

import omni_config
from omni_config.migrate.legacy import RefusedError
from omni_config.migrate.migration import migrate
from omni_config.project.deployment import Deployment
from omni_config.resolve.inputs import Inputs
from tests.engine.config import oracle
from tests.engine.migrate.corpus import legacy_files, platform_of

FILE_COUNTS = {"0.18.0": 35, "0.20.0": 20}


@dataclass
class Attempt:
    release: str
    file: Path
    legacy: dict
    result: Path | None = None
    refusal: str = ""


@pytest.fixture(scope="module")
def attempts(target, tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("migrated"), []
    for release in FILE_COUNTS:
        for file in legacy_files(release):
            found.append(attempt := Attempt(release, file, yaml.safe_load(file.read_text())))
            try:
                text = migrate(Deployment.of(Inputs(file, platform=platform_of(file), target=target))).text
            except RefusedError as error:
                attempt.refusal = error.findings[0].message
            else:
                attempt.result = folder / f"{len(found)}.yaml"
                attempt.result.write_text(text)
    assert Counter(attempt.release for attempt in found) == FILE_COUNTS
    return found


def assert_intact(legacy_stages, file, platform, folder):
    pipeline = yaml.safe_load(file.read_text())["pipeline"]
    model = oracle.stub_model(folder / pipeline, pipeline)
    flags = ["--deploy-config", file]
    stages = oracle.engine_config(model, flags, platform)["stages"]
    configs = oracle.resolve(model, flags, platform)[0].stage_configs
    for old, new, config in zip(legacy_stages, stages, configs, strict=True):
        assert new["devices"] == str(old["runtime"]["devices"])
        if "gpu_memory_utilization" in old["engine_args"]:
            assert new["engine_args"]["gpu_memory_utilization"] == old["engine_args"]["gpu_memory_utilization"]
        fixed, sampling = config.stage_pipeline_config.sampling_constraints, new["default_sampling_params"]
        for key, value in old.get("default_sampling_params", {}).items():
            if key == "stop_token_ids":
                assert set(value) <= set(sampling[key])
            else:
                assert sampling[key] == fixed.get(key, value)


def test_the_engine_takes_each_result_with_devices_memory_and_sampling_intact(attempts, tmp_path, subtests):
    for attempt in attempts:
        if attempt.result:
            with subtests.test(str(attempt.file)):
                assert_intact(attempt.legacy["stage_args"], attempt.result, platform_of(attempt.file), tmp_path)


def test_each_refusal_is_true(attempts, target, tmp_path):
    from vllm_omni.model_executor.models.registry import OmniModelRegistry

    for attempt in (attempt for attempt in attempts if attempt.refusal):
        stages, platform = attempt.legacy["stage_args"], platform_of(attempt.file)
        if "`modes`" not in attempt.refusal:
            architecture = stages[0]["engine_args"]["model_arch"]
            assert attempt.refusal.endswith(f"has no pipeline for {architecture}")
            assert architecture not in OmniModelRegistry.get_supported_archs()
            assert f"'{architecture}'" not in repr(OMNI_PIPELINES)
            continue
        # No mode runs all of the stages, and each one migrates by itself.
        for mode in attempt.legacy["modes"]:
            assert len(mode["stages"]) < len(stages)
            result = tmp_path / "mode.yaml"
            result.write_text(
                migrate(Deployment.of(Inputs(attempt.file, platform=platform, target=target)), mode["mode"]).text
            )
            assert_intact([stages[stage_id] for stage_id in mode["stages"]], result, platform, tmp_path)


def test_four_in_five_pass_the_check(attempts, target):
    passing = Counter(
        attempt.release
        for attempt in attempts
        if attempt.result and omni_config.check(attempt.result, platform=platform_of(attempt.file), target=target).ok
    )
    assert passing["0.18.0"] >= 0.8 * FILE_COUNTS["0.18.0"]
    if target == "0.30.0":
        migrated = Counter(attempt.release for attempt in attempts if attempt.result)
        assert migrated == passing == {"0.18.0": 33, "0.20.0": 13}
