"""What the tests of diff, merge and migrate share: sample files, the command line, and git."""

import os
import subprocess
from pathlib import Path

from click.testing import CliRunner

from omni_config.cli import main

FLAT = """\
# Production speech.
pipeline: qwen3_tts
async_chunk: true

connectors:
  shm:
    name: SharedMemoryConnector
    extra:
      codec_chunk_frames: 25

stages:
  # The talker.
  - stage_id: 0
    devices: "0"
    max_num_seqs: 10  # fits one card
    gpu_memory_utilization: 0.3
    output_connectors:
      to_stage_1: shm
    default_sampling_params:
      temperature: 0.9

  - stage_id: 1
    devices: "0"
    max_num_seqs: 1
    gpu_memory_utilization: 0.2
    input_connectors:
      from_stage_0: shm
    default_sampling_params:
      temperature: 0.0
"""

_STAGES = """\
  - stage_id: 0
    runtime:
      devices: "0"
    engine_args:
      model_stage: qwen3_tts
      model_arch: Qwen3TTSTalkerForConditionalGeneration
      max_num_seqs: 10
      gpu_memory_utilization: 0.3
    output_connectors:
      to_stage_1: shm
    default_sampling_params:
      temperature: 0.9
  - stage_id: 1
    runtime:
      devices: "0"
    engine_args:
      model_stage: code2wav
      max_num_seqs: 1
      gpu_memory_utilization: 0.2
    engine_input_source: [0]
    final_output: true
    input_connectors:
      from_stage_0: shm
    default_sampling_params:
      temperature: 0.0
"""
_CONNECTORS = "connectors: {shm: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 25}}}\n"
_TOPOLOGY = ("model_", "engine_input_source", "final_output")

LEGACY = f"async_chunk: true\nstage_args:\n{_STAGES}runtime:\n  enabled: true\n  {_CONNECTORS}"
NESTED = f"pipeline: qwen3_tts\n{_CONNECTORS}stages:\n" + "".join(
    line for line in _STAGES.splitlines(keepends=True) if not line.strip().startswith(_TOPOLOGY)
)


def changed(text, *pairs):
    """The text with each `old, new` replaced once."""
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


def write(**files):
    for name, text in files.items():
        Path(f"{name}.yaml").write_bytes(text.encode())


def run(command, *arguments):
    target = [] if "--target" in arguments else ["--target", "0.30.0"]
    return CliRunner().invoke(main, [command, *target, *arguments], catch_exceptions=False)


def git(*arguments, check=True):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    isolated = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | isolated
    return subprocess.run(["git", *settings, *arguments], env=environment, capture_output=True, text=True, check=check)


def commit():
    git("add", "--all")
    git("commit", "-m", "Change")
