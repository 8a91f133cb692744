"""The least that the launcher does on every full release: one server, with the tiny text model."""

import pytest

from omni_config import release_switches
from tests.engine.cpu.test_text import SMALL_BATCHES, assert_greedy_tokens_match
from tests.engine.deployment import deployment
from tests.engine.models import tiny


def test_it_serves_and_stops(target):
    if release_switches(target)["typed_stages"]:
        pytest.skip("test_text.py shows more on this release")
    model = tiny("text")
    with deployment(model, "--dtype", "float32", *SMALL_BATCHES, own_imports=True) as served:
        assert_greedy_tokens_match(served, model)
        assert served.stop() == 0
