"""`serve` takes the platform and the release from the machine, unless they are typed."""

import pytest

from omni_launch.machine import installation
from tests.omni_launch.deploys import TTS, tts_file
from tests.omni_launch.machine.stubs import install, play_gpus


@pytest.mark.parametrize(
    ("gpus", "device", "packages", "platform"),
    [
        ([79], "kfd", {"amdsmi": "1"}, "cuda"),
        (None, "kfd", {"amdsmi": "1"}, "rocm"),
        (None, "davinci0", {"torch_npu": "1"}, "npu"),
        (None, "mtgpu.0", {"torchada": "1"}, "musa"),
        (None, "dri/renderD128", {"xpu": "2025"}, "xpu"),
        (None, "kfd", {}, None),
        ([], "dri/renderD128", {"amdsmi": "1"}, None),
    ],
)
def test_platform_is_found_and_its_section_checked(bench, tmp_path, monkeypatch, gpus, device, packages, platform):
    install(tmp_path, monkeypatch, **packages)
    play_gpus(monkeypatch, gpus)
    (tmp_path / "dev/dri").mkdir(parents=True)
    (tmp_path / "dev" / device).touch()
    monkeypatch.setattr(installation, "DEVICES", tmp_path / "dev")
    file = tts_file(tmp_path, platforms={platform or "cuda": {"stages": [{"stage_id": 0, "devices": "0,1"}]}})

    said = bench.cli("serve", TTS, "--deploy-config", file, "--dry-run").stderr
    assert said.startswith(f"Found the platform {platform}." if platform else "Found no accelerator")
    assert "device-count" in said
    assert bench.cli("serve", TTS, "--deploy-config", file, "--platform", "", "--dry-run").stderr == said
    assert "Found" not in bench.cli("serve", TTS, "--platform", "npu", "--dry-run").stderr


def test_the_release_is_that_of_the_vllm_on_the_path(bench, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, vllm_omni="0.32.0rc1")
    assert "--stage-id none" in bench.cli("serve", TTS, "--layout", "split", "--dry-run").stdout

    result = bench.cli("serve", TTS, "--target", "0.30.0")
    assert result.exit_code == 1
    assert f"checked for vllm-omni 0.30.0, but 0.32.0rc1 is installed for {tmp_path}/env/bin/vllm" in result.stderr


@pytest.mark.parametrize(("installed", "code"), [("0.30.0", 1), ("0.40.0", 0)])
def test_a_release_without_data_judges_its_own_flags(bench, tmp_path, monkeypatch, installed, code):
    install(tmp_path, monkeypatch, vllm_omni=installed)
    result = bench.cli("serve", TTS, "--flag-of-tomorrow", "3", "--dry-run")
    assert (result.exit_code, "unknown-flag" in result.stderr) == (code, True)
    assert ("--flag-of-tomorrow 3" in result.stdout) == (code == 0)
    assert bench.cli("serve", TTS, "--headless", "--dry-run").exit_code == 1


@pytest.mark.parametrize("flags", [[], ["--no-preflight"]])
def test_weights_that_cannot_fit_this_machines_gpus_are_refused(bench, tmp_path, monkeypatch, flags):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("omni_launch.launch.assembly.launch", lambda *_: 0)
    play_gpus(monkeypatch, [12], total=12)
    result = bench.cli("serve", TTS, *flags)
    refused = ("does-not-fit" in result.stderr, "--no-preflight" in result.stderr, result.exit_code == 1)
    assert refused == (not flags,) * 3

    play_gpus(monkeypatch, [80])
    assert bench.cli("serve", TTS, *flags).exit_code == 0
