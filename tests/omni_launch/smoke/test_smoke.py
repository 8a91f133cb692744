import itertools
import json
import threading
import time
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from omni_config import CheckResult
from omni_launch.cli import main
from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import Lineup
from omni_launch.launch import own_requests
from omni_launch.smoke import Request, SmokeTarget, client, probe
from omni_launch.smoke.waves import Load
from tests.omni_launch.smoke.server import (
    AUDIO,
    CHAT,
    IMAGE,
    SPEECH,
    VIDEO,
    VOICES,
    as_events,
    as_json,
    b64,
    chat_answer,
    chat_delta,
    hang,
    mp4,
    png,
    refusal,
    wav,
)

HELLO = chat_answer({"content": "Hello"})
SOUND = (200, "audio/wav", wav())
PICTURE = as_json({"data": [{"b64_json": b64(png())}]})
NO_DIFFUSION = refusal(503, "No diffusion stage found in multi-stage pipeline.")
NO_VIDEO = refusal(503, "No final video output stage found in video generation pipeline.")


def smoke(*args, **env):
    return CliRunner().invoke(main, ["smoke", *args], env={"VLLM_API_KEY": None, **env}, catch_exceptions=False)


def report(server, *args):
    result = smoke("--url", server.url, "--format", "json", *args)
    document = json.loads(result.stdout)
    assert result.exit_code == (0 if document["ok"] else 1)
    return document


def chat_route(modalities, answer=HELLO):
    unsupported = refusal(400, f"Unsupported output modalities x for this model. Supported modalities: {modalities}")
    return lambda request: unsupported if "modalities" in request.body else answer


def image_route(answer):
    return lambda request: refusal(400, "Model mismatch: request specifies") if "model" in request.body else answer


SERVERS = {
    "omni chat": ("chat", {IMAGE: NO_DIFFUSION, CHAT: chat_route("text")}),
    "plain vllm": ("chat", {CHAT: HELLO}),
    "talker": ("speech", {IMAGE: NO_DIFFUSION, CHAT: chat_route("audio", None), SPEECH: SOUND}),
    "no chat template": ("speech", {IMAGE: NO_DIFFUSION, CHAT: refusal(400, "no chat template"), SPEECH: SOUND}),
    "image": ("image", {IMAGE: image_route(PICTURE), VIDEO: NO_VIDEO, VOICES: as_json({"voices": ["default"]})}),
    "video": ("video", {IMAGE: image_route(PICTURE), VIDEO: (200, "video/mp4", mp4())}),
    "diffusion voice": (
        "speech",
        {IMAGE: image_route(None), VIDEO: NO_VIDEO, VOICES: as_json({"voices": ["ada"]}), SPEECH: SOUND},
    ),
    "sounds": ("audio", {IMAGE: image_route(refusal(400, "no images")), VIDEO: NO_VIDEO, AUDIO: SOUND}),
}


@pytest.mark.parametrize("kind", SERVERS)
def test_the_endpoint_of_an_unknown_server_is_found(serve, kind):
    endpoint, routes = SERVERS[kind]
    found = report(serve(routes))
    assert (found["endpoint"], found["succeeded"], found["failed"]) == (endpoint, 4, 0)


def test_a_broken_endpoint_is_not_passed_over_for_one_that_works(serve):
    found = report(serve({IMAGE: image_route(PICTURE), VIDEO: refusal(500, "out of memory")}))
    assert (found["endpoint"], found["failures"][0]["message"]) == ("video", "HTTP 500: out of memory")


def test_a_pipeline_that_speaks_has_to_answer_with_audio(serve):
    found = report(serve({IMAGE: NO_DIFFUSION, CHAT: chat_route("audio, text")}))
    assert found["failures"][0]["message"] == "the answer holds no audio"


def test_a_server_that_refuses_everything_has_each_refusal_listed(serve):
    result = smoke("--url", serve({SPEECH: refusal(400, "needs ref_audio")}).url)
    assert result.exit_code == 1
    assert "speech: HTTP 400: needs ref_audio" in result.stderr
    assert "--endpoint" in result.stderr


def test_each_wave_is_in_flight_at_once(serve):
    all_arrived = threading.Barrier(110, timeout=60)
    server = serve({CHAT: lambda request: (all_arrived.wait(), HELLO)[1]})
    found = report(server, "--endpoint", "chat", "--concurrency", "110", "--waves", "2")
    assert (found["requests"], found["succeeded"], len(server.bodies(CHAT))) == (220, 220, 220)


def test_one_failure_fails_the_run(serve):
    count = itertools.count(1)
    server = serve({CHAT: lambda request: refusal(500, "boom") if next(count) == 3 else HELLO})
    found = report(server, "--endpoint", "chat", "--concurrency", "2", "--waves", "3")
    assert found["failures"] == [{"wave": 2, "kind": "http-error", "status": 500, "message": "HTTP 500: boom"}]
    assert (found["ok"], found["succeeded"]) == (False, 5)


def test_the_first_byte_is_that_of_the_body(serve):
    def slow(request):
        _, content_type, first = as_events(chat_delta("Hi"))
        request.begin(200, content_type)
        time.sleep(0.1)
        request.wfile.write(first + as_events("[DONE]")[2])

    server = serve({CHAT: slow})
    found = report(server, "--endpoint", "chat", "--stream")
    assert found["ok"]
    assert 0.1 <= found["first_byte_s"]["p50"] <= found["latency_s"]["p50"]
    assert server.bodies(CHAT)[0]["stream"] is True


def test_a_hang_fails_and_ends_the_run(serve):
    result = smoke("--url", serve({CHAT: hang}).url, "--endpoint", "chat", "--timeout", "0.1", "--waves", "5")
    assert result.exit_code == 1
    assert "4 x hang: no answer within 0.1 s" in result.stdout
    assert "4 of 5 waves were not sent" in result.stdout


def test_a_stream_that_trickles_for_ever_is_a_hang(serve):
    def trickle(request):
        request.begin(200, "text/event-stream")
        while not request.server.closing.wait(0.02):
            try:
                request.wfile.write(b": alive\n\n")
            except OSError:
                return

    assert probe(SmokeTarget(serve({CHAT: trickle}).url), Request("chat"), 0.3).failure == "hang"


def test_a_connection_that_breaks_is_a_failure(serve):
    server = serve({SPEECH: lambda request: request.begin(200, "audio/wav", length=100)})
    assert probe(SmokeTarget(server.url), Request("speech"), 60).failure == "dropped"


def test_an_answer_has_a_size_limit(serve, monkeypatch):
    monkeypatch.setattr(client, "MAX_ANSWER_MIB", 0)
    assert "larger than" in probe(SmokeTarget(serve({CHAT: HELLO}).url), Request("chat"), 60).message


def test_a_closed_port_is_named(closed_url):
    result = smoke("--url", closed_url.replace("//", "//user:hunter2@"), "--format", "json")
    assert result.exit_code == 1
    assert f"{closed_url}: cannot connect" in result.stderr
    assert json.loads(result.stdout)["ok"] is False
    assert "hunter2" not in result.output


def test_the_api_key_is_sent_and_never_shown(serve):
    def guarded(request):
        given = request.headers.get("authorization")
        return HELLO if given == "Bearer sesame" else refusal(401, f"refused {given}")

    url = serve({CHAT: guarded}).url
    assert smoke("--url", url, "--api-key", "sesame").exit_code == 0
    assert smoke("--url", url, VLLM_API_KEY="sesame").exit_code == 0
    for args in ([], ["--endpoint", "chat"]):
        wrong = smoke("--url", url, "--api-key", "barley", *args)
        assert wrong.exit_code == 1
        assert "--api-key" in wrong.stderr
        assert "barley" not in wrong.output


def test_speech_names_a_built_in_voice_unless_told_another(serve):
    voices = {"voices": ["default", "mine", "ryan"], "uploaded_voices": [{"name": "Mine"}]}
    server = serve({VOICES: as_json(voices), SPEECH: SOUND})
    report(server, "--endpoint", "speech")
    report(server, "--endpoint", "speech", "--extra", '{"voice": "ada", "response_format": null}')
    assert server.bodies(SPEECH)[0]["voice"] == "ryan"
    assert server.bodies(SPEECH)[-1] == {"input": "Hello, world.", "voice": "ada"}


def test_video_is_asked_for_with_a_form_and_does_not_stream(serve):
    server = serve({VIDEO: (200, "video/mp4", mp4())})
    result = smoke("--url", f"{server.url}/v1/", "--endpoint", "video", "--stream")
    assert b'name="num_frames"\r\n\r\n9\r\n' in server.bodies(VIDEO)[0]
    assert "does not stream" in result.stderr
    assert "4 of 4 requests succeeded" in result.stdout
    assert [line.split()[0] for line in result.stdout.split("\n\n")[1].splitlines()[:-1]] == [
        "seconds",
        "first",
        "latency",
    ]


def test_this_host_is_reached_without_the_proxy(serve, closed_url):
    assert smoke("--url", serve({CHAT: HELLO}).url, http_proxy=closed_url, no_proxy="", NO_PROXY="").exit_code == 0


@pytest.mark.parametrize(
    "args",
    [
        ["--url", "ftp://127.0.0.1"],
        ["--url", "http://127.0.0.1:99999"],
        ["--url", "http://"],
        ["--url", "http://[::1"],
        ["--extra", "[]"],
        ["--extra", "{"],
        ["--extra", '{"a": NaN}'],
        ["--timeout", "nan"],
        ["--timeout", "0"],
        ["--concurrency", "0"],
        ["--api-key", "a\nb"],
        ["name"],
    ],
    ids=" ".join,
)
def test_bad_usage_is_refused(args, closed_url):
    result = smoke("--url", closed_url, *args)
    assert result.exit_code == 2
    assert args[0].lower() in result.stderr.lower()


def test_a_run_that_does_not_exist_is_named(tmp_path):
    result = smoke("ghost", OMNI_LAUNCH_HOME=str(tmp_path))
    assert result.exit_code == 1
    assert "ghost" in result.stderr


def run_at(url, pipeline="any", outputs=("text",)):
    return Lineup((), SimpleNamespace(url=url), pipeline=pipeline, outputs=outputs)


def test_the_liveness_probe_gives_the_status_or_none(serve, closed_url, tmp_path_factory):
    def status(url, outputs=("text",)):
        return own_requests.probe(run_at(url, outputs=outputs), None)

    assert status(serve({CHAT: HELLO}, tmp_path_factory.mktemp("s") / "api").url) == 200
    assert status(serve({CHAT: refusal(500, "dead")}).url) == 500
    assert status(closed_url) is None
    assert status(closed_url, ["action"]) == 404


def send_wave(lineup):
    return own_requests.send(lineup, CheckResult([], None), Load())


def test_a_wave_for_a_run_asks_for_what_its_pipeline_gives(serve):
    url = serve({CHAT: HELLO}).url
    assert "4 of 4 requests succeeded" in send_wave(run_at(url)).to_text()
    assert not send_wave(run_at(url, outputs=["image"])).ok
    with pytest.raises(LaunchError, match="robot gives action"):
        send_wave(run_at(url, "robot", ["action"]))


def test_the_endpoint_of_an_unknown_pipeline_is_found_by_asking_the_server(serve):
    def unknown(answers):
        return run_at(serve(answers).url, "", ())

    assert own_requests.probe(unknown({CHAT: HELLO}), None) == 200
    report = send_wave(unknown({CHAT: HELLO}))
    assert (report.ok, report.request.endpoint) == (True, "chat")
    assert own_requests.probe(unknown({CHAT: refusal(500, "dead")}), None) == 500
    assert own_requests.probe(unknown({}), None) == 404
