"""What Kustomize may change in a manifest. Patches are not applied: what they touch becomes unknown."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Flag, auto
from functools import lru_cache, reduce
from itertools import islice
from operator import or_
from typing import NamedTuple

from omni_config.model.findings import ConfigError
from omni_config.project.filesystem import read_text
from omni_config.project.kinds import KUSTOMIZATIONS
from omni_config.project.readers.manifests import ManifestEntry, read_documents
from omni_config.project.tree import Tree
from omni_config.project.words import Text


class Patched(Flag):
    NOTHING = 0
    GPUS = auto()
    VARIABLES = auto()
    FILES = auto()
    IMAGE = auto()
    FURTHER_FLAGS = auto()
    COMMAND = auto()
    SURROUNDINGS = GPUS | VARIABLES | FILES | IMAGE | FURTHER_FLAGS


_PATCHED_BY_FIELD = {
    **dict.fromkeys(("resources", "resourceClaims", "securityContext", "runtimeClassName"), Patched.GPUS),
    **dict.fromkeys(("env", "envFrom"), Patched.VARIABLES),
    **dict.fromkeys(("volumes", "volumeMounts", "workingDir"), Patched.FILES),
    **dict.fromkeys(("data", "binaryData"), Patched.VARIABLES | Patched.FILES),
    **dict.fromkeys(("command", "args"), Patched.COMMAND),
    "image": Patched.IMAGE,
}
_HARMLESS_FIELD = re.compile(
    r"apiVersion|kind|metadata|name|replicas|selector|strategy|updateStrategy|nodeSelector|nodeName|affinity"
    r"|tolerations|topologySpreadConstraints|priorityClassName|schedulerName|serviceAccountName|restartPolicy|ports"
    r"|lifecycle|imagePull\w+|host[A-Z]\w+|dns\w+|\w+Probe|\w+Seconds|\w+Limit"
)
_MOST_OVERLAYS = 100
_MEMBERS = ("resources", "bases", "components")
_PATCHES = ("patches", "patchesStrategicMerge", "patchesJson6902")
_KNOWN_KEYS = {
    *(*_MEMBERS, *_PATCHES, "replacements", "images", "configMapGenerator", "secretGenerator", "generatorOptions"),
    *("apiVersion", "kind", "metadata", "namespace", "namePrefix", "nameSuffix", "labels", "commonLabels"),
    *("commonAnnotations", "replicas", "buildMetadata", "sortOptions"),
}


class _Kustomization(NamedTuple):
    path: str
    document: ManifestEntry

    def resolved(self, name: str) -> str:
        return os.path.normpath(os.path.join(os.path.dirname(self.path), name))

    def named_under(self, *keys: str) -> list[str]:
        names = [it.plain or it["path"].plain for key in keys for it in self.document[key].items]
        return [self.resolved(name) for name in names if name and "\n" not in name]


class _Kustomizations(NamedTuple):
    by_folder: dict[str, _Kustomization]
    users: dict[str, list[_Kustomization]]
    """Those that name a file or a folder, by its path."""


class Kustomization(NamedTuple):
    """One way in which a container is deployed."""

    patched: Patched
    image: Text
    is_a_patch: bool = False
    """The manifest is itself laid over another."""


def overlay_of(workload: ManifestEntry, container: ManifestEntry, tree: Tree) -> Kustomization:
    """Of the kustomizations that can be built with it, the one that changes least."""
    path, known = os.path.abspath(workload.file), _kustomizations(tree)
    is_a_patch = any(path in it.named_under(*_PATCHES) for it in known.users.get(path, ()))
    overlays = []
    for chain in islice(_chains(path, known, ()), _MOST_OVERLAYS):
        tree.consulted.update(it.path for it in chain)
        patched = reduce(or_, (_Patches(it, workload, container, tree).patched() for it in chain), Patched.NOTHING)
        overlays.append(Kustomization(patched, reduce(_with_image, chain, container["image"].text), is_a_patch))
    return min(overlays, key=lambda it: it.patched.value)


@lru_cache(maxsize=2)
def _kustomizations(tree: Tree) -> _Kustomizations:
    found, consulted = _Kustomizations({}, {}), set(tree.consulted)
    for folder, names in tree.glance():
        for path in (os.path.join(folder, name) for name in KUSTOMIZATIONS if name in names):
            for document in _documents(read_text(tree, path))[:1]:
                found.by_folder[folder] = own = _Kustomization(path, document)
                for named in own.named_under(*_MEMBERS, *_PATCHES):
                    found.users.setdefault(named, []).append(own)
    # Having been searched does not make a file part of a deployment.
    tree.consulted = consulted
    return found


def _chains(path: str, known: _Kustomizations, seen: tuple[str, ...]) -> Iterator[list[_Kustomization]]:
    """The kustomizations that apply to a file or a folder, the innermost first, for each that nothing builds on."""
    users = [it for it in known.users.get(path, ()) if it.path not in seen]
    if not users:
        yield []
    for user in users:
        folders = [it for it in user.named_under("components") if it != path]
        components = [known.by_folder[it] for it in folders if it in known.by_folder]
        for outer in _chains(os.path.dirname(user.path), known, (*seen, user.path)):
            yield [*components, user, *outer]


def _documents(text: Text | None) -> list[ManifestEntry]:
    with suppress(ConfigError):
        return read_documents(text or Text())
    return []


def _with_image(image: Text, kustomization: _Kustomization) -> Text:
    name = re.sub(r"(:[^/@]*)?(@.*)?$", "", image.value)
    for entry in kustomization.document["images"].items:
        if entry["name"].plain == name:
            tag = f":{entry['newTag'].plain}" if entry["newTag"] else image.value[len(name) :]
            tag = f"@{entry['digest'].plain}" if entry["digest"] and not entry["newTag"] else tag
            return (entry["newTag"] or entry["name"]).text.holding((entry["newName"].plain or name) + tag)
    return image


class _Patches:
    """What one kustomization does to one container."""

    def __init__(self, own: _Kustomization, workload: ManifestEntry, container: ManifestEntry, tree: Tree) -> None:
        self._own, self._workload, self._container, self._tree = own, workload, container, tree

    def patched(self) -> Patched:
        return reduce(or_, map(_patched_at, self._paths()), Patched.NOTHING)

    def _paths(self) -> Iterator[Sequence[str]]:
        """Of the fields that it writes. The empty path stands for any."""
        document = self._own.document
        if document.mapping.keys() - _KNOWN_KEYS:
            yield ()
        if any(it["behavior"].plain in ("merge", "replace") for it in document["configMapGenerator"].items):
            yield ("data",)
        for patch in (it for key in _PATCHES for it in document[key].items):
            if self._is_aimed_at(patch["target"]):
                yield from self._paths_of_patch(patch)
        for entry in document["replacements"].items:
            for found in self._in_file(entry["path"].plain) if entry["path"] else [entry]:
                targets = [target for it in found.items or [found] for target in it["targets"].items]
                for target in (it for it in targets if self._is_aimed_at(it["select"])):
                    yield from (it.plain.split(".") for it in target["fieldPaths"].items)

    def _paths_of_patch(self, patch: ManifestEntry) -> Iterator[Sequence[str]]:
        name = patch["path"].plain or ("" if "\n" in patch.plain else patch.plain)
        if name and self._own.resolved(name) == os.path.abspath(self._workload.file):
            return
        documents = self._in_file(name) if name else _documents((patch["patch"] or patch).text)
        if not documents:
            yield ()
        for document in documents:
            if document.is_list:
                yield from (it["path"].plain.split("/") for it in document.items if it["op"].plain != "test")
            elif document and (patch["target"] or self._is_aimed_at(document)):
                yield from self._leaves(document, ())

    def _in_file(self, name: str) -> list[ManifestEntry]:
        return _documents(read_text(self._tree, self._own.resolved(name)))

    def _is_aimed_at(self, target: ManifestEntry) -> bool:
        """At the workload, or at a ConfigMap that it may read. A target may be a pattern, or have a prefix."""
        kind, name = target["kind"].plain, (target["name"] or target["metadata"]["name"]).plain
        is_other_kind = kind.isalnum() and kind != self._workload["kind"].plain
        is_other_name = re.fullmatch(r"[\w-]+", name) and self._workload["metadata"]["name"].plain not in name
        return kind == "ConfigMap" or not (is_other_kind or is_other_name)

    def _leaves(self, entry: ManifestEntry, path: tuple[str, ...]) -> Iterator[Sequence[str]]:
        if not (entry.mapping or entry.items):
            yield path
        for key, value in entry.mapping.items():
            yield from self._leaves(value, (*path, key))
        for item in entry.items:
            is_container = path[-1:] in (("containers",), ("initContainers",))
            if not is_container or item["name"].plain in ("", self._container["name"].plain):
                yield from self._leaves(item, path)


def _patched_at(path: Sequence[str]) -> Patched:
    """The first field on the way that we know decides."""
    if list(path[-2:]) in (["args", "-"], ["command", "-"]):
        return Patched.FURTHER_FLAGS
    for field in path:
        if field in _PATCHED_BY_FIELD or _HARMLESS_FIELD.fullmatch(field):
            return _PATCHED_BY_FIELD.get(field, Patched.NOTHING)
    return Patched.SURROUNDINGS
