"""Where a start protects less than what was last applied."""

import pytest

from omni_config import check
from omni_launch.describe.protection import api_keys, differences, losses, summary
from tests.omni_launch.deploys import TTS


def summarised(flags, **environ):
    return summary(check(serve_flags=[TTS, "--omni", *flags.split()]), environ, "salt")


@pytest.mark.parametrize(
    ("stricter", "looser", "lost"),
    [
        ("--api-key a", "", ["--api-key"]),
        ("--api-key a", "--api-key=", ["--api-key"]),
        ("--ssl-certfile c --ssl-keyfile k", "", ["--ssl-certfile", "--ssl-keyfile"]),
        ("--ssl-cert-reqs 2", "--ssl-cert-reqs 1", ["--ssl-cert-reqs"]),
        ("--host 127.0.0.1", "--host 10.0.0.5", ["--host"]),
        ("--host 10.0.0.5", "", ["--host"]),
        ("--uds /run/tts", "", ["--uds"]),
        ('--allowed-origins ["https://a"]', "", ["--allowed-origins"]),
        ("--middleware own.auth", "", ["--middleware"]),
        ("", "--allowed-local-media-path /", ["--allowed-local-media-path"]),
        ("", "--enable-log-requests", ["--enable-log-requests"]),
        ("--max-num-seqs 3", "", []),
    ],
)
def test_only_the_way_back_is_a_loss(stricter, looser, lost):
    strict, loose = summarised(stricter), summarised(looser)
    assert (losses(strict, loose, []), losses(loose, strict, [])) == (lost, [])
    assert differences(strict, loose)
    assert differences(strict, strict) == []


def test_a_key_may_come_from_the_environment_or_be_new_but_not_revoked():
    old, applied = summarised("--api-key old"), summarised("--api-key new")
    assert differences(applied, summarised("", VLLM_API_KEY="new")) == []
    assert losses(applied, summarised("--api-key newer"), api_keys(old)) == []
    assert losses(applied, summarised("--api-key new old"), api_keys(old)) == ["--api-key"]
    assert differences(applied, old) == ["--api-key: this start has another credential"]
