"""The services of a Compose file."""

from contextlib import suppress
from dataclasses import replace

from omni_config.model import limits
from omni_config.model.command_line import GpuCount
from omni_config.model.findings import ConfigError
from omni_config.project.command import Command
from omni_config.project.filesystem import Filesystem, Mount
from omni_config.project.kinds import COMPOSE_FILES, is_compose_overlay
from omni_config.project.readers.docker_run import bind, platform_of_device, short_volume
from omni_config.project.readers.dockerfile import built_image
from omni_config.project.readers.images import Image
from omni_config.project.readers.manifests import ManifestEntry, read_documents
from omni_config.project.readers.shell import read_argv
from omni_config.project.words import Text, Variables, assignments, read_env_file, split_words, substituted


def read_compose(document: ManifestEntry, host: Filesystem) -> list[Command]:
    # Unlike a script, a Compose file names files from its own folder.
    host = replace(host, folders=host.folders[:1])
    variables = read_env_file(host.text_of(".env") or Text())
    services = document["services"].mapping.items()
    layered = [[service, *_overlaid(name, service, document, host)] for name, service in services]
    return [it for layers in layered for it in _Service(layers, document, host, variables).commands()]


def images_built_by(document: ManifestEntry, host: Filesystem) -> list[tuple[str, Image]]:
    """Each with the name that its service gives it."""
    host = replace(host, folders=host.folders[:1])
    variables = read_env_file(host.text_of(".env") or Text())
    building = [it for it in document["services"].mapping.values() if it["build"] and it["image"]]
    return [
        (substituted(it["image"].text, variables).value, _Service([it], document, host, variables).image())
        for it in building
    ]


def _overlaid(name: str, service: ManifestEntry, document: ManifestEntry, host: Filesystem) -> list[ManifestEntry]:
    """What a service adds to: its namesake in an included file, or in the folder's own Compose file."""
    file = next((it.text.location.file for it in service.descendants() if it.plain), None) or ""
    is_partial = ".override." in file or not (service["image"] or service["build"] or service["extends"])
    paths = [it.plain for it in document["include"].items if "/" not in it.plain.removeprefix("./")]
    for path in [*paths, *(COMPOSE_FILES if is_partial and is_compose_overlay(file) else ())]:
        with suppress(ConfigError):
            for other in read_documents(host.text_of(path) or Text()):
                if base := other["services"][name]:
                    return [base]
    return []


class _Service:
    def __init__(
        self, layers: list[ManifestEntry], document: ManifestEntry, host: Filesystem, variables: Variables
    ) -> None:
        self._document = document
        self._host = host
        self._variables = variables
        self._layers = layers
        """The service, then those that it adds to or extends."""
        while (base := self._layers[-1]["extends"]) and len(self._layers) < limits.BASE_CHAIN:
            if base["file"]:
                document = next(iter(read_documents(host.text_of(base["file"].plain) or Text())), base)
            self._layers.append(document["services"][base.plain or base["service"].plain])

    def commands(self) -> list[Command]:
        image = self.image()
        around = image.surroundings
        files = around.files.with_mounts(*self._mounts())
        if folder := self._get("working_dir"):
            files = files.entering(self._text(folder))
        platforms = filter(None, (platform_of_device(it.plain) for it in self._get("devices").items))
        around = replace(around, files=files, gpus=self._gpus(), platform=next(platforms, around.platform))
        argv = image.argv(self._words("entrypoint"), self._words("command"))
        commands = read_argv(argv, around.with_variables(self._environment()))
        return [self._as_own(it) for it in commands]

    def _as_own(self, command: Command) -> Command:
        """A command that comes from an image, an anchor or another service stands at this service's name."""
        written, start = self._layers[0].written, (command.callers or [command.place])[0]
        if any((it.file, it.line) == (start.file, start.line) for it in written.pieces if it.text.strip()):
            return command
        return replace(command, callers=(written.partition(":")[0].location, *command.callers))

    def _get(self, key: str) -> ManifestEntry:
        return next((layer[key] for layer in self._layers if key in layer.mapping), self._layers[0][key])

    def _all(self, key: str) -> list[ManifestEntry]:
        return [layer[key] for layer in reversed(self._layers) if layer[key]]

    def _text(self, entry: ManifestEntry) -> Text:
        return substituted(entry.text, self._variables)

    def _words(self, key: str) -> list[Text] | None:
        entry = self._get(key)
        if not entry:
            return None
        return [self._text(item) for item in entry.items] if entry.is_list else split_words(self._text(entry))

    def _pairs(self, entry: ManifestEntry) -> Variables:
        named = {name: self._text(it) if it else Text().as_unknown(f"${name}") for name, it in entry.mapping.items()}
        return named | assignments(map(self._text, entry.items))

    def image(self) -> Image:
        build, host = self._get("build"), self._host
        context = self._text(build["context"] or build).known
        if build and context is not None:
            files = replace(host, folders=(host.absolute(context),))
            text = self._text(build["dockerfile_inline"]) or files.text_of(build["dockerfile"].plain or "Dockerfile")
            if text and (image := built_image(text, files, self._pairs(build["args"]), build["target"].plain)):
                return image
        return Image.named(self._text(self._get("image")), host)

    def _environment(self) -> Variables:
        variables: Variables = {}
        for entry in self._all("env_file"):
            for file in entry.items or [entry]:
                variables |= read_env_file(self._host.text_of(file.plain or file["path"].plain) or Text())
        for entry in self._all("environment"):
            variables |= self._pairs(entry)
        return variables

    def _mounts(self) -> list[Mount]:
        mounts = []
        for volume in (item for entry in self._all("volumes") for item in entry.items):
            if volume.plain:
                mounts += short_volume(self._from_here(self._text(volume)), self._host)
            else:
                source = self._from_here(self._text(volume["source"]))
                if volume["type"].plain == "bind" and source.known and not source.value.startswith("/"):
                    source = Text.of("./") + source
                mounts += bind(source, self._text(volume["target"]), self._host)
        for use in (item for entry in self._all("configs") for item in entry.items):
            name = use.plain or use["source"].plain
            config, target = self._document["configs"][name], use["target"].plain or f"/{name}"
            file = self._text(config["file"]).known
            mounts.append(Mount(target, self._host.absolute(file) if file else self._text(config["content"]) or None))
        return mounts

    def _from_here(self, path: Text) -> Text:
        return Text.of(".") + path[1:] if path.shown.startswith(("$PWD", "${PWD}")) else path

    def _gpus(self) -> GpuCount | None:
        reserved = [it for entry in self._all("deploy") for it in entry["resources"]["reservations"]["devices"].items]
        requests = reserved or self._get("gpus").items
        if len(requests) != 1 or self._get("privileged").plain == "true":
            return None
        count, ids = self._text(requests[0]["count"]), [self._text(it) for it in requests[0]["device_ids"].items]
        if ids and not any(it.unknown for it in ids):
            return GpuCount(sum(it.value.count(",") + 1 for it in ids), ids[0].location, "device_ids")
        is_number = count.value.isdecimal() and len(count) < 5
        return GpuCount(int(count.value), count.location, f"count: {count.value}") if is_number else None
