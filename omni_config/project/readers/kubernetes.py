"""The containers of any Kubernetes object that holds a pod template."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from omni_config.model.findings import ConfigError
from omni_config.project.command import Command, Surroundings
from omni_config.project.filesystem import Filesystem, Mount, read_text
from omni_config.project.kinds import YAML_SUFFIXES
from omni_config.project.readers.devices import count_of_ids, count_of_number
from omni_config.project.readers.env_files import read_literal_env, unknown_variables
from omni_config.project.readers.images import Image, platform_of_resource
from omni_config.project.readers.kustomize import Patched, overlay_of
from omni_config.project.readers.manifests import ManifestEntry, read_documents
from omni_config.project.readers.shell import read_argv
from omni_config.project.readers.volumes import ANYWHERE, mounted_at, with_volumes
from omni_config.project.templates import is_for_envsubst
from omni_config.project.tree import Tree
from omni_config.project.words import Text, Variables, unquoted

_REFERENCE = re.compile(r"\$\$|\$\((\w+)\)")
# The kubelet leaves these alone, so they are there for `envsubst` or its like.
_PLACEHOLDER = re.compile(r"\$\{[A-Z_][^{}]*\}|\$[A-Z_]\w*")
# The controller of any other kind may give a container another command, and more of everything.
_RUNS_AS_WRITTEN = (
    "",
    "Pod",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "Job",
    "CronJob",
    "LeaderWorkerSet",
)

_Data = dict[str, ManifestEntry | Text | str]
"""A ConfigMap's values; a generated one has paths for them."""


def read_kubernetes(documents: Sequence[ManifestEntry], host: Filesystem) -> list[Command]:
    commands = []
    for workload in (it for document in documents for it in document["items"].items or [document]):
        config_maps = _ConfigMaps(documents, host, workload["metadata"]["namespace"].plain)
        for pod in workload.descendants():
            for container in (*pod["initContainers"].items, *pod["containers"].items):
                if container["command"] or container["args"]:
                    commands += _commands(container, pod, workload, config_maps, host)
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
        return {key: self._value(key, it) if isinstance(it, ManifestEntry) else it for key, it in found[0].items()}

    def _value(self, key: str, entry: ManifestEntry) -> Text:
        """In a script, `${NAME}` is the shell's."""
        may_be_filled_in = key.endswith(YAML_SUFFIXES) or "\n" not in entry.plain
        if may_be_filled_in and is_for_envsubst(entry.file, entry.plain.encode(errors="replace"), self._host.tree):
            return entry.text.with_holes(_PLACEHOLDER)
        return entry.text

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
            encoded = {key: it.text.as_unknown(key) for key, it in document["binaryData"].mapping.items()}
            maps.append((metadata["name"].plain, metadata["namespace"].plain, {**document["data"].mapping, **encoded}))
        for generator in document["configMapGenerator"].items:
            data: _Data = {}
            for key, _, path in (it.plain.rpartition("=") for it in generator["files"].items):
                data[key or os.path.basename(path)] = host.absolute(path)
            for file in generator["envs"].items:
                data |= read_literal_env(host.text_of(file.plain) or Text())
            for name, value in (it.text.partition("=") for it in generator["literals"].items):
                data[name.value] = unquoted(value) if value and value.value[0] in "\"'" else value or Text()
            maps.append((generator["name"].plain, generator["namespace"].plain, data))
    return maps


def _commands(
    container: ManifestEntry, pod: ManifestEntry, workload: ManifestEntry, config_maps: _ConfigMaps, host: Filesystem
) -> list[Command]:
    patched, name, is_a_patch = overlay_of(workload, container, host.tree)
    if Patched.COMMAND in patched:
        return []
    image = Image.named(name.with_holes(_PLACEHOLDER), host)
    if is_a_patch or Patched.IMAGE in patched or workload["kind"].plain not in _RUNS_AS_WRITTEN:
        image = image.out_of_sight()
    variables = _environment(container, config_maps)
    variables = unknown_variables(variables) if Patched.VARIABLES in patched else variables
    volumes = [ANYWHERE] if Patched.FILES in patched else _volumes(container, pod, config_maps, variables)
    files = with_volumes(image.surroundings.files, volumes)
    if container["workingDir"]:
        files = files.entering(container["workingDir"].text.with_holes(_PLACEHOLDER))
    around = _with_devices(container, replace(image.surroundings, files=files, environment=variables))
    around = replace(around, gpus=None) if Patched.GPUS in patched else around
    entrypoint, arguments = (
        [_expanded(it.text, variables) for it in container[key].items] for key in ("command", "args")
    )
    argv, around = image.started(around, entrypoint or None, arguments)
    if not any(re.fullmatch(r"-\w*c", word.value) for word in argv[:4]):
        argv = [word.with_holes(_PLACEHOLDER) for word in argv]
    if Patched.FURTHER_FLAGS in patched:
        argv.append(argv[-1].as_unknown("what Kustomize adds"))
    return read_argv(argv, around)


def _with_devices(container: ManifestEntry, around: Surroundings) -> Surroundings:
    resources = container["resources"]["requests"].mapping | container["resources"]["limits"].mapping
    devices = [(name, count) for name, count in resources.items() if platform_of_resource(name) and count.plain != "0"]
    named = around.environment.get("NVIDIA_VISIBLE_DEVICES")
    counts = [count_of_number(count.text, f"{name}: {count.plain}") for name, count in devices]
    counts += [count_of_ids(named, f"NVIDIA_VISIBLE_DEVICES={named.value}")] if named else []
    may_see_more = container["resources"]["claims"] or container["securityContext"]["privileged"].plain not in (
        "",
        "false",
    )
    platform = platform_of_resource(devices[0][0]) if devices else around.platform
    return replace(around, gpus=counts[0] if len(counts) == 1 and not may_see_more else None, platform=platform)


def _expanded(text: Text, variables: Variables) -> Text:
    def value_of(match: re.Match[str]) -> Text:
        written = text.part(match)
        return written[:1] if match[0] == "$$" else variables.get(match[1], written.as_unknown()).read_from(match[1])

    return text.replaced(_REFERENCE, value_of)


def _environment(container: ManifestEntry, config_maps: _ConfigMaps) -> Variables:
    variables: Variables = {}
    for source in container["envFrom"].items:
        prefix, data = source["prefix"].plain, config_maps.named(source["configMapRef"]["name"].plain)
        if data is None:
            variables |= unknown_variables({name: it for name, it in variables.items() if name.startswith(prefix)})
        for key, it in (data or {}).items():
            variables[prefix + key] = it if isinstance(it, Text) else Text().as_unknown(f"$({prefix}{key})")
    for entry in container["env"].items:
        name, reference = entry["name"].plain, entry["valueFrom"]["configMapKeyRef"]
        if entry["valueFrom"]:
            value = (config_maps.named(reference["name"].plain) or {}).get(reference["key"].plain)
            variables[name] = value if isinstance(value, Text) else entry["name"].text.as_unknown(f"$({name})")
        else:
            variables[name] = _expanded(entry["value"].text, variables).with_holes(_PLACEHOLDER)
    return variables


def _volumes(
    container: ManifestEntry, pod: ManifestEntry, config_maps: _ConfigMaps, variables: Variables
) -> list[Mount]:
    volumes = {volume["name"].plain: volume for volume in pod["volumes"].items}
    mounts = []
    for use in container["volumeMounts"].items:
        volume = volumes.get(use["name"].plain, use)
        files = _files_of(volume["projected"]["sources"].items or [volume], config_maps)
        part = (use["subPath"].text or _expanded(use["subPathExpr"].text, variables)).value
        target = use["mountPath"].text.with_holes(_PLACEHOLDER)
        mounts.append(mounted_at(target, files.get(part) if files and part else files))
    return mounts


def _files_of(sources: Sequence[ManifestEntry], config_maps: _ConfigMaps) -> dict[str, Text | str] | None:
    files: dict[str, Text | str] = {}
    for source in sources:
        data = config_maps.named(source["configMap"]["name"].plain)
        if data is None:
            return None
        paths = {
            posixpath.normpath(item["path"].plain): item["key"].plain for item in source["configMap"]["items"].items
        }
        files |= {path: data[key] for path, key in paths.items() if key in data} if paths else data
    return files
