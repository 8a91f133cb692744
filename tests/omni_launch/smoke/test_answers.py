import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omni_launch.smoke import Request, request_for
from omni_launch.smoke.answers import HttpAnswer, error_message
from omni_launch.smoke.media import BadAnswer
from omni_launch.smoke.report import percentiles
from tests.omni_launch.smoke.server import (
    as_events,
    as_json,
    b64,
    chat_answer,
    chat_delta,
    mp4,
    open_ended_wav,
    png,
    speech_delta,
    wav,
)

TEXT, SPOKEN = Request("chat", ("text",)), Request("chat", ("text", "audio"))
SPEECH, IMAGE, VIDEO = Request("speech"), Request("image"), Request("video")
DONE = {"type": "speech.audio.done"}


def raw(data):
    return 200, "application/octet-stream", data


def read(request, answer):
    return request.read(HttpAnswer(*answer[1:])).description


GOOD = {
    "chat": (TEXT, chat_answer({"content": "Hello"}), "5 characters"),
    "reasoning only": (TEXT, chat_answer({"content": None, "reasoning": "Hm"}), "2 characters"),
    "chat stream": (TEXT, as_events(chat_delta("Hel"), chat_delta("lo"), {"choices": []}, "[DONE]"), "5 characters"),
    "spoken chat": (
        SPOKEN,
        chat_answer({"content": "Hi"}, {"audio": {"data": b64(wav())}}),
        "2 characters, 0.50 s of audio",
    ),
    "spoken stream": (
        SPOKEN,
        as_events(chat_delta("Hi"), *[chat_delta(b64(wav()), "audio")] * 2, chat_delta("", "audio"), "[DONE]"),
        "2 characters, 1.00 s of audio",
    ),
    "only text asked for": (
        Request("chat", ("text", "audio"), {"modalities": ["text"]}),
        chat_answer({"content": "Hi"}),
        "2 characters",
    ),
    "image in chat": (
        Request("chat"),
        chat_answer({"content": [{"image_url": {"url": f"data:image/png;base64,{b64(png())}"}}]}),
        "32x16 PNG",
    ),
    "speech": (SPEECH, raw(wav()), "0.50 s of audio"),
    "raw speech stream": (SPEECH, raw(open_ended_wav()), "0.50 s of audio"),
    "speech events": (
        SPEECH,
        as_events(speech_delta(open_ended_wav(0)), speech_delta(bytes(48000)), DONE),
        "1.00 s of audio",
    ),
    "image": (IMAGE, as_json({"data": [{"b64_json": b64(png())}]}), "32x16 PNG"),
    "video": (VIDEO, raw(mp4()), "MP4 of 9 frames"),
}

BAD = {
    "web page": (TEXT, raw(b"<html>"), "not JSON"),
    "list": (TEXT, as_json([]), "not a JSON object"),
    "odd choices": (TEXT, as_json({"choices": "x"}), "not a list of objects"),
    "no text": (TEXT, chat_answer({"content": ""}), "no text"),
    "nothing": (Request("chat"), as_json({}), "empty"),
    "last stage silent": (SPOKEN, chat_answer({"content": "Hi"}), "no audio"),
    "aborted": (TEXT, as_json({"choices": [{"message": {"content": "H"}, "finish_reason": "abort"}]}), "abort"),
    "stream cut": (TEXT, as_events(chat_delta("Hel")), "without .DONE"),
    "error in stream": (TEXT, as_events(chat_delta("H"), {"error": {"message": "stage died"}}, "[DONE]"), "stage died"),
    "not audio": (SPEECH, as_json({"ok": True}), "not a PCM WAV"),
    "no bytes": (SPEECH, raw(b""), "ends early"),
    "header only": (SPEECH, raw(open_ended_wav(0)), "no samples"),
    "audio cut": (SPEECH, raw(wav()[:-100]), "cut short"),
    "half a sample": (SPEECH, raw(open_ended_wav()[:-1]), "cut short"),
    "speech cut": (SPEECH, as_events(speech_delta(open_ended_wav())), "without speech.audio.done"),
    "speech error": (
        SPEECH,
        as_events({"type": "speech.audio.error", "error": {"message": "No free indices"}}),
        "No free",
    ),
    "no image": (IMAGE, as_json({"data": []}), "no image"),
    "not base64": (IMAGE, as_json({"data": [{"b64_json": "?"}]}), "not base64"),
    "not an image": (IMAGE, as_json({"data": [{"b64_json": b64(wav())}]}), "no known format"),
    "image cut": (IMAGE, as_json({"data": [{"b64_json": b64(png()[:200])}]}), "does not decode"),
    "not a video": (VIDEO, raw(png()), "not an MP4"),
    "video cut": (VIDEO, raw(mp4()[:-1]), "cut short"),
    "no frames": (VIDEO, raw(mp4(frames=0)), "no track with frames"),
    "sound only": (VIDEO, raw(mp4(handler=b"soun")), "no track with frames"),
}


@pytest.mark.parametrize("name", GOOD)
def test_a_good_answer_is_described(name):
    request, answer, description = GOOD[name]
    assert read(request, answer) == description


@pytest.mark.parametrize("name", BAD)
def test_a_bad_answer_is_refused_with_its_cause(name):
    request, answer, cause = BAD[name]
    with pytest.raises(BadAnswer, match=cause):
        read(request, answer)


@settings(max_examples=200, deadline=None, database=None)
@given(
    st.sampled_from([(SPEECH, wav(8)), (VIDEO, mp4()), (TEXT, GOOD["chat"][1][2])]),
    st.integers(0, 60),
    st.binary(max_size=4),
)
def test_damage_gives_a_verdict_and_never_a_crash(sample, offset, damage):
    request, data = sample
    try:
        verdict = read(request, raw(data[:offset] + damage + data[offset + len(damage) :]))
    except BadAnswer as error:
        verdict = str(error)
    assert verdict


def test_an_error_message_is_one_printable_line():
    assert error_message(b'{"detail": "no\\n such \\u001b[2Jvoice"}') == "no such [2Jvoice"


@pytest.mark.parametrize(
    ("pipeline", "outputs", "expected"),
    [
        ("causal_lm", ["text"], TEXT),
        ("qwen3_omni_moe", ["text", None, "audio"], SPOKEN),
        ("qwen3_tts", [None, "audio"], SPEECH),
        ("generic_diffusion", ["audio"], Request("audio")),
        ("bagel", ["text", "image"], IMAGE),
        ("generic_diffusion", ["video"], VIDEO),
        ("robot", ["action"], None),
    ],
)
def test_the_request_reaches_the_last_stage(pipeline, outputs, expected):
    assert request_for(pipeline, outputs) == expected


def test_percentiles_are_by_nearest_rank():
    assert percentiles(list(range(200, 0, -1))) == {"p50": 100, "p90": 180, "p99": 198, "max": 200}
    assert percentiles([3, 1]) == {"p50": 1, "p90": 3, "p99": 3, "max": 3}
    assert percentiles([]) is None


def test_a_token_limit_of_the_user_s_replaces_both_of_ours():
    assert TEXT.body()["min_tokens"] == 4
    assert Request("chat", extra={"max_tokens": 1}).body().keys() == {"messages", "max_tokens"}
