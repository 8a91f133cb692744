"""Look-ups against a hub on loopback. The client reads its settings on import, so each command is a process."""

import json
import subprocess
import sys

import pytest

from tests.omni_config.checkpoint.mock_hub import MockHub

FETCH = """
import json, sys
from omni_config.checkpoint.hub import Hub, Problem
hub = Hub.offline() if sys.argv[1] == "offline" else Hub()
answers = [hub.fetch(model, "config.json") for model in sys.argv[2:]]
print(json.dumps([it and (it.name if isinstance(it, Problem) else json.loads(it.read_text())) for it in answers]))
"""


@pytest.fixture
def hub(tmp_path):
    with MockHub(tmp_path / "home") as hub:
        yield hub


def fetch(hub, *models, mode="online", **env):
    command = [sys.executable, "-c", FETCH, mode, *models]
    done = subprocess.run(command, env=hub.env | env, capture_output=True, text=True, timeout=120, check=True)
    assert done.stderr == ""
    return json.loads(done.stdout)


def test_a_cached_file_is_revalidated_and_serves_when_the_hub_cannot(hub):
    hub.publish("a/model", config={"version": 1})
    hub.publish("a/empty")
    assert fetch(hub, "a/model", "a/empty", "a/none") == [{"version": 1}, None, "NOT_FOUND"]
    hub.publish("a/model", config={"version": 2})
    assert fetch(hub, "a/model") == [{"version": 2}]

    hub.failure = "500"
    assert fetch(hub, "a/model", "a/empty", "a/none") == [{"version": 2}, None, "FAILED"]
    hub.requests.clear()
    assert fetch(hub, "a/model", "a/none", mode="offline") == [{"version": 2}, "OFFLINE"]
    assert hub.requests == []


@pytest.mark.parametrize(("failure", "problem"), [("gated", "GATED"), ("429", "FAILED")])
def test_a_refusal_is_not_retried(hub, failure, problem):
    hub.failure = failure
    assert (fetch(hub, "a/model"), len(hub.requests)) == ([problem], 1)


def test_look_ups_share_one_deadline(hub):
    hub.failure = "hold"
    assert fetch(hub, "a/one", "a/two", "a/three", OMNI_CONFIG_HUB_TIMEOUT="0.5") == ["LATE"] * 3
    assert [path for path in hub.requests if "a/one" not in path] == []


def check(hub, *arguments, **env):
    command = [sys.executable, "-c", "from omni_config.cli import main; main()", "check", "--format=json", *arguments]
    done = subprocess.run(command, env=hub.env | env, capture_output=True, text=True, timeout=120)
    return [(it["severity"], it["rule"], it["message"]) for it in json.loads(done.stdout)["findings"]]


@pytest.mark.parametrize(
    ("failure", "severity", "why"),
    [
        ("missing", "warning", "was not found on the hub"),
        ("gated", "warning", "is gated and needs a token"),
        ("hold", "note", "got no answer from the hub in time (OMNI_CONFIG_HUB_TIMEOUT"),
    ],
)
def test_a_name_that_holds_a_key_gives_only_a_guess(hub, failure, severity, why):
    hub.failure = failure
    (found,) = check(hub, "--model", "a/my-voxcpm2", OMNI_CONFIG_HUB_TIMEOUT="0.5" if failure == "hold" else "120")
    assert found[:2] == (severity, "guessed-pipeline")
    assert found[2].startswith(f"the model `a/my-voxcpm2` {why}")


def test_a_model_is_refused_only_if_all_of_its_files_could_be_asked_for(hub):
    hub.publish("a/model", config={"model_type": "bert"})
    hub.failure, hub.fails_on = "gated", "index.json"
    assert [it[1] for it in check(hub, "--model", "a/model")] == ["undetermined-pipeline"]
    hub.failure = None
    assert [it[1] for it in check(hub, "--model", "a/model")] == ["unknown-model"]


@pytest.mark.parametrize("main", [{"config": {"model_type": "bert"}}, {"model_index": {"_class_name": "FluxPipeline"}}])
def test_the_class_is_read_from_the_revision(hub, main):
    hub.publish("a/model", **main)
    hub.publish("a/model", "v2", model_index={"_class_name": "QwenImagePipeline"})
    assert [it for it in check(hub, "--model", "a/model", "--", "--revision", "v2") if it[0] != "note"] == []
    ((severity, _, message),) = check(hub, "--model", "a/model", "--", "--revision", "v3")
    assert (severity, "has no such revision" in message) == ("warning", True)


@pytest.mark.parametrize("seconds", ["soon", "-1", "nan"])
def test_a_bad_deadline_is_named(hub, seconds):
    ((_, _, message),) = check(hub, "--model", "a/model", OMNI_CONFIG_HUB_TIMEOUT=seconds)
    assert message.startswith("OMNI_CONFIG_HUB_TIMEOUT must be a number of seconds")


def test_each_call_of_a_program_has_a_deadline_of_its_own(hub):
    hub.publish("a/sound", config={"model_type": "voxcpm2"})
    hub.failure, hub.fails_on = "hold", "a/stalled"
    program = """
import os, omni_config
for model, seconds in [("a/stalled", "0.2"), ("a/sound", "120")]:
    os.environ["OMNI_CONFIG_HUB_TIMEOUT"] = seconds
    print(omni_config.check(model=model).plan is not None)
"""
    assert subprocess.check_output([sys.executable, "-c", program], env=hub.env, text=True).split() == ["False", "True"]


def test_a_mirror_that_does_not_say_what_is_missing(hub):
    hub.is_mirror = True
    hub.publish("a/model", model_index={"_class_name": "QwenImagePipeline"})
    assert check(hub, "--model", "a/model") == []
