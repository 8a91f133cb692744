"""The containers of any Kubernetes object that holds a pod template."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from omni_config.model.command_line import GpuCount
from omni_config.model.findings import ConfigError
from omni_config.project.command import Command
from omni_config.project.filesystem import Filesystem, Mount, read_text
from omni_config.project.readers.images import Image, platform_of_resource
from omni_config.project.readers.manifests import ManifestEntry, read_documents
from omni_config.project.readers.shell import read_argv
from omni_config.project.tree import Tree
from omni_config.project.words import Text, Variables, read_env_file

_REFERENCE = re.compile(r"\$\$|\$\((\w+)\)")
# The kubelet leaves these alone, so they are there for `envsubst` or its like.
_PLACEHOLDER = re.compile(r"\$\{[A-Z_][^{}]*\}|\$[A-Z_]\w*")

_Data = dict[str, ManifestEntry | Text | str]
"""A ConfigMap's values; a generated one has paths for them."""


def read_kubernetes(documents: Sequence[ManifestEntry], host: Filesystem) -> list[Command]:
    commands = []
    for document in documents:
        config_maps = _ConfigMaps(documents, host, document["metadata"]["namespace"].plain)
        for pod in document.descendants():
            for container in (*pod["initContainers"].items, *pod["containers"].items):
                commands += _container(container, pod, config_maps, host)
    return commands


class _ConfigMaps:
    def __init__(self, documents: Sequence[ManifestEntry], host: Filesystem, namespace: str) -> None:
        self._documents = documents
        self._host = host
        self._namespace = namespace

    def named(self, name: str) -> dict[str, Text | str] | None:
        """From the same file, else from the nearest one. None if there is none, or several are as near."""
        found = list(self._among(_config_maps(self._documents, self._host), name))
        if name and not found:
            by_nearness: dict[int, list[_Data]] = {}
            for folder, maps in _config_maps_of(self._host.tree):
                for data in self._among(maps, name):
                    shared = os.path.commonpath([folder, self._host.folders[0]])
                    by_nearness.setdefault(2 * len(shared) + (folder == shared), []).append(data)
            found = by_nearness[max(by_nearness)] if by_nearness else []
        if len(found) != 1:
            return None
        return {key: value.text if isinstance(value, ManifestEntry) else value for key, value in found[0].items()}

    def _among(self, maps: Sequence[tuple[str, str, _Data]], name: str) -> Iterator[_Data]:
        for its_name, namespace, data in maps:
            if its_name == name and (namespace == self._namespace or not (namespace and self._namespace)):
                yield data


@lru_cache(maxsize=2)
def _config_maps_of(tree: Tree) -> list[tuple[str, list[tuple[str, str, _Data]]]]:
    found, consulted = [], set(tree.consulted)
    for path in tree.files:
        if path.endswith((".yaml", ".yml")) and re.search(rb"kind\W+ConfigMap|configMapGen", tree.content(path) or b""):
            try:
                documents = [] if tree.is_ignored(path) else read_documents(read_text(tree, path) or Text())
            except ConfigError:
                continue
            folder = os.path.dirname(path)
            found.append((folder, _config_maps(documents, Filesystem(tree, (folder,)))))
    # Having been searched does not make a file part of a deployment.
    tree.consulted = consulted
    return found


def _config_maps(documents: Sequence[ManifestEntry], host: Filesystem) -> list[tuple[str, str, _Data]]:
    """With their names and namespaces. Those that Kustomize generates count too."""
    maps: list[tuple[str, str, _Data]] = []
    for document in (it for outer in documents for it in (outer, *outer["items"].items)):
        if document["kind"].plain == "ConfigMap":
            metadata = document["metadata"]
            maps.append((metadata["name"].plain, metadata["namespace"].plain, dict(document["data"].mapping)))
        for generator in document["configMapGenerator"].items:
            data: _Data = {}
            for key, _, path in (it.plain.rpartition("=") for it in generator["files"].items):
                data[key or os.path.basename(path)] = host.absolute(path)
            for file in generator["envs"].items:
                data |= read_env_file(host.text_of(file.plain) or Text())
            data |= {
                key.value: it or Text() for key, it in (it.text.partition("=") for it in generator["literals"].items)
            }
            maps.append((generator["name"].plain, generator["namespace"].plain, data))
    return maps


def _container(
    container: ManifestEntry, pod: ManifestEntry, config_maps: _ConfigMaps, host: Filesystem
) -> list[Command]:
    if not (container["command"] or container["args"]):
        return []
    image = Image.named(_with_kustomize_tag(container["image"].text, host), host)
    variables = _environment(container, config_maps)
    entrypoint, arguments = (
        [_expanded(it.text, variables) for it in container[key].items] for key in ("command", "args")
    )
    argv = image.argv(entrypoint or None, arguments)
    if not any(re.fullmatch(r"-\w*c", word.value) for word in argv[:4]):
        argv = [word.with_holes(_PLACEHOLDER) for word in argv]
    files = image.surroundings.files.with_mounts(*_mounts(container, pod, config_maps))
    if container["workingDir"]:
        files = files.entering(container["workingDir"].text)
    around = replace(image.surroundings, files=files, environment=variables)
    resources = container["resources"]["requests"].mapping | container["resources"]["limits"].mapping
    devices = [(name, count) for name, count in resources.items() if platform_of_resource(name) and count.plain != "0"]
    if devices:
        name, count = devices[0]
        sees_all = variables.get("NVIDIA_VISIBLE_DEVICES", Text()).value == "all"
        sees_all |= container["securityContext"]["privileged"].plain == "true"
        is_counted = len(devices) == 1 and count.plain.isdecimal() and len(count.plain) < 5 and not sees_all
        gpus = GpuCount(int(count.plain), count.text.location, f"{name}: {count.plain}") if is_counted else None
        around = replace(around, gpus=gpus, platform=platform_of_resource(name))
    return read_argv(argv, around)


def _with_kustomize_tag(image: Text, host: Filesystem) -> Text:
    """As the kustomization in the manifest's own folder rewrites it."""
    name = re.sub(r"(:[^/@]*)?(@.*)?$", "", image.value)
    with suppress(ConfigError):
        for document in read_documents(replace(host, folders=host.folders[:1]).text_of("kustomization.yaml") or Text()):
            for entry in document["images"].items:
                if entry["name"].plain == name and entry["newTag"]:
                    return entry["newTag"].text.holding(f"{entry['newName'].plain or name}:{entry['newTag'].plain}")
    return image


def _expanded(text: Text, variables: Variables) -> Text:
    def value_of(match: re.Match[str]) -> Text:
        written = text.part(match)
        return written[:1] if match[0] == "$$" else variables.get(match[1], written.as_unknown()).read_from(match[1])

    return text.replaced(_REFERENCE, value_of)


def _environment(container: ManifestEntry, config_maps: _ConfigMaps) -> Variables:
    variables: Variables = {}
    for source in container["envFrom"].items:
        data = config_maps.named(source["configMapRef"]["name"].plain) or {}
        variables |= {source["prefix"].plain + key: it for key, it in data.items() if isinstance(it, Text)}
    for entry in container["env"].items:
        name, reference = entry["name"].plain, entry["valueFrom"]["configMapKeyRef"]
        if entry["valueFrom"]:
            value = (config_maps.named(reference["name"].plain) or {}).get(reference["key"].plain)
            variables[name] = value if isinstance(value, Text) else entry["name"].text.as_unknown(f"$({name})")
        else:
            variables[name] = _expanded(entry["value"].text, variables).with_holes(_PLACEHOLDER)
    return variables


def _mounts(container: ManifestEntry, pod: ManifestEntry, config_maps: _ConfigMaps) -> list[Mount]:
    volumes = {volume["name"].plain: volume for volume in pod["volumes"].items}
    mounts = []
    for use in container["volumeMounts"].items:
        volume = volumes.get(use["name"].plain, use)
        files = _files_of(volume["projected"]["sources"].items or [volume], config_maps)
        part = use["subPath"].plain
        mounts.append(Mount(use["mountPath"].plain.rstrip("/"), files.get(part) if files and part else files))
    return sorted(mounts, key=lambda mount: len(mount.target))


def _files_of(sources: Sequence[ManifestEntry], config_maps: _ConfigMaps) -> dict[str, Text | str] | None:
    files: dict[str, Text | str] = {}
    for source in sources:
        data = config_maps.named(source["configMap"]["name"].plain)
        if data is None:
            return None
        paths = {item["path"].plain: item["key"].plain for item in source["configMap"]["items"].items}
        files |= {path: data[key] for path, key in paths.items() if key in data} if paths else data
    return files
