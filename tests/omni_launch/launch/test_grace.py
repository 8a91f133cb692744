import pytest

from omni_config import check
from omni_launch.launch.choices import default_grace
from tests.omni_launch.deploys import TTS, tts_file

PROFILER = {"profiler_config": {"profiler": "torch", "torch_profiler_dir": "/traces"}}


@pytest.mark.parametrize(
    ("file", "flags", "target", "seconds"),
    [
        ({}, [], "0.30.0", 1),
        ({"connector": None}, ["--distributed-executor-backend", "mp"], "0.30.0", 1),
        ({"connector": "MooncakeStoreConnector"}, [], "0.30.0", 10),
        ({"second": PROFILER}, [], "0.30.0", 10),
        ({}, ["--profiler-config", '{"profiler": "cuda"}'], "0.30.0", 10),
        ({"distributed_executor_backend": "ray"}, [], "0.30.0", 10),
        ({"cuda_mps": True}, [], "0.32.0rc1", 10),
        ({"platforms": {"cuda": {"cuda_mps": True}}}, [], "0.32.0rc1", 10),
    ],
)
def test_the_wait_is_long_only_where_the_engine_cleans_up_outside_itself(tmp_path, file, flags, target, seconds):
    path = tts_file(tmp_path, **{"connector": "SharedMemoryConnector"} | file)
    checked = check(path, serve_flags=[TTS, *flags], target=target)
    assert default_grace(checked) == seconds
