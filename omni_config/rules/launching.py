"""What `omni-launch serve` refuses on any machine."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from omni_config.model.findings import Finding
from omni_config.model.keys import HOST_WEIGHT_MODE, HOST_WEIGHT_ROOT
from omni_config.model.launcher_options import CHOICES, NUMBERS, RUN_NAME, LauncherOptions, host_and_port
from omni_config.model.nodes import Node
from omni_config.model.unknowns import unless_unknown
from omni_config.releases.selection import known_releases
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.rules.building import clash, local_stages
from omni_config.text.wording import listing, show

_ALL_INTERFACES = ("", "0.0.0.0", "*", "::")
_DEFAULT_PORT = 8000

Part = Callable[[Resolution, LauncherOptions], Iterable[Finding]]


def check(resolution: Resolution) -> Iterator[Finding]:
    options = resolution.inputs.launcher_options
    if options is None:
        return
    # The other parts would read these values.
    if invalid := list(_invalid_values(options)):
        yield from invalid
        return
    parts: list[Part] = [_misuses, _no_model, _newer_engine, _roles, _status_port]
    if resolution.resolves:
        parts += [_hosts, _requests, _weight_stores]
    for part in parts:
        with unless_unknown():
            yield from part(resolution, options)


def _refusal(nodes: Iterable[Node | None], message: str, advice: str) -> Finding:
    return replace(clash(nodes, "refused-by-launcher", message, advice), fault="launcher-option")


def _invalid_values(options: LauncherOptions) -> Iterator[Finding]:
    for option in options.given:
        with unless_unknown():
            text = options.get(option) or ""
            if expected := _expected_instead(option, text):
                message = f"`{option}` does not take {show(text)}"
                yield _refusal([options.node(option)], message, f"it takes {expected}")


def _expected_instead(option: str, text: str) -> str | None:
    if option in CHOICES and text not in CHOICES[option]:
        return listing(CHOICES[option], "or")
    if option in NUMBERS and not NUMBERS[option].admits(text):
        return NUMBERS[option].wording
    if option == "--name" and not RUN_NAME.fullmatch(text):
        return "up to 80 letters, digits, '.', '_' and '-', a letter or digit first"
    if option == "--ray-cluster" and text not in ("", "auto") and not host_and_port(text):
        return "the head of a Ray cluster as HOST:PORT, as in 10.0.0.1:6379"
    return None


def _misuses(resolution: Resolution, options: LauncherOptions) -> Iterator[Finding]:
    if resolution.flags.further is None:  # Those may hold the missing option.
        for option, message in options.misuses():
            yield _refusal([options.node(option)], message, f"drop `{option}`")


def _no_model(resolution: Resolution, options: LauncherOptions) -> Iterator[Finding]:
    flags = resolution.flags
    if not (resolution.model or flags.model or flags.unknown or flags.findings or "--plan" in options):
        yield _refusal([], "there is no model to serve", "give one, as in `omni-launch serve MODEL`")


def _newer_engine(resolution: Resolution, options: LauncherOptions) -> Iterator[Finding]:
    """A frontend without a stage, and replicas that attach to it, have been held only against typed stages."""
    if resolution.release.switches.typed_stages:
        return
    if resolution.is_split:
        nodes = [options.node(option) for option in ("--layout", "--backend", "--place")]
        wish, advice = "a process for each replica", "use `--layout single` on this host, or upgrade the engine"
    elif resolution.flags.get("stage_id") == "none":
        nodes = [resolution.flags.nodes["stage_id"]]
        wish, advice = "a frontend without a stage", "give it the id of a stage, or upgrade the engine"
    else:
        return
    needed = next(it.version for it in known_releases().values() if it.switches.typed_stages)
    yield _refusal(nodes, f"{wish} needs vLLM-Omni {needed} or later, and this is {resolution.release.version}", advice)


def _roles(resolution: Resolution, options: LauncherOptions) -> Iterator[Finding]:
    if "stage_id" not in resolution.flags:
        return
    choosing = {
        "--layout split": options.get("--layout") == "split",
        "--backend ray": options.get("--backend") == "ray",
        "--on-host": "--on-host" in options,
    }
    if other := next((words for words, is_given in choosing.items() if is_given), None):
        nodes = [options.node(other.split()[0]), resolution.flags.nodes["stage_id"]]
        yield _refusal(nodes, f"`{other}` chooses the roles and so does `--stage-id`", "use only one of them")


def _hosts(resolution: Resolution, options: LauncherOptions) -> Iterator[Finding]:
    # A saved plan has a placement of its own.
    if "stage_id" in resolution.flags or "--plan" in options:
        return
    if resolution.placement is None:
        if "--on-host" in options:
            message = "`--on-host` runs one host's share of a placed plan"
            yield _refusal([options.node("--on-host")], message, "add `--place STAGES=HOST`")
        return
    hosts = resolution.placement.stages_by_host()
    if len(hosts) > 1 and options.get("--layout") == "single":
        message = "`--layout single` runs on one host, but `--place` names several"
        yield _refusal([options.node("--layout")], message, "use `--layout split`")
    elif options.get("--backend") != "ray":
        yield from _host_by_host(resolution, options, list(hosts))


def _host_by_host(resolution: Resolution, options: LauncherOptions, hosts: list[str]) -> Iterator[Finding]:
    host = options.get("--on-host")
    if host is None and "--dry-run" not in options:
        advice = (
            f"add `--on-host` with {listing(hosts, 'or')} (`--dry-run` prints the commands), or use `--backend ray`"
        )
        yield _refusal([options.node("--place")], "a placed plan is started on each of its hosts", advice)
    elif host is not None and host.lower() not in hosts:
        message = f"`--place` gives nothing to {show(host)}"
        yield _refusal([options.node("--on-host")], message, f"`--on-host` takes {listing(hosts, 'or')}")
    address = resolution.flags.get("omni_master_address")
    if address and address in _ALL_INTERFACES and resolution.is_split:
        message = f"the frontend tells the stages to connect to the master address, so {address} cannot work"
        advice = "give its address on your private network"
        yield _refusal([resolution.flags.nodes["omni_master_address"]], message, advice)


def _has_frontend(resolution: Resolution, options: LauncherOptions) -> bool:
    if host := options.get("--on-host"):
        return resolution.placement is not None and host.lower() == resolution.placement.frontend
    return not resolution.flags.get("headless")


def _requests(resolution: Resolution, options: LauncherOptions) -> Iterator[Finding]:
    asking = {"--smoke": "--smoke" in options, "--probe-interval": float(options.get("--probe-interval") or 0) > 0}
    if "--on-host" in options and resolution.placement is None:
        return
    for option, is_given in asking.items():
        if is_given and not _has_frontend(resolution, options):
            message = "a headless stage takes no requests"
            yield _refusal([options.node(option)], message, f"give `{option}` to the launcher of its frontend")


def _status_port(resolution: Resolution, options: LauncherOptions) -> Iterator[Finding]:
    flags, port = resolution.flags, options.get("--status-port")
    # Under Ray, the frontend may be on another machine.
    if port is None or options.get("--backend") == "ray" or not _has_frontend(resolution, options):
        return
    if "uds" in flags or int(port) != flags.get("port", _DEFAULT_PORT):
        return
    addresses = {flags.get("host") or "", options.get("--status-host") or "127.0.0.1"}
    if len(addresses) == 1 or addresses.intersection(_ALL_INTERFACES):
        nodes = [options.node("--status-port"), flags.nodes.get("port")]
        yield _refusal(nodes, f"port {port} is the API server's already", "choose another with `--status-port`")


def _weight_stores(resolution: Resolution, options: LauncherOptions) -> Iterator[Finding]:
    acting_here = {
        "--weights-validation": options.get("--weights-validation") == "full",
        "--weights-admission": options.get("--weights-admission") == "serialized",
        "--weights-max-gib": "--weights-max-gib" in options,
    }
    option = next((option for option, is_given in acting_here.items() if is_given), None)
    if option is None:
        return
    stores = {stage: root for stage in local_stages(resolution) if (root := _store_of(stage))}
    if stores and options.get("--backend") == "ray":
        message = f"`{option}` acts on the launcher's own host, but the stages have their stores on Ray's nodes"
        advice = "run `omni-launch serve --stage-id` on those, or drop the option"
        yield _refusal([options.node(option), options.node("--backend")], message, advice)
    elif acting_here["--weights-admission"] and not resolution.is_split:
        starts = Counter(root for stage, root in stores.items() for _ in resolution.replicas_of(stage))
        for root, count in starts.items():
            if count > 1:
                message = (
                    f"`--weights-admission serialized` cannot order the {count} replicas "
                    f"that one process starts against {show(root)}"
                )
                advice = "give each a process of its own, as `--layout split` does"
                yield _refusal([options.node("--weights-admission")], message, advice)


def _store_of(stage: ResolvedStage) -> str | None:
    root = stage.values.get(HOST_WEIGHT_ROOT)
    is_used = root and stage.values.get(HOST_WEIGHT_MODE) not in (None, "disabled")
    return os.path.normpath(str(root)) if is_used else None
