"""What other commands do to a run: stop it, restart a role, and have its launcher do something."""

import time
from collections.abc import Callable
from typing import Any

from omni_launch.contracts.errors import LaunchError
from omni_launch.state.control import ControlCall, Message
from omni_launch.state.record import RoleStatus, Status
from omni_launch.state.runs import Run, all_runs, find_run, survivors_message

_POLL_INTERVAL = 0.1


def stop_runs(name: str | None) -> list[Run]:
    """With no name and no live run to mean, it tidies up after every ended one."""
    if name is not None or any(run.is_live() or run.is_live_elsewhere() for run in all_runs()):
        runs = [find_run(name)]
    else:
        runs = all_runs() or [find_run(None)]
    problems = []
    for run in runs:
        try:
            run.record()
        except LaunchError as error:  # It is named, but does not hold up the clean-up.
            problems.append(str(error))
    problems += [survivors_message(run.name, survivors) for run in runs if (survivors := run.stop())]
    if problems:
        raise LaunchError("\n".join(problems))
    return runs


def restart_role(run: Run, name: str, say: Callable[[str], None], *, wait: bool) -> None:
    role = find_role(run.status(), name)
    run.require_going()
    if role.state not in ("starting", "ready", "frozen"):
        raise LaunchError(f"{name} is {role.state}, and is about to be started anyway.")
    ask_launcher(run, {"command": "restart", "role": name, "wait": wait}, say)
    while wait:
        time.sleep(_POLL_INTERVAL)
        now = run.status()
        if now.ended:
            raise LaunchError(f"Run {run.name} {now.state}" + (f": {now.reason}." if now.reason else "."))
        if find_role(now, name).restarts > role.restarts and now.state == "ready":
            return


def ask_launcher(
    run: Run, request: Message, say: Callable[[str], None], on_call_off: Callable[[], None] | None = None
) -> Any:
    """Say what the launcher says, and return its result if it has one. With `on_call_off`, Ctrl-C calls it off."""
    with run.call(request) as call:
        if call is None:
            raise LaunchError(
                f"The launcher of {run.name} takes no calls from here: "
                "give the command as the same user and in the same network namespace."
            )
        try:
            return _relay(run, call, say)
        except KeyboardInterrupt:
            if on_call_off is None:
                raise
            call.call_off()
            on_call_off()
            return _relay(run, call, say)


def _relay(run: Run, call: ControlCall, say: Callable[[str], None]) -> Any:
    result = None
    for answer in call.answers():
        if "say" in answer:
            say(answer["say"])
        elif "result" in answer:
            result = answer["result"]
        elif answer["error"]:
            raise LaunchError(answer["error"])
        else:
            return result
    raise LaunchError(f"The launcher of {run.name} did not finish: see its output, and `omni-launch status`.")


def find_role(status: Status, name: str) -> RoleStatus:
    for role in status.roles:
        if role.name == name:
            return role
    known = ", ".join(role.name for role in status.roles)
    raise LaunchError(f"Run {status.name} has no role named {name}; its roles are: {known}.")
