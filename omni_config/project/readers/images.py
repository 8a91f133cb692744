"""What an image's name, a device resource or a requirement says of the platform and the release."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from omni_config.project.command import Surroundings
from omni_config.project.filesystem import Filesystem
from omni_config.project.pins import (
    DEFAULT_BRANCH,
    Pin,
    packages_in,
    pin_of_image,
    pinned_in,
    version_of_ref,
    vllm_pinned_in,
)
from omni_config.project.words import Text

_CLONE = re.compile(r"git clone\b.*/(vllm-omni)(?:\.git)?(?!\S)")
_BRANCH = re.compile(r" (?:-b |--branch[ =])(\S+)")
_CHECKOUT = re.compile(r"git (?:-C \S+ )?(?:checkout|switch|reset)(?: -\S+)* ([\w./-]+)$")
_PLATFORM_IN_NAME = {"rocm": "rocm", "ascend": "npu", "npu": "npu", "xpu": "xpu", "musa": "musa", "cpu": "cpu"}
_PLATFORM_OF_VENDOR = {
    "nvidia.com": "cuda",
    "amd.com": "rocm",
    "huawei.com": "npu",
    "gpu.intel.com": "xpu",
    "mthreads.com": "musa",
}
_DEVICE_RESOURCE = re.compile(r"gpu(\.shared)?|mig-.*|npu|ascend-?\d\w*|i915|xe", re.IGNORECASE)
_MODEL = re.compile(r"[\w.-]+/[\w.-]+")


@dataclass(frozen=True)
class Image:
    name: Text
    surroundings: Surroundings
    entrypoint: Sequence[Text] | None = None
    """None if it is the one of an image that we cannot see."""
    command: Sequence[Text] = ()

    @classmethod
    def named(cls, name: Text, host: Filesystem) -> "Image":
        words = re.split(r"[^a-z]+", name.value.lower())
        platform = next((_PLATFORM_IN_NAME[word] for word in words if word in _PLATFORM_IN_NAME), None)
        around = Surroundings(host.container(), platform=platform, has_own_engine=True, image=name.shown)
        return cls(name, replace(around, pin=pin_of_image(name)))

    def argv(self, entrypoint: Sequence[Text] | None = None, command: Sequence[Text] | None = None) -> list[Text]:
        """What a container runs. An entrypoint of its own also drops the image's command."""
        if entrypoint is not None:
            return [*entrypoint, *(command or ())]
        words = list(self.command if command is None else command)
        return [*(self._likely_entrypoint(words) if self.entrypoint is None else self.entrypoint), *words]

    def _likely_entrypoint(self, words: list[Text]) -> list[Text]:
        """Arguments that start with a flag or a model are written for an image that runs `vllm serve`."""
        if not words:
            return []
        first, is_omni = words[0].value, any(word.value == "--omni" for word in words)
        if first == "serve":
            return [words[0].holding("vllm")]
        names_a_program = any(word.value in ("serve", "-m", "-c") for word in words) or first.endswith((".sh", ".py"))
        if names_a_program or not (is_omni or re.search(r"vllm[-_]omni", self.name.value)):
            return []
        if is_omni or first.startswith("--") or (_MODEL.fullmatch(first) and not first.startswith((".", "bin/"))):
            return [words[0].holding(word) for word in ("vllm", "serve", *([] if is_omni else ["--omni"]))]
        return []


def after_installing(words: Sequence[Text], around: Surroundings) -> Surroundings:
    """With the release that a `pip install` asks for, directly or through a requirements file, or a `git clone`."""
    if words and words[0].value == "git":
        return _after_git(Text.joined(words, " "), around)
    if not any(word.value in ("install", "add", "--with", "--from") for word in words):
        return around
    texts = [Text.joined(words, "\n")]
    for flag, file in pairwise(words):
        if flag.value in ("-r", "--requirement") and (listed := around.files.text_of(file.value)):
            texts.append(listed)
    earlier, pin = around.pin, next(filter(None, map(pinned_in, texts)), around.pin)
    vllm = next(filter(None, map(vllm_pinned_in, texts)), around.vllm or (earlier.vllm if earlier else None))
    if pin:
        packages = pin.packages.union(earlier.packages if earlier else (), *map(packages_in, texts))
        # What is installed on top may bring any package with it.
        pin = pin._replace(packages=packages, is_official_image=False)
    return replace(around, pin=pin, vllm=vllm)


def _after_git(line: Text, around: Surroundings) -> Surroundings:
    clone = _CLONE.match(line.value)
    if clone is None and line.value.startswith("git clone "):
        return replace(around, has_a_clone=False)
    if clone is None and not around.has_a_clone:
        return around
    named = _BRANCH.search(line.value) if clone else _CHECKOUT.match(line.value)
    ref = line.part(named, 1) if named else None
    if ref is not None and ref.known:
        return replace(around, pin=Pin(version_of_ref(ref.value), ref.location), has_a_clone=True)
    if clone is None:
        return around
    # The vLLM of a base image tells more than the branch does.
    return replace(around, pin=around.pin or Pin(DEFAULT_BRANCH, line.part(clone, 1).location), has_a_clone=True)


def platform_of_resource(name: str) -> str | None:
    """For a Kubernetes resource that counts devices, such as `amd.com/gpu`."""
    vendor, _, kind = name.partition("/")
    return _PLATFORM_OF_VENDOR.get(vendor) if _DEVICE_RESOURCE.fullmatch(kind) else None
