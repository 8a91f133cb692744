"""A model that cannot be read is the engine's to judge."""

import shlex

import pytest

MASTER = ["--omni-master-address", "127.0.0.1", "--omni-master-port", "2600"]


@pytest.mark.parametrize("model", ["someone/new-model", "s3://bucket/balanced", "/elsewhere/Qwen3-TTS"])
@pytest.mark.parametrize(
    "flags", [["--ulysses-degree", "2"], ["--log-stats", "--headless", "--stage-id", "3", *MASTER]]
)
def test_the_command_is_handed_on_with_one_warning(bench, model, flags):
    result = bench.cli("serve", model, *flags, "--platform", "cuda", "--dry-run")
    assert shlex.split(result.stdout.splitlines()[1]) == ["vllm", "serve", model, "--omni", *flags]
    assert (result.stderr.count("warning["), result.stderr.count("note[")) == (1, 0)


@pytest.mark.parametrize(("flags", "count"), [([], 1), (["--log-stats"], 1), (["--disable-log-stats"], 0)])
def test_a_headless_stage_keeps_statistics_unless_told_not_to(bench, flags, count):
    result = bench.cli("serve", "someone/new-model", "--headless", "--stage-id", "3", *MASTER, *flags, "--dry-run")
    assert shlex.split(result.stdout.splitlines()[1]).count("--log-stats") == count


def test_what_can_be_checked_still_is(bench):
    result = bench.cli("serve", "someone/new-model", "--max-num-seq-s", "4", "--dry-run")
    assert (result.exit_code, "unknown-flag" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    "command",
    [
        ["serve", "--dry-run", "--layout", "split"],
        ["serve", "--dry-run", "--place", "0=a"],
        ["serve", "--dry-run", "--backend", "ray"],
        ["serve", "--dry-run", "--weights-admission", "serialized"],
        ["export", "kubernetes", "--image", "engine"],
    ],
)
def test_what_needs_the_stages_asks_for_the_pipeline_or_guesses_it(bench, command):
    result = bench.cli(*command, "someone/new-model")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.endswith("its pipeline is unknown: add --pipeline KEY.\n")

    result = bench.cli(*command, "/elsewhere/VoxCPM2")
    assert (result.exit_code, "guessed-pipeline" in result.stderr) == (0, True)


def test_it_is_supervised_like_any_other(bench):
    flags = ["--platform", "cpu", "--host", "127.0.0.1", "--port", bench.port, "--name", "run"]
    launcher = bench.serve("someone/new-model", *flags)
    bench.wait("ready")
    bench.signal("head", "engine")
    bench.wait("ready", server=1)
    launcher.terminate()
    assert (launcher.wait(120), bench.leftovers()) == (0, [])


def test_on_cpu_a_guess_gives_the_variables_that_the_stages_need(bench):
    result = bench.cli("serve", "s3://bucket/my-qwen3-tts", "--platform", "cpu", "--dry-run")
    assert ("guessed-pipeline" in result.stderr, "TRITON_INTERPRET=1" in result.stdout) == (True, True)


def test_a_dry_run_prints_a_path_that_is_no_utf_8(bench):
    assert b"vllm serve '/m\xff' --omni" in bench.cli("serve", "/m\udcff", "--dry-run").stdout_bytes
