"""The pace of an answer, the stages' figures, and the bottleneck that they show."""

import json
import threading

import pytest

from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.metrics import parse_scrape
from omni_launch.smoke import Request
from omni_launch.smoke.answers import HttpAnswer
from omni_launch.smoke.bodies import read_bodies
from omni_launch.smoke.bottleneck import StageLimits, find_bottleneck
from omni_launch.smoke.stage_figures import StageFigures, Window
from tests.omni_launch.smoke.server import CHAT, SPEECH, as_events, b64, chat_delta, open_ended_wav, speech_delta, wav
from tests.omni_launch.smoke.test_smoke import HELLO, SOUND, report, smoke


def streamed(request, timed_events):
    body, arrivals = b"", []
    for seconds, event in timed_events:
        body += as_events(event)[2]
        arrivals.append((len(body), seconds))
    return request.read(HttpAnswer("text/event-stream", body, arrivals))


def test_the_first_audio_is_not_the_header_and_a_gap_is_what_a_player_would_lack():
    file = open_ended_wav(36000)
    pieces = {0.1: file[:44], 1.0: file[44:24044], 1.2: file[24044:48044], 2.3: file[48044:]}
    events = [(seconds, speech_delta(piece)) for seconds, piece in pieces.items()]
    content = streamed(Request("speech"), [*events, (2.4, {"type": "speech.audio.done"})])
    assert (content.first_output_s, content.audio_s, content.gap_s) == pytest.approx((1.0, 1.5, 0.3))


def test_a_chat_counts_its_first_token_or_if_it_speaks_its_first_audio():
    text = [(0.1, chat_delta("")), (0.4, chat_delta("Hi"))]
    written = streamed(Request("chat"), [*text, (0.5, "[DONE]")])
    spoken = streamed(Request("chat"), [*text, (0.9, chat_delta(b64(wav()), "audio")), (1, "[DONE]")])
    assert (written.first_output_s, written.gap_s, spoken.first_output_s, spoken.gap_s) == (0.4, None, 0.9, 0)


def page(requests, latency, stages, *, running=(), waiting=()):
    """`stages` has each one's mean queue time, compute time and time to its first output."""
    lines = [f"vllm_omni:e2e_request_latency_s_{end} {value}" for end, value in ends(requests, latency)]
    for stage, means in enumerate(stages):
        labels = f'{{replica="0",stage="{stage}"}}'
        names = ("request_queue_time", "request_inference_time", "time_to_first_token")
        for name, mean in zip(names, means, strict=True):
            lines += [f"vllm:{name}_seconds_{end}{labels} {value}" for end, value in ends(requests, mean)]
        for name, counts in (("running", running), ("waiting", waiting)):
            lines += [f"vllm:num_requests_{name}{labels} {count}" for count in counts[stage : stage + 1]]
    return "\n".join(lines) + "\n"


def ends(requests, mean):
    return ("count", requests), ("sum", requests * mean)


# The tiny speech model on the real engine, with 16 callers: the latency, the stages' times, and their gauges.
RECORDED = {
    (1, 8): (6.13, [(5.414, 0.554, 5.606), (5.635, 0.476, 5.69)], (1, 1), (15, 15)),
    (8, 8): (3.224, [(0.895, 1.71, 1.385), (1.566, 1.566, 1.731)], (8, 8), (8, 8)),
    (8, 1): (3.291, [(0.957, 1.724, 1.532), (2.135, 1.113, 2.269)], (8, 1), (8, 14)),
}


def window(sizes):
    latency, stages, running, waiting = RECORDED[sizes]
    earlier = parse_scrape(page(0, 0, stages))
    during = parse_scrape(page(0, 0, stages, running=running, waiting=waiting))
    return Window(earlier, [during] * 3, parse_scrape(page(32, latency, stages)))


def test_a_queue_time_leaves_out_the_wait_for_the_stage_before():
    assert [round(stage.queue_s, 2) for stage in window((1, 8)).stages()] == [5.41, 0.03]


def test_stages_that_work_in_turn_keep_their_queue_times():
    stages = [(0.1, 1.0, 0.2), (2.0, 0.5, 3.3)]
    in_turn = Window({}, [], parse_scrape(page(10, 3.65, stages)))
    assert [stage.queue_s for stage in in_turn.stages()] == pytest.approx([0.1, 2.0])


@pytest.mark.parametrize("knows_limits", [True, False])
@pytest.mark.parametrize(("sizes", "stage_id"), [((1, 8), 0), ((8, 8), 0), ((8, 1), 1)])
def test_the_planted_limit_is_named(sizes, stage_id, knows_limits):
    limits = [StageLimits(at, values={"max_num_seqs": size}) for at, size in enumerate(sizes) if knows_limits]
    found = find_bottleneck(window(sizes).stages(), limits, callers=16, latency_s=RECORDED[sizes][0])
    assert (found.stage_id, found.setting) == (stage_id, "max_num_seqs")


@pytest.mark.parametrize(
    ("figures", "values", "setting"),
    [
        ({"running": 2, "cache_use": 0.99}, {"max_num_seqs": 64}, "gpu_memory_utilization"),
        ({"running": 2, "preemptions": 3}, {"kv_cache_memory_bytes": 1}, "kv_cache_memory_bytes"),
        (
            {"running": 2, "prompt_tokens": 400},
            {"max_num_seqs": 64, "max_num_batched_tokens": 512},
            "max_num_batched_tokens",
        ),
        ({"is_diffusion": True}, {}, "num_replicas"),
        ({"running": 2}, {"max_num_seqs": 64}, None),
        ({"running": 2}, {}, None),
        ({"running": 8, "replicas": 2}, {"max_num_seqs": 8}, None),
        ({"running": 1, "queue_s": 0.1}, {"max_num_seqs": 1}, None),
    ],
)
def test_a_setting_is_blamed_only_on_evidence(figures, values, setting):
    usual = {"stage_id": 0, "is_diffusion": False, "requests": 30, "replicas": 1, "queue_s": 2, "compute_s": 1}
    found = find_bottleneck([StageFigures(**usual | figures)], [StageLimits(0, values=values)], callers=16, latency_s=3)
    assert (found and found.setting) == setting


def test_a_server_without_metrics_gets_no_blame(serve):
    server = serve({CHAT: HELLO})
    found = report(server, "--endpoint", "chat")
    assert (found["bottleneck"], found["stages"], found["requests_per_s"] > 0) == (None, [], True)
    assert smoke("--url", server.url, "--endpoint", "chat").stdout.splitlines()[-1].startswith("bottleneck: unknown")


def test_a_steady_load_keeps_every_caller_busy(serve):
    together = threading.Barrier(3, timeout=60)
    server = serve({CHAT: lambda request: (len(server.bodies(CHAT)) <= 3 and together.wait(), HELLO)[1]})
    found = report(server, "--endpoint", "chat", "--concurrency", "3", "--duration", "0.2")
    assert (found["concurrency"], found["requests"], found["duration_s"] >= 0.2) == (3, len(server.bodies(CHAT)), True)


def test_a_steady_load_does_not_hammer_a_server_that_fails(serve):
    assert report(serve({}), "--endpoint", "chat", "--concurrency", "3", "--duration", "600")["failed"] == 3


BODIES = [{"input": "Grüß Gott", "voice": "ada", "response_format": "mp3"}, {"input": "Two"}]


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{json.dumps(body, ensure_ascii=False)}\n" for body in BODIES),
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, BODIES)),
        json.dumps(BODIES, indent=2),
    ],
)
def test_the_users_own_bodies_are_sent_in_turn(serve, tmp_path, text):
    (file := tmp_path / "requests.jsonl").write_bytes(text.encode())
    server = serve({SPEECH: SOUND})
    report(server, "--endpoint", "speech", "--concurrency", "1", "--waves", "3", "--requests", str(file))
    assert server.bodies(SPEECH) == [body | {"response_format": "wav"} for body in (*BODIES, BODIES[0])]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{"input": "a"}\n{"input": }', "r.jsonl:2:11 is not JSON"),
        (b'{"input": "a"}\n"b"', "r.jsonl:2 holds no request body"),
        (b'{"speed": NaN}', "r.jsonl:1 cannot be sent"),
        (b" \n", "holds no request"),
        ("{}".encode("utf-16"), "is not UTF-8"),
    ],
)
def test_a_bad_file_of_bodies_is_named(tmp_path, content, complaint):
    (tmp_path / "r.jsonl").write_bytes(content)
    with pytest.raises(LaunchError, match=complaint):
        read_bodies(str(tmp_path / "r.jsonl"))
