import json

import pytest
import yaml

from omni_config import check
from omni_config.releases.selection import select_release
from tests.omni_config.memory import stubs
from tests.omni_config.rules.examples import TARGETS, invoke, write_files

OWN = """\
pipeline: qwen2_5_omni
async_chunk: false
stages:
  - {stage_id: 0, devices: "0", gpu_memory_utilization: 0.8}
  - {stage_id: 1, devices: "1", gpu_memory_utilization: 0.8}
  - {stage_id: 2, devices: "0"}
"""


@pytest.fixture
def fit(tmp_path):
    stubs.omni(tmp_path / "omni")
    stubs.diffusers(tmp_path / "image")
    write_files(tmp_path, {"own.yaml": OWN})

    def run(*arguments, model="omni"):
        return invoke(tmp_path, "fit", f"--model={model}", *arguments)

    return run


@pytest.fixture
def layout(fit, tmp_path):
    """What is written, once it has passed `check --strict`."""

    def write(*arguments, gpus, model="omni", target="0.30.0", output="out.yaml", flags=()):
        inputs = [f"--gpus={gpus}", f"--target={target}", "--", *flags]
        result = fit(*arguments, "-o", output, *inputs, model=model)
        assert result.exit_code == 0, result.stderr
        checked = invoke(tmp_path, "check", output, f"--model={model}", "--strict", *inputs)
        assert checked.exit_code == 0, checked.output
        return yaml.safe_load((tmp_path / output).read_text())

    return write


def changes(values):
    return {stage.pop("stage_id"): stage for stage in values.get("stages", [])}


def test_json(fit):
    report = json.loads(fit("--gpus=2x40", "--format=json").stdout)
    thinker, _, last = report["stages"]
    assert (thinker["weights_gib"], thinker["kv_bytes_per_token"], thinker["max_model_len"]) == (16, 65536, 32768)
    # The share is 32 GiB: 16 are left at most, and the estimate takes 0.8 for activations.
    assert (thinker["most_cache_tokens"], thinker["cache_gib"], thinker["full_requests"]) == (2**18, 15.2, 7.6)
    assert (last["kv_bytes_per_token"], last["cache_tokens"]) == (0, None)
    assert report["gpus"][0] | {"headroom_gib": 7.8, "weights_gib": 17, "stage_ids": [0, 2]} == report["gpus"][0]


def test_text_draws_each_gpu_and_exits_by_the_findings(fit):
    fitting, overfull = fit("--gpus=3x40"), fit("--gpus=2x12")
    assert f"[{'#' * 17}{'=' * 15}{'.' * 8}]" in fitting.stdout
    assert f"[{'.' * 40}]" in fitting.stdout
    assert f"[{'#' * 40}!" in overfull.stdout
    assert (fitting.exit_code, overfull.exit_code, "does-not-fit" in overfull.stderr) == (0, 1, True)


def test_unknown_is_null_and_no_error(fit, tmp_path):
    stubs.write_json(tmp_path / "other" / "config.json", {"model_type": "voxtral_tts"})
    (tmp_path / "other" / "model.tensors").write_text("a format that we cannot measure")
    result = fit("--gpus=1x1", "--format=json", model="other")
    figures = {
        (it["weights_gib"], it["kv_bytes_per_token"], it["cache_gib"]) for it in json.loads(result.stdout)["stages"]
    }
    assert (result.exit_code, figures) == (0, {(None, None, None), (None, 0, None)})
    assert "?" * 40 in fit("--gpus=1x1", model="other").stdout
    refused = fit("--gpus=1x80", "-o", "out.yaml", model="other")
    assert (refused.exit_code, "unknown" in refused.stderr, (tmp_path / "out.yaml").exists()) == (1, True, False)


def test_without_gpus_each_listed_machine_has_a_layout(fit, layout):
    machines = json.loads(fit("--format=json").stdout)["machines"]
    assert {"gpus": "1xL40S", "gives_up": []} in machines
    assert {"gpus": "2xL4", "gives_up": []} in machines
    for machine in machines:
        layout(gpus=machine["gpus"])


def test_what_fits_is_left_alone(layout):
    assert layout("own.yaml", gpus="2x40") == {"base_config": "own.yaml"}


def test_only_what_must_change_does_each_under_a_comment(layout, tmp_path):
    (tmp_path / "sub").mkdir()
    values = layout("own.yaml", gpus="1x40", output="sub/out.yaml")
    assert values["base_config"] == "../own.yaml"
    keys = {stage_id: set(settings) for stage_id, settings in changes(values).items()}
    assert keys == {0: {"gpu_memory_utilization"}, 1: {"devices", "gpu_memory_utilization"}}
    lines = (tmp_path / "sub" / "out.yaml").read_text().splitlines()
    settings = [number for number, line in enumerate(lines) if line.startswith(("    devices", "    gpu_"))]
    assert [lines[number - 1].strip()[0] for number in settings] == ["#"] * 3


@pytest.mark.parametrize(("gpus", "size"), [("8x24", 1), ("8x16", 2), ("8x10", 4)])
def test_the_fewest_gpus_that_keep_the_context(layout, gpus, size):
    thinker = changes(layout("own.yaml", gpus=gpus)).get(0, {})
    assert (thinker.get("tensor_parallel_size", 1), thinker.get("max_model_len")) == (size, None)


def test_the_context_is_shortened_only_for_want_of_room_and_that_is_said(layout, tmp_path):
    assert changes(layout("own.yaml", gpus="1x30"))[0]["max_model_len"] < 32768
    assert "# Gave up context: stage 0 (thinker)" in (tmp_path / "out.yaml").read_text()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("gpus", ["1x32", "24,12", "12,12,16,16"])
def test_without_a_file_the_bundled_values_are_kept(layout, tmp_path, gpus, target):
    layout(gpus=gpus, target=target)
    ours, bundled = (
        check(file, model=str(tmp_path / "omni"), target=target).plan for file in (tmp_path / "out.yaml", None)
    )
    assert [it.default_sampling_params for it in ours.stages] == [it.default_sampling_params for it in bundled.stages]


def test_the_overlay_uses_the_spelling_that_wins(layout, tmp_path):
    spelled = """\
pipeline: qwen2_5_omni
async_chunk: false
stages:
  - {stage_id: 0, runtime: {devices: "0", env: {A: b}}, engine_args: {gpu_memory_utilization: 0.2}}
  - {stage_id: 1, engine_extras: {gpu_memory_utilization: 0.01}}
  - {stage_id: 2}
platforms:
  cuda:
    stages: [{stage_id: 1, devices: "5"}]
"""
    write_files(tmp_path, {"own.yaml": "\ufeff" + spelled.replace("\n", "\r\n")})
    layout("own.yaml", gpus="3x16")
    assert check(tmp_path / "out.yaml").plan.stages[0].env == {"A": "b"}


def test_a_restated_mapping_keeps_its_references(layout, tmp_path, monkeypatch):
    monkeypatch.setenv("T", "marker")
    own = """\
pipeline: qwen2_5_omni
async_chunk: false
stages:
  - {stage_id: 0, runtime: {devices: "7", env: {A: "${oc.env:T}"}}}
  - {stage_id: 1}
  - {stage_id: 2}
"""
    write_files(tmp_path, {"own.yaml": own})
    layout("own.yaml", gpus="3x16")
    text = (tmp_path / "out.yaml").read_text()
    assert ("${oc.env:T}" in text, "marker" in text) == (True, False)
    assert check(tmp_path / "out.yaml").plan.stages[0].env == {"A": "marker"}


@pytest.mark.parametrize(
    "thinker",
    [
        'devices: "0", tensor_parallel_size: 2',
        'devices: "0,1,2", tensor_parallel_size: 3',
        'devices: "0-1"',
        'devices: "7"',
        "max_num_seqs: 1",
    ],
)
def test_devices_that_were_wrong_are_mended(layout, tmp_path, thinker):
    write_files(tmp_path, {"own.yaml": OWN.replace('devices: "0", gpu_memory_utilization: 0.8', thinker)})
    layout("own.yaml", gpus="2x24")


def test_a_stage_that_the_file_left_out_is_listed(layout, tmp_path):
    write_files(tmp_path, {"own.yaml": OWN.replace('  - {stage_id: 2, devices: "0"}\n', "")})
    assert changes(layout("own.yaml", gpus="2x40")) == {2: {"devices": "0"}}


def test_a_share_that_does_nothing_is_erased(layout, tmp_path):
    write_files(tmp_path, {"own.yaml": "stages: [{stage_id: 0, gpu_memory_utilization: 0.5}]"})
    values = layout("own.yaml", gpus="1x80", model="image", target="0.32.0rc1")
    assert changes(values) == {0: {"gpu_memory_utilization": None}}


def test_an_installed_release_lends_its_bundled_file(layout, tmp_path, monkeypatch):
    bundled = yaml.safe_dump(select_release("0.30.0")[0].bundled["qwen2_5_omni.yaml"])
    write_files(tmp_path, {"site/vllm_omni/__init__.py": "1 / 0", "site/vllm_omni/deploy/qwen2_5_omni.yaml": bundled})
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr("omni_config.render.layout_file.installed_version", lambda: "0.30.0")
    base = str(tmp_path / "site/vllm_omni/deploy/qwen2_5_omni.yaml")
    assert layout(gpus="2x40") == {"base_config": base, "pipeline": "qwen2_5_omni"}


def test_replicas_and_flags_stay(layout, tmp_path):
    write_files(tmp_path, {"own.yaml": OWN.replace('devices: "1"', 'devices: "1,2", num_replicas: 2')})
    values = changes(layout("own.yaml", gpus="2x24", flags=["--max-model-len", "16384"]))
    assert values[1]["devices"] == "1,1"
    assert [settings for settings in values.values() if "max_model_len" in settings] == []


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [
        ("1x80", {}),
        ("2x40", {"tensor_parallel_size": 2}),
        ("1x40", {"enable_cpu_offload": True}),
        ("1x32", {"enable_layerwise_offload": True}),
    ],
)
def test_offload_is_the_last_resort(layout, fit, tmp_path, gpus, expected):
    assert changes(layout(gpus=gpus, model="image", target="0.32.0rc1"))[0] == expected

    # This release reads no deploy file for such a model.
    result = fit(f"--gpus={gpus}", "--target=0.30.0", "-o", "flags.yaml", model="image")
    assert (result.exit_code, "pass it with --config" in result.stderr) == (0, True)
    flags = ["--config", str(tmp_path / "flags.yaml")]
    assert check(model=str(tmp_path / "image"), gpus=gpus, target="0.30.0", serve_flags=flags).findings == []


def test_when_nothing_can_start_the_smallest_machine_is_named(fit, layout, tmp_path):
    result = fit("--gpus=1x16", "-o", "out.yaml")
    assert (result.exit_code, (tmp_path / "out.yaml").exists()) == (1, False)
    assert "could start it is 1xRTX5090; of these GPUs it takes 2x16" in result.stderr
    layout(gpus="2x16")


def test_no_file_of_the_user_is_lost(fit, tmp_path):
    assert fit("own.yaml", "--gpus=1x40", "-o", "own.yaml", "--force").exit_code == 2
    assert fit("--gpus=1x40", "-o", "own.yaml").exit_code == 1
    assert (tmp_path / "own.yaml").read_text() == OWN
    assert [fit("--gpus=1x40", "-o", "own.yaml", *force).exit_code for force in (["--force"], [])] == [0, 0]
    assert fit("--gpus=1x40", "-o", "-").stdout == (tmp_path / "own.yaml").read_text()


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_credential_in_the_models_address_is_masked(fit, form):
    result = fit("own.yaml", "--gpus=2x40", f"--format={form}", model="https://me:hunter2@example.com/model")
    assert (result.exit_code, "hunter2" in result.output, "example.com" in result.stdout) == (0, False, True)


def test_an_error_that_no_layout_mends_is_shown(fit, tmp_path):
    result = fit("--gpus=2x80", "-o", "out.yaml", "--", "--dtype", "half-float")
    assert (result.exit_code, "half-float" in result.stderr, (tmp_path / "out.yaml").exists()) == (1, True, False)


@pytest.mark.parametrize(
    "arguments", [["-o", "out.yaml"], ["--concurrency=8"], ["--gpus=2xH1"], ["--platform=cpu"], ["--model="]]
)
def test_bad_usage(fit, arguments):
    assert fit(*arguments).exit_code == 2
