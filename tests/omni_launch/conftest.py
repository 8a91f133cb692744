import pytest

from tests.omni_launch.standin.bench import Bench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Launchers on stand-in engines, with a state folder and a temporary folder of their own."""
    bench = Bench(tmp_path, monkeypatch)
    yield bench
    bench.close()
