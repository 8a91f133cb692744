"""Which replicas a frontend takes, for each way of starting the two."""

import json
import shutil

import pytest

from omni_config import check
from omni_launch.backends.by_hand import ByHandBackend
from omni_launch.backends.local import LocalBackend
from omni_launch.backends.ray.backend import RayBackend
from omni_launch.describe.identity import NAME_VARIABLE, with_identity
from omni_launch.describe.layout import LayoutOptions
from omni_live import IDENTITY_VARIABLE
from omni_live.identity import Identity, refusal, with_weights
from tests.omni_launch.deploys import TTS, tts_file

SPLIT = LayoutOptions(split=True)
MASTER = ["--omni-master-address", "127.0.0.1", "--omni-master-port", "26000"]


@pytest.fixture
def started(tmp_path):
    def identities(backend, *flags, token="one", place=(), name=None):
        serve_flags = [TTS, "--omni", "--deploy-config", str(tts_file(tmp_path)), *MASTER, *flags]
        checked = check(serve_flags=serve_flags, place=place, launched=True)
        lineup = with_identity(backend.describe(checked), checked, token, {NAME_VARIABLE: name} if name else {})
        return [json.loads(spec.env[IDENTITY_VARIABLE]) for spec in lineup.processes]

    return identities


@pytest.mark.parametrize("backend", [LocalBackend(SPLIT), RayBackend(SPLIT)])
def test_a_whole_run_keeps_to_itself_and_takes_a_stage_that_is_sent_to_it(started, backend):
    frontend, *replicas = started(backend)
    assert [refusal(frontend, replica) for replica in replicas] == [None, None]
    assert refusal(frontend, started(backend, token="two")[1]) == "another launcher started it"

    (sent,) = started(LocalBackend(LayoutOptions()), "--stage-id", "1", "--headless", token="two")
    assert refusal(frontend, sent) is None
    assert "another model" in refusal(frontend, sent | {"model": "other/model"})
    assert "another revision" in refusal(frontend, sent | {"revision": "v2"})
    assert "runs the pipeline other" in refusal(frontend, sent | {"pipeline": "other"})
    assert "OMNI_LAUNCH_DEPLOYMENT" in refusal(frontend, sent | {"name": "other"})
    assert "does not say" in refusal(frontend, Identity())


def test_hosts_join_by_their_settings_or_by_a_name(started):
    def on(host, *flags, name=None):
        return started(ByHandBackend(SPLIT, host), *flags, token=host, place=["0=a", "1=b"], name=name)[0]

    assert refusal(on("a", "--port", "9000"), on("b")) is None
    assert "other settings" in refusal(on("a"), on("b", "--max-model-len", "128"))
    assert refusal(on("a", name="x"), on("b", "--max-num-seqs", "3", name="x")) is None
    assert refusal(on("a", name="x"), on("b", name="y")) is not None
    assert refusal(started(LocalBackend(SPLIT))[0], on("b")) is not None


def test_weights_decide_and_not_their_path(tmp_path):
    def model(name):
        return with_weights(Identity(model=str(tmp_path / name), revision=""))

    (tmp_path / "a" / "codec").mkdir(parents=True)
    for file in ("model.safetensors", "codec/model.safetensors"):
        (tmp_path / "a" / file).write_bytes(bytes(2**20))
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert refusal(model("a"), model("b")) is None

    (tmp_path / "b" / "model.safetensors").write_bytes(bytes(2**19) + b"\1" * 2**19)
    assert refusal(model("a"), model("b")) == "its model.safetensors differs from the frontend's"
    (tmp_path / "b" / "model.safetensors").rename(tmp_path / "b" / "model-1-of-1.safetensors")
    assert "another model" in refusal(model("a"), model("b"))
