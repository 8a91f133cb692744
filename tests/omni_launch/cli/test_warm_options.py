"""What `serve` makes of --warm and --grace."""

import pytest
from click.testing import CliRunner

from omni_launch.cli import main
from omni_launch.launch import assembly
from tests.omni_launch.deploys import TTS, tts_file

UNTRIED = "have not been tried on a real GPU driver"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Runs `serve` up to the launch, and gives its processes, its grace and what it said."""
    launched = []

    def record(choices, *_):
        launched.append((choices.preview.processes, choices.grace))

    monkeypatch.setattr(assembly, "launch", record)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def serve(*flags, connector="SharedMemoryConnector"):
        path = tts_file(tmp_path, connector, second={"env": {"OWN": "1"}})
        result = CliRunner().invoke(main, ["serve", TTS, "--deploy-config", str(path), "--layout", "split", *flags])
        assert result.exit_code == 0, result.output
        return *launched.pop(), result.stderr

    return serve


@pytest.mark.parametrize(
    ("platform", "flags", "warm"),
    [("cpu", [], True), ("cpu", ["--no-warm"], False), ("cuda", [], False), ("cuda", ["--warm"], True)],
)
def test_warm_is_the_default_on_cpu_and_marked_untried_elsewhere(serve, platform, flags, warm):
    (frontend, *stages), _, said = serve("--platform", platform, *flags)
    assert stages[1].env["OWN"] == "1"
    assert [spec.template_env for spec in (frontend, *stages)] == [frontend.env if warm else None] * 3
    assert (UNTRIED in said) == (warm and platform == "cuda")


@pytest.mark.parametrize("connector", ["SharedMemoryConnector", "NixlConnector"])
@pytest.mark.parametrize("seconds", [0, 10, 45])
def test_a_typed_grace_replaces_either_default(serve, connector, seconds):
    assert serve("--platform", "cpu", "--grace", str(seconds), connector=connector)[1] == seconds


def test_the_default_grace_follows_the_deployment(serve):
    assert serve("--platform", "cpu")[1] == 1
    assert serve("--platform", "cpu", connector="NixlConnector")[1] == 10
