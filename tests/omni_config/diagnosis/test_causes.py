import io

import omni_config
from tests.omni_config.diagnosis.logs import (
    GIVES_UP,
    READY,
    SERVER,
    answered,
    diagnosed,
    launching,
    loaded,
    logged,
    opening,
    raised,
    root_of,
    stage,
    text_of,
)

OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory."
NO_WEIGHTS = raised(stage(0), "RuntimeError: Cannot find any model weights with `/m`")
RETRY = f"({stage(0)}) 'timed out' thrown while requesting HEAD https://hub.example/m"
TIMES_OUT = raised(SERVER, "TimeoutError: Orchestrator did not become ready within 600s")


def verdicts(*parts):
    return [(it.finding.severity, it.finding.rule) for it in diagnosed(*parts)]


def test_an_unknown_failure_is_the_earliest_exception_and_is_called_unknown():
    later = raised(stage(0), OUT_OF_MEMORY)
    diagnosis, line = root_of(opening(stages=2), raised(stage(1), "KeyError: 'talker'"), later, GIVES_UP)
    assert (diagnosis.finding.rule, diagnosis.stage, diagnosis.will_recur) == ("unknown-failure", 1, False)
    assert line.endswith("KeyError: 'talker'")
    assert "does not know" in diagnosis.finding.message
    assert diagnosis.finding.related[0].message == "raised in f, at vllm/v1/core.py:7"


def test_an_exception_that_its_process_got_over_is_no_cause():
    passing = [*raised(stage(0), "ValueError: no fast path"), *loaded(0, 3.6)]
    assert not root_of(opening(), passing, GIVES_UP)[0].has_cause
    assert verdicts(opening(), passing) == [("note", "unfinished-start")]
    assert verdicts(opening(), raised(stage(0), OUT_OF_MEMORY, level="WARNING"), READY) == []


def test_interleaved_tracebacks_keep_their_own_frames():
    first = raised(stage(1), "AssertionError", code="assert total_num_scheduled_tokens > 0")
    mixed = [line for pair in zip(first, raised(stage(0), "AssertionError"), strict=True) for line in pair]
    diagnosis, _ = root_of(opening(stages=2), READY, mixed, logged(SERVER, "Stage-1 is dead", "ERROR"))
    assert (diagnosis.finding.rule, diagnosis.stage, diagnosis.outcome) == ("crashed", 1, "death")


def test_a_worker_belongs_to_the_stage_that_is_starting_or_that_misses_it():
    worker = raised("Worker pid=300", OUT_OF_MEMORY)
    assert root_of(opening(stages=2), launching(0), loaded(0, 1, 1, 9, 3), launching(1), worker)[0].stage == 1
    missed = raised(stage(1), "Exception: WorkerProc initialization failed due to an exception")
    together = [*opening(stages=2), launching(0), launching(1, "1")]
    assert (root_of(together, worker, missed)[0].stage, root_of(together, worker)[0].stage) == (1, None)


def test_a_detail_says_more_than_its_exception():
    error = (
        "DistBackendError: NCCL error, unhandled system error\nError while creating shared memory segment /dev/shm/n"
    )
    assert root_of(opening(), raised(stage(0), error))[0].finding.rule == "machine-limit"


def test_retries_explain_a_time_out_unless_they_ended_well():
    assert verdicts(opening(), [RETRY] * 8, TIMES_OUT) == [("error", "download-failed")]
    assert verdicts(opening(), [RETRY] * 8) == [("error", "download-failed")]
    assert verdicts(opening(), RETRY, loaded(0, 3.6), TIMES_OUT) == [("error", "timed-out")]


def test_other_versions_explain_only_what_they_can():
    warning = "version.py:55: RuntimeWarning: vLLM and vLLM-Omni appear to have mismatched major/minor versions:"
    warned = [warning, " --> vLLM-Omni version 0.28.0", " --> vLLM version 0.29.1", *opening(release="0.29.1")]
    diagnosis, _ = root_of(warned, raised(stage(0), "TypeError: f() takes 1 argument"), GIVES_UP)
    assert "`pip install 'vllm==0.28.*'`" in diagnosis.finding.help
    assert verdicts(warned, NO_WEIGHTS, GIVES_UP) == [("error", "unloadable-checkpoint")]
    assert verdicts(warned, READY) == []


def test_only_the_servers_own_faults_fail_a_request():
    serving = [*opening(), READY]
    assert verdicts(serving, raised(SERVER, "ValueError: no such voice"), answered(400)) == []
    assert verdicts(serving, raised(SERVER, "asyncio.exceptions.CancelledError"), answered(200)) == []
    assert verdicts(serving, raised(SERVER, "ValueError: odd"), answered(200)) == [("warning", "unknown-failure")]
    assert verdicts(serving, raised(SERVER, OUT_OF_MEMORY), answered(400)) == [("error", "out-of-memory")]
    (diagnosis,) = diagnosed(serving, [*raised(SERVER, "KeyError: 1"), answered(500)] * 3)
    assert diagnosis.finding.message.startswith("stage 0 failed a request (3 times): ")


def test_a_death_is_not_blamed_on_a_request_that_failed_long_before():
    failed = [*raised(SERVER, "KeyError: 1"), answered(500)]
    fatal = raised(stage(0), "RuntimeError: CUDA error: device-side assert triggered", at="11:00:00")
    dead = logged(SERVER, "Stage-0 is dead", "ERROR", "11:00:01")
    found = diagnosed(opening(), READY, failed, fatal, dead)
    assert [(it.outcome, it.finding.rule) for it in found] == [("death", "crashed"), ("request", "unknown-failure")]


def test_what_follows_a_stop_is_no_failure():
    stop = [f"({SERVER}) INFO:     Shutting down", *raised(SERVER, "RuntimeError: closed"), "tts exited with code 137"]
    assert verdicts(opening(), READY, stop[:-1]) == []
    assert verdicts([f"tts  | {line}" for line in [*opening(), READY, *stop[:-1]]], stop[-1]) == []
    assert verdicts([f"tts  | {line}" for line in [*opening(), READY]], stop[-1]) == [("error", "killed")]


def test_a_stop_that_the_journal_or_the_terminal_tells():
    stopping, dead = (
        "Nov 03 09:10:00 box systemd[1]: Stopping tts.service...",
        logged(SERVER, "Stage-0 is dead", "ERROR"),
    )
    assert verdicts(opening(), READY, stopping, dead) == []
    assert verdicts(opening(), READY, "^C" + logged(SERVER, "Received a signal"), dead) == []
    assert verdicts(opening(), READY, stopping, answered(200), dead) == [("error", "unknown-failure")]


def test_the_last_start_says_how_things_stand():
    failed, other = [*opening(), *NO_WEIGHTS, *GIVES_UP], [*opening(), *raised(stage(0), OUT_OF_MEMORY), *GIVES_UP]
    assert verdicts(failed, opening(), READY) == [("warning", "unloadable-checkpoint")]
    assert verdicts(failed, other) == [("error", "out-of-memory"), ("warning", "unloadable-checkpoint")]
    (repeated,) = diagnosed(failed, failed, opening())
    assert repeated.finding.related[-1].message == "2 starts in a row failed in this way"


def test_starts_that_keep_ending_without_a_word():
    assert verdicts(opening() * 3) == [("error", "killed")]
    assert verdicts(opening() * 3, READY) == []


def test_a_crash_is_not_mended_by_a_restart():
    killed = "Nov 03 09:10:00 box kernel: Memory cgroup out of memory: Killed process 101 (VLLM::StageEng)"
    diagnosis, _ = root_of(opening(stages=2), loaded(1, 1), READY, killed, opening(), READY)
    assert (diagnosis.finding.severity, diagnosis.finding.rule, diagnosis.stage) == ("error", "killed", 1)


def test_a_head_that_waits_in_vain_yields_to_the_stages_own_log():
    head = [*opening(stages=2), *raised(SERVER, "TimeoutError: Timed out waiting for stage config for stage 1 replica")]
    failing = raised(stage(1), OUT_OF_MEMORY)
    assert verdicts(head) == [("error", "timed-out")]
    found = omni_config.diagnose([io.StringIO(text_of(head)), io.StringIO(text_of(failing))])
    assert [it.finding.rule for it in found] == ["out-of-memory"]
    mixed = [f"{name}  | {line}" for name, lines in (("head-1", head), ("stage-1", failing)) for line in lines]
    assert verdicts("web-1  | KeyError: 'not the engine'", mixed) == [("error", "out-of-memory")]
