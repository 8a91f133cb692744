"""`check` reports an error exactly where the engine's start-up fails."""

import contextlib
import json
import re

import pytest

from omni_config import check
from omni_config.rules.catalogue import Example
from tests.engine.config.oracle import BUNDLED, IS_TYPED
from tests.engine.rules.verdicts import EXAMPLES, failure, failure_of, text_for
from tests.omni_config.rules.examples import write_files
from tests.recorded.inputs import ExampleRun, model_for, start_up_can_show


@pytest.mark.parametrize("name", EXAMPLES)
def test_error_if_and_only_if_the_engine_fails(name, target, tmp_path, tmp_path_factory):
    text = text_for(EXAMPLES[name], target)
    write_files(tmp_path, Example(text).files)
    run = ExampleRun.of(text, tmp_path_factory.getbasetemp())
    with contextlib.chdir(tmp_path):
        errors, reason = run.errors(target), failure_of(run)
    if start_up_can_show(errors, target):
        assert bool(errors) == bool(reason), (errors, reason)


def test_bundled_files_have_errors_only_where_the_engine_fails(tmp_path):
    broken = {}
    for path in sorted(BUNDLED.glob("*.yaml")):
        for platform in ("cuda", "npu", "xpu"):
            if not check(path, platform=platform).ok:
                default = check(path, platform="rocm").plan
                pipeline = default.pipeline if default else re.search(r"^pipeline: (\w+)", path.read_text(), re.M)[1]
                broken[path.name, platform] = failure(
                    model_for(tmp_path, pipeline), ["--deploy-config", path], platform
                )
    print(json.dumps({" on ".join(key): reason for key, reason in broken.items()}, indent=1))
    assert not IS_TYPED or "scheduler_cls" in broken["glm_image.yaml", "npu"]
    assert [key for key, reason in broken.items() if reason is None] == []
