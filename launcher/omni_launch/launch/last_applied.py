"""Remembers what `apply` brought in, since a service manager restarts the launcher with its old command line."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from omni_config import CheckResult
from omni_config.text.wording import listing
from omni_launch.contracts.errors import LaunchError
from omni_launch.describe.protection import Summary, api_keys, differences, losses, new_salt, summary
from omni_launch.state.runs import Run, numbered_runs

_WAY_OUT = "--forget-applied starts it as it is"


class LastApplied:
    def __init__(self, run: Run, started: CheckResult) -> None:
        self._run = run
        self._started = started

    def hold_start(self, say: Callable[[str], None], *, unnumbered: str | None) -> None:
        """Says how this start differs, and raises `LaunchError` if it protects less.

        `unnumbered` is the default name, if the run has no other. Runs that share it may swap numbers at a restart.
        """
        try:
            siblings = [run.applied() for run in numbered_runs(unnumbered)] if unnumbered else []
            own = [it for it in siblings if it and it["started"] == self._summary(self._started, it)["flags"]]
            for record in own or filter(None, [self._run.applied()]):
                self._compare(record, say)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise LaunchError(
                f"Cannot read what was last applied to {self._run.name} in {self._run.folder} ({error}), "
                f"so this start may protect less; {_WAY_OUT}."
            ) from error

    def forget(self) -> None:
        try:
            self._run.keep_applied(None)
        except OSError as error:
            raise LaunchError(f"Cannot forget what was applied in {self._run.folder}: {error.strerror}.") from error

    @contextmanager
    def applying(self, running: CheckResult, new: CheckResult, say: Callable[[str], None]) -> Iterator[None]:
        """On record before it is in force, because the launcher may be killed at any moment."""
        earlier = None
        with suppress(OSError, ValueError):
            earlier = self._run.applied()
        record = {"salt": new_salt(), "revoked": []} | (earlier or {})
        old, applied = self._summary(running, record), self._summary(new, record)
        revoked = sorted({*record["revoked"], *api_keys(old)} - set(api_keys(applied)))
        started = self._summary(self._started, record)
        try:
            self._run.keep_applied(record | {"started": started["flags"], "applied": applied, "revoked": revoked})
        except OSError as error:
            problem = f"Cannot record the change in {self._run.folder} ({error.strerror})"
            if lost := losses(applied, started, revoked):
                raise LaunchError(f"{problem}, so a restart would drop {listing(lost)}. Nothing was changed.") from None
            say(f"warning: {problem}, so a restart of the launcher will not say that it drops it.")
        try:
            yield
        except LaunchError:
            with suppress(OSError):
                self._run.keep_applied(earlier)
            raise

    def _compare(self, record: dict[str, Any], say: Callable[[str], None]) -> None:
        now = self._summary(self._started, record)
        heading = f"This start differs from what was last applied to {self._run.name}:"
        lines = [f"  {line}" for line in differences(record["applied"], now)]
        if lost := losses(record["applied"], now, record["revoked"]):
            raise LaunchError(
                "\n".join([heading, *lines])
                + f"\nIt would serve with less protection, so nothing was started. Give it what was applied for "
                f"{listing(lost)}, in the unit or container too; {_WAY_OUT}."
            )
        if lines:
            advice = "Put that in the command that starts it, or drop it with --forget-applied."
            say("\n".join([f"warning: {heading}", *lines, advice]))

    @staticmethod
    def _summary(checked: CheckResult, record: dict[str, Any]) -> Summary:
        return summary(checked, os.environ, record["salt"])
