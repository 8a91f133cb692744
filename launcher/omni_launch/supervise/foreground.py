"""Runs a supervisor in the foreground, from signals to the last word and the exit code."""

import signal
from collections.abc import Callable

from omni_launch.contracts.errors import LaunchError
from omni_launch.state.runs import Run, survivors_message
from omni_launch.supervise.supervisor import Supervisor


def run_in_foreground(
    supervisor: Supervisor, run: Run, say: Callable[[str], None], prepare: Callable[[], None] = lambda: None
) -> int:
    """`prepare` may take minutes, so the run can be seen and stopped meanwhile."""
    # Under nohup, SIGHUP stays ignored. A shell's background job has SIGINT ignored too, but whoever sends it means it.
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    preparing = True

    def on_signal(*_: object) -> None:
        nonlocal preparing
        supervisor.request_stop()
        if preparing:
            preparing = False
            raise KeyboardInterrupt

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If inherited as ignored, exit codes would be lost.
    try:
        for number in (signal.SIGINT, signal.SIGTERM, *hangup):
            signal.signal(number, on_signal)
        supervisor.open()
        prepare()
        preparing = False
    except KeyboardInterrupt:
        pass
    except LaunchError as error:
        preparing = False
        supervisor.give_up(error)

    outcome = supervisor.run()
    status = outcome.status
    if status.state == "stopped":
        return 0
    say(f"Error: {status.name} failed: {status.reason}.")
    if outcome.failures:
        *earlier, last = outcome.failures
        for line in last.evidence():
            say(line)
        if last.will_recur:
            say("It was not started again, because it would fail in the same way.")
        elif earlier:
            say(f"It gave up after {len(earlier) + 1} failures, which `omni-launch status {run.name}` lists.")
        say(f"The whole log: omni-launch logs {run.name} {last.role}")
    if status.survivors:
        say(survivors_message(run.name, status.survivors))
    return 1
