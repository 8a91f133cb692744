"""The checks accept what the engine's own encoders write. No test serves a video model."""

import numpy as np
import pytest

from omni_launch.smoke.media import BadAnswer, describe_video


@pytest.mark.parametrize(
    "sound", [{}, {"audio": np.zeros(24000, np.float32), "audio_sample_rate": 24000}], ids=["silent", "sound"]
)
def test_the_engine_s_video_is_accepted_whole_and_refused_cut(sound):
    from vllm_omni.entrypoints.openai.video_api_utils import _encode_video_bytes

    video = _encode_video_bytes(np.random.default_rng(0).random((9, 64, 64, 3), np.float32), fps=8, **sound)
    assert describe_video(video) == "MP4 of 9 frames"
    with pytest.raises(BadAnswer):
        describe_video(video[: len(video) // 2])
