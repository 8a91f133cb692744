import fcntl
import stat

import pytest

from omni_launch.contracts.spec import ProcessSpec
from omni_launch.machine.device_locks import DeviceLocks


@pytest.fixture
def locks(tmp_path, monkeypatch):
    """Those of two launchers."""
    monkeypatch.setenv("OMNI_LAUNCH_DEVICE_LOCKS", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    both = DeviceLocks(), DeviceLocks()
    yield both
    for each in both:
        each.close()


def role(*devices, **env):
    return ProcessSpec("stage", (), env, devices=devices)


def test_a_device_is_the_same_under_any_mask_and_a_role_gets_all_or_none(locks):
    ours, theirs = locks
    assert theirs.try_take(role("0", CUDA_VISIBLE_DEVICES="3")) is None
    assert ours.try_take(role("2", "3")) == "3"
    assert theirs.try_take(role("2")) is None
    assert ours.try_take(role("3")) is None


def test_a_server_of_any_user_can_take_the_same_lock(locks, tmp_path):
    ours, _ = locks
    ours.try_take(role("0"))
    path = tmp_path / "vllm_omni_device_0_init.lock"
    assert stat.S_IMODE(path.stat().st_mode) == 0o644
    with path.open() as engines:
        with pytest.raises(BlockingIOError):
            fcntl.flock(engines, fcntl.LOCK_EX | fcntl.LOCK_NB)
        ours.release("stage")
        fcntl.flock(engines, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert ours.try_take(role("0")) == "0"
