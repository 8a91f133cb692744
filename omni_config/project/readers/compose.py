"""The services of a Compose file. A key that is not listed here makes unknown all that a key can change."""

import re
from collections.abc import Iterator
from dataclasses import replace

from omni_config.model.command_line import GpuCount
from omni_config.project.command import Command, Surroundings
from omni_config.project.filesystem import Filesystem, Mount
from omni_config.project.readers.compose_files import Layer, Layers, services_of
from omni_config.project.readers.devices import count_of_devices, count_of_number, granted_gpus, platform_of_device
from omni_config.project.readers.dockerfile import built_image
from omni_config.project.readers.env_files import read_dotenv, read_literal_env, unknown_variables
from omni_config.project.readers.images import Image
from omni_config.project.readers.manifests import ManifestEntry
from omni_config.project.readers.shell import read_argv
from omni_config.project.readers.volumes import ANYWHERE, bound, mounted_at, short_volume, with_volumes
from omni_config.project.words import Text, Variables, quoted_words, substituted

_MODELLED = re.compile(
    r"image|build|extends|entrypoint|command|working_dir|environment|env_file|volumes|configs|secrets|tmpfs"
    r"|deploy|gpus|devices|runtime|privileged|depends_on"
)
_CHANGES_NOTHING = re.compile(
    r"container_name|hostname|domainname|labels|label_file|annotations|profiles|platform|restart|init|tty|stdin_open"
    r"|attach|ports|expose|networks|network_mode|links|external_links|extra_hosts|mac_address|ipc|pid|uts|user|scale"
    r"|userns_mode|group_add|shm_size|ulimits|sysctls|cap_add|cap_drop|security_opt|read_only|healthcheck|logging"
    r"|(x-|dns|cpu|mem|oom_|pids_|blkio_|cgroup|stop_|pull_|storage_).*"
)
_QUOTED = re.compile(r"""\\(.)|"((?:[^"\\]|\\.)*)"|'([^']*)'""", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t"}
_OPERATOR = re.compile(r"[;&|<>]")
_UNMODELLED_SYNTAX = re.compile(r"""[;&|<>`()"'\\]""")
# Compose prints a number, a date or a truth value in a form of its own: 010 becomes 8.
_NO_TEXT = re.compile(r"(?i)[-+]?(0[xob]\w+|[\d_.]+(e[-+]?\d+)?|\.inf|\.nan)|\d{4}-\d\d?-\d\d?([t ].*)?|true|false")
_PRINTED_AS_WRITTEN = re.compile(r"0|-?[1-9]\d{0,8}|-?(0|[1-9]\d{0,3})\.\d{0,3}[1-9]|\d+(\.\d+){2,}|true|false")


def read_compose(document: ManifestEntry, host: Filesystem) -> list[Command]:
    return [it for layers in services_of(document, host).values() for it in Service(layers, host).commands()]


def images_built_by(document: ManifestEntry, host: Filesystem) -> list[tuple[str, Image]]:
    """Each with the name that its service gives it."""
    building = [it for it in services_of(document, host).values() if it.all("build") and it.all("image")]
    return [(it.last("image").text.value, Service(it, host).image()) for it in building]


class Service:
    def __init__(self, layers: Layers, host: Filesystem) -> None:
        self._layers = layers
        self._host = replace(host, folders=host.folders[:1])
        keys = {key for layer in layers.layers for key in layer.entry.mapping}
        is_listed = all(_MODELLED.fullmatch(key) or _CHANGES_NOTHING.fullmatch(key) for key in keys)
        self._is_modelled = layers.is_whole and is_listed

    def commands(self) -> list[Command]:
        return [self._as_own(it) for it in read_argv(*self.started())]

    def started(self) -> tuple[list[Text], Surroundings]:
        """What its container runs, and in which surroundings."""
        image = self.image()
        around = image.surroundings
        files = with_volumes(around.files, list(self._volumes()))
        if folder := self._layers.last("working_dir").text:
            files = files.entering(folder)
        if self._waits_for_a_job():
            files = replace(files, may_have_grown=True)
        variables = self._environment(around.environment)
        devices = [it.text or it.at("source").text for it in self._layers.items("devices")]
        around = replace(
            around,
            files=files,
            environment=variables,
            gpus=granted_gpus(self._requests(), devices, variables, has_a_runtime=bool(self._layers.all("runtime"))),
            platform=next(filter(None, (platform_of_device(it.value) for it in devices)), around.platform),
        )
        return image.started(around, self._words("entrypoint"), self._words("command"))

    def image(self) -> Image:
        is_built = any(it.entry for it in self._layers.all("build"))
        built = self._built() if is_built else None
        image = built or Image.named(self._layers.last("image").text, self._host)
        return image if self._layers.is_whole and (built or not is_built) else image.out_of_sight()

    def _built(self) -> Image | None:
        layers = self._layers
        contexts = [it if it.entry.plain else it.at("context") for it in layers.all("build")]
        context = next((it for it in reversed(contexts) if it.entry), layers.layers[-1].at(""))
        dockerfile, target = (layers.last("build", key).text for key in ("dockerfile", "target"))
        if context.text.unknown or dockerfile.unknown or target.unknown:
            return None
        files = replace(self._host, folders=(context.file.files.absolute(context.text.value),))
        text = layers.last("build", "dockerfile_inline").text or files.text_of(dockerfile.value or "Dockerfile")
        # An argument without a value leaves the Dockerfile's default.
        arguments = {name: it for name, it in self._pairs("build", "args").items() if it is not None}
        return built_image(text, files, arguments, target.value) if text else None

    def _as_own(self, command: Command) -> Command:
        """A command that comes from an image, an anchor or another service stands at this service's name."""
        own = self._layers.layers[-1]
        written, start = own.entry.written, (command.callers or [command.place])[0]
        is_here = any((it.file, it.line) == (start.file, start.line) for it in written.pieces if it.text.strip())
        callers = [*own.file.included_at, *(() if is_here else [written.partition(":")[0]])]
        return replace(command, callers=(*(it.location for it in callers), *command.callers))

    def _words(self, key: str) -> list[Text] | None:
        value = self._layers.last(key)
        if not value.entry:
            return None
        return [item.text for item in value.items] if value.entry.is_list else list(_split(value.text))

    def _pairs(self, *path: str) -> dict[str, Text | None]:
        """A bare name takes the value of the project's variable, and is None if there is none."""
        pairs: dict[str, Text | None] = {}
        for value in self._layers.all(*path):
            for name, entry in value.entry.mapping.items():
                if entry:
                    pairs[name] = _as_variable(value.at(name))
                elif entry.replaces or value.file.included_at:
                    # What Compose makes of these depends on whether the files use lists or mappings.
                    pairs[name] = entry.written.as_unknown(f"${name}")
                else:
                    pairs[name] = value.file.variables.get(name)
            for key, given in (item.text.partition("=") for item in value.items):
                if key.unknown:
                    pairs |= unknown_variables({name: it or key for name, it in pairs.items()})
                pairs[key.value] = value.file.variables.get(key.value) if given is None else given
        return pairs

    def _environment(self, of_image: Variables) -> Variables:
        own = {
            name: Text().as_unknown(f"${name}") if it is None else it for name, it in self._pairs("environment").items()
        }
        from_files: Variables = {}
        is_in_sight = self._is_modelled
        entries = self._layers.items("env_file")
        # One that is named twice keeps its first place.
        for path, entry in {
            it.file.files.absolute((it.text or it.at("path").text).value): it for it in entries
        }.items():
            text = entry.file.files.text_of(path)
            if text is None:
                from_files, is_in_sight = unknown_variables(from_files), False
            elif entry.entry["format"]:
                from_files |= read_literal_env(text)
            else:
                # Whether it sees the variables of the service, or of an included project, varies.
                outer = unknown_variables(entry.file.variables) if entry.file.included_at else entry.file.variables
                from_files |= read_dotenv(text, unknown_variables(from_files | own) | outer)
        return (of_image if is_in_sight else unknown_variables(of_image)) | from_files | own

    def _volumes(self) -> Iterator[Mount]:
        if not self._is_modelled:
            yield ANYWHERE
        by_place: dict[str, list[tuple[int, Mount]]] = {}
        for number, listed in enumerate(self._layers.all("volumes")):
            for mount in (it for volume in listed.items for it in self._volume(volume)):
                by_place.setdefault(mount.target, []).append((number, mount))
        for place, rivals in by_place.items():
            # A later file replaces a volume. Among more rivals, Compose's choice depends on how each is spelt.
            is_plain = len(rivals) == 2 and rivals[0][0] != rivals[1][0]
            last = rivals[-1][1]
            yield last if is_plain or all(it == last for _, it in rivals) else Mount(place, None)
        for folder in self._layers.items("tmpfs"):
            yield mounted_at(folder.text.partition(":")[0], None)
        for section, default_folder in (("configs", "/"), ("secrets", "/run/secrets/")):
            for use in self._layers.items(section):
                name = use.text or use.at("source").text
                target = use.at("target").text or name
                target = target if target.value.startswith("/") else Text.of(default_folder) + target
                yield mounted_at(target, self._content(section, name.value))

    def _volume(self, volume: Layer) -> list[Mount]:
        source, files = self._source(volume if volume.entry.plain else volume.at("source"))
        if volume.entry.plain:
            return short_volume(source, files)
        is_bind = volume.at("type").text.value == "bind"
        return [mounted_at(volume.at("target").text, bound(source, files) if is_bind else None)]

    def _source(self, value: Layer) -> tuple[Text, Filesystem]:
        """`$PWD` is the folder from which Compose is run."""
        path = value.text
        if path.shown.startswith(("$PWD", "${PWD}")) and path.pieces[0].unknown:
            return Text.of(".") + path[1:], self._host
        return path, value.file.files

    def _content(self, section: str, name: str) -> str | Text | None:
        """Of a config or a secret."""
        for file in (layer.file for layer in reversed(self._layers.layers)):
            if entry := file.document[section][name]:
                path = substituted(entry["file"].text, file.variables).known
                return file.files.absolute(path) if path else substituted(entry["content"].text, file.variables) or None
        return None

    def _waits_for_a_job(self) -> bool:
        """Such a job often writes into a volume that they share."""
        waits = [it for value in self._layers.all("depends_on") for it in value.entry.mapping.values()]
        return any(it["condition"].plain == "service_completed_successfully" for it in waits)

    def _requests(self) -> list[GpuCount | None]:
        asked = self._layers.items("deploy", "resources", "reservations", "devices") + self._layers.items("gpus")
        is_privileged = self._layers.last("privileged").text.value not in ("", "false")
        return [None] if is_privileged or not self._is_modelled else [_count(it) for it in asked]


def _count(request: Layer) -> GpuCount | None:
    if request.at("driver").text.value not in ("", "nvidia", "amd", "cdi") or request.entry["options"]:
        return None
    if ids := request.at("device_ids").items:
        return count_of_devices([it.text for it in ids], "device_ids")
    count = request.at("count").text
    return count_of_number(count, f"count: {count.value}")


def _as_variable(value: Layer) -> Text:
    written = value.entry.plain
    is_converted = not value.entry.is_quoted and _NO_TEXT.fullmatch(written)
    return value.text.as_unknown() if is_converted and not _PRINTED_AS_WRITTEN.fullmatch(written) else value.text


def _split(line: Text) -> Iterator[Text]:
    """Compose runs no shell. It only splits, and drops all that follows an operator."""
    for word in quoted_words(line):
        outside_quotes = _QUOTED.sub("_", word.value)
        if _OPERATOR.match(outside_quotes):
            return
        if _UNMODELLED_SYNTAX.search(outside_quotes):
            yield word.as_unknown("the rest of the command")
            return
        yield _unquoted(word)


def _unquoted(word: Text) -> Text:
    def escaped(text: Text, match: re.Match[str]) -> Text:
        return text.part(match).holding(_ESCAPED[match[1]]) if match[1] in _ESCAPED else text.part(match, 1)

    def inside(match: re.Match[str]) -> Text:
        if match.lastindex == 1:
            return escaped(word, match)
        part = word.part(match, match.lastindex or 0)
        return part.replaced(_ESCAPE, lambda it: escaped(part, it)) if match.lastindex == 2 else part

    return word.replaced(_QUOTED, inside)
