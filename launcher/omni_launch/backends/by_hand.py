"""Runs a placed plan that the user starts host by host, with one launcher on each."""

import shlex
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from omni_config import CheckResult, mask_argv
from omni_launch.contracts.backend import Opened
from omni_launch.contracts.errors import LaunchError
from omni_launch.contracts.spec import LOCAL_HOST, Lineup
from omni_launch.describe import per_host
from omni_launch.describe.layout import LayoutOptions
from omni_launch.machine.local import LocalHost
from omni_launch.machine.ports import HeldPorts


@dataclass(frozen=True)
class ByHandBackend:
    options: LayoutOptions
    host: str | None = None
    """The host whose share runs here. Without one, the whole can only be described."""
    own_address: str | None = None
    typed: Sequence[str] = ()
    """The command line after `omni-launch`."""
    ports: HeldPorts | None = None
    """Those that are chosen already."""

    def describe(self, checked: CheckResult) -> Lineup:
        whole = per_host.describe(checked, self.options)
        return whole if self.host is None else per_host.share(whole, self.host, self.own_address)

    def instructions(self, checked: CheckResult) -> list[str]:
        if self.host is not None:
            return []
        kept = _without_dry_run(mask_argv(self.typed))
        # What follows `--` is the engine's.
        end = kept.index("--") if "--" in kept else len(kept)
        lines = []
        for host in self.describe(checked).needs:
            command = shlex.join(["omni-launch", *kept[:end], "--on-host", host, *kept[end:]])
            lines += ["", f"# To run and supervise these on {host}:", command]
        return lines

    @contextmanager
    def open(self, checked: CheckResult, folder: Path, grace: float) -> Iterator[Opened]:
        whole = per_host.describe(checked, self.options)
        share = self.describe(checked)
        if share.master and len(whole.needs) > 1:
            # A stage that knows its own address waits for the name to appear, as it must when a frontend's pod is new.
            _check_master_name(share.master[0], must_resolve=self.own_address is None)
        yield Opened({LOCAL_HOST: LocalHost(folder, grace, self.ports)}, self._on_this_machine)

    def _on_this_machine(self, checked: CheckResult) -> Lineup:
        share = self.describe(checked)
        (needs,) = share.needs.values()
        processes = tuple(replace(spec, host=LOCAL_HOST) for spec in share.processes)
        return replace(share, processes=processes, needs={LOCAL_HOST: needs})


def _without_dry_run(typed: Sequence[str]) -> list[str]:
    kept, tokens = [], iter(typed)
    for token in tokens:
        if token == "--format":
            next(tokens, None)
        elif token != "--dry-run" and not token.startswith("--format="):
            kept.append(token)
    return kept


def _check_master_name(name: str, *, must_resolve: bool) -> None:
    remedy = "pass the frontend's private address as --omni-master-address on every host."
    try:
        address = socket.gethostbyname(name)
    except (OSError, UnicodeError):
        if must_resolve:
            raise LaunchError(f"The frontend's host, {name}, has no IPv4 address here: {remedy}") from None
        return
    # Debian and Ubuntu map a machine's own name to 127.0.1.1.
    if per_host.is_loopback(address) and not per_host.is_loopback(name):
        raise LaunchError(f"The frontend's host, {name}, is {address} here, which no other host can reach: {remedy}")
