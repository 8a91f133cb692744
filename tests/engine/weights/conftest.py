import pytest

from tests.engine.weights.artifacts import open_store


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "store")
