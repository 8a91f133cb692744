"""What an image's name, a device resource or a requirement says of the platform and the release."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from omni_config.model.images import lacks_launcher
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
from omni_config.project.readers.entrypoints import as_meant, published_entrypoint, without_launcher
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


@dataclass(frozen=True)
class Image:
    name: Text
    surroundings: Surroundings
    entrypoint: Sequence[Text] | None = None
    """None if it is the one of an image that we cannot see."""
    command: Sequence[Text] = ()
    is_unchanged: bool = True
    """No file has been added to the image of that name."""

    @classmethod
    def named(cls, name: Text, host: Filesystem) -> "Image":
        words = re.split(r"[^a-z]+", name.value.lower())
        platform = next((_PLATFORM_IN_NAME[word] for word in words if word in _PLATFORM_IN_NAME), None)
        around = Surroundings(host.container(), platform=platform, has_own_engine=True, image=name.shown)
        return cls(name, replace(around, pin=pin_of_image(name)), published_entrypoint(name))

    def out_of_sight(self) -> "Image":
        """After something that may have put another image or entry point in its place."""
        return replace(self, entrypoint=None, is_unchanged=False)

    def started(
        self, around: Surroundings, entrypoint: Sequence[Text] | None = None, command: Sequence[Text] | None = None
    ) -> tuple[list[Text], Surroundings]:
        """What a container runs. An entrypoint of its own also drops the image's command."""
        words = command if command is not None else () if entrypoint else self.command
        argv, misstart = as_meant(self.name, self.entrypoint if entrypoint is None else entrypoint, words, around)
        if misstart is None and self.is_unchanged and lacks_launcher(self.name.value):
            misstart = without_launcher(self.name, argv, around)
        return argv, replace(around, misstart=misstart)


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
