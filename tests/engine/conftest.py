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

# The folders and files that serve. They run in one worker, one at a time, and share its imports of the engine.
DEPLOYMENTS = {"guides", "kubernetes", "live", "omni", "ray_backend", "supervisor", "tts", "diagnose/test_breakages"}
DEPLOYMENTS |= {"cpu/test_image", "cpu/test_text", "warm/test_deployments", "weights/test_klein", "weights/test_serve"}


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would hand out the groups by their number of tests.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The deployments take longest, so they go first. Each other file goes to whichever worker is free."""

    def group(item):
        file = f"{item.path.parent.name}/{item.path.stem}"
        return "deployments" if {item.path.parent.name, file} & DEPLOYMENTS else file

    items.sort(key=lambda item: group(item) != "deployments")
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))


@pytest.fixture(scope="session")
def target():
    """The installed vllm-omni release."""
    return version("vllm-omni")
