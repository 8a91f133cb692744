"""Imports are most of the time of a check."""

import shutil
import subprocess
import sys
from pathlib import Path

HEAVY = {"httpx", "huggingface_hub", "jsonschema", "logging", "omegaconf", "packaging", "pathspec", "pydantic"}
HEAVY |= {"pydantic_core", "pygls", "rich", "subprocess", "torch", "tree_sitter", "vllm"}
FILE = Path(__file__).parents[3] / "examples" / "qwen3_tts_cpu" / "deploy.yaml"


def test_checking_a_deploy_file_imports_nothing_heavy(tmp_path):
    file = shutil.copy(FILE, tmp_path)
    program = [sys.executable, "-X", "importtime", "-c", "from omni_config.cli import main; main()", "check", file]
    done = subprocess.run(program, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "omni_config.resolve.resolver" in imported
    assert imported & HEAVY == set()
