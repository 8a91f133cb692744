"""Pipeline entries become the engine's own kind of pipeline."""

import dataclasses
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import omni_cpu

PIPELINES = Path(__file__).parents[3] / "pipelines"


@pytest.fixture
def register(monkeypatch):
    """Register an entry as the engine would at start-up, but in a registry of its own, and return the result."""
    from vllm_omni.config import pipeline_registry

    def register(text):
        with monkeypatch.context() as patch:
            patch.setattr(pipeline_registry, "OMNI_PIPELINES", {})
            patch.setenv("OMNI_LAUNCH_PIPELINE", text)
            omni_cpu.register()
            (pipeline,) = pipeline_registry.OMNI_PIPELINES.values()
        return pipeline

    return register


def comparable(pipeline):
    """Entries hold no code and none of the engine's prose."""
    fields = dataclasses.asdict(pipeline)
    fields["hf_config_predicate"] = pipeline.hf_config_predicate is not None
    fields["endpoint_restrictions"] = [each.capability for each in pipeline.endpoint_restrictions]
    for stage in fields["stages"]:
        # Inside a free-form mapping, a list does for a tuple.
        stage |= {name: json.dumps(value, default=repr) for name, value in stage.items() if isinstance(value, dict)}
    return fields


def test_a_copy_of_any_extracted_entry_equals_the_engines_pipeline(register, target):
    from vllm_omni.config.pipeline_registry import OMNI_PIPELINES

    fixed = {key: pipeline for key, pipeline in OMNI_PIPELINES.items() if not callable(pipeline)}
    copies = {
        path.stem: register(json.dumps(yaml.safe_load(path.read_text())))
        for path in (PIPELINES / target / "registry").glob("*.yaml")
    }
    assert len(fixed) > 50
    for key, pipeline in fixed.items():
        assert comparable(copies[key]) == comparable(pipeline), key


def test_required_config_values_become_the_predicate(register):
    entry = yaml.safe_load((PIPELINES / "cpu" / "causal_lm.yaml").read_text())
    matches = register(json.dumps({**entry, "hf_config_requires": {"version": "4.5"}})).hf_config_predicate
    assert matches(SimpleNamespace(version=4.5))
    assert not matches(SimpleNamespace(version="2.6"))
    assert not matches(SimpleNamespace())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "Expecting property name"),
        ("[]", "expected a mapping"),
        ('{"entry_version": 2}', "entry_version is 2"),
        ('{"model_type": "x"}', "no stages"),
        ('{"model_type": "x", "colour": 1}', "colour"),
        ('{"stages": [{"execution_type": "magic"}]}', "magic"),
    ],
)
def test_a_bad_entry_is_refused_with_its_cause(register, text, cause):
    with pytest.raises(ValueError, match=f"OMNI_LAUNCH_PIPELINE holds no pipeline entry.*{cause}"):
        register(text)
