"""`docker run`. An option that is not listed here makes unknown all that an option can change."""

import re
from collections.abc import Sequence
from dataclasses import replace

from omni_config.model.command_line import GpuCount
from omni_config.project.command import Surroundings
from omni_config.project.filesystem import Filesystem, Mount
from omni_config.project.readers.devices import count_of_devices, count_of_number, granted_gpus, platform_of_device
from omni_config.project.readers.env_files import read_literal_env, unknown_variables
from omni_config.project.readers.images import Image
from omni_config.project.readers.volumes import ANYWHERE, bound, mounted_at, short_volume, with_volumes
from omni_config.project.words import HOLE, Text, Variables, assignments

_SWITCH = re.compile(
    r"-[ditPq]+|--(rm|detach|interactive|tty|privileged|init|read-only|publish-all|quiet|no-healthcheck"
    r"|oom-kill-disable|sig-proxy|replace|disable-content-trust|use-api-socket)"
)
_CHANGES_NOTHING = re.compile(
    r"-[pumhlac]|--(name|publish|expose|user|userns|group-add|hostname|domainname|label|label-file|annotation|attach"
    r"|net|network|network-alias|ip|ip6|add-host|link|mac-address|ipc|pid|uts|shm-size|ulimit|sysctl|restart|pull"
    r"|platform|cidfile|cap-add|cap-drop|security-opt|pids-limit|oom-score-adj|detach-keys"
    r"|(dns|cpu|memory|blkio|cgroup|health|log|stop)[\w-]*)"
)
_NAMES = {"-v": "--volume", "-e": "--env", "-w": "--workdir"}
_FIELD = re.compile("[^,]+")
_UNKNOWN_OPTIONS = ""


def read_docker_run(words: Sequence[Text], host: Surroundings) -> tuple[list[Text], Surroundings]:
    """The container's command and surroundings, from what follows `run`."""
    options, rest = _options(list(words))
    if not rest:
        return [], host
    run = _Run(Image.named(rest[0], host.files), host)
    for name, value in options:
        run.apply(name, value)
    return run.image.started(run.surroundings(), run.entrypoint, rest[1:])


class _Run:
    def __init__(self, image: Image, host: Surroundings) -> None:
        self.image = image
        self.entrypoint: list[Text] | None = None
        self._host = host
        self._files = image.surroundings.files
        self._from_files: Variables = {}
        self._variables: Variables = {}
        self._volumes: list[Mount] = []
        self._requests: list[GpuCount | None] = []
        self._devices: list[Text] = []
        self._has_a_runtime = False

    def surroundings(self) -> Surroundings:
        around, variables = self.image.surroundings, self._from_files | self._variables
        return replace(
            around,
            files=with_volumes(self._files, self._volumes),
            environment=variables,
            gpus=granted_gpus(self._requests, self._devices, variables, has_a_runtime=self._has_a_runtime),
            platform=next(filter(None, (platform_of_device(it.value) for it in self._devices)), around.platform),
        )

    def apply(self, name: str, value: Text) -> None:
        if name == "--volume":
            self._volumes += short_volume(value, self._host.files)
        elif name == "--mount":
            self._volumes.append(_long_volume(value, self._host.files))
        elif name == "--tmpfs":
            self._volumes.append(mounted_at(value.partition(":")[0], None))
        elif name == "--env":
            self._set(value)
        elif name == "--env-file":
            text = self._host.files.text_of(value.value)
            self._from_files |= unknown_variables(self._from_files) if text is None else read_literal_env(text)
        elif name == "--workdir":
            self._files = self._files.entering(value)
        elif name == "--entrypoint":
            self.entrypoint = [value] if value.value and value.shown != '""' else []
        elif name == "--gpus":
            self._requests.append(_gpus(value))
        elif name == "--device":
            self._devices.append(value)
        elif name == "--runtime":
            self._has_a_runtime = True
        elif name == "--privileged":
            self._requests.append(None)
        elif not (_SWITCH.fullmatch(name) or _CHANGES_NOTHING.fullmatch(name)):
            self.image = self.image.out_of_sight()
            self._volumes.append(ANYWHERE)
            self._requests.append(None)
            self._forget_variables()

    def _set(self, assignment: Text) -> None:
        name, value = assignment.partition("=")
        if name.unknown:
            self._forget_variables()
            return
        value = self._host.environment.get(name.value) if value is None else value
        is_certain = value is not None and not name.is_optional
        self._variables[name.value] = value if value is not None and is_certain else name.as_unknown(f"${name.value}")

    def _forget_variables(self) -> None:
        self._variables = unknown_variables(self._from_files | self._variables)


def _long_volume(volume: Text, host: Filesystem) -> Mount:
    fields = assignments(volume.find_all(_FIELD))
    source = fields.get("source") or fields.get("src") or Text()
    target = fields.get("target") or fields.get("destination") or fields.get("dst") or Text()
    return mounted_at(target, bound(source, host) if fields.get("type", Text()).value == "bind" else None)


def _options(words: list[Text]) -> tuple[list[tuple[str, Text]], list[Text]]:
    """Docker's own options, and the rest from the image on."""
    options, at = [], 0
    while at < len(words):
        word, following = words[at], words[at + 1 : at + 2]
        at += 1
        if word.value.startswith("-"):
            is_attached = re.match(r"-[evpwuhlm][^=]", word.value)
            name, value = (word[:2], word[2:]) if is_attached else word.partition("=")
            if value is None and following and not _SWITCH.fullmatch(name.value):
                value, at = following[0], at + 1
            options.append((_NAMES.get(name.value, name.value), value or Text()))
        elif word.value == HOLE and _has_image(words[at:]):
            options.append((_UNKNOWN_OPTIONS, word))
        else:
            return options, words[at - 1 :]
    return options, []


def _has_image(words: list[Text]) -> bool:
    """Whether the image is still to come, so that an unknown word before these stands for options."""
    first = words[0].value if words else ""
    if first.startswith("-"):
        name = first.partition("=")[0]
        return bool(_SWITCH.fullmatch(name)) or len(name) == 2 or any("vllm" in word.value for word in words)
    return first == HOLE or ":" in first or first.startswith("vllm/")


def _gpus(value: Text) -> GpuCount | None:
    stated_as = f"--gpus {value.value}"
    if count := re.fullmatch(r"""["']?(?:count=)?(\d+)["']?""", value.value):
        return count_of_number(value.part(count, 1), stated_as)
    ids = re.fullmatch(r"""["']?device=([^"']*)["']?""", value.value)
    return count_of_devices([value.part(ids, 1)], stated_as) if ids else None
