import json
import subprocess
import sys
from pathlib import Path

import pytest

import omni_cpu
from omni_config import compile_plan

EXAMPLE = Path(__file__).parents[2] / "examples" / "qwen3_tts_cpu" / "deploy.yaml"


def test_a_gpu_plan_of_a_known_pipeline_needs_no_variables():
    assert omni_cpu.environment(compile_plan(EXAMPLE)) == {}


def test_model_runner_v2_on_cpu_needs_the_triton_interpreter():
    variables = omni_cpu.environment(compile_plan(EXAMPLE, platform="cpu"))
    assert variables == {"OMNI_LAUNCH_PLATFORM": "cpu", "TRITON_INTERPRET": "1"}


@pytest.mark.parametrize("architecture", ["Llama", "Mistral", "Qwen2", "Qwen3"])
def test_a_chat_model_on_cpu_gets_the_shipped_entry(tmp_path, architecture):
    config = {"model_type": architecture.lower(), "architectures": [f"{architecture}ForCausalLM"]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    variables = omni_cpu.environment(compile_plan(model=str(tmp_path), platform="cpu"))
    assert json.loads(variables.pop("OMNI_LAUNCH_PIPELINE"))["model_type"] == "causal_lm"
    assert variables == {"OMNI_LAUNCH_PLATFORM": "cpu"}


def test_an_entry_is_passed_on_without_the_cpu_platform():
    plan = compile_plan(EXAMPLE).model_copy(update={"pipeline_entry": {"model_type": "mine"}})
    assert omni_cpu.environment(plan) == {"OMNI_LAUNCH_PIPELINE": '{"model_type":"mine"}'}


@pytest.mark.parametrize("variables", [{}, {"OMNI_LAUNCH_PLATFORM": "cuda", "OMNI_LAUNCH_PIPELINE": ""}])
def test_without_its_variables_the_plugin_does_and_loads_nothing(variables):
    script = """
import sys, omni_cpu
print(omni_cpu.vllm_platform(), omni_cpu.omni_platform(), omni_cpu.register())
print([name for name in sys.modules if name.startswith(("omni_", "torch", "triton", "vllm", "pydantic"))])
"""
    result = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True, text=True, check=True)
    assert result.stdout == "None None None\n['omni_cpu']\n"
