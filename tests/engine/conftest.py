"""Tests in this folder run in the engine's environment: see `make test-engine`."""

import os
from importlib.metadata import version

import pytest

# The engine reports usage and probes outside addresses unless told not to.
os.environ.update(
    VLLM_NO_USAGE_STATS="1",
    DO_NOT_TRACK="1",
    VLLM_HOST_IP="127.0.0.1",
    RAY_USAGE_STATS_ENABLED="0",
    HUMMING_DISABLE_PARALLEL_BUILD="1",
    OMP_NUM_THREADS="1",
)

NO_DEPLOYMENT = {"config", "migrate", "rules", "smoke"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Deployments run one at a time, in one worker. The other tests run beside them."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("beside" if item.path.parent.name in NO_DEPLOYMENT else "deployments"))


@pytest.fixture(scope="session")
def target():
    """The installed vllm-omni release."""
    return version("vllm-omni")
