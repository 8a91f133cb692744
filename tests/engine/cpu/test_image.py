"""A diffusion checkpoint on the CPU platform."""

import base64
import io

import pytest
from PIL import Image

from tests.engine.deployment import deployment
from tests.engine.models import tiny


@pytest.fixture(scope="module")
def served():
    # A worker in its own process, unlike the default, has to send its output back through shared memory.
    with deployment(tiny("image"), "--distributed-executor-backend", "mp") as served:
        yield served


def draw(served, prompt, size="64x64", seed=1):
    response = served.post(
        "/v1/images/generations", {"prompt": prompt, "size": size, "seed": seed, "num_inference_steps": 2}
    )
    assert response.status_code == 200, response.text
    return Image.open(io.BytesIO(base64.b64decode(response.json()["data"][0]["b64_json"])))


@pytest.mark.parametrize("size", [(96, 64), (1024, 1024)])
def test_the_image_has_the_size_asked_for(served, size):
    assert draw(served, "a cat", "{}x{}".format(*size)).size == size


def test_the_image_follows_from_prompt_and_seed(served):
    cat = draw(served, "a cat").tobytes()
    assert draw(served, "a cat").tobytes() == cat
    assert draw(served, "a cat", seed=2).tobytes() != cat
    assert draw(served, "two old dogs").tobytes() != cat
