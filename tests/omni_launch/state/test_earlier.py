"""The earlier starts of a name, and `logs --previous`."""

from omni_launch.state import earlier
from omni_launch.state.record import Status
from omni_launch.state.runs import Run, claim_run


def start(logs, reason=None, *, was_ready=False):
    with claim_run("run", exact=True) as run:
        run.clear()
        for role, text in logs.items():
            run.log_path(role).write_text(text)
        run.publish(Status("run", "failed", None, [], reason), {"was_ready": was_ready})


def test_next_start_keeps_the_log_and_reason_of_a_crash(bench):
    crashed = bench.launch(bench.split(), max_restarts=0)
    bench.wait("ready")
    assert "0 earlier ones are kept" in bench.cli("logs", "--previous").stderr
    bench.commit("exit")
    assert crashed.wait(120) == 1
    log, reason = bench.cli("logs", "stage").stdout, Run("run").status().reason

    bench.launch(bench.single())
    bench.wait("ready")
    shown = bench.cli("logs", "run", "stage", "--previous").stdout
    assert shown.startswith(log)
    assert shown.endswith(f"] run failed: {reason}.\n")
    assert bench.cli("logs", "-p", "-n", "1").stdout.count(" | ") == 2
    assert "it has: head, stage" in bench.cli("logs", "-p", "nobody").stderr
    assert bench.cli("logs", "-p", "-f").exit_code == 2
    assert Run("run").earlier_starts()[0].ending.was_ready


def test_a_loop_of_failed_starts_does_not_push_out_the_crash_that_began_it(bench):
    start({"server": "first\n"}, "crash", was_ready=True)
    for number in range(12):
        start({"server": "again\n"}, str(number))
    assert [it.ending.reason for it in Run("run").earlier_starts()] == ["10", "9", "8", "7", "crash"]
    assert bench.cli("logs", "-ppppp").stdout.startswith("first\n")


def test_an_earlier_start_keeps_the_ends_of_its_logs_within_its_size(bench, monkeypatch):
    monkeypatch.setattr(earlier, "BYTES_PER_START", 1000)
    lines = "".join(f"line {number}\n" for number in range(500))
    start({"quiet": "all of it\n", "loud": "last\n", "louder": lines})
    Run("run").log_path("loud").with_suffix(".log.1").write_text(lines)
    start({})
    (kept,) = Run("run").earlier_starts()
    assert 950 < sum(path.stat().st_size for path in kept.folder.glob("*.log*")) <= 1000
    assert kept.logs["quiet"].read_text() == "all of it\n"
    assert kept.logs["loud"].read_text().endswith("line 499\nlast\n")
    assert kept.logs["louder"].read_text().startswith("line ")
